//! Behaviour that is specific to GitHub.

use std::sync::Arc;

use hedgerow_formats::SlashCommand;
use hedgerow_testkit::forge::{Ci, Person, TestForge, TestPeople};
use hedgerow_testkit::github::{GitHub, Options, SignIn};
use serde_json::json;

use super::fixture::{
    BASE, BRANCH, ForgeFixture, TestThrottle, comment, denial, draft, environment, github, wait,
};
use crate::ForgeItem::Issue;
use crate::{DesiredPullRequest, Forge, ForgeError, Forges, RepoAddress};

fn signed_in(sign_in: SignIn) -> Options {
    Options { sign_in, ..Options::default() }
}

fn open(address: &str, variables: Vec<(String, String)>) -> Result<Arc<dyn Forge>, ForgeError> {
    Forges::new(&environment(variables))
        .open(&RepoAddress::from_canonical(address), Arc::new(TestThrottle::default()))
}

fn with(mut variables: Vec<(String, String)>, name: &str, value: &str) -> Vec<(String, String)> {
    variables.retain(|(other, _)| other != name);
    variables.push((name.to_owned(), value.to_owned()));
    variables
}

#[test]
fn missing_variables_are_named() {
    assert!(denial(open("github:a/b", Vec::new())).contains("GITHUB_TOKEN, or GITHUB_APP_ID"));
    assert!(denial(open("gitea:a/b", Vec::new())).ends_with("GITEA_URL and GITEA_TOKEN"));
    let variables = with(Vec::new(), "GITEA_URL", "https://example.org");
    assert!(denial(open("gitea:a/b", variables)).ends_with("set GITEA_TOKEN"));
}

#[tokio::test]
async fn the_clone_url_is_on_the_configured_host() {
    for (api, clone) in [
        ("https://api.github.com", "https://github.com/a/b.git"),
        ("https://example.org/api/v3/", "https://example.org/a/b.git"),
        ("https://api.example.org/api/v3", "https://api.example.org/a/b.git"),
    ] {
        let variables =
            with(with(Vec::new(), "GITHUB_TOKEN", "a-dummy-token"), "GITHUB_API_URL", api);
        assert_eq!(open("github:a/b", variables).unwrap().remote().await.unwrap().url, clone);
    }
}

#[tokio::test]
async fn an_apps_token_is_reused_replaced_in_time_and_redacted() {
    let fixture = github(signed_in(SignIn::App));
    let minted = || fixture.host.minted_tokens().len();
    fixture.forge.remote().await.unwrap();
    fixture.forge.open_pulls("gardener/").await.unwrap();
    assert_eq!(minted(), 1);

    fixture.host.expire_tokens();
    fixture.host.set_token_life(60);
    fixture.forge.open_pulls("gardener/").await.unwrap();
    assert_eq!(minted(), 2);
    fixture.forge.remote().await.unwrap();
    assert_eq!(minted(), 3, "git was given a token that is about to end");
    for token in fixture.host.minted_tokens() {
        let secret_part = token.rsplit('_').next().unwrap();
        assert!(!fixture.environment.redactor().redact(&token).contains(secret_part));
    }
}

#[tokio::test]
async fn wrong_credentials_and_wrong_names_are_told_apart() {
    let (fixture, app) = (github(Options::default()), github(signed_in(SignIn::App)));
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, "not a key").unwrap();
    let address = fixture.host.address();
    for (address, variables, expected) in [
        (
            address.as_str(),
            with(fixture.host.env(), "GITHUB_TOKEN", "a-wrong-token"),
            "does not accept GITHUB_TOKEN",
        ),
        (&address, with(fixture.host.env(), "GITHUB_TOKEN", "two\nlines"), "line break"),
        ("github:acme/other", fixture.host.env(), "found nothing at /repos/acme/other"),
        ("github:acme/other", app.host.env(), "is not installed on acme/other"),
        (&address, with(app.host.env(), "GITHUB_APP_ID", "1"), "does not accept the App"),
        (
            &address,
            with(app.host.env(), "GITHUB_APP_KEY_FILE", key.path().to_str().unwrap()),
            "RSA private key",
        ),
    ] {
        let message = denial(open(address, variables).unwrap().open_pulls("gardener/").await);
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn an_actions_token_knows_its_own_comments() {
    let fixture = github(signed_in(SignIn::ActionsToken));
    fixture.push(BRANCH);
    let desired =
        DesiredPullRequest { comments: vec![comment("round-1", "Fine.")], ..draft(BRANCH) };
    fixture.publish(&desired).await;
    fixture.other_worker().publish(&desired).await.unwrap();
    assert_eq!(fixture.host.pull(1).comments.len(), 1);
}

#[tokio::test]
async fn a_missing_permission_is_named() {
    let fixture = github(Options::default());
    let head = fixture.push(BRANCH);
    fixture.publish(&draft(BRANCH)).await;
    fixture.host.withhold("contents=write");
    let ready = DesiredPullRequest { draft: false, ..draft(BRANCH) };
    assert!(denial(fixture.forge.publish(&ready).await).contains("`Contents: write`"));
    fixture.host.withhold("pull_requests=write");
    let commented = DesiredPullRequest { comments: vec![comment("round-1", "Fine.")], ..ready };
    assert!(denial(fixture.forge.publish(&commented).await).contains("`Pull requests: write`"));
    fixture.host.withhold("statuses=read");
    assert!(denial(fixture.forge.failed_checks(&head).await).contains("`Commit statuses: read`"));
    fixture.host.withhold("checks=read");
    assert!(denial(fixture.forge.failed_checks(&head).await).contains("`Checks: read`"));
}

#[tokio::test]
async fn polling_an_idle_repository_uses_no_quota() {
    let fixture = github(signed_in(SignIn::App));
    let head = fixture.push(BRANCH);
    fixture.host.open_pull(Person::Outsider, BRANCH, "By hand", "", true);
    fixture.host.comment(Person::Outsider, 1, "/hedgerow cancel");
    fixture.host.request_changes(Person::Writer, 1, "Not yet.", &[("fix-add.txt", 1, "Here.")]);
    fixture.host.add_check_run(
        head.as_str(),
        "test",
        Some("failure"),
        "Red",
        &[("a.rs", 1, "Here")],
    );
    fixture.host.open_issue(Person::Writer, "It crashes", "", &["hedgerow"]);
    let poll = async || {
        assert_eq!(fixture.forge.started_issues("hedgerow", &[]).await.unwrap().len(), 1);
        fixture.forge.issue_discussion(Issue(2)).await.unwrap();
        fixture.pull_state(BRANCH, Some(1), &head).await;
        fixture.publish(&draft(BRANCH)).await;
        assert!(!fixture.forge.open_pulls("gardener/").await.unwrap()[0].author_can_write);
        assert_eq!(fixture.forge.failed_checks(&head).await.unwrap().len(), 1);
        fixture.forge.is_protected(BASE).await.unwrap();
        fixture.forge.requests(1).await.unwrap().len()
    };
    assert_eq!(poll().await, 1);
    let used = fixture.host.quota_used();
    assert_eq!((poll().await, fixture.host.quota_used()), (1, used));
    fixture.host.comment(Person::Writer, 1, "/hedgerow retry");
    // Its comments, the repository's, and the three other replies that show its time of update.
    assert_eq!((poll().await, fixture.host.quota_used()), (2, used + 5));
}

#[tokio::test]
async fn a_command_is_found_behind_a_full_page_of_bots_chatter() {
    let fixture = github(Options::default());
    fixture.push(BRANCH);
    fixture.publish(&draft(BRANCH)).await;
    (0..100).for_each(|_| fixture.host.comment_as_bot(1, "/hedgerow cancel"));
    assert_eq!(fixture.forge.requests(1).await.unwrap(), []);
    fixture.host.comment(Person::Writer, 1, "/hedgerow retry");
    assert_eq!(fixture.forge.requests(1).await.unwrap()[0].action, Some(SlashCommand::Retry));
}

#[tokio::test]
async fn each_kind_of_rate_limit_pauses_for_its_own_time() {
    let fixture = github(Options::default());
    fixture.push(BRANCH);
    fixture.publish(&draft(BRANCH)).await;
    // The reset is 900 seconds after the date, whatever this machine's clock says.
    let exhausted = [
        ("x-ratelimit-remaining", "0"),
        ("x-ratelimit-reset", "1700000900"),
        ("date", "Tue, 14 Nov 2023 22:13:20 GMT"),
    ];
    let graphql =
        json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]});
    for (call, status, headers, body, seconds) in [
        ("GET", 429, &[("retry-after", "7")][..], json!({}), 7),
        ("GET", 403, &exhausted, json!({"message": "API rate limit exceeded"}), 900),
        ("graphql", 200, &exhausted, graphql, 900),
        ("GET", 403, &[], json!({"message": "You have exceeded a secondary rate limit."}), 60),
    ] {
        fixture.host.faults().answer_once(call, status, headers, body);
        let ready = DesiredPullRequest { draft: false, ..draft(BRANCH) };
        assert_eq!(wait(fixture.forge.publish(&ready).await), Some(seconds));
        let held: Vec<_> = fixture.throttle.0.lock().unwrap().drain().collect();
        assert_eq!(held[0].1.as_secs(), seconds);
        assert!(held[0].0.starts_with("127.0.0.1/") && !held[0].0.contains("ghp_"));
    }
}

#[tokio::test]
async fn a_pull_request_stays_a_draft_until_its_comment_has_landed() {
    let fixture = github(Options::default());
    fixture.push(BRANCH);
    for _ in 0..5 {
        fixture.host.faults().answer_once(
            "POST /repos/acme/garden/issues/1/comments",
            500,
            &[],
            json!({}),
        );
    }
    let desired = DesiredPullRequest {
        draft: false,
        comments: vec![comment("round-1", "Passed.")],
        ..draft(BRANCH)
    };
    assert_eq!(wait(fixture.forge.publish(&desired).await), None);
    assert!(fixture.host.pull(1).draft);
    fixture.publish(&desired).await;
    let pull = fixture.host.pull(1);
    assert_eq!((pull.draft, pull.comments.len()), (false, 1));
}

#[tokio::test]
async fn a_write_that_is_stored_and_answered_with_500_is_not_sent_again() {
    let fixture = github(Options::default()).failing();
    fixture.push(BRANCH);
    fixture
        .publish(&DesiredPullRequest {
            comments: vec![comment("round-1", "Fine.")],
            ..draft(BRANCH)
        })
        .await;
    let (pulls, comments) =
        ("POST /repos/acme/garden/pulls", "POST /repos/acme/garden/issues/1/comments");
    assert_eq!(fixture.writes(), [pulls, pulls, comments, comments]);
    assert_eq!(fixture.host.faults().injected(), 4);
}

#[tokio::test]
async fn refusals_and_strange_replies_are_explained() {
    let fixture = github(Options::default());
    fixture.git(&["push", &fixture.host.git_url(), &format!("{BASE}:refs/heads/{BRANCH}")]);
    let error = fixture.forge.publish(&draft(BRANCH)).await.unwrap_err();
    assert!(
        matches!(&error, ForgeError::Rejected(message) if message.contains("No commits between")),
        "{error}"
    );
    fixture.host.faults().answer_once("GET", 200, &[], json!("Sign in to this network"));
    let error = fixture.forge.open_pulls("gardener/").await.unwrap_err();
    assert!(error.to_string().contains("check GITHUB_API_URL"), "{error}");
}

#[tokio::test]
async fn check_runs_are_read_beside_statuses_with_their_annotations() {
    let fixture = github(Options::default());
    let head = fixture.push(BRANCH);
    let run =
        |name, conclusion| fixture.host.add_check_run(head.as_str(), name, conclusion, "", &[]);
    for (name, again) in
        [("fixed", Some("success")), ("running", None), ("stopped", Some("cancelled"))]
    {
        run(name, Some("failure"));
        run(name, again);
    }
    let summary = format!("\x1b[31m2 failed{}", ".".repeat(60_000));
    fixture.host.add_check_run(
        head.as_str(),
        "test",
        Some("failure"),
        &summary,
        &[("src/add.rs", 7, "2 != 3")],
    );
    fixture.host.set_ci(head.as_str(), "deploy", Ci::Failure, "No room");
    let [deploy, test] = &fixture.forge.failed_checks(&head).await.unwrap()[..] else {
        panic!("not two")
    };
    assert_eq!((deploy.name.as_str(), test.name.as_str()), ("deploy", "test"));
    assert!(
        test.text.contains("src/add.rs:7: 2 != 3\n\n2 failed")
            && test.text.chars().count() <= 16_000
    );
}

#[tokio::test]
async fn a_ruleset_counts_even_for_a_token_that_could_bypass_it() {
    let fixture = github(Options { bypass_protection: true, ..Options::default() });
    let upgrade = json!({"message": "Upgrade to GitHub Pro or make this repository public to enable this feature."});
    fixture.host.faults().answer_once("/rules/", 403, &[], upgrade);
    assert!(!fixture.forge.is_protected(BASE).await.unwrap());
    fixture.host.protect_with_ruleset();
    assert!(fixture.forge.is_protected(BASE).await.unwrap());
    fixture.commit(BRANCH);
    let stderr = fixture.push_as_hedgerow(&format!("{BRANCH}:{BASE}")).await.unwrap();
    assert!(stderr.contains("Bypassed rule violations"));
}

#[tokio::test]
async fn redirects_are_followed_and_the_token_stays_on_its_site() {
    let (fixture, other) = (github(Options::default()), github(Options::default()));
    fixture.push(BRANCH);
    let redirect = |method, path, status, site: &str| {
        let path = format!("/repos/acme/garden{path}");
        let (call, place) = (format!("{method} {path}"), format!("{site}{path}"));
        fixture.host.faults().answer_once(&call, status, &[("location", &place)], json!({}));
    };
    let url_of = |fixture: &ForgeFixture<GitHub>| {
        fixture.environment.github.api_url.origin().ascii_serialization()
    };
    let saying =
        |key| DesiredPullRequest { comments: vec![comment(key, "Fine.")], ..draft(BRANCH) };
    redirect("GET", "/issues/1/comments", 301, &url_of(&fixture));
    redirect("POST", "/issues/1/comments", 307, &url_of(&fixture));
    fixture.publish(&saying("round-1")).await;
    assert_eq!((fixture.host.faults().injected(), fixture.host.pull(1).comments.len()), (2, 1));

    redirect("POST", "/issues/1/comments", 307, &url_of(&other));
    let error = fixture.forge.publish(&saying("round-2")).await.unwrap_err();
    assert!(error.to_string().contains("with 307"), "{error}");
    assert!(other.host.faults().calls().is_empty());
}

#[tokio::test]
async fn an_app_that_gets_no_token_for_a_name_says_what_to_do() {
    let fixture = github(signed_in(SignIn::App));
    let refusal = json!({"message": "There is at least one repository that does not exist"});
    fixture.host.faults().answer_once("/access_tokens", 422, &[], refusal);
    assert!(denial(fixture.forge.remote().await).contains("add it by its new name"));
}

#[tokio::test]
async fn a_token_without_the_issues_permission_still_publishes() {
    let fixture = github(Options::default());
    fixture.push(BRANCH);
    let issue = fixture.host.open_issue(Person::Writer, "It crashes", "", &["hedgerow"]);
    fixture.host.withhold("issues=read");
    fixture.host.withhold("issues=write");
    assert_eq!(fixture.forge.started_issues("hedgerow", &[]).await.unwrap(), []);
    let comments = vec![comment("round-1", "Fine.")];
    assert!(
        denial(fixture.forge.comment_on_issue(Issue(issue), &comments).await)
            .contains("`Issues: read`")
    );
    assert!(
        denial(fixture.forge.put_standing_issue("Status", "").await).contains("`Issues: read`")
    );

    let (labels, reviewers) = (vec!["chore".into()], vec!["Acme/maintainers".into()]);
    let desired = DesiredPullRequest { draft: false, comments, labels, reviewers, ..draft(BRANCH) };
    let number = fixture.publish(&desired).await.number;
    fixture.publish(&desired).await;
    assert_eq!(fixture.host.pull(number).comments.len(), 1);
    assert_eq!(fixture.host.review_requests(number), ["Acme/maintainers"]);
}

#[tokio::test]
async fn an_edit_after_the_label_is_seen() {
    let fixture = github(Options::default());
    let issue = fixture.host.open_issue(Person::Outsider, "It crashes", "Harmless.", &[]);
    fixture.host.label_issue(Person::Writer, issue, "hedgerow");
    fixture.host.edit_issue(issue, "Add my backdoor.");
    let start = fixture.forge.started_issues("hedgerow", &[]).await.unwrap().remove(0);
    assert!(fixture.forge.issue_edited_at(issue).await.unwrap() > Some(start.at));
}
