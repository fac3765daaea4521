use super::*;

const CONVERTED: &str = r#"printf '*.http text eol=crlf\n*.c ident\n' > .gitattributes
    echo '*.ps1 text working-tree-encoding=UTF-16LE-BOM' >> .gitattributes
    printf 'GET /\r\n' > a.http; echo '$Id$' > a.c; printf '\377\376a\0\n\0' > a.ps1"#;
/// The files were committed before the attributes were.
const UNNORMALISED: &str = r#"printf 'a\r\nb\r\n' | tee crlf.txt 'odd "[1]" é.txt' > crlf.http
    printf 'a\r\nb\n' > mixed.http; echo '$Id: old $' > a.c; printf '\377\376a\0\n\0' > a.ps1; save
    printf '*.txt text\n*.http text eol=crlf\n*.c ident\n' > .gitattributes
    echo '*.ps1 working-tree-encoding=UTF-16' >> .gitattributes
    git add .gitattributes; git commit -qm Attributes"#;

async fn stored(fixture: &GitFixture, workspace: &Workspace, path: &str) -> Vec<u8> {
    let tree = workspace.snapshot(|_| true).await.unwrap();
    let commit =
        fixture.mirror.commit(&tree, &[], "Edit", &CommitIdentity::default()).await.unwrap();
    fixture.mirror.read_file(&commit, path, 99).await.unwrap().unwrap()
}

fn assert_like_a_clone(fixture: &GitFixture, workspace: &Workspace) {
    fixture.sh("rm -rf ../clone; git clone -q . ../clone");
    assert_eq!(sh(workspace.dir(), "cksum *"), sh(&fixture.path("clone"), "cksum *"));
}

#[tokio::test]
async fn files_are_converted_on_the_way_out_and_back_as_in_a_clone() {
    let fixture = GitFixture::new(CONVERTED).await;
    let (workspace, base) = fixture.workspace().await;
    assert_like_a_clone(&fixture, &workspace);
    assert_eq!(fs::read(workspace.dir().join("a.http")).unwrap(), b"GET /\r\n");
    assert_eq!(sh(workspace.dir(), "touch *; git status --porcelain"), "");
    assert_eq!(workspace.snapshot(|_| true).await.unwrap(), base);

    sh(
        workspace.dir(),
        r"printf 'b\r\n' | tee -a a.http > b.http; echo b >> a.c; printf 'b\0' >> a.ps1",
    );
    for (path, expected) in
        [("a.http", "GET /\nb\n"), ("b.http", "b\n"), ("a.c", "$Id$\nb\n"), ("a.ps1", "a\nb")]
    {
        assert_eq!(stored(&fixture, &workspace, path).await, expected.as_bytes(), "{path}");
    }
    workspace.restore(&base).await.unwrap();
    assert_like_a_clone(&fixture, &workspace);
}

#[tokio::test]
async fn a_file_in_the_wrong_encoding_is_refused_by_name() {
    let fixture = GitFixture::new(CONVERTED).await;
    let (workspace, _) = fixture.workspace().await;
    sh(workspace.dir(), "echo ab > a.ps1");
    let error = workspace.snapshot(|_| true).await.unwrap_err();
    assert!(matches!(&error, GitError::Invalid(cause) if cause.contains("a.ps1")), "{error}");
}

#[tokio::test]
async fn files_that_were_committed_unnormalised_are_no_change_until_they_are_edited() {
    let fixture = GitFixture::new("true").await;
    fixture.sh(UNNORMALISED);
    let (workspace, base) = fixture.workspace().await;
    assert_like_a_clone(&fixture, &workspace);
    assert_eq!(sh(workspace.dir(), "touch *; git status --porcelain; git diff --exit-code"), "");
    assert_eq!(workspace.snapshot(|_| true).await.unwrap(), base);

    let edit = "echo c >> crlf.txt; chmod +x crlf.http; git diff --name-only";
    assert_eq!(sh(workspace.dir(), edit), "crlf.http\ncrlf.txt");
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(fixture.changes(&base, &tree).await, ["crlf.http", "crlf.txt"]);
}

#[tokio::test]
async fn new_attributes_change_no_other_file_but_apply_to_the_next_checkout() {
    let fixture = GitFixture::new(CONVERTED).await;
    let (workspace, base) = fixture.workspace().await;
    sh(workspace.dir(), "rm .gitattributes");
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(fixture.changes(&base, &tree).await, [".gitattributes"]);
    workspace.restore(&tree).await.unwrap();
    assert_eq!(fs::read(workspace.dir().join("a.http")).unwrap(), b"GET /\n");

    fixture.workspace().await;
    fixture.sh("until [ ../tick -nt ../record ]; do touch ../tick; done; touch ../record
        git rm -q .gitattributes; git commit -qm Plain");
    assert_like_a_clone(&fixture, &fixture.workspace().await.0);
}

#[tokio::test]
async fn a_mirror_of_the_first_release_converts_files_too() {
    let mut fixture = GitFixture::new(CONVERTED).await;
    sh(&fixture.mirror.git_dir(), "mkdir info; echo '* -text -ident' > info/attributes");
    fixture.mirror = Mirror::open(Runner::default(), fixture.path("mirror")).await.unwrap();
    assert_like_a_clone(&fixture, &fixture.workspace().await.0);
}

#[tokio::test]
async fn a_union_merge_has_no_conflict_and_is_recognised_once_squashed() {
    let fixture = GitFixture::new(
        "mkdir d; echo 'CHANGES merge=union' > d/.gitattributes; echo 1 > d/CHANGES",
    )
    .await;
    fixture.sh("git checkout -qb work; echo ours >> d/CHANGES; save
        git checkout -q main; echo theirs >> d/CHANGES; save");
    let (mirror, head, tip) = (&fixture.mirror, fixture.head_of("work").await, fixture.tip().await);
    let merge = mirror.merge(&head, &tip).await.unwrap();
    assert!(merge.conflicted.is_empty());
    let merged =
        mirror.commit(&merge.tree, &[], "Merge", &CommitIdentity::default()).await.unwrap();
    let text = mirror.read_file(&merged, "d/CHANGES", 99).await.unwrap().unwrap();
    assert_eq!(text, b"1\nours\ntheirs\n");
    assert!(!mirror.is_merged_into(&head, &tip).await.unwrap());

    fixture.sh("git merge -q --squash work; save");
    assert!(mirror.is_merged_into(&head, &fixture.tip().await).await.unwrap());
}

#[tokio::test]
async fn the_repositorys_own_filters_and_drivers_never_run() {
    let fixture =
        GitFixture::new("echo '* filter=trap merge=trap diff=trap' > .gitattributes; echo 1 > a")
            .await;
    fixture.sh("git checkout -qb work; echo 2 > a; save; git checkout -q main; echo 3 > a; save");
    fixture.set_traps(&fixture.repo);
    fixture.sh(&format!("git config merge.trap.driver {}", fixture.tripwire()));
    let (workspace, base) = fixture.workspace().await;
    sh(workspace.dir(), "echo 4 > a");
    assert_eq!(stored(&fixture, &workspace, "a").await, b"4\n");
    workspace.restore(&base).await.unwrap();
    let (head, tip) = (fixture.head_of("work").await, fixture.tip().await);
    assert_eq!(fixture.mirror.conflicts(&head, &tip).await.unwrap(), [Path::new("a")]);
    fixture.assert_no_trap_ran();
}
