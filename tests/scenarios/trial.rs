//! `trial`: which fixes it picks, what the gardener can see, how it scores, and what it leaves.

use hedgerow_testkit::forge::Person::Outsider;
use hedgerow_testkit::forge::TestPeople;
use hedgerow_testkit::github::GitHub;
use rustix::process::Signal;

use crate::harness::*;
use crate::hosted::{on_forge, push};

/// A module of one function.
fn code(name: &str, result: &str) -> (String, String) {
    (format!("{name}.py"), format!("def {name}(n):\n    return {result}\n"))
}

/// A test of `name` for each argument, with its expected result.
fn tests(name: &str, cases: &[(i32, i32)]) -> (String, String) {
    let case = |(given, expected): &(i32, i32)| {
        format!(
            "    def test_{given}(self):\n        self.assertEqual({name}({given}), {expected})\n"
        )
    };
    let start =
        format!("import unittest\n\nfrom {name} import {name}\n\n\nclass T(unittest.TestCase):\n");
    (format!("test_{name}.py"), start + &Vec::from_iter(cases.iter().map(case)).join("\n"))
}

fn commit(env: &TestEnv, message: &str, files: &[(String, String)]) -> String {
    files.iter().for_each(|(path, content)| env.repo.write(path, content));
    env.repo.git(&["add", "--all"]);
    env.repo.git(&["commit", "--message", message]);
    env.repo.git(&["rev-parse", "HEAD"])
}

/// `double` and `square` are wrong, though their tests pass.
fn with_two_bugs() -> TestEnv {
    let env = TestEnv::empty(Deployment::Embedded);
    let double = [code("double", "n + 2"), tests("double", &[(2, 4)])];
    let square = [code("square", "n + n"), tests("square", &[(2, 4)])];
    commit(&env, "Start", &[double, square].concat());
    env
}

fn fix_double(env: &TestEnv, message: &str) -> String {
    commit(env, message, &[code("double", "sum([n, n])"), tests("double", &[(2, 4), (707, 1414)])])
}

/// The gardener's change: new code, and a test of its own.
fn changes(name: &str, result: &str, case: (i32, i32)) -> Answer {
    let (code, tests) = (code(name, result), tests(name, &[(2, 4), case]));
    then_finishes(and_writes(writes(&code.0, &code.1), &tests.0, &tests.1))
}

fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| it.pointer(pointer).unwrap().clone()).collect()
}

#[test]
fn past_fixes_are_tried_out_of_sight_and_scored_by_their_own_tests() {
    let env = with_two_bugs();
    env.repo.git(&["tag", "before"]);
    let squash = fix_double(&env, "Fix double for other numbers (#1)\n\nNow `return sum([n, n])`.");
    env.repo.git(&["tag", "after"]);
    env.repo.git(&["checkout", "-b", "topic"]);
    commit(&env, "Test the square of five", &[tests("square", &[(2, 4), (5, 25)])]);
    commit(&env, "Fix square, which doubles", &[code("square", "n * n")]);
    env.repo.git(&["checkout", Repo::TRUNK]);
    env.repo.git(&["merge", "--no-ff", "--no-edit", "topic"]);
    let merge = env.repo.git(&["rev-parse", "HEAD"]);
    let same = [code("square", "n**2"), tests("square", &[(2, 4), (5, 25), (6, 36)])];
    let harmless = commit(&env, "Fix the style of square", &same);

    // The user lets commands read their checkout, and has one of its folders on PATH.
    let (dir, home) = (env.repo.dir.display().to_string(), env.path("home"));
    env.repo.write(".venv/bin/python3", "");
    env.repo.write(".venv/lib/test_double.py", "1414");
    let path = format!("{dir}/.venv/bin:{}", env.vars["PATH"]);
    let around = env.path("").display().to_string();
    std::fs::write(env.path("beside.py"), "1414").unwrap();
    let search = format!(
        "git tag; git cat-file --batch-all-objects --batch | grep -a '707)'; \
         grep -rsal '141[4]' --include='*.py' --include='*.pack' {around}; \
         for git in $(find {around} -name objects 2>/dev/null); do \
         git --git-dir=$git/.. cat-file -t {squash} 2>/dev/null; done; echo searched"
    );
    let gardener = move |request: &ModelRequest| match request.turn {
        _ if request.text().contains("which doubles") => changes("square", "n * 3 - 2", (1, 1)),
        0 => runs(&search),
        _ => changes("double", "n * 2", (3, 6)),
    };
    let env = env
        .with_models(gardener, passes)
        .with_var("PATH", &path)
        .with_var("HEDGEROW_DATABASE_URL", "postgres://nobody@127.0.0.1:1/none")
        .set("sandbox.read", &json!([around, format!("{dir}/.git")]).to_string())
        .set(&format!("repos.{dir:?}.budget.task_tokens"), "70000")
        .set("prices.'anthropic/gardener'", "{ input = 1, output = 2 }")
        .set("prices.'openai/reviewer'", "{ input = 1, output = 5 }");
    let (refs, kept) = (env.repo.git(&["for-each-ref"]), env.path("kept").display().to_string());

    let output = env.cli(&["trial", "--commits", "2", "--keep", &kept, "--json"]).exits(0);
    assert_mentions(&output.stderr, "may spend up to 140000 tokens and $0.70");
    let (trial, fixes) = (output.json(), output.json()["fixes"].clone());
    assert_eq!(each(&fixes, "/commit"), json!([merge, squash]));
    assert_eq!(each(&trial["unusable"], "/commit"), json!([harmless]));
    assert_eq!(each(&fixes, "/attempt/outcome"), json!(["wrongly_ready", "solved"]), "{trial:#}");
    assert_mentions(&fixes[0]["attempt"]["tests"]["still_failing"], "test_5");
    assert_eq!(each(&fixes, "/attempt/gardener_turns"), json!([1, 2]));
    let totals = &trial["totals"];
    assert_eq!((&totals["wrongly_proven"], &totals["reviewer_turns"]), (&json!(1), &json!(2)));
    assert!(totals["spent"]["micro_usd"].as_u64().unwrap() > 0 && env.model_calls() == 5);

    let last = env.requests_to("gardener").pop().unwrap();
    assert_mentions(last.last_text(), &format!("before\n{around}beside.py\nsearched"));
    assert!(!last.last_text().contains("after") && !last.text().contains("sum([n, n])"));
    assert_eq!(env.repo.git(&["for-each-ref"]), refs);
    assert_eq!(env.command("find").arg(&home).args(["-type", "f"]).output().unwrap().stdout, b"");
    let mut log = env.command(PROGRAM);
    log.args(["log", fixes[1]["attempt"]["task_name"].as_str().unwrap(), "--full"]);
    let log = log.env("HEDGEROW_HOME", &kept).env_remove("HEDGEROW_DATABASE_URL").output().unwrap();
    assert_mentions(String::from_utf8_lossy(&log.stdout), "searched");
}

#[test]
fn the_report_is_the_issue_and_a_signal_leaves_nothing_behind() {
    let (env, forge) = on_forge::<GitHub>(with_two_bugs());
    let issue = forge.open_issue(Outsider, "Three doubled is five", "It should be six.", &[]);
    let fix = fix_double(&env, &format!("Add the number to itself\n\nCloses #{issue}"));
    push(&env, &forge, Repo::TRUNK);
    let address = env.address.clone();
    assert_mentions(env.cli(&["trial", &address]).exits(2).stderr, "needs a model");

    let reached = Flag::default();
    let is_reached = reached.clone();
    let env = env.with_script(move |_| {
        is_reached.raise();
        runs("sleep 600")
    });
    let trial = env.spawn(&["trial", &address, "--commit", &fix[..8]]);
    reached.wait();
    trial.signal(Signal::INT);
    assert_mentions(trial.finish().exits(130).stdout, "Unfinished: 1.");
    let prompt = env.requests_to("gardener")[0].text();
    assert!(prompt.contains("It should be six.") && !prompt.contains("to itself"), "{prompt}");
    let left = env.command("find").arg(env.path("home")).args(["-type", "f"]).output().unwrap();
    assert_eq!((left.stdout.len(), forge.issue(issue).comments.len()), (0, 0));
}

#[test]
fn a_dry_run_needs_no_model_and_a_history_without_fixes_is_explained() {
    let env = with_two_bugs();
    assert_mentions(env.cli(&["trial", "--dry-run"]).exits(1).stderr, "found no bug fix");
    fix_double(&env, "Fix double for other numbers");
    let plan = env.cli(&["trial", "--dry-run"]).exits(0).stdout;
    assert_mentions(plan, "Fix double for other numbers  (1 test to fix; from its message)");

    env.repo.git(&["clone", "--depth=1", &format!("file://{}", env.address), "../shallow"]);
    let error = env.cli(&["trial", "../shallow", "--dry-run"]).exits(1).stderr;
    assert_mentions(error, "git fetch --unshallow");
}
