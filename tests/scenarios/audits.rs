//! Work that the auditor finds, with real clippy and ruff.

use crate::harness::*;

pub const UNTIDY: &str = "import os\n\n\ndef one():\n    return 1\n";
pub const TIDY_TASK: &str = "ruff-f401-app";

/// A Python file with an unused import, which ruff can remove by itself.
pub fn untidy(deployment: Deployment) -> TestEnv {
    let env = TestEnv::empty(deployment);
    env.repo.commit(&[
        ("app.py", UNTIDY),
        ("ruff.toml", "lint.select = ['E', 'F']\n"),
        ("check.sh", "grep -q 'def one' app.py\n"),
        ("hedgerow.toml", "setup = []\nchecks = ['sh check.sh']\naudit.detectors = ['ruff']\n"),
    ]);
    env
}

fn branch() -> String {
    format!("gardener/{TIDY_TASK}")
}

fn states(env: &TestEnv) -> Vec<String> {
    let tasks = env.cli(&["run", ".", "--json"]).json();
    let states = tasks.as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap());
    states.map(str::to_owned).collect()
}

#[test]
fn the_demo_needs_no_key_and_spends_nothing_even_if_a_model_is_named() {
    let env = TestEnv::empty(Deployment::Embedded).with_models(fixes, passes);
    let tasks = env.json(&["demo", env.path("demo").to_str().unwrap()]);
    assert_eq!(
        tasks.as_array().unwrap().iter().map(|task| &task["state"]).collect::<Vec<_>>(),
        ["ready"; 5]
    );
    for number in ["1", "2", "3", "4", "5"] {
        assert_eq!(env.task(number)["evidence"]["grade"], "proven");
    }
    assert!(env.model().requests().is_empty());
    let demo = Repo { dir: env.path("demo") };
    assert_mentions(demo.read("gardener/clippy-beds", "src/beds.rs"), "self.crops.is_empty()");
    assert_mentions(demo.read("gardener/fix-typos", "README.md"), "a separate list");
    let unskipped = format!("gardener/{}", env.task("2")["name"].as_str().unwrap());
    assert!(!demo.read(&unskipped, "src/sowing.rs").contains("#[ignore"));
}

in_both_deployments!(a_linters_own_fix_needs_no_model_and_is_never_proposed_twice);

fn a_linters_own_fix_needs_no_model_and_is_never_proposed_twice(deployment: Deployment) {
    let env = untidy(deployment).start();
    let task = env.wait_for(TIDY_TASK, "ready");
    assert_eq!(task["tokens"], 0);
    assert_mentions(comments(&task)[0], "No model read it");
    assert!(!env.repo.read(&branch(), "app.py").contains("import os"));

    env.repo.git(&["merge", &branch()]);
    env.wait_for(TIDY_TASK, "done");
    assert!(!env.repo.files("HEAD").iter().any(|path| path.starts_with("tasks/")));
    assert_eq!(states(&env), ["done"]);
}

#[test]
fn audit_changes_nothing_and_with_no_model_proposes_only_what_the_linter_can_fix() {
    let env = untidy(Deployment::Embedded);
    env.repo.commit(&[("other.py", "print(undefined)\n")]);
    let proposed = env.json(&["audit", "."]);
    assert_eq!(proposed.as_array().unwrap().len(), 1);
    assert_eq!(proposed[0]["detector"], "ruff");
    assert_eq!(proposed[0]["files"], json!(["app.py"]));
    assert_eq!(env.json(&["audit", ".", "--model", "openai/any"]).as_array().unwrap().len(), 2);
    assert_eq!(env.json(&["status"]), json!([]));
    assert_eq!(env.repo.git(&["branch", "--list", "gardener/*"]), String::new());
}

#[test]
fn audit_says_why_a_finding_gets_no_task() {
    let env = untidy(Deployment::Embedded).set("audit.max_tasks", "0");
    let printed = env.cli(&["audit", "."]).exits(0).stderr;
    assert_mentions(printed, "Left 1 finding: audit.max_tasks is reached.");
    let env = env.set("audit.max_tasks", "1");
    env.run().exits(0);
    assert_mentions(env.cli(&["audit", "."]).exits(0).stderr, "Left 1 finding: already proposed.");
}

#[test]
fn a_rejected_finding_is_not_proposed_again_when_it_moves() {
    let env = untidy(Deployment::Embedded);
    env.run().exits(0);
    env.cli(&["cancel", TIDY_TASK]).exits(0);
    env.repo.commit(&[("app.py", &format!("\"\"\"Moved down.\"\"\"\n\n{UNTIDY}"))]);
    assert_eq!(states(&env), ["cancelled"]);
}

#[test]
fn a_finding_that_someone_else_fixes_makes_its_task_stale() {
    let env = untidy(Deployment::Embedded);
    env.run().exits(0);
    env.repo.commit(&[("app.py", &UNTIDY.replace("return 1", "return len(os.sep)"))]);
    assert_eq!(states(&env), ["stale"]);
}

#[test]
fn an_audits_task_waits_at_no_cost_while_the_checks_already_fail() {
    let env = untidy(Deployment::Embedded).with_models(fixes, passes);
    env.repo.commit(&[
        ("check.sh", "echo 'error: long broken'; exit 1\n"),
        ("other.py", "print(undefined)\n"),
    ]);
    assert_eq!(states(&env), ["waiting", "waiting"]);
    assert_mentions(&env.task(TIDY_TASK)["reason"], "The checks already fail on develop");
    assert!(env.model().requests().is_empty());

    env.repo.commit(&[("check.sh", "true\n"), ("other.py", "print(1)\n")]);
    env.run().exits(0);
    assert_eq!(env.task(TIDY_TASK)["state"], "ready");
}

#[test]
fn a_linters_fix_that_breaks_the_checks_is_never_pushed() {
    let env = untidy(Deployment::Embedded);
    env.repo.commit(&[("check.sh", "grep -q 'import os' app.py\n")]);
    assert_eq!(states(&env), ["waiting"]);
    assert_mentions(&env.task(TIDY_TASK)["reason"], "So this task needs a model");
    assert_eq!(env.repo.git(&["branch", "--list", "gardener/*"]), "");
}

#[test]
fn a_conflict_with_a_linters_fix_is_repaired_without_a_model() {
    let env = untidy(Deployment::Embedded);
    env.run().exits(0);
    env.repo.commit(&[(
        "app.py",
        &UNTIDY.replace("import os\n", "import os\nimport sys\n").replace("1", "sys.maxsize"),
    )]);
    assert_eq!(states(&env), ["ready"]);
    env.repo.git(&["merge", "--ff-only", &branch()]);
    assert!(env.repo.read("HEAD", "app.py").starts_with("import sys"));
}

#[test]
fn a_fix_that_leaves_the_finding_fails_review_whatever_the_model_says() {
    let gardener = |request: &ModelRequest| {
        then_finishes(writes(
            "app.py",
            &format!("def one():\n    return undefined + {}\n", request.index),
        ))
    };
    let env = untidy(Deployment::Embedded).with_models(gardener, passes).set("limits.retries", "1");
    env.repo.commit(&[("app.py", "def one():\n    return undefined\n")]);
    assert_eq!(states(&env), ["escalated"]);
    assert_mentions(comments(&env.task("1"))[0], "`app.py:2` `F821`");
    assert!(env.requests_to("reviewer").is_empty());
}

#[test]
fn passing_checks_are_not_rerun_for_the_same_tree_and_commands() {
    let env = untidy(Deployment::Embedded).with_models(|_| Answer::finish("No."), passes);
    env.repo.commit(&[("app.py", "print(one)\n"), ("other.py", "print(two)\n")]);
    let tally = env.path("tally");
    let env = env.set("checks", &format!("['echo ran >> {}']", tally.display()));
    env.cli(&["run", ".", "--no-sandbox", "--concurrency", "1"]).exits(3);
    assert_eq!(env.calls_to("gardener"), 2);
    assert_eq!(std::fs::read_to_string(tally).unwrap(), "ran\n");
}

#[test]
fn a_detector_that_fails_is_never_taken_for_a_clean_audit() {
    let env = untidy(Deployment::Embedded);
    env.repo.commit(&[("ruff.toml", "not toml at all\n")]);
    assert_mentions(
        env.cli(&["audit", "."]).exits(1).stderr,
        "The audit is incomplete: ruff failed",
    );
    assert_mentions(env.run().stdout, "The audit is incomplete");
}

#[test]
fn a_proposal_starts_the_tasks_whose_files_are_merged_and_closes_the_rest() {
    let env = untidy(Deployment::Embedded).set("audit.approval", "'pull-request'");
    env.repo.commit(&[("other.py", "print(f'plain')\n")]);
    assert_eq!(states(&env), ["queued", "queued"]);
    assert_eq!(states(&env), ["queued", "queued"]);
    let proposal = env.repo.proposal_branch();

    env.repo.git(&["merge", &proposal]);
    env.repo.git(&["rm", "tasks/gardener-backlog/ruff-f541-other.md"]);
    env.repo.commit(&[]);
    assert_eq!(states(&env), ["ready", "closed"]);
    assert_eq!(env.repo.git(&["diff", "--name-only", "HEAD", &branch()]), "app.py");
}
