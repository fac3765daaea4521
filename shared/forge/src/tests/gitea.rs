//! What is Gitea's alone.

use std::sync::Arc;

use hedgerow_testkit::forge::{Ci, Hosted, Person};
use serde_json::json;

use super::scene::{BRANCH, Holds, comment, denial, draft, gitea, with_note};
use crate::{Address, Ask, ForgeError, Forges, Wanted};

#[tokio::test]
async fn in_an_organization_a_reader_is_never_taken_for_a_writer() {
    let scene = gitea();
    scene.push(BRANCH);
    scene.publish(&draft(BRANCH)).await;
    scene.host.comment(Person::Outsider, 1, "/hedgerow cancel");
    scene.host.comment(Person::Writer, 1, "/hedgerow retry");
    let [writer, reader, hedgerow] =
        [Person::Writer, Person::Outsider, Person::Hedgerow].map(|person| scene.host.login(person));
    let (admin, owner) = (
        |method, path: String, body| scene.host.administer(method, &path, body),
        format!("{writer}-org"),
    );
    admin("POST", format!("/admin/users/{writer}/orgs"), json!({"username": owner}));
    admin("POST", format!("/repos/{writer}/garden/transfer"), json!({"new_owner": owner}));
    let team = json!({"name": "readers", "permission": "read", "includes_all_repositories": true, "units": ["repo.code", "repo.pulls"]});
    let team = admin("POST", format!("/orgs/{owner}/teams"), team);
    admin("PUT", format!("/teams/{}/members/{reader}", team["id"]), json!({}));

    let address = Address::from_canonical(&format!("gitea:{owner}/garden"));
    let forge = Forges::new(&scene.environment).open(&address, Arc::new(Holds::default())).unwrap();
    assert!(denial(forge.requests(1).await).contains("needs administrator access"));
    admin(
        "PUT",
        format!("/repos/{owner}/garden/collaborators/{hedgerow}"),
        json!({"permission": "admin"}),
    );
    let asks: Vec<_> =
        forge.requests(1).await.unwrap().into_iter().map(|request| request.ask).collect();
    assert_eq!(asks, [Ask::Retry]);

    // Under its old name, a write must not pass for done.
    let wanted =
        Wanted { number: Some(1), comments: vec![comment("round-1", "Fine.")], ..draft(BRANCH) };
    let moved = scene.forge.publish(&wanted).await.unwrap_err();
    assert!(
        matches!(&moved, ForgeError::Rejected(message) if message.contains("new name")),
        "{moved}"
    );
}

#[tokio::test]
async fn lists_longer_than_a_page_are_read_whole() {
    let scene = gitea();
    let head = scene.push(BRANCH);
    scene.publish(&draft(BRANCH)).await;
    for index in 0..51 {
        scene.host.set_ci(head.as_str(), &format!("check-{index}"), Ci::Failure, "Red");
        scene.host.comment(Person::Writer, 1, "/hedgerow retry");
    }
    assert_eq!(scene.forge.failed_checks(&head).await.unwrap().len(), 51);
    assert_eq!(scene.forge.requests(1).await.unwrap().len(), 51);
}

#[tokio::test]
async fn missing_write_access_is_named() {
    let scene = gitea();
    scene.push(BRANCH);
    let [writer, hedgerow] =
        [Person::Writer, Person::Hedgerow].map(|person| scene.host.login(person));
    let path = format!("/repos/{writer}/garden/collaborators/{hedgerow}");
    scene.host.administer("PUT", &path, json!({"permission": "read"}));
    let wanted = Wanted { labels: vec!["needs-human".into()], ..draft(BRANCH) };
    assert!(denial(scene.forge.publish(&wanted).await).contains("write access to the repository"));
}

#[tokio::test]
async fn a_review_that_fails_halfway_leaves_nothing_pending() {
    let scene = gitea();
    scene.push(BRANCH);
    let unknown = "1".repeat(40).parse().unwrap();
    let comments = vec![with_note(comment("round-1", "Fine."), &unknown, "fix-add.txt", 1)];
    scene.publish(&Wanted { comments, ..draft(BRANCH) }).await;
    let path = format!("/repos/{}/garden/pulls/1/reviews", scene.host.login(Person::Writer));
    assert_eq!(scene.host.administer("GET", &path, json!(null)), json!([]));
}
