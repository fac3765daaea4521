//! What is particular to GitLab.

use hedgerow_domain::CommitId;
use hedgerow_formats::SlashCommand;
use hedgerow_testkit::forge::Person::{Hedgerow, Outsider, Writer};
use hedgerow_testkit::forge::{Ci, Encoding, Inbox, JobEnd, State, TestForge, TestPeople};
use hedgerow_testkit::gitlab::{GitLab, PipelineKind};
use serde_json::json;

use super::fixture::{BRANCH, ForgeFixture, comment, denial, draft, gitlab};
use crate::CiState::{Failed, Passed, Running, Stopped};
use crate::providers::gitlab::GitLabProvider;
use crate::{
    CiState, DesiredComment, DesiredPullRequest, DesiredReply, DesiredStatus, ForgeAccess,
    ForgeItem, ForgeProvider, InlineComment,
};

const FILE: &str = "fix-add.txt";

fn ready() -> DesiredPullRequest {
    DesiredPullRequest { draft: false, ..draft(BRANCH) }
}

/// With merge request 1, which is ready, and its commit.
async fn published() -> (ForgeFixture<GitLab>, CommitId) {
    let fixture = gitlab();
    let head = fixture.push(BRANCH);
    fixture.publish(&ready()).await;
    (fixture, head)
}

async fn results(fixture: &ForgeFixture<GitLab>, commit: &CommitId) -> Vec<(String, CiState)> {
    let runs = fixture.forge.ci_runs(commit).await.unwrap();
    runs.into_iter().map(|run| (run.full_name(), run.state)).collect()
}

#[tokio::test]
async fn a_quick_action_stays_text_in_every_kind_of_write() {
    let actions = "/label ~pwned\n\n~~~\n/title Pwned\n~~~\r\n\r/MERGE\n/close";
    let (fixture, text) = (gitlab(), |start: &str| format!("{actions}\n\n{start}"));
    let (host, forge, head) = (&fixture.host, &fixture.forge, fixture.push(BRANCH));
    let finding = InlineComment { path: FILE.into(), line: 1, body: text("Finding.") };
    let comments = vec![DesiredComment {
        on_lines: Some((head, vec![finding])),
        ..comment("round-1", &text("Review."))
    }];
    let mut desired =
        DesiredPullRequest { body: text("First."), comments, rewrite: true, ..ready() };
    fixture.publish(&desired).await;
    host.comment_on_lines(Writer, 1, "", &[(FILE, 2, "Why?")]);
    let thread = forge.requests(1).await.unwrap()[0].threads[0].id.clone();
    desired.replies = vec![DesiredReply { key: "note-1".into(), thread, body: text("Reply.") }];
    desired.body = text("Second.").replace("pwned", "again");
    fixture.publish(&desired).await;
    for body in ["Opened.", "Updated."] {
        forge.put_standing_issue("Status", &text(body)).await.unwrap();
    }
    forge.comment_on_issue(ForgeItem::Issue(1), &[comment("note", &text("Note."))]).await.unwrap();

    assert_eq!(host.quick_actions_run(), [""; 0]);
    let (pull, issue) = (host.pull(1), host.issue(1));
    assert_eq!((pull.state, &*pull.title, pull.labels.len()), (State::Open, "Fix add", 0));
    let visible = |text: &str| text.replace('\u{200b}', "");
    assert_eq!(visible(&pull.body), desired.body.replace('\r', ""), "the first text is replaced");
    let notes = [&pull.comments[0].body, &pull.line_comments[0].body, &pull.line_comments[2].body];
    for stored in notes.into_iter().chain([&issue.body, &issue.comments[0].body]) {
        assert!(visible(stored).contains(&actions.replace('\r', "")), "{stored}");
    }
    let writes = fixture.writes();
    fixture.publish(&desired).await;
    forge.put_standing_issue("Status", &text("Updated.")).await.unwrap();
    assert_eq!(fixture.writes(), writes);

    // The same account and text, without hedgerow's escaping.
    host.comment(Hedgerow, 1, actions);
    let pull = host.pull(1);
    assert_eq!((pull.state, &*pull.title, &*pull.labels[0]), (State::Merged, "Pwned", "pwned"));
}

#[tokio::test]
async fn a_merge_request_is_opened_just_after_its_push_and_wip_is_no_draft() {
    let fixture = gitlab();
    fixture.push(BRANCH);
    fixture.host.delay_next_push();
    let desired = DesiredPullRequest { title: "(draft) WIP: Fix".into(), ..draft(BRANCH) };
    fixture.publish(&desired).await;
    assert_eq!((fixture.writes().len(), &*fixture.host.pull(1).title), (2, "Draft: WIP: Fix"));
    fixture.publish(&DesiredPullRequest { draft: false, ..desired }).await;
    assert!(!fixture.forge.open_pulls(BRANCH).await.unwrap()[0].draft);
    assert_eq!(fixture.host.pull(1).title, "WIP: Fix");

    let error = fixture.forge.publish(&draft("gardener/unpushed")).await.unwrap_err();
    assert!(error.to_string().ends_with("source_branch does not exist"), "{error}");
}

#[tokio::test]
async fn a_finding_is_placed_on_an_unchanged_line_too_and_one_outside_the_diff_is_left_out() {
    let fixture = gitlab().failing();
    fixture.commit(BRANCH);
    let readme = fixture.git(&["rev-parse", "--show-toplevel"]) + "/README.md";
    std::fs::write(readme, "# Title\nA garden.\n").unwrap();
    fixture.git(&["commit", "-am", "Add a title"]);
    fixture.git(&["push", &fixture.host.git_url(), BRANCH]);
    let head = fixture.git(&["rev-parse", "HEAD"]).parse().unwrap();
    let places =
        [("README.md", 2), ("README.md", 9), ("other.txt", 1), ("README.md", 1), (FILE, 3)];
    let notes =
        places.map(|(path, line)| InlineComment { path: path.into(), line, body: "Hm.".into() });
    let on_lines = Some((head, notes.to_vec()));
    let comments = vec![DesiredComment { on_lines, ..comment("round-1", "Fine.") }];
    fixture.publish(&DesiredPullRequest { comments, ..ready() }).await;
    let placed = fixture.host.pull(1).line_comments;
    let placed = Vec::from_iter(placed.iter().map(|it| (&*it.path, it.line)));
    assert_eq!(placed, [places[0], places[3], places[4]]);
}

#[tokio::test]
async fn resolved_threads_internal_notes_and_confidential_issues_are_left_alone() {
    let (fixture, _) = published().await;
    let (host, forge) = (&fixture.host, &fixture.forge);
    host.comment_on_lines(Writer, 1, "", &[(FILE, 1, "Settled."), (FILE, 2, "Open.")]);
    host.resolve(1, FILE, 1);
    let internal = json!({"body": "/hedgerow fix The password is hunter2.", "internal": true});
    host.call(Writer, "POST", "/merge_requests/1/notes", internal);
    // Only the system's own note records a review.
    host.comment(Writer, 1, "requested changes");
    let heard = forge.requests(1).await.unwrap();
    let heard = Vec::from_iter(
        heard.iter().map(|it| (it.action.is_some(), it.threads.first().and_then(|it| it.line))),
    );
    assert_eq!(heard, [(true, Some(2)), (false, None)]);

    host.call(
        Writer,
        "POST",
        "/issues",
        json!({"title": "A hole", "confidential": true, "labels": "hedgerow"}),
    );
    host.comment_on_issue(Writer, 1, "/hedgerow fix");
    assert_eq!(forge.started_issues("hedgerow", &[]).await.unwrap(), []);
    assert_eq!(forge.issue_discussion(crate::ForgeItem::Issue(1)).await.unwrap(), None);
    host.call(Writer, "PUT", "/issues/1", json!({"confidential": false}));
    assert_eq!(forge.started_issues("hedgerow", &[]).await.unwrap().len(), 1);
    assert_eq!(forge.issue_edited_at(1).await.unwrap(), None);
    host.edit_issue(1, "Another text.");
    assert!(forge.issue_edited_at(1).await.unwrap().is_some());
}

#[tokio::test]
async fn a_command_after_several_pages_of_notes_is_found() {
    let (fixture, _) = published().await;
    (0..205).for_each(|_| fixture.host.comment(Outsider, 1, "+1"));
    fixture.host.comment(Writer, 1, "/hedgerow fix");
    fixture.host.request_changes(Writer, 1, "", &[]);
    let heard = fixture.forge.requests(1).await.unwrap();
    let actions = Vec::from_iter(heard.iter().filter_map(|it| it.action.clone()));
    assert_eq!(actions, [SlashCommand::Fix(String::new()), SlashCommand::Revise(String::new())]);
    let starts = fixture.forge.started_issues("hedgerow", &[]).await.unwrap();
    assert_eq!((&starts[0].id, starts[0].is_on_pull), (&heard[0].id, true));
}

#[tokio::test]
async fn a_forks_commit_is_listed_and_fetched() {
    let fixture = gitlab();
    let number = fixture.host.open_from_fork("main", "From a fork", "");
    let [proposed] = &fixture.forge.proposed_branches().await.unwrap()[..] else {
        panic!("not one")
    };
    assert!(proposed.is_fork && proposed.is_draft);
    let (mirror, remote) = (fixture.mirror().await, fixture.forge.remote().await.unwrap());
    assert!(mirror.fetch_pull_commit(&remote, number, &proposed.commit).await.unwrap());
}

#[tokio::test]
async fn jobs_are_read_from_the_latest_pipeline_of_each_kind_and_from_its_children() {
    let (fixture, head) = published().await;
    let (host, start) = (&fixture.host, |kind| fixture.host.start_pipeline(head.as_str(), kind));
    host.run_job(start(PipelineKind::Push), "old", JobEnd::Failed(""));
    let push = start(PipelineKind::Push);
    host.run_job(push, "build", JobEnd::Passed);
    host.run_job(push, "slow", JobEnd::NotYet);
    host.allow_failure(host.run_job(push, "optional", JobEnd::Failed("")));
    host.run_job(host.trigger_child(push, "docs"), "links", JobEnd::Cancelled);
    host.set_ci(head.as_str(), "other-service", Ci::Success, "");
    let output = format!("\x1b[31mred\x1b[0m {}", host.token(Hedgerow));
    host.run_job(start(PipelineKind::MergedResult(1)), "build", JobEnd::Failed(&output));
    let expected = [
        ("docs / links (push)", Stopped),
        ("other-service", Passed),
        ("pipeline / build (merge_request_event)", Failed),
        ("pipeline / build (push)", Passed),
        ("pipeline / slow (push)", Running),
    ];
    assert_eq!(
        results(&fixture, &head).await,
        expected.map(|(name, state)| (name.to_owned(), state))
    );

    let failed = fixture.forge.failed_checks(&head).await.unwrap().remove(0);
    assert!(failed.text.starts_with("It failed in the stage test: script failure."), "{failed:?}");
    assert_eq!(
        fixture.forge.job_log(&failed).await.unwrap().unwrap(),
        "Running with gitlab-runner\nGetting source from Git repository\n\
         Executing \"step_script\" stage of the job script\n$ make\nred [redacted]\n\
         ERROR: Job failed: exit code 1\n"
    );

    // The merge request still shows the failed pipeline.
    fixture.git(&["commit", "--allow-empty", "-m", "Again"]);
    fixture.git(&["push", &host.git_url(), BRANCH]);
    let next: CommitId = fixture.git(&["rev-parse", "HEAD"]).parse().unwrap();
    assert_eq!(results(&fixture, &next).await, []);
    host.reject_configuration(host.start_pipeline(next.as_str(), PipelineKind::Push));
    assert_eq!(results(&fixture, &next).await, [("pipeline (push)".to_owned(), Failed)]);
}

#[tokio::test]
async fn a_job_is_retried_once_however_often_the_request_is_repeated_or_fails() {
    for fixture in [gitlab(), gitlab().failing()] {
        let (host, head) = (&fixture.host, fixture.push(BRANCH));
        let pipeline = host.start_pipeline(head.as_str(), PipelineKind::Push);
        host.run_job(pipeline, "build", JobEnd::Failed("red"));
        let run = fixture.forge.failed_checks(&head).await.unwrap().remove(0);
        assert!(fixture.forge.rerun(&run).await.unwrap());
        assert!(fixture.other_worker().rerun(&run).await.unwrap());
        assert_eq!(results(&fixture, &head).await[0].1, Running);

        host.run_job(pipeline, "build", JobEnd::Failed("red again"));
        let again = fixture.forge.failed_checks(&head).await.unwrap().remove(0);
        assert!(!fixture.forge.rerun(&again).await.unwrap());
        assert_eq!(host.retries(), 1);
    }
}

#[tokio::test]
async fn the_evidence_status_never_stands_in_for_a_pipeline() {
    let (fixture, commit) = published().await;
    let host = &fixture.host;
    host.configure(json!({"only_allow_merge_if_pipeline_succeeds": true}));
    let status =
        DesiredStatus { commit: commit.clone(), is_success: true, description: "ok".into() };
    let desired = DesiredPullRequest { status: Some(status), ..ready() };
    let shown =
        || host.call(Writer, "GET", "/merge_requests/1", json!({}))["head_pipeline"].clone();
    fixture.publish(&desired).await;
    assert!(shown().is_null());

    let pipeline = host.start_pipeline(commit.as_str(), PipelineKind::MergedResult(1));
    host.run_job(pipeline, "build", JobEnd::Failed("red"));
    fixture.publish(&desired).await;
    assert_eq!((&shown()["id"], &shown()["status"]), (&json!(pipeline), &json!("failed")));
    let status = host.status(shown()["sha"].as_str().unwrap(), "hedgerow/evidence");
    assert_eq!(status, Some(("success".into(), "ok".into())));
}

#[tokio::test]
async fn each_missing_right_is_named_without_a_write() {
    let fixture = gitlab();
    let (host, forge) = (&fixture.host, &fixture.forge);
    for access in [ForgeAccess::PullRequests, ForgeAccess::Labels, ForgeAccess::Issues] {
        forge.probe_access(access).await.unwrap();
    }
    host.configure(json!({"issues_enabled": false}));
    assert!(denial(forge.probe_access(ForgeAccess::Issues).await).contains("issues turned off"));
    host.set_access_level(20);
    assert!(denial(forge.require_write_access().await).contains("the Developer role"));
    assert!(!forge.can_write(&host.login(Hedgerow)).await.unwrap());
    host.make_token_read_only();
    assert!(denial(forge.probe_access(ForgeAccess::Labels).await).contains("the scope api"));
    host.configure(json!({"archived": true}));
    assert!(denial(forge.require_write_access().await).contains("archived"));
    assert_eq!(fixture.writes(), [""; 0]);
    assert!(denial(forge.publish(&ready()).await).contains("insufficient_scope"));
}

#[tokio::test]
async fn a_group_is_listed_with_its_subgroups_and_a_user_with_their_projects() {
    let fixture = gitlab();
    let (host, forge) = (&fixture.host, &fixture.forge);
    host.add_project("Acme/old", 30, json!({"archived": true, "topics": ["legacy"]}));
    host.add_project("Acme/tools/deep/read", 20, json!({"forked_from_project": {"id": 1}}));
    host.add_project("acme-other/x", 30, json!({}));
    host.add_project("writer/own", 30, json!({"mirror": true}));
    let listed = async |owner| {
        let repos = forge.list_repos(owner).await.unwrap().into_iter();
        Vec::from_iter(repos.map(|it| (it.slug, [it.is_writable, it.is_archived, it.is_fork])))
    };
    let all = [
        ("acme/tools/garden".to_owned(), [true, false, false]),
        ("acme/old".to_owned(), [true, true, false]),
        ("acme/tools/deep/read".to_owned(), [false, false, true]),
    ];
    assert_eq!(listed("acme").await, all);
    assert_eq!(listed("acme/tools").await, [all[0].clone(), all[2].clone()]);
    assert_eq!(listed("writer").await, [("writer/own".to_owned(), [false; 3])]);
    assert!(denial(forge.list_repos("nobody").await).contains("check the name"));
    assert!(forge.find_repo("acme/tools/garden").await.unwrap().unwrap().is_writable);
    assert_eq!(forge.find_repo("acme/gone").await.unwrap(), None);
}

#[tokio::test]
async fn a_delivery_needs_the_token_or_its_signature_and_only_peoples_notes_trigger_a_poll() {
    const SECRET: &str = "whsec_c2lnbiB3aXRoIHRoaXM=";
    let (fixture, plain, signed) = (gitlab(), Inbox::start(), Inbox::start());
    let host = &fixture.host;
    host.add_webhook(plain.url(), SECRET, Encoding::Json);
    host.add_signed_webhook(signed.url(), SECRET);
    let delivered = |text: &str, is_hint: bool| {
        for (inbox, covers_body) in [(&plain, false), (&signed, true)] {
            let delivery = inbox.wait_for(text);
            let (headers, body) = (&delivery.headers, &delivery.body);
            let passes =
                |secret: &str, body| GitLabProvider.is_signed(&secret.into(), headers, body);
            assert!(passes(SECRET, body), "{text}");
            assert!(
                !["", "whsec_", "whsec_b3RoZXI=", &SECRET[..9]].iter().any(|it| passes(it, body))
            );
            assert_eq!(passes(SECRET, &body[1..]), !covers_body);
            let address = GitLabProvider.repo_to_poll(headers, body).map(|it| it.to_string());
            assert_eq!(address, is_hint.then(|| host.address()), "{text}");
        }
    };
    let head = fixture.push(BRANCH);
    delivered(head.as_str(), true);
    fixture.publish(&ready()).await;
    delivered("\"open\"", true);
    fixture
        .publish(&DesiredPullRequest { comments: vec![comment("own-note", "Hi.")], ..ready() })
        .await;
    delivered("own-note", false);
    host.comment(Writer, 1, "small-talk");
    delivered("small-talk", true);
    host.open_issue(Outsider, "an-issue", "", &[]);
    delivered("an-issue", true);
    let pipeline = host.start_pipeline(head.as_str(), PipelineKind::Push);
    host.run_job(pipeline, "a-job", JobEnd::NotYet);
    delivered("running", false);
    host.run_job(pipeline, "a-job", JobEnd::Failed(""));
    delivered("failed", true);

    let misnamed = br#"{"object_kind": "issue", "project": {"path_with_namespace": "../x"}}"#;
    for body in [&b""[..], b"[]", b"{", b"\xff\0", b"{}", misnamed] {
        assert_eq!(GitLabProvider.repo_to_poll(&Default::default(), body), None);
    }
}
