use serde_json::{Value, json};

use super::*;

async fn post(path: &str, body: Value) -> Value {
    let (url, token) = hedgerow_testkit::servers::gitea();
    let request = reqwest::Client::new().post(format!("{url}/api/v1/{path}")).bearer_auth(token);
    request.json(&body).send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
}

/// A private repository on Gitea, with one commit on `develop`, and its `owner/name`.
pub(super) async fn private_repository() -> (Remote, String) {
    let unique = TempDir::with_prefix("git-").unwrap();
    let name = unique.path().file_name().unwrap().to_str().unwrap();
    let body =
        json!({ "name": name, "private": true, "auto_init": true, "default_branch": "develop" });
    let made = post("user/repos", body).await;
    let credentials = GitCredentials {
        user: "token".into(),
        password: hedgerow_testkit::servers::gitea().1.into(),
    };
    let remote =
        Remote { url: made["clone_url"].as_str().unwrap().into(), credentials: Some(credentials) };
    (remote, made["full_name"].as_str().unwrap().into())
}

#[tokio::test]
async fn credentials_sign_in_and_are_kept_nowhere() {
    let (fixture, (remote, name)) = (GitFixture::new("true").await, private_repository().await);
    let token = hedgerow_testkit::servers::gitea().1;
    let refs = fixture.mirror.fetch(&remote).await.unwrap();
    assert_eq!(refs.default_branch, "develop");
    let commit = fixture.child_of(&refs.tip, "b", "b").await;
    let in_url = Remote::new(remote.url.replace("://", &format!("://a%40b:{token}@")));
    fixture.mirror.push(&in_url, "work", &commit, None).await.unwrap();
    assert_eq!(fixture.mirror.fetch(&remote).await.unwrap().branches["work"], commit);
    assert!(!format!("{remote:?} {in_url:?} {in_url}").contains(&token));
    assert_eq!(sh(fixture.scratch.path(), &format!("grep -rl {token} . || true")), "");

    post(&format!("repos/{name}/branch_protections"), json!({ "rule_name": "develop" })).await;
    let error =
        fixture.mirror.push(&remote, "develop", &commit, Some(&refs.tip)).await.unwrap_err();
    assert!(
        matches!(&error, PushError::Refused { message } if message.contains("protected")),
        "{error}"
    );
}

#[tokio::test]
async fn bad_credentials_are_told_from_an_outage_and_never_shown() {
    let (fixture, (remote, _)) = (GitFixture::new("true").await, private_repository().await);
    let tip = fixture.tip().await;
    let wrong = Some(GitCredentials { user: "token".into(), password: "hunter2".into() });
    for denied in [
        Remote::new(&remote.url),
        Remote::new(remote.url.replace("://", "://hunter2@")),
        Remote { credentials: wrong, ..remote.clone() },
        Remote { url: remote.url.replace(".git", "-missing.git"), ..remote },
    ] {
        let error = fixture.mirror.fetch(&denied).await.unwrap_err();
        assert!(matches!(error, GitError::Denied { .. }), "{error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
        let error = fixture.mirror.push(&denied, "work", &tip, None).await.unwrap_err();
        assert!(matches!(error, PushError::Denied { .. }), "{error}");
    }

    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let down = Remote::new(format!("http://{}/x.git", server.local_addr().unwrap()));
    tokio::spawn(async move { while server.accept().await.is_ok() {} });
    assert!(matches!(fixture.mirror.fetch(&down).await, Err(GitError::Unreachable { .. })));
    let error = fixture.mirror.push(&down, "work", &tip, None).await.unwrap_err();
    assert!(matches!(error, PushError::Unreachable { .. }), "{error}");
}

#[tokio::test]
async fn a_private_submodule_on_the_same_host_is_checked_out() {
    let ((app, _), (lib, lib_name)) = (private_repository().await, private_repository().await);
    let mut fixture = GitFixture::new("true").await;
    let other = Mirror::open(Runner::default(), fixture.path("other")).await.unwrap();
    let pinned = other.fetch(&lib).await.unwrap().tip;
    let host = url::Url::parse(&app.url).unwrap().host_str().unwrap().to_owned();
    for address in [
        format!("../../{lib_name}"),
        format!("git@{host}:{lib_name}.git"),
        format!("ssh://git@{host}:2222/{lib_name}.git"),
    ] {
        fixture.sh(&format!(
            "git config -f .gitmodules submodule.l.path lib; git config -f .gitmodules submodule.l.url {address}
            git add -A; git update-index --add --cacheinfo 160000 {pinned} lib; git commit -qm Pin"
        ));
        // A new mirror, which has yet to fetch the submodule's commit.
        let dir = TempDir::new_in(fixture.scratch.path()).unwrap();
        fixture.mirror = Mirror::open(Runner::default(), dir.path()).await.unwrap();
        let (workspace, missing) = fixture.checkout(&fixture.tip().await, &app).await;
        assert_eq!(missing, [], "{address}");
        assert_eq!(sh(workspace.dir(), "ls lib; git status --porcelain"), "README.md");
    }
}

#[tokio::test]
async fn a_sha256_repository_is_refused_in_plain_words() {
    let fixture =
        GitFixture::new("git init -q --object-format=sha256 ../new; (cd ../new; save)").await;
    let name = fixture.scratch.path().file_name().unwrap().to_str().unwrap().replace('.', "");
    let body = json!({ "name": name, "auto_init": true, "object_format_name": "sha256" });
    let hosted = Remote::new(post("user/repos", body).await["clone_url"].as_str().unwrap());
    for remote in [remote_at(&fixture.path("new")), hosted] {
        let error = fixture.mirror.fetch(&remote).await.unwrap_err();
        assert!(error.to_string().contains("uses SHA-256 object names"), "{error}");
    }
}
