//! Archiving a merged task.

use hedgerow_testkit::forge::{Merge, TestForge};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;
use crate::hosted::{on_forge, push};

#[test]
fn emptying_the_backlog_does_not_make_an_open_proposal_conflict() {
    let env = untidy(Deployment::Embedded)
        .with_models(fixes, passes)
        .set("audit.approval", "'pull-request'");
    env.repo.commit(&[(TASK, "# Fix add\n")]);
    env.run().exits(0);
    env.repo.git(&["merge", BRANCH]);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "done");

    let proposal = env.repo.proposal_branch();
    env.repo.git(&["merge", "--no-edit", &proposal]);
    let files = env.repo.files("HEAD");
    assert!(files.contains(&format!("tasks/gardener-backlog/{TIDY_TASK}.md")), "{files:?}");
}

/// The forge's branches, each with its commit.
fn branches(env: &TestEnv, forge: &impl TestForge) -> Vec<String> {
    env.repo.git(&["ls-remote", "--heads", &forge.git_url()]).lines().map(str::to_owned).collect()
}

fn a_task_with_no_file_leaves_no_commit_branch_or_outdated_label<F: TestForge>() {
    // The label stands for one that is still there when a person merges regardless.
    let env = TestEnv::succeeding().set("pull_request.labels", "['needs-human']");
    env.repo.git(&["rm", TASK]);
    env.repo.commit(&[]);
    let (env, forge) = on_forge::<F>(env);
    forge.fail_every_write_twice();
    env.cli(&["task", "add", &env.address, "Fix add"]).exits(0);
    env.run().exits(0);
    assert_eq!(forge.pull(1).labels, ["needs-human", "review-passed"]);
    forge.merge(1, Merge::Squash, false);
    let merged = branches(&env, &forge);
    assert_eq!(env.json(&["run", &env.address])[0]["state"], "done");
    assert_eq!((merged.len(), &branches(&env, &forge)[..]), (2, &merged[..1]));
    assert_eq!(forge.pull(1).labels, ["review-passed"]);
}

#[test]
fn a_task_with_no_file_leaves_nothing_on_github() {
    a_task_with_no_file_leaves_no_commit_branch_or_outdated_label::<GitHub>();
}

mod again_on_gitea {
    #[test]
    fn a_task_with_no_file_leaves_nothing() {
        super::a_task_with_no_file_leaves_no_commit_branch_or_outdated_label::<super::Gitea>();
    }
}

#[test]
fn only_a_ruleset_that_forbids_the_push_needs_a_second_pull_request() {
    for (rules, pulls) in [(["deletion", "non_fast_forward"], 1), (["deletion", "pull_request"], 2)]
    {
        let (env, forge) = on_forge::<GitHub>(TestEnv::succeeding());
        forge.add_rules(&rules);
        env.run().exits(0);
        for number in 1..=pulls {
            forge.merge(number, Merge::Squash, false);
            env.run().exits(0);
        }
        assert_eq!(env.task("fix-add")["state"], "done");
        assert_eq!((forge.pulls().len() as u64, branches(&env, &forge).len()), (pulls, 1));
    }
}

#[test]
fn a_commit_pushed_to_cleanups_branch_after_the_merge_is_kept() {
    let (env, forge) = on_forge::<GitHub>(TestEnv::succeeding());
    forge.add_rules(&["pull_request"]);
    for number in 1..=2 {
        env.run().exits(0);
        forge.merge(number, Merge::Squash, false);
    }
    let branch = "cleanup/fix-add";
    env.repo.git(&["fetch", &forge.git_url(), &format!("{branch}:{branch}")]);
    env.repo.commit_on(branch, &[("notes.md", "Later.\n")]);
    push(&env, &forge, branch);
    let before = branches(&env, &forge);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "done");
    assert_eq!((before.len(), branches(&env, &forge)), (2, before));
}
