//! What users and models read, whole: pull requests, comments, prompts and the commands' output.
//! After a change of wording, run these with `INSTA_UPDATE=always` and read the diff of `snapshots/`.

use hedgerow_testkit::forge::{Ci, Merge, Person, TestForge, TestPeople};
use hedgerow_testkit::github::GitHub;

use crate::audits::untidy;
use crate::harness::*;
use crate::hosted::{attach, push};

/// Replaces what differs from run to run.
const FILTERS: [(&str, &str); 7] = [
    (r"/\S*garden-\w{6}", "[TEMP]"),
    (r"127\.0\.0\.1:\d+", "[HOST]"),
    (r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[ID]"),
    (r"\b([0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{10})\b", "[HASH]"),
    (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?(\.\d+)?Z?|-\d{6})?", "[TIME]"),
    (r"\b\d+(\.\d+)? ?(ms|s|m|min)\b( \d+ ?s\b)?", "[DURATION]"),
    (r"<!-- hedgerow:\d{13}-", "<!-- hedgerow:[TIME]-"),
];

#[track_caller]
fn snapshot(name: &str, text: &str) {
    insta::with_settings!({
        filters => FILTERS, prepend_module_to_snapshot => false, omit_expression => true,
    }, { insta::assert_snapshot!(name, text) });
}

/// Reports a fixed usage, so that a prompt's length changes no count of tokens.
fn scripted(
    env: TestEnv,
    script: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static,
) -> TestEnv {
    env.with_script(move |seen| script(seen).usage(1000, 100))
}

fn fixes_and_passes(seen: &ModelRequest) -> Answer {
    if seen.model == "reviewer" { passes(seen) } else { fixes(seen) }
}

fn on_github(env: TestEnv) -> (TestEnv, GitHub) {
    let forge = GitHub::create(&env.repo.dir);
    (attach(env, &forge), forge)
}

fn pull_request(forge: &GitHub, number: u64) -> String {
    let pull = forge.pull(number);
    let mut text = format!(
        "title: {}\nbranch: {}\ndraft: {}\nlabels: {:?}\n\n{}",
        pull.title, pull.branch, pull.draft, pull.labels, pull.body
    );
    for comment in &pull.comments {
        text += &format!("\n\n===== comment\n{}", comment.body);
    }
    for comment in &pull.line_comments {
        text += &format!("\n\n===== on {}:{}\n{}", comment.path, comment.line, comment.body);
    }
    text
}

fn prompt(request: &ModelRequest) -> String {
    let messages = request.messages.iter().map(|it| format!("\n\n===== message\n{}", it.text()));
    format!("tools: {:?}\n\n{}{}", request.tools, request.system, String::from_iter(messages))
}

fn output(env: &TestEnv, commands: &[&str]) -> String {
    let shown = commands.iter().map(|command| {
        let ran = env.cli(&Vec::from_iter(command.split(' ')));
        format!("$ hedgerow {command}\n{}{}(exit {})\n\n", ran.stdout, ran.stderr, ran.code)
    });
    shown.collect()
}

#[test]
fn a_task_that_is_sent_back_once() {
    let reviews = counting(|round, seen| match round {
        0 => fails("1. `add.sh:2` is a comment that says nothing."),
        _ => passes(seen),
    });
    let script = move |seen: &ModelRequest| match (seen.model.as_str(), seen.index) {
        ("reviewer", _) => reviews(seen),
        (_, 0) => then_finishes(writes("add.sh", "add() { echo 4; }\n")),
        _ => fixes(seen),
    };
    let (env, forge) = on_github(scripted(TestEnv::new(Deployment::Embedded), script));
    env.run().exits(0);
    snapshot("pull_request", &pull_request(&forge, 1));
    snapshot("commit_messages", &{
        env.repo.git(&["fetch", &forge.git_url(), BRANCH]);
        env.repo.git(&["log", "--reverse", "--format=%B", "HEAD..FETCH_HEAD"])
    });
    snapshot("cli_ready", &output(&env, &["status", "why fix-add", "why fix-ad"]));
    let (gardener, reviewer) = (env.requests_to("gardener"), env.requests_to("reviewer"));
    snapshot("prompt_gardener", &prompt(&gardener[1]));
    snapshot("prompt_gardener_tools", &format!("{:#}", gardener[0].body["tools"]));
    snapshot("prompt_gardener_revision", &prompt(&gardener[2]));
    snapshot("prompt_reviewer", &prompt(&reviewer[0]));
    snapshot("prompt_reviewer_second_round", &prompt(&reviewer[1]));
}

#[test]
fn a_linters_fix_and_its_proposal() {
    let (env, forge) =
        on_github(untidy(Deployment::Embedded).set("audit.approval", "'pull-request'"));
    env.run().exits(0);
    snapshot("pull_request_proposal", &pull_request(&forge, 1));
    forge.merge(1, Merge::Squash, true);
    env.run().exits(0);
    snapshot("pull_request_linter", &pull_request(&forge, 2));
}

#[test]
fn each_other_kind_of_comment() {
    let env = scripted(TestEnv::new(Deployment::Embedded), fixes_and_passes);
    env.repo.commit(&[("purged.txt", "")]);
    let (env, forge) = on_github(env.set("limits.ci_repairs", "1"));
    env.run().exits(0);

    env.repo.git(&["reset", "--hard", "HEAD^"]);
    env.repo.git(&["push", "--force", &forge.git_url(), Repo::TRUNK]);
    env.run().exits(0);
    forge.request_changes(Person::Writer, 1, "Explain it in a comment.", &[]);
    env.run().exits(0);
    env.repo.commit(&[("add.sh", "add() { echo $(($1 * $2)); }\n")]);
    push(&env, &forge, Repo::TRUNK);
    env.run().exits(0);
    for exit in [0, 3] {
        forge.set_ci(&forge.pull(1).head, "windows", Ci::Failure, "add.sh is not a batch file");
        env.run().exits(exit);
    }
    snapshot("cli_escalated", &output(&env, &["status", "why fix-add"]));
    forge.comment(Person::Writer, 1, "/hedgerow cancel");
    env.run().exits(0);

    snapshot("pull_request_with_every_comment", &pull_request(&forge, 1));
    let asked = env.requests_to("gardener");
    let repairs = asked[1..].iter().map(|request| request.last_text() + "\n\n=====\n");
    snapshot("prompt_gardener_repairs", &String::from_iter(repairs));
}

#[test]
fn a_conversation_on_a_pull_request() {
    let gardener = counting(|call, seen| match call {
        1 => Answer::finish("It works for negative numbers too."),
        2 => writes("add.sh", &format!("# Adds two numbers.\n{FIXED}")).and_call(
            "finish",
            json!({
                "summary": "`add` subtracted. It now adds, and a comment says so.",
                "title": "Make add return the sum",
                "commit": "Explain add",
                "replies": [{"thread": 1, "text": "I added a comment."}],
            }),
        ),
        3 => Answer::call("ask", json!({"question": "1. Which base?\n2. Should @all see it?"})),
        _ => fixes(seen),
    });
    let reviewer = counting(|round, seen| match round {
        0 | 1 => passes(seen),
        _ => fails("It ignores the base."),
    });
    let script = move |seen: &ModelRequest| match seen.model.as_str() {
        "reviewer" => reviewer(seen),
        _ => gardener(seen),
    };
    let env = scripted(TestEnv::new(Deployment::Embedded), script);
    let (env, forge) = on_github(env.set("limits.retries", "0"));
    let say = |words: &str, exit| {
        forge.comment(Person::Writer, 1, words);
        env.run().exits(exit);
    };
    env.run().exits(0);
    say("/hedgerow rebase", 0);
    say("/hedgerow revise Does it work for negative numbers?", 0);
    forge.comment_on_lines(Person::Writer, 1, "", &[("add.sh", 1, "Explain this.")]);
    env.run().exits(0);
    say("/hedgerow revise Take other bases.", 3);
    say("Base 16.", 3);
    forge.close(1);
    say("We do not want other bases.", 0);
    snapshot("pull_request_with_a_conversation", &pull_request(&forge, 1));
}

#[test]
fn a_task_that_waits() {
    let env = TestEnv::new(Deployment::Embedded);
    env.run().exits(3);
    snapshot("cli_waiting", &output(&env, &["status", "why fix-add"]));
}

#[test]
fn the_planners_and_the_action_reviews_prompts() {
    let script = |seen: &ModelRequest| match (seen.model.as_str(), seen.turn) {
        ("planner", _) => Answer::text(r#"{"steps": ["Fix it"]}"#),
        ("vetter", _) => Answer::text(r#"{"approved": false, "concerns": ["It is not needed"]}"#),
        ("gardener", 0) => writes("notes.txt", "Notes\n"),
        _ => fixes_and_passes(seen),
    };
    let env = scripted(TestEnv::new(Deployment::Embedded), script)
        .set("models.planner", "'openai/planner'")
        .set("models.action_review", "'openai/vetter'")
        .set("action_review.enabled", "true");
    let criteria = String::from_iter((1..=7).map(|number| format!("- Criterion {number}\n")));
    env.repo.commit(&[(TASK, &format!("# Fix add\n\n## Criteria\n{criteria}"))]);
    env.run();
    snapshot("prompt_planner", &prompt(&env.requests_to("planner")[0]));
    snapshot("prompt_action_review", &prompt(&env.requests_to("vetter")[0]));
    snapshot("prompt_gardener_blocked", &env.requests_to("gardener")[1].last_text());
}

#[test]
fn the_auditors_and_the_build_plans_prompts() {
    let script = |_: &ModelRequest| Answer::text(r#"{"tasks": [], "checks": []}"#);
    let env = scripted(TestEnv::empty(Deployment::Embedded), script)
        .set("models.planner", "'openai/planner'")
        .set("models.auditor", "'openai/auditor'");
    let steps = String::from_iter((0..40).map(|at| format!("    if rows: show({at})\n")));
    env.repo.commit(&[
        ("app.py", &format!("def report(rows):\n{steps}")),
        ("spec/sums.py", "print(1)\n"),
        ("hedgerow.toml", "audit.detectors = ['model']\n"),
    ]);
    env.run().exits(0);
    snapshot("prompt_auditor", &prompt(&env.requests_to("auditor")[0]));
    snapshot("prompt_build_plan", &prompt(&env.requests_to("planner")[0]));
}

#[test]
fn an_external_agents_prompt() {
    let command = "sed -i 's/ - / + /' add.sh; cat >prompt.txt; echo Fixed";
    let env = TestEnv::new(Deployment::Embedded)
        .set("gardener.engine", "'command'")
        .set("gardener.command", &json!(command).to_string())
        .set("reviewer.command", "'echo [REVIEW_PASSED]'");
    env.run().exits(0);
    snapshot("prompt_external_agent", &env.repo.read(BRANCH, "prompt.txt"));
}

#[test]
fn help() {
    let env = TestEnv::empty(Deployment::Embedded);
    snapshot("cli_help", &output(&env, &["--help", "run --help", "why --help"]));
}
