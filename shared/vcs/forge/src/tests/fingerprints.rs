//! GitHub's fingerprints, and its quotas.

use hedgerow_testkit::forge::{Ci, JobEnd, Merge, Person, TestActions, TestForge, TestPeople};
use hedgerow_testkit::github::{GitHub, Options, Resource, SignIn};
use serde_json::json;

use super::fixture::{BRANCH, ForgeFixture, github, wait};
use crate::{FINGERPRINT_BATCH, FingerprintRequest};

fn requests(slugs: &[&str]) -> Vec<FingerprintRequest> {
    let request = |slug: &&str| FingerprintRequest { slug: (*slug).to_owned(), previous: None };
    slugs.iter().map(request).collect()
}

async fn next(fixture: &ForgeFixture<GitHub>, previous: Option<String>) -> Option<String> {
    let request = FingerprintRequest { slug: "acme/garden".to_owned(), previous };
    fixture.forge.fingerprints(&[request]).await.unwrap().remove(0)
}

#[tokio::test]
async fn each_kind_of_change_gives_a_new_fingerprint_which_then_stays() {
    let fixture = github(Options { sign_in: SignIn::App, ..Options::default() });
    let (host, head, by) = (&fixture.host, fixture.push(BRANCH).to_string(), Person::Writer);
    let changes: [(&str, &dyn Fn()); 19] = [
        ("a branch", &|| drop(fixture.push("other"))),
        ("a pull request", &|| {
            assert_eq!(host.open_pull(Person::Hedgerow, BRANCH, "Fix", "", false), 1)
        }),
        ("an issue", &|| assert_eq!(host.open_issue(by, "Bug", "", &[]), 2)),
        ("a later pull request", &|| assert_eq!(host.open_pull(by, "other", "", "", false), 3)),
        ("a comment", &|| host.comment(by, 1, "Hello")),
        ("a review", &|| host.request_changes(by, 1, "", &[])),
        ("a thread", &|| host.comment_on_lines(by, 1, "", &[("fix-add.txt", 1, "Why?")])),
        ("a reply", &|| host.reply(by, 1, "fix-add.txt", 1, "Because")),
        ("a label", &|| host.label_issue(by, 2, "hedgerow")),
        ("a comment on an issue", &|| host.comment(by, 2, "/hedgerow fix")),
        ("a status", &|| host.set_ci(&head, "lint", Ci::Success, "")),
        ("a failed check", &|| host.add_check_run(&head, "one", Some("failure"), "", &[])),
        ("a second failure", &|| host.run_job(&head, "ci.yml / two (push)", JobEnd::Failed(""))),
        ("a failed status", &|| host.set_ci(&head, "lint", Ci::Failure, "")),
        ("a closing", &|| host.close(1)),
        ("a closing remark", &|| host.comment(by, 1, "No, thanks")),
        ("a reopening", &|| host.reopen(1)),
        ("a merge", &|| host.merge(1, Merge::Squash, false)),
        ("a new name", &|| host.rename("Orchard")),
    ];
    let mut last = next(&fixture, None).await;
    for (what, change) in changes {
        change();
        let changed = next(&fixture, last.clone()).await;
        assert!(changed.is_some() && changed != last, "{what}");
        // This one begins or ends the closer look at a commit.
        last = next(&fixture, changed).await;
        assert_eq!(next(&fixture, last.clone()).await, last, "{what}");
    }
}

#[tokio::test]
async fn a_batch_costs_one_point_and_a_missing_or_hidden_repository_spoils_no_other() {
    let fixture = github(Options::default());
    fixture.host.add_copy("hidden").withhold("issues=read");
    let mut slugs = vec!["acme/gone", "acme/hidden"];
    slugs.resize(FINGERPRINT_BATCH, "acme/garden");
    let found = fixture.forge.fingerprints(&requests(&slugs)).await.unwrap();
    assert_eq!(found[..2], [None, None]);
    assert_eq!(found.iter().flatten().count(), FINGERPRINT_BATCH - 2);
    assert_eq!(fixture.host.quota_used(), 1);

    fixture.host.faults().answer_once("/graphql", 502, &[], json!({"message": "Timed out"}));
    assert_eq!(fixture.forge.fingerprints(&requests(&slugs)).await.unwrap(), found);
    assert_eq!(fixture.host.usage().graphql_calls, 3);
}

#[tokio::test]
async fn fingerprints_leave_the_reserve_and_stop_no_other_request() {
    for spent in [4000, 5000] {
        let (fixture, request) = (github(Options::default()), requests(&["acme/garden"]));
        fixture.host.spend_quota(Resource::Graphql, spent);
        assert_eq!(fixture.forge.fingerprints(&request).await.is_ok(), spent < 5000);
        assert!(wait(fixture.forge.fingerprints(&request).await).is_some());
        assert_eq!(fixture.host.faults().calls().len(), 1);
        fixture.forge.open_pulls("gardener/").await.unwrap();
    }
}

#[tokio::test]
async fn every_request_waits_for_the_reset_before_the_quota_is_used_up() {
    let fixture = github(Options::default());
    fixture.host.spend_quota(Resource::Core, 4949);
    fixture.forge.open_pulls("gardener/").await.unwrap();
    assert!(wait(fixture.other_worker().open_pulls("gardener/").await) > Some(3000));
    assert_eq!(fixture.host.faults().calls().len(), 1);
}
