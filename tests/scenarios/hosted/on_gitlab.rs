//! The stand-in for GitLab, used by hedgerow and by GitLab's real clients.

use std::process::Command;

use hedgerow_testkit::forge::Person::{Hedgerow, Outsider, Writer};
use hedgerow_testkit::forge::{JobEnd, Merge, State, TestForge, TestPeople};
use hedgerow_testkit::gitlab::{GitLab, PipelineKind};

use super::{on_forge, push};
use crate::harness::*;

#[test]
fn from_audit_to_done_by_webhooks_alone() {
    super::from_audit_to_done_by_webhooks_alone::<GitLab>();
}

#[test]
fn an_issue_and_its_merge_request_share_a_number_and_quick_actions_stay_text() {
    let env = TestEnv::embedded().with_models(fixes, |_: &ModelRequest| {
        Answer::text("It is fine.\n\n/merge\n/approve\n\n[REVIEW_PASSED]")
    });
    env.repo.git(&["rm", TASK]);
    env.repo.commit(&[
        (".gitlab/merge_request_templates/Default.md", "## What\n\n/label ~unasked\n/close\n"),
        (".gitlab/CODEOWNERS", "[Scripts] @writer\n*.sh\n"),
    ]);
    let (env, forge) = on_forge::<GitLab>(env.set("issues.standing", "true"));
    let issue = forge.open_issue(Outsider, "add subtracts", "2 + 3 gives -1.", &[]);
    forge.comment_on_issue(Writer, issue, "/hedgerow fix");
    forge.delay_next_push();
    env.run().exits(0);
    let pull = forge.pull(issue);
    assert_eq!((pull.state, pull.draft), (State::Open, false));
    assert_eq!(pull.labels, ["review-passed"]);
    assert_mentions(pull.body.replace('\u{200b}', ""), "\n/close\n");
    assert_mentions(pull.comments[0].body.replace('\u{200b}', ""), "/merge\n");
    assert_eq!(forge.review_requests(1), ["writer"]);
    assert_mentions(&forge.issue(2).body, "(!1, ");
    assert_eq!(env.task("!1")["name"], "issue-1");

    let pipeline = forge.start_pipeline(&pull.head, PipelineKind::MergeRequest(1));
    for gardener_calls in [1, 2] {
        forge.run_job(pipeline, "test", JobEnd::Failed("error: no sum in dash"));
        env.run().exits(0);
        assert_eq!((forge.retries(), env.calls_to("gardener")), (1, gardener_calls));
    }
    let prompt = env.requests_to("gardener")[1].text();
    assert_mentions(&prompt, "$ make\nerror: no sum in dash\n");
    assert!(!prompt.contains("Getting source") && !prompt.contains("section_"), "{prompt}");

    forge.merge(1, Merge::Squash, true);
    env.run().exits(0);
    assert_eq!(env.task("issue-1")["state"], "done");
    assert!(!forge.issue(issue).is_open);
    assert_eq!(forge.quick_actions_run(), [""; 0]);
}

#[test]
fn glab_and_python_gitlab_accept_the_stand_in() {
    let (env, forge) = on_forge::<GitLab>(TestEnv::succeeding());
    for branch in ["by-glab", "by-python"] {
        env.repo.git(&["branch", branch]);
        env.repo.commit_on(branch, &[(&format!("{branch}.txt"), "one\ntwo\n")]);
        push(&env, &forge, branch);
        let pipeline =
            forge.start_pipeline(&env.repo.git(&["rev-parse", branch]), PipelineKind::Push);
        forge.run_job(pipeline, "build", JobEnd::Failed("the cause"));
    }
    let given = |name| std::env::var_os(name).unwrap_or_else(|| panic!("tests/run sets {name}"));
    let home = tempfile::tempdir().unwrap();
    let output = Command::new("python3")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/contracts/use_gitlab.py"))
        .args([given("HEDGEROW_TEST_GLAB"), forge.url().into(), forge.token(Hedgerow).into()])
        .current_dir(home.path())
        .env_clear()
        .envs([("PATH", given("PATH")), ("PYTHONPATH", given("HEDGEROW_TEST_PYTHON_GITLAB"))])
        .env("HOME", home.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let states = Vec::from_iter(forge.pulls().into_iter().map(|pull| (pull.branch, pull.state)));
    assert_eq!(states, ["by-glab", "by-python"].map(|branch| (branch.to_owned(), State::Merged)));
    assert_eq!((forge.retries(), forge.issues().len()), (2, 2));
}
