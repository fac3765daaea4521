use super::over_http::private_repository;
use super::*;

const IN_LFS: &str =
    "git lfs install --local; git lfs track '*.bin'; echo '*.txt text' >> .gitattributes
    mkdir data; echo content > 'data/a b.bin'; echo run > tool.bin; chmod +x tool.bin";
const READ: &str = "cat data/*; test -x tool.bin; touch tool.bin; git status --porcelain";

#[tokio::test]
async fn content_comes_from_a_local_checkout_and_is_no_change_until_it_is_edited() {
    let fixture = GitFixture::new(IN_LFS).await;
    for _ in ["new", "reused"] {
        let (workspace, base) = fixture.workspace().await;
        assert_eq!(sh(workspace.dir(), &format!("git reset -q --hard; {READ}")), "content");
        assert_eq!(workspace.snapshot(|_| true).await.unwrap(), base);

        sh(workspace.dir(), "echo CONTENT > 'data/a b.bin'");
        let error = workspace.snapshot(|_| true).await.unwrap_err();
        assert!(matches!(&error, GitError::LfsChanged { path } if path.ends_with("a b.bin")));
        workspace.restore(&base).await.unwrap();
        assert_eq!(sh(workspace.dir(), READ), "content");
    }
}

#[tokio::test]
async fn content_that_a_local_checkout_lacks_is_named_and_the_rest_is_there() {
    let fixture = GitFixture::new(IN_LFS).await;
    fixture.sh("echo damaged > $(grep -rlx content .git/lfs/objects)");
    let tip = fixture.tip().await;
    let (workspace, missing) = fixture.checkout(&tip, &fixture.remote).await;
    let [NotFetched { path, reason }] = &missing[..] else { panic!("{missing:?}") };
    assert_eq!(path, Path::new("data/a b.bin"));
    assert!(reason.contains("run `git lfs fetch` there"), "{reason}");
    assert_eq!(sh(workspace.dir(), "cat tool.bin; head -c 7 data/*"), "run\nversion");
    let base = fixture.mirror.tree_of(&tip).await.unwrap();
    assert_eq!(workspace.snapshot(|_| true).await.unwrap(), base);
}

#[tokio::test]
async fn a_submodule_has_its_content_too() {
    let fixture = GitFixture::new(&format!("git init -q lib; (cd lib; {IN_LFS}; save)")).await;
    let (workspace, missing) = fixture.checkout(&fixture.tip().await, &fixture.remote).await;
    assert_eq!(missing, []);
    assert_eq!(sh(workspace.dir(), "git status --porcelain; cat lib/data/*"), "content");
}

#[tokio::test]
async fn content_comes_from_a_private_forge_and_never_from_a_server_that_the_repository_names() {
    let (fixture, (remote, _)) = (GitFixture::new(IN_LFS).await, private_repository().await);
    let token = hedgerow_testkit::servers::gitea().1;
    let url = remote.url.replace("://", &format!("://token:{token}@"));
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    fixture.sh(&format!(
        "git push -qf {url} main:develop
        git config -f .lfsconfig lfs.url http://{}/; echo unsent > unsent.bin; save
        git push -q --no-verify {url} main:develop",
        other.local_addr().unwrap()
    ));
    let tip = fixture.mirror.fetch(&remote).await.unwrap().tip;
    let (workspace, missing) = fixture.checkout(&tip, &remote).await;
    let [NotFetched { path, reason }] = &missing[..] else { panic!("{missing:?}") };
    assert_eq!(path, Path::new("unsent.bin"));
    assert!(reason.contains("404"), "{reason}");
    assert_eq!(sh(workspace.dir(), READ), "content");

    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
    assert_eq!(sh(fixture.scratch.path(), &format!("grep -rl {token} mirror work || true")), "");
}
