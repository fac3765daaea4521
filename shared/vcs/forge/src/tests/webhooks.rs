//! Webhook signatures and events, on real deliveries and on malformed ones.

use hedgerow_testkit::forge::{Ci, Encoding, Inbox, Merge, Person, TestForge};
use hedgerow_testkit::github::Options;
use http::{HeaderMap, HeaderName};
use serde_json::json;

use super::fixture::{BRANCH, ForgeFixture, comment, draft, gitea, github, with_note};
use crate::providers::gitea::GiteaProvider;
use crate::providers::github::GitHubProvider;
use crate::{DesiredPullRequest, ForgeProvider};

const SECRET: &str = "It's a Secret to Everybody";

fn headers(name: &'static str, value: &str) -> HeaderMap {
    HeaderMap::from_iter([(HeaderName::from_static(name), value.parse().unwrap())])
}

#[test]
fn githubs_test_vector_is_accepted_and_nothing_near_it() {
    let digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let passes =
        |headers: &HeaderMap| GitHubProvider.is_signed(&SECRET.into(), headers, b"Hello, World!");
    let signed = headers("x-hub-signature-256", &format!("sha256={digest}"));
    assert!(passes(&signed));
    for name in ["x-gitea-signature", "x-forgejo-signature"] {
        assert!(GiteaProvider.is_signed(&SECRET.into(), &headers(name, digest), b"Hello, World!"));
    }
    assert!(!GitHubProvider.is_signed(&SECRET.into(), &signed, b"Hello, World?"));
    assert!(!GitHubProvider.is_signed(&"another".into(), &signed, b"Hello, World!"));
    assert!(!passes(&HeaderMap::new()));
    for wrong in [digest, "sha256=", "sha256=zz", &format!("sha256={}", &digest[..32])] {
        assert!(!passes(&headers("x-hub-signature-256", wrong)), "{wrong}");
    }
}

#[test]
fn an_unknown_or_irrelevant_event_triggers_no_poll() {
    let read =
        |event, body: &[u8]| GitHubProvider.repo_to_poll(&headers("x-github-event", event), body);
    let about_a_repository = |event, mut payload: serde_json::Value| {
        payload["repository"] = json!({"full_name": "Acme/Tool"});
        read(event, payload.to_string().as_bytes()).map(|address| address.to_string())
    };
    assert_eq!(
        about_a_repository("check_run", json!({"action": "completed"})).unwrap(),
        "github:acme/tool"
    );
    for (event, payload) in [
        ("ping", json!({})),
        ("novelty", json!({"action": "opened"})),
        ("push", json!({"ref": "refs/tags/v1"})),
        ("push", json!({"ref": 7})),
        ("status", json!({"state": "pending"})),
        ("status", json!({"state": "failure", "context": "hedgerow/evidence"})),
        ("check_run", json!({"action": "created"})),
        ("pull_request", json!({"action": "labeled"})),
        (
            "issue_comment",
            json!({"action": "created", "comment": {"user": {"type": "Bot"}, "body": "Coverage"}}),
        ),
    ] {
        assert_eq!(about_a_repository(event, payload), None, "{event}");
    }
    let misnamed = br#"{"ref": "refs/heads/a", "repository": {"full_name": "../x"}}"#;
    for body in [&b""[..], b"[]", b"{", b"payload=%FF", b"\xff\0", b"{}", misnamed] {
        assert_eq!(read("push", body), None);
    }
}

async fn deliveries_are_verified_and_only_peoples_actions_trigger_a_poll<H: TestForge>(
    fixture: ForgeFixture<H>,
    kind: &dyn ForgeProvider,
) {
    let inboxes = [Encoding::Json, Encoding::Form].map(|encoding| {
        let inbox = Inbox::start();
        fixture.host.add_webhook(inbox.url(), SECRET, encoding);
        inbox
    });
    let delivered = |text: &str, is_hint: bool| {
        for inbox in &inboxes {
            let mut delivery = inbox.wait_for(text);
            assert!(kind.is_signed(&SECRET.into(), &delivery.headers, &delivery.body), "{text}");
            let address = kind
                .repo_to_poll(&delivery.headers, &delivery.body)
                .map(|address| address.to_string());
            assert_eq!(
                address,
                is_hint.then(|| fixture.host.address()),
                "{text}: {:?}",
                delivery.headers
            );
            delivery.body.push(b' ');
            assert!(!kind.is_signed(&SECRET.into(), &delivery.headers, &delivery.body));
        }
    };
    let head = fixture.push(BRANCH);
    delivered(head.as_str(), true);
    let mut desired = DesiredPullRequest { draft: false, ..draft(BRANCH) };
    fixture.publish(&desired).await;
    delivered("opened", true);
    desired.comments = vec![comment("own-comment", "/hedgerow retry")];
    fixture.publish(&desired).await;
    delivered("own-comment", false);
    desired.comments = vec![with_note(comment("notes", "Fine."), &head, "fix-add.txt", 1)];
    fixture.publish(&desired).await;
    delivered("Findings", false);
    fixture.host.comment(Person::Writer, 1, "Some small-talk.");
    delivered("small-talk", true);
    fixture.host.comment(Person::Writer, 1, "/hedgerow revise a-command & more");
    delivered("a-command", true);
    fixture.host.request_changes(Person::Writer, 1, "a-review", &[]);
    delivered("a-review", true);
    fixture.host.comment_on_lines(Person::Writer, 1, "on-lines", &[("fix-add.txt", 2, "Why?")]);
    delivered("on-lines", true);
    let issue = fixture.host.open_issue(Person::Outsider, "an-issue", "", &[]);
    delivered("an-issue", true);
    fixture.host.label_issue(Person::Writer, issue, "a-label");
    delivered("a-label", true);
    fixture.host.set_ci(head.as_str(), "a-check", Ci::Failure, "Red");
    delivered("a-check", true);
    fixture.host.merge(1, Merge::Squash, false);
    delivered("pusher", true);
}

#[tokio::test]
async fn githubs_deliveries_are_read_in_both_encodings() {
    deliveries_are_verified_and_only_peoples_actions_trigger_a_poll(
        github(Options::default()),
        &GitHubProvider,
    )
    .await;
}

#[tokio::test]
async fn giteas_deliveries_are_read_in_both_encodings() {
    deliveries_are_verified_and_only_peoples_actions_trigger_a_poll(gitea(), &GiteaProvider).await;
}
