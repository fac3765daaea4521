//! A pull request's CI, and changes to the workflows themselves.

use hedgerow_testkit::forge::{Ci, JobEnd, Person, TestActions, TestForge, git, workflow};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::harness::*;
use crate::hosted::{on_forge, push};

const CI: &str = ".github/workflows/ci.yml";
const BUILD: &str = "ci.yml / build (pull_request)";
const PASSWORD: &str = "Zk8vQ2xT7mWp4Rn9";

macro_rules! on_both_forges {
    ($($scenario:ident),* $(,)?) => {
        mod on_github {
            $(#[test]
            fn $scenario() {
                super::$scenario::<super::GitHub>();
            })*
        }
        mod again_on_gitea {
            $(#[test]
            fn $scenario() {
                super::$scenario::<super::Gitea>();
            })*
        }
    };
}

on_both_forges!(
    only_the_changes_own_failure_goes_back_with_the_cause_from_its_log,
    a_task_that_ci_held_back_is_ready_when_ci_passes,
);

/// A ready pull request, in a repository whose two workflows each have a job `build`.
fn ready<F: TestForge>(env: TestEnv) -> (TestEnv, F) {
    env.repo.commit(&[
        (CI, &workflow("ci.yml", &["build"])),
        (".github/workflows/docs.yml", &workflow("docs.yml", &["build"])),
        (".env", &format!("DB_PASSWORD={PASSWORD}\n")),
    ]);
    let (env, forge) = on_forge::<F>(env);
    forge.fail_every_write_twice();
    env.run().exits(0);
    (env, forge)
}

fn on_branch(env: &TestEnv, forge: &impl TestForge, path: &str) -> String {
    git(&env.repo.dir, &["fetch", &forge.git_url(), BRANCH]);
    env.repo.read("FETCH_HEAD", path)
}

fn only_the_changes_own_failure_goes_back_with_the_cause_from_its_log<F: TestActions>() {
    let (env, forge) = ready::<F>(TestEnv::succeeding().set("ci.rerun", "false"));
    let (base, head) = (env.repo.git(&["rev-parse", "HEAD"]), forge.pull(1).head);
    let noise = "Downloading a package\n".repeat(1000);
    let output = format!("{noise}error: no sum with {PASSWORD}\n{noise}");
    forge.run_job(&base, "ci.yml / build (push)", JobEnd::NotYet);
    forge.run_job(&base, "docs.yml / build (push)", JobEnd::Failed("a dead link"));
    forge.run_job(&head, BUILD, JobEnd::Failed(&output));
    forge.run_job(&head, "ci.yml / build (push)", JobEnd::Cancelled);
    forge.run_job(&head, "docs.yml / build (pull_request)", JobEnd::Failed("a dead link"));
    env.run().exits(0);
    assert_eq!(env.calls_to("gardener"), 1, "the base's job is still running");

    forge.run_job(&base, "ci.yml / build (push)", JobEnd::Passed);
    env.run().exits(0);
    let prompt = env.requests_to("gardener")[1].text();
    assert_mentions(&prompt, BUILD);
    assert_mentions(&prompt, "error: no sum with [redacted]");
    for absent in ["docs.yml", "(push)", "Setting up the job", "Cleaning up", PASSWORD] {
        assert!(!prompt.contains(absent), "{absent} is in:\n{prompt}");
    }
    assert!(prompt.len() < noise.len());
}

fn a_task_that_ci_held_back_is_ready_when_ci_passes<F: TestForge>() {
    let gardener = counting(|call, request| match call {
        0 => fixes(request),
        _ => Answer::call("finish", json!({"summary": "The runner lost its network."})),
    });
    let (env, forge) = on_forge::<F>(TestEnv::embedded().with_models(gardener, passes));
    env.run().exits(0);
    let set = |result| forge.set_ci(&forge.pull(1).head, "test", result, "no network");
    set(Ci::Failure);
    env.run().exits(3);
    set(Ci::Pending);
    env.run().exits(3);
    set(Ci::Success);
    env.run().exits(0);
    let pull = forge.pull(1);
    assert_eq!((pull.draft, pull.labels), (false, vec!["review-passed".to_owned()]));
    assert_eq!((env.calls_to("gardener"), env.calls_to("reviewer")), (2, 1));
}

#[test]
fn a_failure_is_rerun_once_before_a_model_is_paid_even_with_a_fine_grained_token() {
    let (env, forge) = ready::<GitHub>(TestEnv::succeeding());
    forge.use_fine_grained_token();
    let head = forge.pull(1).head;
    for end in [JobEnd::Failed("a timeout"), JobEnd::Passed] {
        forge.run_job(&head, BUILD, end);
        env.run().exits(0);
        assert_eq!((forge.reruns(), env.calls_to("gardener"), forge.pull(1).draft), (1, 1, false));
    }
    forge.run_job(&head, "docs.yml / build (pull_request)", JobEnd::Failed("a dead link"));
    env.run().exits(0);
    assert_mentions(env.requests_to("gardener")[1].text(), "a dead link");
    assert_eq!(forge.reruns(), 1);
}

#[test]
fn workflows_that_change_on_the_default_branch_during_a_task_are_merged_in() {
    let changed = Flag::default();
    let env = TestEnv::embedded().with_models(changed.before(fixes), passes);
    let (env, forge) = on_forge::<GitHub>(env);
    forge.withhold("workflows=write");
    let change_workflow = |job| {
        env.repo.commit(&[(CI, &workflow("ci.yml", &[job]))]);
        push(&env, &forge, Repo::TRUNK);
    };
    let run = env.spawn(&["run", &env.address]);
    until("the gardener is at work", || env.model_calls() > 0);
    change_workflow("first");
    changed.raise();
    run.finish().exits(0);
    assert_mentions(on_branch(&env, &forge, CI), "first");

    let before = forge.pull(1).head;
    change_workflow("second");
    forge.comment(Person::Writer, 1, "/hedgerow revise Add a comment.");
    env.run().exits(0);
    assert_mentions(on_branch(&env, &forge, CI), "second");
    env.repo.git(&["merge-base", "--is-ancestor", &before, "FETCH_HEAD"]);
    assert_eq!((env.calls_to("gardener"), forge.pull(1).draft), (2, false));
}

#[test]
fn a_conflict_that_comes_with_new_workflows_goes_to_the_gardener() {
    let changed = Flag::default();
    let late = changed.before(fixes);
    let gardener =
        counting(move |call, request| if call == 1 { late(request) } else { fixes(request) });
    let env = TestEnv::embedded().with_models(gardener, fails_once("Not yet."));
    let (env, forge) = on_forge::<GitHub>(env);
    forge.withhold("workflows=write");
    let run = env.spawn(&["run", &env.address]);
    until("the gardener is revising", || env.calls_to("gardener") == 2);
    env.repo.commit(&[(CI, &workflow("ci.yml", &["new"])), ("add.sh", "add() { :; }\n")]);
    push(&env, &forge, Repo::TRUNK);
    changed.raise();
    run.finish().exits(0);
    assert_mentions(env.requests_to("gardener")[2].text(), "Resolve the conflicts");
    assert_mentions(on_branch(&env, &forge, CI), "new");
    assert_eq!((env.calls_to("gardener"), forge.pull(1).draft), (3, false));
}

/// A gardener that fixes `add`, and tries to write a workflow and the settings.
fn editing_ci(task: &str) -> TestEnv {
    let gardener = counting(|call, request| match call {
        0 => writes(CI, "on: push\n")
            .and_call("write_file", json!({"path": "hedgerow.toml", "content": ""})),
        _ => fixes(request),
    });
    let env = TestEnv::embedded().with_models(gardener, passes);
    env.repo.commit(&[(TASK, task)]);
    env
}

#[test]
fn a_workflow_is_edited_only_if_both_the_operator_and_the_task_allow_it() {
    let (allowing, silent) = ("# Fix add\n\nAllow: editing CI\n", "# Fix add\n");
    for (setting, task) in [("true", allowing), ("false", allowing), ("true", silent)] {
        let is_allowed = (setting, task) == ("true", allowing);
        let env = editing_ci(task).set("ci.allow_editing", setting);
        env.run().exits(0);
        assert_eq!(env.task("fix-add")["state"], "ready");
        assert_eq!(env.repo.files(BRANCH).contains(&CI.to_owned()), is_allowed);
        assert_mentions(env.repo.read(BRANCH, "hedgerow.toml"), "checks");
        assert_eq!(env.requests_to("reviewer")[0].text().contains("+on: push"), is_allowed);
        if is_allowed {
            env.cli(&["replay", "fix-add", "--rerun"]).exits(0);
        }
    }
}

#[test]
fn an_edited_workflow_waits_for_the_permission_to_push_it() {
    let env = editing_ci("# Fix add\n\nAllow: editing CI\n").set("ci.allow_editing", "true");
    let (env, forge) = on_forge::<GitHub>(env);
    forge.withhold("workflows=write");
    env.run().exits(3);
    let task = env.task("fix-add");
    assert_eq!(task["state"], "waiting");
    assert_mentions(&task["reason"], "`Workflows: write`");
}
