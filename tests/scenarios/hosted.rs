//! A pull request's life on real Gitea, and on the stand-ins for GitHub and GitLab.

mod on_gitlab;
mod only_on_github;
mod scheduled_job;

use hedgerow_testkit::forge::{Ci, Encoding, Merge, Person, Pull, State, TestForge};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::audits::{TIDY_TASK, UNTIDY, untidy};
use crate::harness::*;
use crate::webhooks::{SECRET, serve};

macro_rules! on_both_forges {
    ($github:ident, $gitea:ident: $($scenario:ident),* $(,)?) => {
        mod $github {
            $(#[test]
            fn $scenario() {
                super::$scenario::<super::GitHub>();
            })*
        }
        mod $gitea {
            $(#[test]
            fn $scenario() {
                super::$scenario::<super::Gitea>();
            })*
        }
    };
}
pub(crate) use on_both_forges;

on_both_forges!(github, gitea: from_audit_to_done_by_webhooks_alone);

// Gitea takes three times as long, and the forge crate's conformance suite covers the same calls.
on_both_forges!(first_on_github, again_on_gitea:
    from_audit_to_done_by_polling_alone_with_every_write_failing_twice,
    an_escalation_is_shown_once_and_only_writers_can_retry_or_cancel_it,
    failing_ci_goes_back_unless_it_is_ignored_or_fails_on_the_base,
    a_closed_pull_request_is_not_opened_again,
    a_protected_default_branch_gets_its_cleanup_by_pull_request,
    only_a_writers_own_draft_is_adopted,
    merging_a_proposal_starts_the_gardener,
);

/// Points hedgerow at the repository on `forge`.
pub fn attach(mut env: TestEnv, forge: &impl TestForge) -> TestEnv {
    env.vars.extend(forge.env());
    env.address = forge.address();
    env
}

/// Copies the repository to a new forge, and points hedgerow at it.
pub fn on_forge<F: TestForge>(env: TestEnv) -> (TestEnv, F) {
    let forge = F::create(&env.repo.dir);
    (attach(env, &forge), forge)
}

/// Puts the repository on a forge where each write fails once before its effect, and once after.
fn host<F: TestForge>(env: TestEnv) -> (TestEnv, F) {
    let (env, forge) = on_forge::<F>(env);
    forge.fail_every_write_twice();
    (env, forge)
}

pub fn push(env: &TestEnv, forge: &impl TestForge, branch: &str) {
    env.repo.git(&["push", &forge.git_url(), branch]);
}

/// The first heading of each of hedgerow's comments.
fn headings(pull: &Pull) -> Vec<&str> {
    pull.comments
        .iter()
        .filter_map(|comment| comment.body.lines().find_map(|line| line.strip_prefix("### ")))
        .collect()
}

fn wait_for_review(env: &TestEnv, name: &str, round: u32) {
    let heading = format!("### Review {round}: passed");
    let task = env.wait_until(name, |task| {
        let has_passed =
            task["state"] == "ready" && comments(task).last().unwrap().starts_with(&heading);
        has_passed || task["state"] == "escalated"
    });
    assert_eq!(task["state"], "ready", "{task:#}");
}

#[derive(PartialEq)]
enum Delivery {
    Webhooks,
    PollingAmidFaults,
}

fn from_audit_to_done<F: TestForge>(delivery: Delivery) {
    let gardener = |request: &ModelRequest| {
        then_finishes(writes("app.py", &format!("def one():\n    return {}\n", request.index + 10)))
    };
    let reviewer = counting(|round, request| match round {
        0 => fails(
            "Not yet, @team.\n\n1. `app.py:1` starts with a blank line.\n2. `app.py:900` is nowhere.",
        ),
        _ => passes(request),
    });
    let env = untidy(Deployment::Fleet)
        .with_models(gardener, reviewer)
        .set("pull_request.labels", "['tidy']");
    let (mut env, forge) = on_forge::<F>(env);
    match delivery {
        Delivery::Webhooks => {
            env = env.set("fleet.poll", "'1h'");
            let kind = forge.address().split(':').next().unwrap().to_owned();
            forge.add_webhook(
                &format!("{}/webhooks/{kind}", serve(&mut env)),
                SECRET,
                Encoding::Form,
            );
        }
        Delivery::PollingAmidFaults => {
            env = env.set("fleet.poll", "'2s'");
            forge.fail_every_write_twice();
        }
    }
    let env = env.start();
    wait_for_review(&env, TIDY_TASK, 2);
    let pull = forge.pull(1);
    assert_eq!((pull.draft, pull.title.as_str()), (false, "Fix ruff's F401 in app.py"));
    assert_eq!(pull.labels, ["review-passed", "tidy"]);
    assert_mentions(&pull.body, "Revisions after review: 1 of 3");
    assert!(pull.comments[0].body.trim_end().ends_with("[REVIEW_FAILED]"));
    assert!(!pull.comments[0].body.contains("@team"));
    assert_eq!(
        pull.line_comments.iter().map(|note| (note.path.as_str(), note.line)).collect::<Vec<_>>(),
        [("app.py", 1)]
    );
    let url = env.task(TIDY_TASK)["pr"]["url"].as_str().unwrap().to_owned();
    assert_eq!(env.task(&url)["name"], TIDY_TASK);

    forge.request_changes(Person::Writer, 1, "Return something else.", &[]);
    wait_for_review(&env, TIDY_TASK, 3);
    assert_mentions(env.requests_to("gardener")[1].text(), "Return something else.");

    env.repo.commit(&[("app.py", &UNTIDY.replace('1', "-1"))]);
    push(&env, &forge, Repo::TRUNK);
    wait_for_review(&env, TIDY_TASK, 4);

    forge.merge(1, Merge::Squash, true);
    env.wait_for(TIDY_TASK, "done");
    env.repo.git(&["pull", &forge.git_url(), Repo::TRUNK]);
    assert!(!env.repo.files("HEAD").iter().any(|path| path.starts_with("tasks/")));
    let [pull] = &forge.pulls()[..] else { panic!("{:#?}", forge.pulls()) };
    let expected = ["Review 1: failed", "Review 2: passed", "Review 3: passed", "Review 4: passed"];
    assert_eq!(headings(pull), expected);
    assert_eq!(forge.faults().injected() > 0, delivery == Delivery::PollingAmidFaults);
}

fn from_audit_to_done_by_webhooks_alone<F: TestForge>() {
    from_audit_to_done::<F>(Delivery::Webhooks);
}

fn from_audit_to_done_by_polling_alone_with_every_write_failing_twice<F: TestForge>() {
    from_audit_to_done::<F>(Delivery::PollingAmidFaults);
}

fn an_escalation_is_shown_once_and_only_writers_can_retry_or_cancel_it<F: TestForge>() {
    let reviewer = fails_once(&"Long. ".repeat(12_000));
    let (env, forge) =
        host::<F>(TestEnv::embedded().with_models(fixes, reviewer).set("limits.retries", "0"));
    env.run().exits(3);
    let pull = forge.pull(1);
    assert_eq!((pull.draft, &pull.labels[..]), (true, &["needs-human".to_owned()][..]));
    assert_eq!(headings(&pull), ["Review 1: failed"]);
    assert_mentions(&pull.comments[0].body, "**This needs a person.**");
    assert!(pull.comments[0].body.chars().count() <= 65_536);
    assert!(pull.comments[0].body.trim_end().ends_with("[REVIEW_FAILED]"));
    assert!(comments(&env.task("1"))[0].len() > 70_000, "the log has the full text");

    forge.comment(Person::Outsider, 1, "/hedgerow retry");
    env.run().exits(3);
    forge.comment(Person::Writer, 1, "/hedgerow revise Keep it short.");
    env.run().exits(0);
    assert_mentions(env.requests_to("gardener")[1].text(), "Keep it short.");
    assert_eq!(forge.pull(1).labels, ["review-passed"]);

    forge.comment(Person::Writer, 1, "/hedgerow cancel");
    env.run().exits(0);
    assert_eq!((forge.pull(1).state, env.calls_to("gardener")), (State::Closed, 2));
    assert_eq!(env.task("1")["state"], "cancelled");
}

fn failing_ci_goes_back_unless_it_is_ignored_or_fails_on_the_base<F: TestForge>() {
    let env = TestEnv::succeeding();
    let (env, forge) =
        host::<F>(env.set("pull_request.ignore_ci", "['flaky']").set("limits.ci_repairs", "1"));
    let fail = |name, text| forge.set_ci(&forge.pull(1).head, name, Ci::Failure, text);
    env.run().exits(0);
    forge.set_ci(&env.repo.git(&["rev-parse", "HEAD"]), "broken", Ci::Failure, "");
    fail("broken", "");
    fail("flaky", "");
    env.run().exits(0);
    assert_eq!(env.calls_to("gardener"), 1);

    fail("windows", "add.sh is not a batch file");
    env.run().exits(0);
    assert_mentions(env.requests_to("gardener")[1].text(), "add.sh is not a batch file");
    fail("windows", "still");
    env.run().exits(3);
    assert_mentions(&env.task("1")["reason"], "The limit of 1 CI repair is reached");
    assert!(forge.pull(1).draft);

    forge.comment(Person::Writer, 1, "/hedgerow retry");
    env.run().exits(0);
    assert_eq!((forge.pull(1).draft, env.calls_to("gardener")), (false, 3));
}

fn a_closed_pull_request_is_not_opened_again<F: TestForge>() {
    let (env, forge) = host::<F>(TestEnv::succeeding());
    env.run().exits(0);
    forge.close(1);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "closed");

    // Not even by a hedgerow that has lost its log.
    env.delete_data_folder();
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "closed");
    assert_eq!(forge.pulls().len(), 1);
    assert_eq!(forge.pull(1).state, State::Closed);
    assert_eq!(env.calls_to("gardener"), 1);
}

fn cleanup_goes_by_pull_request(env: &TestEnv, forge: &impl TestForge) {
    forge.protect_default_branch();
    env.run().exits(0);
    forge.merge(1, Merge::Rebase, true);
    env.run().exits(0);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "merged");
    assert_eq!((forge.pulls().len(), forge.pull(2).branch.as_str()), (2, "cleanup/fix-add"));
    forge.merge(2, Merge::Commit, true);
    env.run().exits(0);
    assert_eq!((env.task("fix-add")["state"].as_str(), forge.pulls().len()), (Some("done"), 2));
}

fn a_protected_default_branch_gets_its_cleanup_by_pull_request<F: TestForge>() {
    let (env, forge) = host::<F>(TestEnv::succeeding());
    cleanup_goes_by_pull_request(&env, &forge);
}

fn only_a_writers_own_draft_is_adopted<F: TestForge>() {
    let (env, forge) = host::<F>(TestEnv::succeeding());
    let open = |branch: &str, body: &str, draft| {
        env.repo.git(&["branch", branch]);
        env.repo.commit_on(branch, &[("add.sh", FIXED)]);
        push(&env, &forge, branch);
        forge.open_pull(Person::Writer, branch, "By hand", body, draft)
    };
    let body = format!("This takes care of [the task]({TASK}), I hope.");
    let ours = open("gardener/by-hand", &body, true);
    let escaping = open("gardener/escaping", "Task: ../../x.md", true);
    let ignored = [
        open("gardener/not-a-draft", &body, false),
        open("feature/x", &body, true),
        forge.open_from_fork("gardener/x", "Fork", &body),
    ];
    env.run().exits(0);
    env.run().exits(0);

    let pull = forge.pull(ours);
    assert!(!pull.draft);
    assert_eq!(pull.body.as_str(), body.as_str());
    assert_eq!(headings(&pull), vec!["Review 1: passed"]);
    assert!(env.requests_to("gardener").is_empty());
    assert!(
        matches!(&forge.pull(escaping).comments[..], [refusal] if refusal.body.contains("outside the repository"))
    );
    assert!(ignored.iter().all(|number| forge.pull(*number).comments.is_empty()));
    forge.merge(ours, Merge::Commit, false);
    assert_eq!(env.json(&["run", &env.address])[0]["state"], "done");
    assert_mentions(env.repo.git(&["ls-remote", "--heads", &forge.git_url()]), "gardener/by-hand");
}

fn merging_a_proposal_starts_the_gardener<F: TestForge>() {
    let (env, forge) =
        host::<F>(untidy(Deployment::Embedded).set("audit.approval", "'pull-request'"));
    env.run().exits(0);
    env.run().exits(0);
    assert!(
        matches!(&forge.pulls()[..], [proposal] if proposal.branch.starts_with("auditor/") && !proposal.draft)
    );
    forge.merge(1, Merge::Squash, true);
    env.run().exits(0);
    let task = env.task(TIDY_TASK);
    assert_eq!(task["state"], "ready");
    assert_eq!(task["pr"]["number"], 2);
    assert_eq!(task["tokens"], 0);
}
