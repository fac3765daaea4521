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

async fn stored(world: &World, workspace: &Workspace, path: &str) -> Vec<u8> {
    let tree = workspace.snapshot(|_| true).await.unwrap();
    let commit = world.mirror.commit(&tree, &[], "Edit", &CommitIdentity::default()).await.unwrap();
    world.mirror.read_file(&commit, path, 99).await.unwrap().unwrap()
}

fn assert_like_a_clone(world: &World, workspace: &Workspace) {
    world.sh("rm -rf ../clone; git clone -q . ../clone");
    assert_eq!(sh(workspace.dir(), "cksum *"), sh(&world.path("clone"), "cksum *"));
}

#[tokio::test]
async fn files_are_converted_on_the_way_out_and_back_as_in_a_clone() {
    let world = World::new(CONVERTED).await;
    let (workspace, base) = world.workspace().await;
    assert_like_a_clone(&world, &workspace);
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
        assert_eq!(stored(&world, &workspace, path).await, expected.as_bytes(), "{path}");
    }
    workspace.restore(&base).await.unwrap();
    assert_like_a_clone(&world, &workspace);
}

#[tokio::test]
async fn a_file_in_the_wrong_encoding_is_refused_by_name() {
    let world = World::new(CONVERTED).await;
    let (workspace, _) = world.workspace().await;
    sh(workspace.dir(), "echo ab > a.ps1");
    let error = workspace.snapshot(|_| true).await.unwrap_err();
    assert!(matches!(&error, GitError::Invalid(cause) if cause.contains("a.ps1")), "{error}");
}

#[tokio::test]
async fn files_that_were_committed_unnormalised_are_no_change_until_they_are_edited() {
    let world = World::new("true").await;
    world.sh(UNNORMALISED);
    let (workspace, base) = world.workspace().await;
    assert_like_a_clone(&world, &workspace);
    assert_eq!(sh(workspace.dir(), "touch *; git status --porcelain; git diff --exit-code"), "");
    assert_eq!(workspace.snapshot(|_| true).await.unwrap(), base);

    let edit = "echo c >> crlf.txt; chmod +x crlf.http; git diff --name-only";
    assert_eq!(sh(workspace.dir(), edit), "crlf.http\ncrlf.txt");
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(world.changes(&base, &tree).await, ["crlf.http", "crlf.txt"]);
}

#[tokio::test]
async fn new_attributes_change_no_other_file_but_apply_to_the_next_checkout() {
    let world = World::new(CONVERTED).await;
    let (workspace, base) = world.workspace().await;
    sh(workspace.dir(), "rm .gitattributes");
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(world.changes(&base, &tree).await, [".gitattributes"]);
    workspace.restore(&tree).await.unwrap();
    assert_eq!(fs::read(workspace.dir().join("a.http")).unwrap(), b"GET /\n");

    world.workspace().await;
    world.sh("until [ ../tick -nt ../record ]; do touch ../tick; done; touch ../record
        git rm -q .gitattributes; git commit -qm Plain");
    assert_like_a_clone(&world, &world.workspace().await.0);
}

#[tokio::test]
async fn a_mirror_of_the_first_release_converts_files_too() {
    let mut world = World::new(CONVERTED).await;
    sh(&world.mirror.git_dir(), "mkdir info; echo '* -text -ident' > info/attributes");
    world.mirror = Mirror::open(Runner::default(), world.path("mirror")).await.unwrap();
    assert_like_a_clone(&world, &world.workspace().await.0);
}

#[tokio::test]
async fn a_union_merge_has_no_conflict_and_is_recognised_once_squashed() {
    let world =
        World::new("mkdir d; echo 'CHANGES merge=union' > d/.gitattributes; echo 1 > d/CHANGES")
            .await;
    world.sh("git checkout -qb work; echo ours >> d/CHANGES; save
        git checkout -q main; echo theirs >> d/CHANGES; save");
    let (mirror, head, tip) = (&world.mirror, world.head_of("work").await, world.tip().await);
    let merge = mirror.merge(&head, &tip).await.unwrap();
    assert!(merge.conflicted.is_empty());
    let merged =
        mirror.commit(&merge.tree, &[], "Merge", &CommitIdentity::default()).await.unwrap();
    let text = mirror.read_file(&merged, "d/CHANGES", 99).await.unwrap().unwrap();
    assert_eq!(text, b"1\nours\ntheirs\n");
    assert!(!mirror.is_merged_into(&head, &tip).await.unwrap());

    world.sh("git merge -q --squash work; save");
    assert!(mirror.is_merged_into(&head, &world.tip().await).await.unwrap());
}

#[tokio::test]
async fn the_repositorys_own_filters_and_drivers_never_run() {
    let world =
        World::new("echo '* filter=trap merge=trap diff=trap' > .gitattributes; echo 1 > a").await;
    world.sh("git checkout -qb work; echo 2 > a; save; git checkout -q main; echo 3 > a; save");
    world.set_traps(&world.repo);
    world.sh(&format!("git config merge.trap.driver {}", world.tripwire()));
    let (workspace, base) = world.workspace().await;
    sh(workspace.dir(), "echo 4 > a");
    assert_eq!(stored(&world, &workspace, "a").await, b"4\n");
    workspace.restore(&base).await.unwrap();
    let (head, tip) = (world.head_of("work").await, world.tip().await);
    assert_eq!(world.mirror.conflicts(&head, &tip).await.unwrap(), [Path::new("a")]);
    world.assert_no_trap_ran();
}
