//! The `typos` source, and with it the rules that hold for every source of work.

use crate::harness::*;

const MISSPELT: &str = "# Shop\r\n\r\nIt will recieve the order. See [the guide](Guide.md).\r\n";
const CORRECTED: &str = "# Shop\r\n\r\nIt will receive the order. See [the guide](guide.md).\r\n";
const BRANCH: &str = "gardener/fix-typos";

/// Each run of the check adds a line to `runs`, outside the repository.
pub fn misspelt(deployment: Deployment) -> TestEnv {
    let env = TestEnv::empty(deployment).set("sandbox.enabled", "false");
    env.repo.commit(&[
        ("README.md", MISSPELT),
        ("guide.md", "Orders that we receive are kept separate.\n"),
        ("check.sh", &format!("echo >>{}\n", env.path("runs").display())),
        ("hedgerow.toml", "setup = []\nchecks = ['sh check.sh']\naudit.detectors = ['typos']\n"),
    ]);
    env
}

fn runs(env: &TestEnv) -> usize {
    std::fs::read(env.path("runs")).unwrap_or_default().len()
}

fn states(env: &TestEnv) -> Vec<String> {
    let tasks = env.cli(&["run", ".", "--json"]).json();
    let states = tasks.as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap());
    states.map(str::to_owned).collect()
}

fn remove_check_results(folder: &std::path::Path) -> usize {
    let folders = folder.read_dir().unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir());
    let each = folders.map(|path| match path.ends_with("results") {
        true => std::fs::remove_dir_all(path).map(|()| 1).unwrap(),
        false => remove_check_results(&path),
    });
    each.sum()
}

in_both_deployments!(typos_and_links_are_corrected_in_one_pull_request_with_no_model);

fn typos_and_links_are_corrected_in_one_pull_request_with_no_model(deployment: Deployment) {
    let env = misspelt(deployment).start();
    let task = env.wait_for("fix-typos", "ready");
    assert_eq!(task["title"], "Fix a typo and a broken link in README.md");
    assert_mentions(&task["pr"]["body"], "`recieve` → `receive`");
    assert_mentions(
        comments(&task)[0],
        "It corrects 1 typo and 1 broken link, and changes nothing",
    );
    // Each of a fleet's workers has a data folder of its own, and so its own baseline.
    let baselines = if deployment == Deployment::Fleet { 2 } else { 1 };
    assert_eq!(runs(&env), baselines + 1);

    env.repo.git(&["merge", BRANCH]);
    assert_eq!(std::fs::read_to_string(env.repo.dir.join("README.md")).unwrap(), CORRECTED);
    env.wait_for("fix-typos", "done");
}

#[test]
fn audit_says_what_was_looked_for_and_left_and_runs_no_check() {
    let env = misspelt(Deployment::Embedded);
    env.repo.commit(&[("a.py", "# It is the seperate list.\nseperate = []\n")]);
    let printed = env.cli(&["audit", "."]).exits(0).stderr;
    assert_mentions(
        &printed,
        "typos looked for misspelt words and broken links in 3 files: 1 task.",
    );
    assert_mentions(&printed, "Left \"seperate\": it is also in code, data or a name.");
    let report = env.json(&["audit", ".", "--explain"]);
    assert_eq!(report["tasks"][0]["files"], json!(["README.md"]));
    assert_eq!(report["searches"][0]["left"][0]["what"], "\"seperate\"");
    assert_eq!(runs(&env), 0);
}

#[test]
fn an_audit_of_an_unchanged_repository_runs_no_check_even_on_another_machine() {
    let env = misspelt(Deployment::Embedded);
    assert_eq!(states(&env), ["ready"]);
    let before = runs(&env);
    assert_eq!(remove_check_results(&env.path("home")), 1);
    assert_eq!(states(&env), ["ready"]);
    assert_eq!(runs(&env), before);
}

#[test]
fn what_was_turned_down_stays_so_and_what_someone_else_fixed_is_stale() {
    let env = misspelt(Deployment::Embedded);
    env.run().exits(0);
    env.cli(&["cancel", "fix-typos"]).exits(0);
    env.repo.commit(&[("a.md", "It will recieve the rest.\n"), ("b.md", "It is seperate.\n")]);
    assert_eq!(states(&env), ["cancelled", "ready"]);
    assert_eq!(env.repo.git(&["diff", "--name-only", "HEAD", "gardener/fix-typos-2"]), "b.md");

    env.repo.commit(&[("b.md", "It is apart.\n")]);
    assert_eq!(states(&env), ["cancelled", "stale"]);
}

#[test]
fn a_conflict_is_repaired_by_making_the_change_again() {
    let env = misspelt(Deployment::Embedded);
    env.run().exits(0);
    env.repo.commit(&[("README.md", &MISSPELT.replace("order", "basket"))]);
    assert_eq!(states(&env), ["ready"]);
    assert_mentions(env.repo.read(BRANCH, "README.md"), "It will receive the basket.");
}

#[test]
fn a_file_that_a_check_depends_on_is_left_out_and_a_task_with_nothing_else_ends_quietly() {
    let env = misspelt(Deployment::Embedded);
    env.repo.commit(&[("check.sh", "grep -q sepe a.md\n"), ("a.md", "It is seperate.\n")]);
    assert_eq!(states(&env), ["ready"]);
    assert_eq!(env.repo.git(&["diff", "--name-only", "HEAD", BRANCH]), "README.md");

    env.repo.git(&["merge", BRANCH]);
    env.repo
        .commit(&[("b.md", "It will recieve the rest.\n"), ("check.sh", "grep -q recie b.md\n")]);
    env.repo.commit(&[("a.md", "")]);
    assert_eq!(states(&env), ["done", "stale"]);
    assert_mentions(
        &env.task("fix-typos-2")["reason"],
        "No correction was seen to pass the checks",
    );
    assert_eq!(states(&env), ["done", "stale"]);
    assert_mentions(env.cli(&["audit", "."]).stderr, "the last task failed");
}

#[test]
fn with_approval_the_work_starts_when_the_proposal_is_merged() {
    let env = misspelt(Deployment::Embedded).set("audit.approval", "'pull-request'");
    let env = env.set("pull_request.cleanup", "'in-pr'");
    assert_eq!(states(&env), ["queued"]);
    env.repo.git(&["merge", &env.repo.proposal_branch()]);
    assert_eq!(states(&env), ["ready"]);
    assert_mentions(env.repo.read(BRANCH, "README.md"), "It will receive the order.");
}

#[test]
fn a_protected_file_is_not_corrected() {
    let env = misspelt(Deployment::Embedded).set("protected", "['README.md']");
    assert_eq!(env.json(&["audit", "."]), json!([]));
}

#[test]
fn a_source_whose_tasks_are_turned_down_ranks_below_a_linter_and_is_muted_in_the_end() {
    let env = misspelt(Deployment::Embedded);
    let turn_down = |name: &str, word: &str| {
        env.repo.commit(&[("README.md", &format!("It is the {word} set.\n"))]);
        env.run().exits(0);
        env.cli(&["cancel", name]).exits(0);
    };
    let settings = env.repo.read("HEAD", "hedgerow.toml");
    let with_linter = |word: &str| {
        env.repo.commit(&[
            ("README.md", &format!("It is the {word} list.\n")),
            ("app.py", crate::audits::UNTIDY),
            ("hedgerow.toml", &settings.replace("'typos'", "'typos', 'ruff'")),
        ]);
        let tasks = env.json(&["audit", "."]);
        env.repo.commit(&[("hedgerow.toml", &settings)]);
        [0, 1].map(|place| tasks[place]["detector"].clone())
    };
    assert_eq!(with_linter("seperate"), ["typos", "ruff"]);
    turn_down("fix-typos", "seperate");
    turn_down("fix-typos-2", "neccessary");
    assert_eq!(with_linter("independant"), ["ruff", "typos"]);
    turn_down("fix-typos-3", "independant");
    env.repo.commit(&[("README.md", "It is the occassional list.\n")]);
    let printed = env.cli(&["audit", "."]).stderr;
    assert_mentions(printed, "misspelling is muted, because it was turned down 3 times in a row");
}

#[test]
fn a_source_is_not_asked_when_the_audit_has_no_room() {
    let env = misspelt(Deployment::Embedded).set("audit.max_tasks", "0");
    assert_mentions(
        env.cli(&["audit", "."]).stderr,
        "Left the search: audit.max_tasks is reached.",
    );
}
