//! Behaviour that is specific to Gitea.

use std::sync::Arc;

use hedgerow_formats::SlashCommand;
use hedgerow_testkit::forge::{Ci, Person, TestForge, TestPeople};
use hedgerow_testkit::gitea::Gitea;
use serde_json::{Value, json};

use super::fixture::{
    BRANCH, ForgeFixture, TestThrottle, comment, denial, draft, environment, gitea, with_note,
};
use crate::{DesiredPullRequest, Forge, ForgeError, Forges, RepoAddress};

const SCOPES: [&str; 4] = ["write:repository", "write:issue", "read:user", "read:organization"];

/// `owner`'s repository as hedgerow sees it, with a new token of these scopes.
async fn with_scopes(
    fixture: &ForgeFixture<Gitea>,
    owner: &str,
    scopes: &[&str],
) -> Arc<dyn Forge> {
    let login = fixture.host.login(Person::Hedgerow);
    let password = format!("password-of-{login}");
    let account = json!({"login_name": login, "password": password});
    fixture.host.administer("PATCH", &format!("/admin/users/{login}"), account);
    // Only a password makes a token.
    let (url, _) = hedgerow_testkit::servers::gitea();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client
        .post(format!("{url}/api/v1/users/{login}/tokens"))
        .basic_auth(&login, Some(password))
        .json(&json!({"name": scopes.join(" "), "scopes": scopes}));
    let token: Value = request.send().await.unwrap().json().await.unwrap();
    let token = token["sha1"].as_str().unwrap().to_owned();
    let variables = vec![("GITEA_URL".into(), url), ("GITEA_TOKEN".into(), token)];
    let address = RepoAddress::from_canonical(&format!("gitea:{owner}/garden"));
    Forges::new(&environment(variables)).open(&address, Arc::new(TestThrottle::default())).unwrap()
}

#[tokio::test]
async fn in_an_organization_a_teams_writer_is_obeyed_and_its_reader_is_not() {
    let fixture = gitea();
    fixture.push(BRANCH);
    let [writer, reader, hedgerow] = [Person::Writer, Person::Outsider, Person::Hedgerow]
        .map(|person| fixture.host.login(person));
    let admin = |method, path: &str, body| fixture.host.administer(method, path, body);
    let owner = format!("{writer}-org");
    let repository = format!("/repos/{owner}/garden");
    admin("POST", "/orgs", json!({"username": owner, "visibility": "private"}));
    admin("POST", &format!("/repos/{writer}/garden/transfer"), json!({"new_owner": owner}));
    admin("DELETE", &format!("{repository}/collaborators/{writer}"), Value::Null);
    let team = |name: &str, level: &str, member: &str| {
        let units = json!({"repo.code": level, "repo.pulls": level});
        let team = json!({"name": name, "includes_all_repositories": true, "units_map": units});
        let id = &admin("POST", &format!("/orgs/{owner}/teams"), team)["id"];
        admin("PUT", &format!("/teams/{id}/members/{member}"), json!({}));
        format!("/teams/{id}/members/{hedgerow}")
    };
    let writers_membership = team("writers", "write", &writer);
    team("readers", "read", &reader);
    let say = |login: &str, body: &str| {
        admin(
            "POST",
            &format!("{repository}/issues/1/comments?sudo={login}"),
            json!({"body": body}),
        );
    };
    let actions = async |forge: &dyn Forge| {
        let requests = forge.requests(1).await?;
        Ok::<_, ForgeError>(
            requests.into_iter().filter_map(|request| request.action).collect::<Vec<_>>(),
        )
    };

    // As a collaborator from outside the organization, and then as a member of another team.
    let forge = with_scopes(&fixture, &owner, &SCOPES).await;
    forge.publish(&draft(BRANCH)).await.unwrap();
    say(&writer, "/hedgerow retry");
    assert!(denial(actions(&*forge).await).contains("membership of the team writers"));
    team("bots", "write", &hedgerow);
    assert!(denial(actions(&*forge).await).contains("membership of the team writers"));

    admin("PUT", &writers_membership, json!({}));
    assert_eq!(actions(&*forge).await.unwrap(), [SlashCommand::Retry]);
    let narrow = with_scopes(&fixture, &owner, &SCOPES[..3]).await;
    assert!(denial(actions(&*narrow).await).contains("needs the scope read:organization"));

    // Small talk stops nothing, whoever it is from.
    say(&reader, "Nice.");
    assert_eq!(actions(&*forge).await.unwrap(), [SlashCommand::Retry]);
    // The reader might be a collaborator who writes, for all that hedgerow can see.
    say(&reader, "/hedgerow cancel");
    assert!(denial(actions(&*forge).await).contains("needs administrator access"));
    let access = format!("{repository}/collaborators/{hedgerow}");
    admin("PUT", &access, json!({"permission": "admin"}));
    assert_eq!(actions(&*forge).await.unwrap(), [SlashCommand::Retry]);

    // Being an owner is enough by itself.
    let teams = admin("GET", &format!("{repository}/teams"), Value::Null);
    for team in teams.as_array().unwrap() {
        let method = if team["name"] == "Owners" { "PUT" } else { "DELETE" };
        admin(method, &format!("/teams/{}/members/{hedgerow}", team["id"]), Value::Null);
    }
    admin("DELETE", &access, Value::Null);
    assert_eq!(actions(&*forge).await.unwrap(), [SlashCommand::Retry]);
    let (labels, comments) = (vec!["review-passed".into()], vec![comment("passed", "Passed.")]);
    forge
        .publish(&DesiredPullRequest { draft: false, labels, comments, ..draft(BRANCH) })
        .await
        .unwrap();
    let reviewers = vec![format!("{owner}/writers")];
    let asking = DesiredPullRequest { draft: false, reviewers, ..draft(BRANCH) };
    forge.publish(&asking).await.unwrap();
    // Asking again after a withdrawal would show as a third event.
    let team = json!({"team_reviewers": ["writers"]});
    admin("DELETE", &format!("{repository}/pulls/1/requested_reviewers"), team);
    forge.publish(&asking).await.unwrap();
    let events = admin("GET", &format!("{repository}/issues/1/timeline"), Value::Null);
    let asked = events.as_array().unwrap().iter().filter(|it| it["type"] == "review_request");
    assert!(asked.map(|event| &event["assignee_team"]["name"]).eq(["writers", "writers"]));
    let pull = admin("GET", &format!("{repository}/pulls/1"), Value::Null);
    assert_eq!(
        json!([pull["title"], pull["labels"][0]["name"], pull["comments"]]),
        json!(["Fix add", "review-passed", 4])
    );

    // Under its old name, a write must not count as done.
    let desired = DesiredPullRequest {
        number: Some(1),
        comments: vec![comment("round-1", "Fine.")],
        ..draft(BRANCH)
    };
    let moved = fixture.forge.publish(&desired).await.unwrap_err();
    assert!(
        matches!(&moved, ForgeError::Rejected(message) if message.contains("new name")),
        "{moved}"
    );
}

#[tokio::test]
async fn lists_longer_than_a_page_are_read_whole() {
    let fixture = gitea();
    let head = fixture.push(BRANCH);
    fixture.publish(&draft(BRANCH)).await;
    for index in 0..51 {
        fixture.host.set_ci(head.as_str(), &format!("check-{index}"), Ci::Failure, "Red");
        fixture.host.comment(Person::Writer, 1, "/hedgerow retry");
    }
    assert_eq!(fixture.forge.failed_checks(&head).await.unwrap().len(), 51);
    assert_eq!(fixture.forge.requests(1).await.unwrap().len(), 51);

    let issue = fixture.host.open_issue(Person::Outsider, "Popular", "", &[]);
    (0..51).for_each(|_| fixture.host.comment(Person::Outsider, issue, "Me too."));
    fixture.host.label_issue(Person::Writer, issue, "hedgerow");
    let start = async || fixture.forge.started_issues("hedgerow", &[]).await.unwrap().remove(0);
    assert!(start().await.id.starts_with("label-"));
    fixture.host.comment(Person::Writer, issue, "/hedgerow fix");
    assert!(start().await.id.starts_with("comment-"));
}

#[tokio::test]
async fn missing_write_access_is_named() {
    let fixture = gitea();
    fixture.push(BRANCH);
    let [writer, hedgerow] =
        [Person::Writer, Person::Hedgerow].map(|person| fixture.host.login(person));
    let path = format!("/repos/{writer}/garden/collaborators/{hedgerow}");
    fixture.host.administer("PUT", &path, json!({"permission": "read"}));
    let desired = DesiredPullRequest { labels: vec!["needs-human".into()], ..draft(BRANCH) };
    assert!(
        denial(fixture.forge.publish(&desired).await).contains("write access to the repository")
    );
}

#[tokio::test]
async fn a_review_that_fails_halfway_is_removed_and_a_persons_unsent_one_is_kept() {
    let fixture = gitea();
    let head = fixture.push(BRANCH);
    let unknown = "1".repeat(40).parse().unwrap();
    let comments = vec![with_note(comment("round-1", "Fine."), &unknown, "fix-add.txt", 1)];
    fixture.publish(&DesiredPullRequest { comments, ..draft(BRANCH) }).await;
    let path = format!("/repos/{}/garden/pulls/1/reviews", fixture.host.login(Person::Writer));
    assert_eq!(fixture.host.administer("GET", &path, json!(null)), json!([]));

    let note = json!({"path": "fix-add.txt", "new_position": 1, "body": "Half a thought"});
    let unsent = json!({"event": "PENDING", "body": "Later", "comments": [note]});
    let own = format!("{path}?sudo={}", fixture.host.login(Person::Hedgerow));
    fixture.host.administer("POST", &own, unsent);
    let comments = vec![with_note(comment("round-2", "Fine."), &head, "fix-add.txt", 1)];
    fixture.publish(&DesiredPullRequest { comments, ..draft(BRANCH) }).await;
    let reviews = fixture.host.administer("GET", &path, json!(null));
    assert_eq!(json!([reviews[0]["state"], reviews[1]]), json!(["PENDING", null]));
    assert_eq!(fixture.host.pull(1).comments.len(), 2);
}

#[tokio::test]
async fn a_repository_without_issues_starts_none_and_a_private_address_stays_private() {
    let fixture = gitea();
    let [writer, own] = [Person::Writer, Person::Hedgerow].map(|it| fixture.host.login(it));
    fixture.host.open_issue(Person::Writer, "It crashes", "", &["hedgerow"]);
    let path = format!("/repos/{writer}/garden");
    fixture.host.administer("PATCH", &format!("{path}/issues/1"), json!({"title": "It hangs"}));
    assert!(fixture.forge.issue_edited_at(1).await.unwrap().is_some());
    fixture.host.administer("PATCH", &path, json!({"has_issues": false}));
    assert_eq!(fixture.forge.started_issues("hedgerow", &[]).await.unwrap(), []);

    let settings = json!({"hide_email": true, "full_name": "The Gardener"});
    fixture.host.administer("PATCH", &format!("/user/settings?sudo={own}"), settings);
    let account = fixture.forge.account().await.unwrap().unwrap();
    assert_eq!(
        (&*account.name, account.email),
        ("The Gardener", format!("{own}@noreply.127.0.0.1"))
    );
}

/// As Gitea's pages make it: the reply is in the review that began the thread.
#[tokio::test]
async fn a_later_comment_in_a_review_is_a_request_of_its_own() {
    let fixture = gitea();
    fixture.push(BRANCH);
    fixture.publish(&draft(BRANCH)).await;
    fixture.host.comment_on_lines(Person::Writer, 1, "", &[("fix-add.txt", 2, "Why?")]);
    let first = fixture.forge.requests(1).await.unwrap();
    let review: u64 = first[0].id.strip_prefix("review-").unwrap().parse().unwrap();
    let owner = fixture.host.login(Person::Writer);
    let path = format!("/repos/{owner}/garden/pulls/1/reviews/{review}/comments");
    let original = fixture.host.administer("GET", &path, Value::Null)[0].clone();
    let mut reply = original.clone();
    reply["id"] = (original["id"].as_u64().unwrap() + 1).into();
    reply["created_at"] = "2999-01-01T00:00:00Z".into();
    fixture.host.faults().answer_once(&path, 200, &[], json!([original, reply]));
    let heard = fixture.forge.requests(1).await.unwrap();
    assert_eq!((heard.len(), &heard[0]), (2, &first[0]));
    assert_eq!(
        (&heard[1].id, heard[1].threads[0].posts.len()),
        (&format!("line-{}", reply["id"]), 2)
    );
}
