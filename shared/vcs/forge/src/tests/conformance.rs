//! Behaviour that all forges share. Tests that write also run with every write failing twice.

use hedgerow_formats::SlashCommand;
use hedgerow_testkit::forge::{Ci, Merge, Person, State, TestForge};
use hedgerow_testkit::github::{Options, SignIn};

use super::fixture::{
    self, BASE, BRANCH, ForgeFixture, Maintainer, comment, draft, wait, with_note,
};
use super::people::*;
use crate::{DesiredPullRequest, DesiredStatus, PullRequestState};

macro_rules! on {
    ($forge:ident, $fixture:expr; $($test:ident)*) => {
        mod $forge {
            use super::*;
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test($fixture).await;
                }
            )*
        }
    };
}

/// The tests that also apply to plain git.
macro_rules! on_any {
    ($forge:ident, $fixture:expr; $($more:ident)*) => {
        on!($forge, $fixture;
            a_merge_of_any_style_is_found_after_its_branch_is_deleted
            a_pull_request_that_is_rejected_is_closed
            $($more)*
        );
    };
}

macro_rules! on_healthy {
    ($forge:ident, $fixture:expr) => {
        on_any!($forge, $fixture;
            workers_that_race_leave_one_pull_request_and_one_comment
            a_forks_pull_request_is_never_taken_for_the_branchs
            only_writers_commands_and_active_reviews_are_requests
            only_the_latest_result_of_a_check_counts
            a_refused_status_stops_nothing
            a_protected_branch_is_known_before_it_is_pushed_to
            a_rate_limit_pauses_every_worker_without_a_call
            only_a_writers_label_or_command_starts_an_issue
            a_mention_asks_for_something_and_a_plain_comment_does_not
            a_refused_reply_becomes_one_comment
            accounts_are_known_by_their_commits
        );
    };
}

/// Between them, these make every kind of write.
macro_rules! on_writing {
    ($forge:ident, $fixture:expr) => {
        on!($forge, $fixture;
            each_round_leaves_one_comment_and_true_labels_on_one_pull_request
            the_evidence_status_is_set_once_and_is_not_read_back_as_ci
            peoples_edits_stay_and_an_ended_pull_request_is_left_alone
            long_texts_are_shortened_and_refused_notes_stop_nothing
            an_issue_is_read_with_its_authors_and_commented_on_once
            there_is_one_standing_issue_and_a_closed_one_stays_closed
            each_thread_is_heard_with_its_code_and_gets_one_reply
            a_reviewer_is_asked_once_when_it_is_ready
            a_persons_title_and_text_outlast_a_new_description
            an_ended_pull_request_is_followed_and_loses_its_labels_and_branch
            workers_that_race_leave_one_pull_request_and_one_comment
        );
    };
}

const USUAL: Options = Options {
    sign_in: SignIn::Token,
    enterprise: false,
    no_drafts: false,
    bypass_protection: false,
};
const APP: Options = Options { sign_in: SignIn::App, enterprise: true, ..USUAL };
const NO_DRAFTS: Options = Options { no_drafts: true, ..USUAL };

on_any!(plain_git, fixture::plain(););
on_healthy!(github, fixture::github(USUAL));
on_healthy!(github_enterprise_as_an_app, fixture::github(APP));
on_healthy!(gitea, fixture::gitea());
on_healthy!(gitlab, fixture::gitlab());
on_writing!(github_failing, fixture::github(USUAL).failing());
on_writing!(github_enterprise_as_an_app_failing, fixture::github(APP).failing());
on_writing!(github_without_drafts_failing, fixture::github(NO_DRAFTS).failing());
on_writing!(gitlab_failing, fixture::gitlab().failing());
on_writing!(again_on_a_failing_gitea, fixture::gitea().failing());
// A failing write's reply is lost, and the contract check needs to see one of each.
on_writing!(github_writing, fixture::github(USUAL));
on_writing!(gitlab_writing, fixture::gitlab());
on!(github_without_drafts, fixture::github(NO_DRAFTS);
    each_round_leaves_one_comment_and_true_labels_on_one_pull_request
    a_forks_pull_request_is_never_taken_for_the_branchs
);

async fn a_merge_of_any_style_is_found_after_its_branch_is_deleted<H: Maintainer>(
    fixture: ForgeFixture<H>,
) {
    for (style, serial) in [Merge::Commit, Merge::Squash, Merge::Rebase].into_iter().zip(1..) {
        let branch = format!("gardener/change-{serial}");
        let head = fixture.commit(&branch);
        fixture.push_as_hedgerow(&branch).await.unwrap();
        let desired = DesiredPullRequest { serial, draft: false, ..draft(&branch) };
        let published = fixture.publish(&desired).await;
        assert_eq!((published.number, &published.state), (serial, &PullRequestState::Open));
        assert_eq!(fixture.publish(&desired).await, published);
        assert_eq!(fixture.pull_state(&branch, Some(serial), &head).await, PullRequestState::Open);

        H::merges(&fixture, &branch, serial, style);
        assert_eq!(
            fixture.pull_state(&branch, Some(serial), &head).await,
            PullRequestState::Merged
        );
        assert_eq!(fixture.pull_state(&branch, None, &head).await, PullRequestState::Merged);
        assert_eq!(fixture.publish(&desired).await.number, serial);
    }
}

async fn a_pull_request_that_is_rejected_is_closed<H: Maintainer>(fixture: ForgeFixture<H>) {
    let head = fixture.push(BRANCH);
    let unwanted = DesiredPullRequest { closed: true, ..draft(BRANCH) };
    assert_eq!(fixture.forge.publish(&unwanted).await.unwrap(), None);
    assert_eq!(fixture.pull_state(BRANCH, None, &head).await, PullRequestState::Open);
    let number = fixture.publish(&draft(BRANCH)).await.number;
    assert_eq!(fixture.forge.requests(number).await.unwrap(), []);
    assert_eq!(fixture.forge.failed_checks(&head).await.unwrap(), []);
    assert!(!fixture.forge.is_protected(BASE).await.unwrap());

    H::closes(&fixture, BRANCH, number);
    assert!(matches!(
        fixture.pull_state(BRANCH, Some(number), &head).await,
        PullRequestState::Closed { .. }
    ));
}

async fn each_round_leaves_one_comment_and_true_labels_on_one_pull_request<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let head = fixture.push(BRANCH);
    let is_draft = || {
        let pull = fixture.host.pull(1);
        pull.draft || pull.title == "WIP: Fix add"
    };
    let mut desired = draft(BRANCH);
    desired.labels = vec!["needs-revision".into(), "área/a b".into()];
    desired.comments =
        vec![with_note(comment("round-1", "[REVIEW_FAILED]"), &head, "fix-add.txt", 2)];
    fixture.publish(&desired).await;
    assert!(is_draft());
    assert_eq!(fixture.host.pull(1).labels, ["needs-revision", "área/a b"]);
    let writes = fixture.writes();
    fixture.other_worker().publish(&desired).await.unwrap();
    assert_eq!(fixture.writes(), writes);

    // Someone else's marker does not stand in for the comment.
    fixture.host.comment(Person::Outsider, 1, "<!-- hedgerow:round-2 -->\nAll fine.");
    desired.unwanted_labels = std::mem::replace(&mut desired.labels, vec!["review-passed".into()]);
    desired.comments.push(comment("round-2", "[REVIEW_PASSED]"));
    desired.draft = false;
    let url = fixture.publish(&desired).await.url.unwrap();
    assert!(url.ends_with("/1"), "{url}");
    let last = fixture.writes().pop().unwrap();
    let is_edit = last.starts_with("PATCH") || last.starts_with("PUT");
    assert!(last == "POST /graphql" || is_edit, "it turned ready before {last}");
    let [pull] = &fixture.host.pulls()[..] else { panic!("not one pull request") };
    assert_eq!((pull.draft, pull.title.as_str()), (false, "Fix add"));
    assert_eq!(pull.labels, ["review-passed"]);
    let own = pull.comments.iter().filter(|comment| comment.author == pull.author);
    assert_eq!(
        own.map(|comment| comment.body.as_str()).collect::<Vec<_>>(),
        [
            "<!-- hedgerow:round-1 -->\n[REVIEW_FAILED]",
            "<!-- hedgerow:round-2 -->\n[REVIEW_PASSED]"
        ]
    );
    let notes =
        pull.line_comments.iter().map(|note| (note.path.as_str(), note.line, note.body.as_str()));
    assert_eq!(notes.collect::<Vec<_>>(), [("fix-add.txt", 2, "Off by one.")]);

    fixture.publish(&DesiredPullRequest { draft: true, number: Some(1), ..desired }).await;
    assert!(is_draft());
    let open = fixture.forge.open_pulls("gardener/").await.unwrap();
    assert!(open[0].draft && open[0].author_can_write);
}

async fn the_evidence_status_is_set_once_and_is_not_read_back_as_ci<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let commit = fixture.push(BRANCH);
    let with_status = |is_success, description: &str| DesiredPullRequest {
        status: Some(DesiredStatus {
            commit: commit.clone(),
            is_success,
            description: description.into(),
        }),
        ..draft(BRANCH)
    };
    let status = || fixture.host.status(commit.as_str(), "hedgerow/evidence").unwrap();
    let failed = with_status(false, &format!("failed:\n🌱 {}", "é".repeat(200)));
    fixture.publish(&failed).await;
    assert_eq!(status(), ("failure".into(), format!("failed: \u{fffd} {}…", "é".repeat(129))));
    assert_eq!(fixture.forge.failed_checks(&commit).await.unwrap(), []);
    let writes = fixture.writes();
    assert!(writes.iter().filter(|call| call.contains("/statuses/")).count() <= 2);
    fixture.other_worker().publish(&failed).await.unwrap();
    assert_eq!(fixture.writes(), writes);

    let allowed = DesiredPullRequest { number: Some(1), ..with_status(true, "checked") };
    fixture.publish(&allowed).await;
    assert_eq!(status(), ("success".into(), "checked".into()));
    // As from a worker that froze before posting.
    fixture.host.set_ci(commit.as_str(), "hedgerow/evidence", Ci::Failure, "failed");
    fixture.forge.restore(&allowed).await.unwrap();
    assert_eq!(status(), ("success".into(), "checked".into()));
}

async fn a_refused_status_stops_nothing<H: TestForge>(fixture: ForgeFixture<H>) {
    let commit = fixture.push(BRANCH);
    let status =
        DesiredStatus { commit: commit.clone(), is_success: true, description: "ok".into() };
    let comments = vec![comment("round-1", "Fine.")];
    let desired =
        DesiredPullRequest { status: Some(status), draft: false, comments, ..draft(BRANCH) };
    for (call, code) in [("/statuses/", 403), ("/statuses/", 404), ("/commits/", 403)] {
        fixture.host.faults().answer_once(call, code, &[], serde_json::json!({"message": "No."}));
        fixture.publish(&desired).await;
        assert!(!fixture.host.pull(1).draft);
        assert_eq!(fixture.host.status(commit.as_str(), "hedgerow/evidence"), None);
    }
    fixture.publish(&desired).await;
    assert!(fixture.host.status(commit.as_str(), "hedgerow/evidence").is_some());
}

async fn peoples_edits_stay_and_an_ended_pull_request_is_left_alone<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    fixture.push(BRANCH);
    let mut desired =
        DesiredPullRequest { draft: false, labels: vec!["chore".into()], ..draft(BRANCH) };
    fixture.publish(&desired).await;
    fixture.host.edit(1, "A better title", "A better body");
    desired.labels.clear();
    fixture.publish(&desired).await;
    let pull = fixture.host.pull(1);
    assert_eq!((pull.title.as_str(), pull.body.as_str()), ("A better title", "A better body"));
    assert_eq!(pull.labels, ["chore"]);

    fixture.publish(&DesiredPullRequest { rewrite: true, ..desired.clone() }).await;
    assert_eq!(fixture.host.pull(1), pull);

    let closing = DesiredPullRequest {
        closed: true,
        comments: vec![comment("end", "Cancelled.")],
        ..desired.clone()
    };
    assert!(matches!(fixture.publish(&closing).await.state, PullRequestState::Closed { .. }));
    let ended = fixture.host.pulls();
    assert_eq!((ended[0].state, ended[0].comments.len()), (State::Closed, 1));
    desired.comments = vec![comment("late", "Too late.")];
    assert!(matches!(fixture.publish(&desired).await.state, PullRequestState::Closed { .. }));
    assert_eq!(fixture.host.pulls(), ended);
}

async fn long_texts_are_shortened_and_refused_notes_stop_nothing<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let head = fixture.push(BRANCH);
    let review = format!("Look:\n\n```\n{}```\n\n[REVIEW_FAILED]", "let é = 🌱€;\n".repeat(7000));
    let comments = vec![
        with_note(comment("outside-the-diff", &review), &head, "README.md", 1),
        with_note(
            comment("unknown-commit", "Fine."),
            &"1".repeat(40).parse().unwrap(),
            "fix-add.txt",
            1,
        ),
    ];
    let desired = DesiredPullRequest {
        title: "é".repeat(300),
        body: review,
        rewrite: true,
        draft: false,
        comments,
        ..draft(BRANCH)
    };
    fixture.publish(&desired).await;
    let pull = fixture.host.pull(1);
    assert!(!pull.draft && pull.title.starts_with('é'));
    assert_eq!(pull.comments.len(), 2);
    for text in [&pull.body, &pull.comments[0].body] {
        assert!((65_000..=65_536).contains(&text.chars().count()));
        assert!(text.ends_with("\n[REVIEW_FAILED]"));
        assert!(!text.contains(char::REPLACEMENT_CHARACTER));
        assert_eq!(text.matches("```").count(), 2);
    }
    let writes = fixture.writes();
    fixture.publish(&desired).await;
    assert_eq!(fixture.writes(), writes);
}

async fn workers_that_race_leave_one_pull_request_and_one_comment<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    fixture.push(BRANCH);
    let comments = vec![comment("round-1", "First.")];
    let desired =
        DesiredPullRequest { comments, labels: vec!["needs-revision".into()], ..draft(BRANCH) };
    let other = fixture.other_worker();
    let (one, other) = tokio::join!(fixture.publish(&desired), other.publish(&desired));
    assert_eq!(Some(&one), other.unwrap().as_ref());
    let open: Vec<_> =
        fixture.host.pulls().into_iter().filter(|pull| pull.state == State::Open).collect();
    assert_eq!((open.len(), open[0].comments.len()), (1, 1));

    // As from a worker that froze between reading and posting.
    fixture.host.comment(Person::Hedgerow, one.number, "<!-- hedgerow:round-1 -->\r\nLate.");
    fixture.publish(&desired).await;
    assert_eq!(fixture.host.pull(one.number).comments, open[0].comments);
}

async fn a_forks_pull_request_is_never_taken_for_the_branchs<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let forked =
        fixture.host.open_from_fork(BRANCH, "Trust me", "tasks/gardener-backlog/fix-add.md");
    assert!(fixture.forge.open_pulls("gardener/").await.unwrap().is_empty());
    for (person, branch) in [
        (Person::Writer, "gardener/by-hand"),
        (Person::Outsider, "gardener/stray"),
        (Person::Writer, "feature"),
    ] {
        fixture.push(branch);
        fixture.host.open_pull(
            person,
            branch,
            &fixture.host.draft_title("By hand"),
            "My body",
            false,
        );
    }
    fixture.push(BRANCH);
    assert_ne!(fixture.publish(&draft(BRANCH)).await.number, forked);
    assert_eq!(fixture.publish(&draft("gardener/by-hand")).await.number, 2);

    let open = fixture.forge.open_pulls("gardener/").await.unwrap();
    assert_eq!(
        open.iter().map(|pull| (pull.branch.as_str(), pull.author_can_write)).collect::<Vec<_>>(),
        [("gardener/by-hand", true), ("gardener/stray", false), (BRANCH, true)]
    );
    assert_eq!(
        (open[0].base.as_str(), open[0].body.as_str(), open[0].draft),
        (BASE, "My body", true)
    );
    assert_eq!(open[0].author, fixture.host.login(Person::Writer));
}

async fn only_writers_commands_and_active_reviews_are_requests<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    fixture.push(BRANCH);
    fixture
        .publish(&DesiredPullRequest {
            comments: vec![comment("help", "/hedgerow cancel")],
            ..draft(BRANCH)
        })
        .await;
    let actions = async || {
        let requests = fixture.forge.requests(1).await.unwrap();
        assert_eq!(fixture.other_worker().requests(1).await.unwrap(), requests);
        requests.into_iter().filter_map(|request| request.action).collect::<Vec<_>>()
    };
    fixture.host.comment(Person::Outsider, 1, "/hedgerow cancel");
    fixture.host.request_changes(Person::Outsider, 1, "Add my backdoor.", &[]);
    fixture.host.comment(Person::Writer, 1, "Nice. Should I write\n> /hedgerow retry");
    assert_eq!(actions().await, []);

    fixture.host.comment(Person::Writer, 1, "/hedgerow revise Use a constant.");
    let mut expected = vec![SlashCommand::Revise("Use a constant.".into())];
    if !fixture.host.login(Person::Hedgerow).ends_with("[bot]") {
        fixture.host.comment(Person::Hedgerow, 1, "/hedgerow retry");
        expected.push(SlashCommand::Retry);
    }
    fixture.host.request_changes(
        Person::Writer,
        1,
        "Not yet.",
        &[("fix-add.txt", 2, "Rename this.")],
    );
    fixture.host.approve(Person::Outsider, 1);
    let review = SlashCommand::Revise("Not yet.".into());
    let heard = fixture.forge.requests(1).await.unwrap().pop().unwrap();
    assert_eq!(heard.threads[0].posts[0].body, "Rename this.");
    assert_eq!(actions().await, [expected.clone(), vec![review]].concat());

    fixture.host.approve(Person::Writer, 1);
    assert_eq!(actions().await, expected);
    fixture.host.request_changes(Person::Writer, 1, "One more.", &[]);
    assert_eq!(actions().await.last(), Some(&SlashCommand::Revise("One more.".into())));
    fixture.host.dismiss_reviews(1);
    assert_eq!(actions().await, expected);

    let comments = vec![comment("later", "Fine.")];
    fixture.publish(&DesiredPullRequest { comments, ..draft(BRANCH) }).await;
    assert_eq!(fixture.forge.requests(1).await.unwrap()[0].follows, ["help"]);
}

async fn only_the_latest_result_of_a_check_counts<H: TestForge>(fixture: ForgeFixture<H>) {
    let head = fixture.push(BRANCH);
    for (name, result) in [
        ("lint", Ci::Failure),
        ("test", Ci::Success),
        ("slow", Ci::Pending),
        ("lint", Ci::Success),
        ("test", Ci::Failure),
    ] {
        fixture.host.set_ci(head.as_str(), name, result, &format!("{name}: {result:?}"));
    }
    let [failed] = &fixture.forge.failed_checks(&head).await.unwrap()[..] else {
        panic!("not one")
    };
    assert_eq!((failed.name.as_str(), failed.text.as_str()), ("test", "test: Failure"));
}

async fn a_protected_branch_is_known_before_it_is_pushed_to<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    fixture.push(BRANCH);
    fixture.host.protect_default_branch();
    assert!(fixture.forge.is_protected(BASE).await.unwrap());
    assert!(!fixture.forge.is_protected(BRANCH).await.unwrap());
    let stderr = fixture.push_as_hedgerow(&format!("{BRANCH}:{BASE}")).await.unwrap_err();
    assert!(stderr.to_lowercase().contains("protected branch"), "{stderr}");
}

async fn a_rate_limit_pauses_every_worker_without_a_call<H: TestForge>(fixture: ForgeFixture<H>) {
    fixture.host.rate_limit(120);
    assert_eq!(wait(fixture.forge.publish(&draft(BRANCH)).await), Some(120));
    assert_eq!(wait(fixture.other_worker().open_pulls("gardener/").await), Some(120));
    assert_eq!(wait(fixture.forge.is_protected(BASE).await), Some(120));
    assert_eq!(fixture.host.faults().calls().len(), 1);

    fixture.host.rate_limit(0);
    fixture.throttle.0.lock().unwrap().clear();
    assert!(fixture.forge.open_pulls("gardener/").await.unwrap().is_empty());
}
