//! `prove`: which change it finds, what it prints, and what it leaves alone.

use hedgerow_testkit::github::GitHub;
use rustix::process::Signal;

use crate::harness::*;
use crate::hosted::{on_forge, push};

const CHECK: &str =
    ". ./add.sh\n[ \"$(add 2 3)\" = 5 ] || { echo 'error: 2 + 3 is not 5'; exit 1; }\n";

/// A project whose check passes on the default branch.
fn working() -> TestEnv {
    let env = TestEnv::empty(Deployment::Embedded);
    let settings = settings_with(&["sh check.sh"]);
    env.repo.commit(&[("add.sh", FIXED), ("check.sh", CHECK), ("hedgerow.toml", &settings)]);
    env
}

fn commit_of(repo: &Repo, name: &str) -> Value {
    repo.git(&["rev-parse", name]).into()
}

/// Adds the branch `topic`, with one harmless commit, and returns that.
fn add_topic(env: &TestEnv) -> String {
    env.repo.git(&["branch", "topic"]);
    env.repo.commit_on("topic", &[("notes.md", "A note.\n")])
}

/// The name, time and size of every file and folder.
fn listing(env: &TestEnv) -> Vec<u8> {
    let mut find = env.command("find");
    find.args([".", "-printf", "%p %T@ %s\n"]).output().unwrap().stdout
}

#[test]
fn an_uncommitted_fix_with_a_test_is_proven_and_nothing_is_written() {
    let nowhere = "postgres://nobody@127.0.0.1:1/none";
    let env = project(&[ANSWER, ANSWER_TEST, ("double.py", "def double(n):\n    return n + 2\n")])
        .with_models(fixes, passes)
        .with_var("HEDGEROW_DATABASE_URL", nowhere);
    env.repo.write("double.py", "def double(n):\n    return n * 2\n");
    env.repo.git(&["add", "double.py"]);
    let test = ANSWER_TEST.1.replace("answer.VALUE, 1", "answer.double(3), 6");
    env.repo.write("test_double.py", test.replace("answer", "double"));
    let before = listing(&env);

    let evidence = env.json(&["prove", "tasks"]);
    assert_eq!(evidence["grade"], "proven", "{evidence:#}");
    assert_eq!(evidence["base"], commit_of(&env.repo, "HEAD"));
    assert_mentions(&evidence["tests"]["fixed"], "test_double");
    assert_eq!(listing(&env), before);
    assert_eq!(env.model_calls(), 0);
    assert!(!env.path("home/hedgerow.db").exists());
}

#[test]
fn a_worktrees_work_is_what_git_would_commit() {
    let env = working();
    let check = "test -f committed && test -f staged && test -f new && grep -q edit unstaged \
                 && ! test -e removed && ! test -e ignored && ! test -e excluded";
    let check = format!("test -f base || {{ {check}; }}\n");
    env.repo.commit(&[("check.sh", &check), ("base", ""), ("removed", ""), ("unstaged", "")]);
    env.repo.git(&["worktree", "add", "-b", "topic", "../topic"]);
    env.repo.write(".git/info/exclude", "excluded\n");
    let topic = Repo { dir: env.path("topic") };
    topic.git(&["rm", "base"]);
    topic.commit(&[("committed", "\n"), (".gitignore", "ignored\n")]);
    for name in ["staged", "unstaged", "new", "ignored", "excluded"] {
        topic.write(name, "edit\n");
    }
    topic.git(&["add", "staged"]);
    std::fs::remove_file(topic.dir.join("removed")).unwrap();
    let evidence = env.json(&["prove", "../topic"]);
    assert_eq!(evidence["checks"]["passed"], json!(["sh check.sh"]), "{evidence:#}");
}

#[test]
fn a_failure_exits_with_1_and_says_why_in_every_format() {
    let env = working();
    env.repo.write("add.sh", BROKEN);
    // A change cannot choose its own checks.
    env.repo.write("hedgerow.toml", settings_with(&["true"]));
    let text = env.cli(&["prove"]).exits(1);
    assert_mentions(text.stdout, "2 + 3 is not 5");
    assert_mentions(text.stderr, "the settings come from the base");
    let markdown = env.cli(&["prove", "--format", "markdown"]).exits(1).stdout;
    assert_mentions(&markdown, "|---|");
    assert_mentions(&markdown, "2 + 3 is not 5");
    let json = env.cli(&["prove", "--json"]).exits(1);
    assert_eq!(json.json()["grade"], "failed");
    assert!(!json.stderr.contains("base: running"), "the baseline is cached: {}", json.stderr);
}

#[test]
fn any_commit_can_be_the_base_and_one_that_has_moved_is_merged() {
    let env = working();
    let (first, lost) = (commit_of(&env.repo, "HEAD"), add_topic(&env));
    env.repo.git(&["branch", "-D", "topic"]);
    env.repo.commit(&[("hedgerow.toml", &settings_with(&["sh check.sh", "! test -e notes.md"]))]);
    env.repo.write("add.sh", BROKEN);

    let alone = env.json(&["prove", "--base", &format!("{lost}^"), "--head", &lost]);
    assert_eq!((&alone["commit"], &alone["base"]), (&json!(lost), &first));
    assert_eq!(alone["checks"]["passed"], json!(["sh check.sh"]));

    env.repo.commit(&[
        ("add.sh", FIXED),
        ("hedgerow.toml", &settings_with(&["sh check.sh"])),
        ("check.sh", "! test -e notes.md\n"),
    ]);
    let merged = env.cli(&["prove", "--head", &lost, "--json"]).exits(1).json();
    assert_eq!((&merged["base"], &merged["failures"][0]["kind"]), (&first, &json!("merge")));
}

#[test]
fn a_ci_checkout_needs_only_enough_history() {
    let env = working().with_var("GITHUB_BASE_REF", Repo::TRUNK);
    let (base, topic) = (commit_of(&env.repo, "HEAD"), add_topic(&env));
    env.repo.git(&["checkout", "--detach"]);
    env.repo.git(&["merge", "--no-ff", "--message", "Merge", &topic]);
    env.repo.git(&["update-ref", "refs/pull/1/merge", "HEAD"]);
    let (ci, source) = (Repo::init(&env.path("ci")), format!("file://{}", env.address));
    ci.git(&["remote", "add", "origin", &source]);
    ci.git(&["fetch", "--depth=1", "origin", "refs/pull/1/merge:refs/remotes/pull/1/merge"]);
    ci.git(&["checkout", "--detach", "pull/1/merge"]);
    assert_mentions(env.cli(&["prove", "../ci"]).exits(2).stderr, "fetch-depth");

    ci.git(&["fetch", "--depth=1", "origin", Repo::TRUNK]);
    assert_mentions(env.cli(&["prove", "../ci"]).exits(2).stderr, "fetch-depth");
    ci.git(&["fetch", "--unshallow", "origin", "refs/pull/1/merge"]);
    let evidence = env.json(&["prove", "../ci"]);
    assert_eq!((&evidence["commit"], &evidence["base"]), (&commit_of(&ci, "HEAD"), &base));

    // With no branch at all, the merge commit's first parent is the base.
    ci.git(&["update-ref", "-d", "refs/remotes/origin/develop"]);
    assert_eq!(env.json(&["prove", "../ci"])["base"], base);
}

#[test]
fn unpushed_commits_are_the_work_only_on_the_default_branch_itself() {
    let env = working();
    env.repo.git(&["clone", ".", "../clone"]);
    let clone = Repo { dir: env.path("clone") };
    clone.commit(&[("notes.md", "A note.\n")]);
    assert_eq!(env.json(&["prove", "../clone"])["base"], commit_of(&clone, "origin/develop"));
    clone.git(&["checkout", "-b", "topic"]);
    clone.write("notes.md", "Another note.\n");
    assert_eq!(env.json(&["prove", "../clone"])["base"], commit_of(&clone, "develop"));
}

#[test]
fn a_server_gives_its_branches_and_its_other_refs() {
    let (env, forge) = on_forge::<GitHub>(working());
    let topic = add_topic(&env);
    push(&env, &forge, "topic");
    assert_mentions(env.cli(&["prove", &env.address]).exits(2).stderr, "--head");
    assert_eq!(env.json(&["prove", &env.address, "--head", "topic"])["commit"], topic);

    env.repo.git(&["clone", "--bare", "--single-branch", ".", "../server.git"]);
    env.repo.git(&["push", "../server.git", "topic:refs/pull/7/head"]);
    assert_eq!(env.json(&["prove", "../server.git", "--head", "pull/7/head"])["commit"], topic);
    let unknown = env.cli(&["prove", "../server.git", "--head", "pull/8/head"]).exits(2);
    assert_mentions(unknown.stderr, "`pull/8/head` is not a branch, tag or commit");
}

#[test]
fn every_error_names_its_cause_and_exits_with_2() {
    let env = working();
    let refuses = |line: &str, cause: &str| {
        let output = env.cli(&Vec::from_iter(line.split(' '))).exits(2);
        assert_mentions(output.stderr, cause);
        assert_eq!(output.stdout, "");
    };
    env.repo.write("__pycache__/add.pyc", "");
    refuses("prove", "is no change");
    refuses("prove --base nope", "`nope` is not a branch, tag or commit");
    refuses("prove --head HEAD:add.sh", "is not a branch, tag or commit");
    refuses("prove --allow anything", "no gate has that phrase");
    refuses("prove ..", "is not a git repository");
    Repo::init(&env.path("empty"));
    refuses("prove ../empty", "has no commits");
    let orphan = env.repo.git(&["commit-tree", "-m", "Unrelated", "HEAD^{tree}"]);
    refuses(&format!("prove --head {orphan}"), "histories are unrelated");
    env.repo.commit(&[("hedgerow.toml", "setup = ['echo no index; false']\nchecks = ['true']\n")]);
    env.repo.write("notes.md", "A note.\n");
    refuses("prove", "setup fails without the change too");
    std::fs::File::create(env.repo.dir.join("dump.sql")).unwrap().set_len(101 << 20).unwrap();
    refuses("prove", "the largest is `dump.sql`");
}

#[test]
fn allow_accepts_one_gates_objections() {
    let env = working();
    env.repo.write("notes.md", "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n");
    env.cli(&["prove", "--allow", "deleting tests"]).exits(1);
    let evidence = env.json(&["prove", "--allow", "conflict markers"]);
    assert_mentions(&evidence["gates"]["allowed"], "notes.md");
}

#[test]
fn an_interrupt_leaves_nothing_running() {
    let env = working();
    let mark = format!("600.{}", fastrand::u64(..));
    env.repo.write("add.sh", format!("sleep {mark}\n"));
    let is_running = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let mut lines = processes.filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
        lines.any(|line| String::from_utf8_lossy(&line).contains(&mark))
    };
    let process = env.spawn(&["prove"]);
    until("the check starts", is_running);
    process.signal(Signal::INT);
    process.finish().exits(130);
    until("the check ends", || !is_running());
}

#[test]
fn the_benchmark_compares_the_evidence_with_the_suite() {
    let env = project(&[ANSWER, ANSWER_TEST]);
    env.repo.commit(&[("notes.md", "A note.\n")]);
    let figures = env.json(&["bench", "evidence", ".", "--base", "HEAD^", "--head", "HEAD"]);
    assert_eq!((&figures["tests"], &figures["grade"]), (&json!(1), &json!("checked")));
    assert!(figures["ratio"].as_f64().unwrap() > 0.0, "{figures}");
    assert!(!env.path("home").exists());
}
