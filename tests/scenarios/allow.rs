//! The gardener stands by a change that a gate refuses, and a person settles it.

use hedgerow_testkit::forge::{Person, TestForge};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;
use crate::hosted::{on_forge, push};

const SUPPRESSES: &str = "import os  # noqa: F401\n";
const EXCUSE: &str = "The import is there for its side effect.";

/// Makes these calls, and answers each revision by changing nothing.
fn stands_by(calls: Answer) -> impl Script {
    counting(move |call, _| match call {
        0 => then_finishes(calls.clone()),
        _ => Answer::finish(EXCUSE),
    })
}

fn suppressing() -> TestEnv {
    let gardener = stands_by(and_writes(writes("add.sh", FIXED), "setup_env.py", SUPPRESSES));
    TestEnv::embedded().with_models(gardener, passes)
}

#[track_caller]
pub fn disputed() -> TestEnv {
    let env = suppressing();
    env.run().exits(3);
    env
}

#[test]
fn a_person_is_asked_at_once_and_allow_settles_it() {
    let env = disputed();
    let (task, head) = (env.task("fix-add"), env.repo.git(&["rev-parse", BRANCH]));
    for words in ["setup_env.py:1", EXCUSE, "hedgerow allow fix-add"] {
        assert_mentions(&task["reason"], words);
    }
    assert_mentions(comments(&task).last().unwrap(), "hedgerow allow fix-add");
    assert_mentions(env.cli(&["why", "fix-add"]).stdout, "Accept the change:  hedgerow allow");
    assert_eq!((env.calls_to("gardener"), env.calls_to("reviewer")), (2, 0));

    assert_mentions(env.cli(&["allow", "fix-add"]).exits(0).stdout, "setup_env.py:1");
    assert_mentions(env.cli(&["allow", "fix-add"]).exits(0).stdout, "already allowed");
    env.run().exits(0);
    let ready = env.task("fix-add");
    assert_eq!((&ready["state"], &ready["retries"]), (&json!("ready"), &task["retries"]));
    assert_eq!((env.calls_to("gardener"), env.calls_to("reviewer")), (2, 1));
    assert_eq!(env.count_events("fix-add", "allowed"), 1);
    assert_eq!(env.repo.git(&["rev-parse", BRANCH]), head);

    env.repo.commit_on(BRANCH, &[("notes.md", "A later commit.\n")]);
    env.run().exits(3);
    assert_mentions(&env.task("fix-add")["reason"], "setup_env.py:1");
}

#[test]
fn an_allow_line_and_a_retry_have_the_same_commit_judged_again() {
    let env = disputed();
    env.repo.commit(&[(TASK, "# Fix add\n\nAllow: suppressing lints\n")]);
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    assert_eq!((env.calls_to("gardener"), env.repo.subjects(BRANCH).len()), (2, 1));
}

#[test]
fn a_failing_check_and_a_passed_review_cannot_be_allowed() {
    let env = TestEnv::succeeding().set("limits.retries", "0");
    let refusal = || {
        let refused = env.cli(&["allow", "fix-add"]);
        assert_ne!(refused.code, 0);
        refused.stderr
    };
    env.run().exits(0);
    assert_mentions(refusal(), "nothing to allow");
    env.repo.commit_on(BRANCH, &[("add.sh", "add() { echo 0; }\n")]);
    env.run().exits(3);
    assert_mentions(refusal(), "check.sh");
    assert_eq!(env.count_events("fix-add", "allowed"), 0);
}

#[test]
fn an_audits_task_can_be_allowed_too() {
    let gardener = stands_by(writes("setup_env.py", SUPPRESSES));
    let env = untidy(Deployment::Embedded).with_models(gardener, fails_once("Import os."));
    env.run().exits(3);
    env.cli(&["allow", TIDY_TASK]).exits(0);
    env.run().exits(0);
    assert_eq!(env.task(TIDY_TASK)["state"], "ready");
}

fn only_a_writers_comment_on_the_present_commit_allows_it<F: TestForge>() {
    let (env, forge) = on_forge::<F>(suppressing());
    env.run().exits(3);
    assert_mentions(&forge.pull(1).comments.last().unwrap().body, "/hedgerow allow");
    forge.comment(Person::Outsider, 1, "/hedgerow allow");
    env.run().exits(3);

    // hedgerow first sees this comment together with the commit that came after it.
    forge.comment(Person::Writer, 1, "/hedgerow allow");
    env.repo.git(&["fetch", &forge.git_url(), &format!("{BRANCH}:{BRANCH}")]);
    env.repo.commit_on(BRANCH, &[("more.py", SUPPRESSES)]);
    push(&env, &forge, BRANCH);
    env.run().exits(3);
    env.run().exits(3);
    assert_mentions(&forge.pull(1).comments.last().unwrap().body, "does not cover that commit");
    assert_eq!(env.count_events("fix-add", "allowed"), 0);

    forge.comment(Person::Writer, 1, "/hedgerow allow");
    env.run().exits(0);
    let pull = forge.pull(1);
    assert_eq!((pull.draft, &pull.labels[..]), (false, &["review-passed".to_owned()][..]));
    let allowed = format!("`{}` allowed suppressing lints", forge.login(Person::Writer));
    assert_mentions(&pull.comments.last().unwrap().body, &allowed);
    assert_mentions(pull.body.split("## What changed").next().unwrap(), &allowed);
    assert_eq!(forge.status(&pull.head, "hedgerow/evidence").unwrap().0, "success");
}

#[test]
fn the_comment_on_github() {
    only_a_writers_comment_on_the_present_commit_allows_it::<GitHub>();
}

#[test]
fn the_comment_on_gitea() {
    only_a_writers_comment_on_the_present_commit_allows_it::<Gitea>();
}
