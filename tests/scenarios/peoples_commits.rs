//! What people do to a task's branch with git alone.

use crate::harness::*;

const WORKFLOW: &str = ".github/workflows/ci.yml";
const SUPPRESSES: &str = "import os  # noqa: F401\n";

#[test]
fn the_gates_judge_only_hedgerows_commits() {
    let gardener = counting(|call, request| match call {
        0 => fixes(request),
        1 => then_finishes(writes("tool.py", &format!("{SUPPRESSES}import re  # noqa: E501\n"))),
        _ => then_finishes(writes("tool.py", &format!("{SUPPRESSES}import re\n"))),
    });
    let reviewer =
        counting(|round, request| if round == 1 { fails("Import re.") } else { passes(request) });
    let env = TestEnv::embedded().with_models(gardener, reviewer).set("limits.changed_lines", "20");
    env.run().exits(0);
    let long = "A line.\n".repeat(50);
    env.repo
        .commit_on(BRANCH, &[(WORKFLOW, "on: push\n"), ("tool.py", SUPPRESSES), ("a.md", &long)]);
    let body = env.run_to_ready();

    let requests = env.requests_to("gardener");
    assert_eq!(requests.len(), 3);
    assert_mentions(requests[1].text(), &format!("own edits to this branch, in `{WORKFLOW}`"));
    let theirs = env.repo.git(&["log", "-1", "--format=%s", BRANCH, "--", WORKFLOW]);
    assert_mentions(requests[1].text(), &format!(" `{theirs}`). Keep those"));
    let feedback = requests[2].text();
    assert!(feedback.contains("tool.py:2") && !feedback.contains("tool.py:1"), "{feedback}");
    assert!(!feedback.contains("put back"), "{feedback}");
    assert_mentions(env.requests_to("reviewer")[1].text(), "Never ask for those to be undone.");
    assert_mentions(body, "A person pushed this");
    assert_eq!(env.repo.read(BRANCH, WORKFLOW), "on: push");
}

#[test]
fn a_rebase_hides_nothing_of_hedgerows_from_the_gates() {
    let edits = and_writes(writes("add.sh", FIXED), "tool.py", SUPPRESSES);
    let env = TestEnv::embedded().set("limits.retries", "0").with_edits(edits);
    env.run().exits(3);
    env.repo.commit(&[("notes.md", "Later.\n")]);
    env.repo.git(&["rebase", Repo::TRUNK, BRANCH]);
    env.repo.git(&["checkout", Repo::TRUNK]);
    env.run().exits(3);
    assert_eq!(env.count_events("fix-add", "reviewed"), 2);
    assert_mentions(&env.task("fix-add")["reason"], "Lints were suppressed.");
}

#[test]
fn neither_an_edit_beside_it_nor_a_squash_makes_hedgerows_line_a_persons() {
    let edits = and_writes(writes("add.sh", FIXED), "tool.py", SUPPRESSES);
    let env = TestEnv::embedded().set("limits.retries", "0").with_edits(edits);
    env.run().exits(3);
    let is_still_refused = |reviews| {
        env.run().exits(3);
        assert_eq!(env.count_events("fix-add", "reviewed"), reviews);
        assert_mentions(&env.task("fix-add")["reason"], "Lints were suppressed.");
    };
    env.repo.commit_on(BRANCH, &[("tool.py", &format!("{SUPPRESSES}import re\n"))]);
    is_still_refused(2);

    env.repo.git(&["checkout", BRANCH]);
    env.repo.git(&["reset", "--soft", Repo::TRUNK]);
    env.repo.commit(&[("notes.md", "Mine.\n")]);
    env.repo.git(&["checkout", Repo::TRUNK]);
    is_still_refused(3);
}

#[test]
fn an_updated_branch_keeps_its_verdict_unless_its_checks_now_fail() {
    let env = TestEnv::succeeding().set("limits.debug_attempts", "0");
    let update = |how: &str, files: &[(&str, &str)]| {
        env.repo.commit(files);
        env.repo.git(&["checkout", BRANCH]);
        env.repo.git(&[how, Repo::TRUNK]);
        env.repo.git(&["checkout", Repo::TRUNK]);
    };
    env.run().exits(0);
    for (count, how) in [(1, "rebase"), (2, "merge")] {
        update(how, &[(how, "Later.\n")]);
        env.run_to_ready();
        assert_eq!((env.model_calls(), env.count_events("fix-add", "merge_checked")), (2, count));
    }
    update("merge", &[("check.sh", "! grep -q + add.sh\n")]);
    env.run().exits(3);
}

/// A ready change of several lines, squashed into the index and then edited.
fn squashed_and_edited() -> TestEnv {
    let notes = "add takes\ntwo numbers\nand prints\ntheir sum\n";
    let env = TestEnv::embedded().with_edits(and_writes(writes("add.sh", FIXED), "add.md", notes));
    env.run().exits(0);
    env.repo.git(&["merge", "--squash", BRANCH]);
    env.repo.write("add.md", notes.replace("numbers", "integers"));
    env
}

#[test]
fn a_squash_that_was_edited_is_known_by_its_message_or_its_lines() {
    let env = squashed_and_edited();
    env.repo.git(&["commit", "--all", "--no-edit"]);
    assert_eq!(env.json(&["run", "."])[0]["state"], "done");

    let env = squashed_and_edited();
    env.repo.commit(&[]);
    env.repo.git(&["branch", "-D", BRANCH]);
    assert_eq!(env.json(&["run", "."])[0]["state"], "done");
}

#[test]
fn a_deleted_branch_is_closed_until_it_comes_back_or_is_merged() {
    let env = TestEnv::succeeding();
    let state = || {
        env.run().exits(0);
        env.task("fix-add")["state"].clone()
    };
    assert_eq!(state(), "ready");
    let head = env.repo.git(&["rev-parse", BRANCH]);
    env.repo.git(&["branch", "-D", BRANCH]);
    assert_eq!(state(), "closed");
    env.repo.git(&["branch", BRANCH, &head]);
    assert_eq!((state(), env.model_calls()), (json!("ready"), 2));

    env.repo.git(&["branch", "-D", BRANCH]);
    env.repo.commit(&[("add.sh", "add() { expr $1 + $2; }\n")]);
    assert_eq!(state(), "closed", "another fix is not this one");
    env.repo.git(&["merge", "--strategy-option=theirs", &head]);
    assert_eq!(state(), "done");
}
