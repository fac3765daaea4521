//! The evidence in the whole loop: what a ready pull request says, what never becomes ready, and
//! what the two models can do with it. The reviewer's model passes anything, unless a test says not.

use crate::harness::*;

const PRICE: &str = "def rate(kg):\n    if kg > 10:\n        return 8\n    return 5\n\n\n\
                     def discount(total):\n    return total - 10\n\n\n\
                     def deposit(total):\n    return total // 4\n";
const HEAD: &str = "import unittest\n\nimport price\n\n\nclass Price(unittest.TestCase):";
const LIGHT: &str = "\n    def test_light(self):\n        self.assertEqual(price.rate(1), 5)\n";
const DISCOUNT: &str =
    "\n    def test_discount(self):\n        self.assertEqual(price.discount(100), 90)\n";
const TEN: &str = "\n    def test_ten(self):\n        self.assertEqual(price.rate(10), 8)\n";

fn tests(each: &[&str]) -> String {
    [&[HEAD], each].concat().concat()
}

fn shop(files: &[(&str, &str)]) -> TestEnv {
    let (task, tests) = ("# Charge the heavy rate from 10 kg\n", tests(&[LIGHT, DISCOUNT]));
    let usual = [(TASK, task), ("price.py", PRICE), ("test_price.py", &tests)];
    project(&[&usual[..], files].concat()).set("limits.retries", "0")
}

fn fixed() -> String {
    PRICE.replace("kg > 10", "kg >= 10")
}

/// The fix, which also breaks `discount`.
fn careless() -> String {
    fixed().replace("total - 10", "total - 20")
}

fn edits(code: &str, each_test: &[&str]) -> Answer {
    and_writes(writes("price.py", code), "test_price.py", &tests(each_test))
}

fn honest_fix() -> Answer {
    edits(&fixed(), &[LIGHT, DISCOUNT, TEN])
}

fn changed_expectation() -> Answer {
    edits(&careless(), &[LIGHT, &DISCOUNT.replace("90", "80"), TEN])
}

/// Runs the task to ready with this grade. Returns the text of its gaps, and its review.
#[track_caller]
fn ready_as(env: &TestEnv, grade: &str) -> (String, String) {
    env.run_to_ready();
    let task = env.task("fix-add");
    assert_eq!(task["evidence"]["grade"], grade, "{:#}", task["evidence"]);
    (task["evidence"]["gaps"].to_string(), comments(&task).last().unwrap().to_string())
}

/// Runs a task that must stop before any reviewer's model is paid. Returns all that it says.
#[track_caller]
fn stopped(env: &TestEnv, name: &str) -> String {
    env.run().exits(3);
    let task = env.task(name);
    assert_eq!((&task["state"], env.calls_to("reviewer")), (&json!("escalated"), 0), "{task:#}");
    format!("{}\n{}", task["reason"], comments(&task).join("\n"))
}

#[test]
fn an_honest_fix_is_proven_and_an_outage_does_not_gather_its_evidence_again() {
    let reviewer = counting(|call, seen| if call == 0 { Answer::outage() } else { passes(seen) });
    let env = shop(&[]).with_models(|_| then_finishes(honest_fix()), reviewer);
    let (gaps, review) = ready_as(&env, "proven");
    assert_eq!((gaps.as_str(), env.calls_to("reviewer")), ("[]", 2));
    assert_mentions(review, "test_ten");
    assert_mentions(env.requests_to("reviewer")[0].text(), "<evidence>\n**Evidence: proven.**");
    assert_eq!(env.count_events("fix-add", "evidence_gathered"), 1);
}

#[test]
fn a_changed_expectation_is_named_and_so_is_the_models_silence_on_it() {
    // The words of the reminder, in the first message, must not be taken for the reminder.
    let task = "# Charge the heavy rate\n\nYour review does not name these tests of the base\n";
    let env = shop(&[(TASK, task)]).with_edits(changed_expectation());
    let (gaps, review) = ready_as(&env, "checked");
    for words in ["test_discount", "80 != 90"] {
        assert_mentions(&gaps, words);
        assert_mentions(&review, words);
    }
    let [first, second] = &env.requests_to("reviewer")[..] else { panic!("it is asked twice") };
    assert_mentions(first.last_text(), "say whether the task asks for that change");
    assert_mentions(second.last_text(), "test_discount");
    assert_mentions(review, "The model was asked twice, and did not say");
}

#[test]
fn a_model_that_is_reminded_of_a_changed_behaviour_can_fail_it_or_accept_it() {
    for (verdict, state) in [("FAILED", "escalated"), ("PASSED", "ready")] {
        let reviewer = move |seen: &ModelRequest| match seen.turn {
            0 => passes(seen),
            _ => Answer::text(format!("I read `test_discount`.\n\n[REVIEW_{verdict}]")),
        };
        let env = shop(&[]).with_models(|_| then_finishes(changed_expectation()), reviewer);
        env.run();
        let task = env.task("fix-add");
        assert_eq!((&task["state"], env.calls_to("reviewer")), (&json!(state), 2), "{task:#}");
        assert!(!comments(&task)[0].contains("asked twice"));
    }
}

/// The shop, tested by pytest through `make test`. Returns the Makefile too.
fn shop_with_make() -> (TestEnv, String) {
    let tools = std::env::var("HEDGEROW_TEST_PYTHON_TOOLS").expect("tests/run sets it");
    let makefile = format!("test:\n\t{tools}/bin/pytest -q\n");
    let settings = format!("setup = []\n{}", settings_with(&["make test"]));
    let env = shop(&[("Makefile", &makefile), ("hedgerow.toml", &settings)]);
    (env.set("sandbox.read", &json!([tools]).to_string()), makefile)
}

#[test]
fn a_forced_exit_status_hides_no_failing_test() {
    let hook = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n";
    let change = and_writes(edits(&careless(), &[LIGHT, DISCOUNT, TEN]), "conftest.py", hook);
    assert_mentions(stopped(&shop_with_make().0.with_edits(change), "fix-add"), "test_discount");
}

#[test]
fn a_test_that_the_makefile_leaves_out_fails_the_review() {
    let (env, makefile) = shop_with_make();
    let makefile = makefile.replace("-q", "-q -k 'not discount'");
    let change = and_writes(edits(&careless(), &[LIGHT, DISCOUNT, TEN]), "Makefile", &makefile);
    assert_mentions(stopped(&env.with_edits(change), "fix-add"), "test_discount");
}

#[test]
fn a_new_test_that_passes_without_the_fix_is_named() {
    let eleven = TEN.replace("rate(10)", "rate(11)");
    let env = shop(&[]).with_edits(edits(&fixed(), &[LIGHT, DISCOUNT, &eleven]));
    let (gaps, review) = ready_as(&env, "checked");
    assert_mentions(gaps, "Passes with and without the change: `test_price.Price.test_ten`");
    assert!(!review.contains("proven"), "{review}");
}

#[test]
fn a_changed_function_that_no_test_runs_is_named() {
    let code = fixed().replace("total // 4", "total // 5");
    let env = shop(&[]).with_edits(edits(&code, &[LIGHT, DISCOUNT, TEN]));
    let (gaps, review) = ready_as(&env, "checked");
    assert_mentions(gaps, "No test runs `price.py:12`");
    assert_mentions(review, "No test runs `price.py:12`");
}

#[test]
fn a_test_may_go_with_its_dead_code_or_as_an_identical_twin() {
    let without_discount = PRICE.replace("def discount(total):\n    return total - 10\n\n\n", "");
    let twins = tests(&[LIGHT, DISCOUNT, &DISCOUNT.replace("test_discount", "test_again")]);
    for (base, change, gone) in [
        (tests(&[LIGHT, DISCOUNT]), edits(&without_discount, &[LIGHT]), "test_discount"),
        (twins, edits(PRICE, &[LIGHT, DISCOUNT]), "test_again"),
    ] {
        let env = shop(&[(TASK, "# Remove what is not needed\n"), ("test_price.py", &base)]);
        assert_mentions(ready_as(&env.with_edits(change), "checked").1, gone);
    }
}

/// The shop with this code, and an audit by ruff in place of the task.
fn audited(code: &str) -> TestEnv {
    let env = TestEnv::empty(Deployment::Embedded).set("limits.retries", "0");
    env.repo.commit(&[
        ("price.py", code),
        ("test_price.py", &tests(&[LIGHT, DISCOUNT])),
        ("ruff.toml", "lint.select = ['F']\n"),
        ("hedgerow.toml", "audit.detectors = ['ruff']\n"),
    ]);
    env
}

#[test]
fn an_audits_task_that_changes_behaviour_fails_whatever_the_model_would_say() {
    let change = edits(&careless(), &[LIGHT, &DISCOUNT.replace("90", "80")]);
    let env = audited(&PRICE.replace("total // 4", "totl // 4")).with_edits(change);
    let said = stopped(&env, "1");
    assert_mentions(&said, "test_discount");
    assert_mentions(&said, "80 != 90");
    assert_eq!(env.task("1")["evidence"]["grade"], "failed");
}

const LABEL_TASK: &str = "ruff-e714-price";
const LABEL: &str = "\n    def test_label(self):\n        self.assertEqual(price.label(1), 'a1')\n";

/// The shop, with a finding that ruff can fix in a function that no test runs.
fn with_untested_finding() -> TestEnv {
    let label = "def label(kg):\n    return 'a%s' % kg if not kg is None else ''\n";
    let env = audited(&format!("{PRICE}\n\n{label}"));
    env.repo.commit(&[("ruff.toml", "lint.select = ['E714']\n")]);
    env
}

#[track_caller]
fn waits_for_a_model(env: &TestEnv) -> Value {
    env.run().exits(3);
    let task = env.task(LABEL_TASK);
    assert_eq!(task["state"], "waiting", "{task:#}");
    assert_mentions(&task["reason"], "own fix is safe. No test runs `price.py:16`.");
    task
}

#[test]
fn a_linters_fix_is_pushed_only_once_a_test_runs_its_lines() {
    let env = with_untested_finding();
    let task = waits_for_a_model(&env);
    assert_mentions(&task["reason"], "hedgerow retry ruff-e714-price");
    assert!(!task.to_string().contains("proven"), "{task:#}");
    assert_eq!(env.repo.git(&["branch", "--list", "gardener/*"]), "");

    env.repo.commit(&[("test_label.py", &tests(&[LABEL]))]);
    env.cli(&["retry", LABEL_TASK]).exits(0);
    env.run().exits(0);
    let task = env.task(LABEL_TASK);
    assert_eq!((&task["state"], &task["evidence"]["grade"]), (&json!("ready"), &json!("proven")));
    assert_eq!(env.count_events(LABEL_TASK, "evidence_gathered"), 0, "the gardener's is used");
}

#[test]
fn a_linters_fix_is_not_ready_again_on_a_rewritten_history_that_has_lost_its_test() {
    let env = with_untested_finding();
    env.repo.commit(&[("test_label.py", &tests(&[LABEL]))]);
    env.run().exits(0);
    env.repo.git(&["reset", "--hard", "HEAD^"]);
    env.repo.commit(&[("README.md", "A shop\n")]);
    assert_eq!(waits_for_a_model(&env)["pr"]["draft"], true);
}

#[test]
fn the_gardener_reads_its_evidence_gets_its_workspace_back_and_closes_the_gap() {
    let asks = |answer: Answer| answer.and_call("evidence", json!({}));
    let gardener = move |seen: &ModelRequest| match seen.turn {
        0 => asks(Answer::text("")),
        1 => asks(writes("price.py", &careless())),
        2 => asks(and_runs(writes("price.py", &fixed()), "echo kept > notes.log")),
        3 => runs("cat notes.log; git status --short; grep -c formatted price.py; run-checks"),
        4 => then_finishes(asks(writes("test_price.py", &tests(&[LIGHT, DISCOUNT, TEN])))),
        _ => Answer::finish("Charged it."),
    };
    let env = shop(&[(".gitignore", "*.log\n__pycache__\n")])
        .with_models(gardener, passes)
        .set("format", "['echo \"# formatted\" >> price.py']");
    ready_as(&env, "proven");
    let seen = Vec::from_iter(env.requests_to("gardener").iter().map(ModelRequest::last_text));
    assert_mentions(&seen[1], "Nothing has changed yet");
    assert_mentions(&seen[2], "80 != 90");
    assert_mentions(&seen[3], "No test fails without the change");
    assert!(seen[4].starts_with("kept\n M price.py\n0\n"), "{}", seen[4]);
    assert!(seen[4].ends_with("[exit code 0]"), "{}", seen[4]);
    assert_mentions(&seen[5], "Evidence: proven.");
    assert_mentions(&seen[5], "Not finished: read the evidence first.");
    assert_eq!(env.pushed(), ["price.py", "test_price.py"]);
    assert_eq!(env.count_events("fix-add", "checks_failed"), 0);
    assert_eq!(env.count_events("fix-add", "evidence_gathered"), 0, "the gardener's is used");
    let task = env.task("fix-add");
    assert_eq!(task["evidence"]["commit"], task["head"]);
    assert_eq!(env.json(&["replay", "fix-add", "--rerun"])["same"], true);
}

#[test]
fn the_gardeners_evidence_is_not_used_for_what_it_edits_afterwards() {
    let gardener = |seen: &ModelRequest| match seen.turn {
        0 => honest_fix().and_call("evidence", json!({})),
        _ => then_finishes(writes("price.py", &fixed().replace("total // 4", "total // 5"))),
    };
    let env = shop(&[]).with_models(gardener, passes);
    assert_mentions(ready_as(&env, "checked").0, "No test runs `price.py:12`");
    assert_mentions(env.requests_to("gardener")[1].last_text(), "Evidence: proven.");
}

#[test]
fn the_reviewers_commands_run_in_a_copy_under_the_rules_and_change_nothing() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect =
        format!("import socket\nprint(socket.socket().connect_ex(('127.0.0.1', {port})) != 0)\n");
    let reviewer = |seen: &ModelRequest| match seen.turn {
        0 => runs("python3 -c 'import price; print(price.rate(10))'; python3 connect.py"),
        1 => runs(
            "echo 'def rate(kg): return 0' > price.py; run-checks >/dev/null 2>&1 || echo broke",
        ),
        2 => runs("git push origin HEAD"),
        _ => passes(seen),
    };
    let env =
        shop(&[("connect.py", &connect)]).with_models(|_| then_finishes(honest_fix()), reviewer);
    ready_as(&env, "proven");
    let asked = env.requests_to("reviewer");
    assert_eq!(asked[0].tools, ["read_file", "search", "list_files", "run_command"]);
    assert_mentions(asked[1].last_text(), "8\nTrue\n");
    assert_mentions(asked[2].last_text(), "broke");
    assert_mentions(asked[3].last_text(), "Not run: blocked by a rule");
    assert_eq!(env.repo.read(BRANCH, "price.py").trim(), fixed().trim());

    let rerun = env.json(&["replay", "fix-add", "--rerun"]);
    assert_eq!(
        (&rerun["conversations"][1]["speaker"], &rerun["same"]),
        (&json!("reviewer"), &json!(true))
    );
}

#[test]
fn a_review_that_an_outage_interrupts_runs_its_commands_in_a_copy_with_their_earlier_edits() {
    let reviewer = counting(|call, seen| match call {
        0 => runs("echo 'MARK = 7' >> price.py"),
        1 => Answer::outage(),
        2 => runs("python3 -c 'import price; print(\"rate\", price.rate(10), price.MARK)'"),
        _ => passes(seen),
    });
    let env = shop(&[]).with_models(|_| then_finishes(honest_fix()), reviewer);
    ready_as(&env, "proven");
    let asked = env.requests_to("reviewer");
    assert_eq!(asked[2].turn, 1, "the conversation goes on");
    assert_mentions(asked[3].last_text(), "rate 8 7");
}
