use super::*;

const LFS: &str = "echo '*.bin filter=lfs -text' >> .gitattributes
    printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:0\\nsize 1\\n' > big.bin";
const SUBMODULE: &str = "git init -q ../lib; (cd ../lib; echo lib > file; save)
    git -c protocol.file.allow=always submodule -q add ../lib vendor/lib";

#[tokio::test]
async fn a_checkout_replaces_whatever_was_there_and_suits_ordinary_git() {
    let fixture = GitFixture::new("echo a > a; echo junk > .gitignore").await;
    fixture.sh("git tag -am Release v1.0; save; mkdir -p ../work/junk/deep ../outside; echo x > ../outside/kept
        ln -s ../outside ../work/link; touch -t 200001010000 ../work/a ../work/junk/deep/x ../before
        chmod 500 ../work/junk/deep");
    let (workspace, _) = fixture.workspace().await;
    let dir = workspace.dir();
    assert_eq!(sh(dir, "ls; ls ../outside; find a -newer ../before"), "a\nkept\na");
    assert_eq!(sh(dir, "git status --porcelain; git remote -v"), "");
    assert!(sh(dir, "git describe").starts_with("v1.0-1-g"));
    assert_eq!(sh(dir, "echo b >> a; git diff --name-only"), "a");
    assert!(fixture.mirror.checkout(fixture.scratch.path(), &fixture.tip().await).await.is_err());
}

/// Names, kinds, modes and contents. The `.git` folder has its own tests.
const DESCRIBE: &str = "find . -path ./.git -prune -o -printf '%p %y %m %l\\n' | sort
    find . -path ./.git -prune -o -type f -exec cksum {} + | sort";

pub(super) async fn reuse(fixture: &GitFixture) -> Workspace {
    let (work, record) = (fixture.path("work"), fixture.path("record"));
    fixture
        .mirror
        .checkout_over(&work, &record, &fixture.tip().await, Default::default())
        .await
        .unwrap()
}

/// Files that are written in the same tick of the clock as the record count as touched.
pub(super) async fn settled(fixture: &GitFixture) -> Workspace {
    reuse(fixture).await;
    let tick = "until [ tick -nt record ]; do touch tick; done; touch record";
    sh(fixture.scratch.path(), tick);
    reuse(fixture).await
}

#[tokio::test]
async fn a_reused_workspace_is_like_a_new_one_whatever_was_done_in_it() {
    let fixture = GitFixture::new(&format!(
        "mkdir d e; for f in a b d/x e/x; do echo $f > $f; done; ln -s a link
        echo junk > .gitignore; {SUBMODULE}"
    ))
    .await;
    fixture.sh("mkdir ../outside; echo private > ../outside/x");
    for (round, tampering) in [
        "cp -p a ../a; echo A > a; touch -r ../a a",
        "mv d was; mv e d; mv was e",
        "mv d was; mv e d; mv was e; touch d/new e/new",
        "rm -r a b d link; mkdir a; mkfifo b; ln -s ../outside d; ln -s b link",
        "mkdir -p junk/deep d/empty; touch junk/deep/x vendor/lib/x; chmod 500 junk/deep",
        "git init -q d; echo x > .git/hooks; chmod 400 a; chmod +x b; chmod 500 e",
        "chmod 500 .",
        "echo broken > ../record",
        "touch ../record.new; rm a",
        "head -c 100 ../record > ../cut; mv ../cut ../record; echo A > a",
        "rm -r ../work",
        "mv ../work ../moved; ln -s outside ../work",
    ]
    .into_iter()
    .enumerate()
    {
        sh(settled(&fixture).await.dir(), tampering);
        fixture.sh(&format!(
            "git rm -qr --ignore-unmatch 'round*'; mkdir round{round}; touch round{round}/x; save"
        ));
        let (used, new) = (reuse(&fixture).await, fixture.path("new"));
        fixture.mirror.checkout(&new, &fixture.tip().await).await.unwrap();
        assert_eq!(sh(used.dir(), DESCRIBE), sh(&new, DESCRIBE), "{tampering}");
        assert_eq!(sh(used.dir(), "git status --porcelain; ls .git"), sh(&new, "ls .git"));
        assert_eq!(sh(used.dir(), "cat ../outside/x"), "private");
    }
}

#[tokio::test]
async fn only_files_that_nobody_touched_keep_their_times() {
    let fixture =
        GitFixture::new("mkdir d e; for f in back changed same d/x e/x; do echo $f > $f; done")
            .await;
    let work = "mv back away; mv away back; mv d away; mv away d; touch e/litter ../then
        until [ ../now -nt ../then ]; do touch ../now; done";
    sh(settled(&fixture).await.dir(), work);
    fixture.sh("echo more >> changed; save");
    let renewed = "find * -type f -newer ../then | sort";
    assert_eq!(sh(reuse(&fixture).await.dir(), renewed), "back\nchanged\nd/x");
}

#[tokio::test]
async fn unrelated_work_leaves_line_ends_encodings_modes_and_pointers_alone() {
    let fixture = GitFixture::new(&format!(
        r"printf 'a\r\nb\r\n' > crlf; printf 'a\r\nb\n' > mixed; printf '\351\r\nold\r\n' > latin
        echo lf > x.bat; echo r > run; chmod +x run; ln -s latin link; {SUBMODULE}; save
        printf '* text\n*.bat eol=crlf\n' > .gitattributes; {LFS}
        git add .gitattributes big.bin; git commit -qm Attributes; git branch kept"
    ))
    .await;
    fixture.sh("git reset -q --hard kept");
    let (workspace, base) = fixture.workspace().await;
    assert_eq!(workspace.snapshot(|_| true).await.unwrap(), base);
    sh(workspace.dir(), r"touch *; printf '\351\r\nnew\r\n' > link; rm -r vendor");
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(fixture.changes(&base, &tree).await, ["latin"]);
    let commit =
        fixture.mirror.commit(&tree, &[], "Edit", &CommitIdentity::default()).await.unwrap();
    assert_eq!(
        fixture.mirror.read_file(&commit, "latin", 99).await.unwrap().unwrap(),
        b"\xe9\nnew\n"
    );
}

#[tokio::test]
async fn a_change_to_an_lfs_file_is_refused_by_name() {
    let fixture = GitFixture::new(LFS).await;
    for name in ["big.bin", "new.bin"] {
        let (workspace, _) = fixture.workspace().await;
        fs::write(workspace.dir().join(name), "content").unwrap();
        let error = workspace.snapshot(|_| true).await.unwrap_err();
        assert!(
            matches!(&error, GitError::LfsChanged { path } if path == Path::new(name)),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_snapshot_has_tracked_changes_and_only_the_new_files_asked_for() {
    let fixture =
        GitFixture::new("echo '*.log' > .gitignore; echo a > a; echo t > t.log; git add -f t.log")
            .await;
    let (workspace, base) = fixture.workspace().await;
    let work = "chmod +x a; echo u > t.log; echo n > new.log; echo n > ':new *'
        mkdir __pycache__ target; touch __pycache__/a.pyc target/out
        git init -q nested; touch nested/x; git init -q full; (cd full; save)";
    sh(workspace.dir(), work);
    let keep = |path: &Path| !path.starts_with("__pycache__") && !path.starts_with("target");
    let snapshot = tokio::spawn(async move { workspace.snapshot(keep).await });
    assert_eq!(
        fixture.changes(&base, &snapshot.await.unwrap().unwrap()).await,
        [":new *", "a", "t.log"]
    );
}

#[tokio::test]
async fn files_folders_and_links_may_take_each_others_place_and_be_restored() {
    let fixture = GitFixture::new("mkdir d e; for f in a b c d/x e/x; do echo $f > $f; done").await;
    let (workspace, base) = fixture.workspace().await;
    let work =
        "rm -r a b c d e; mkdir a ../outside; echo 1 > a/x; mkfifo b; git init -q c; (cd c; save)
        echo 1 > d; echo private > ../outside/x; ln -s ../outside e";
    sh(workspace.dir(), work);
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(fixture.changes(&base, &tree).await, ["a", "a/x", "b", "c", "d", "d/x", "e", "e/x"]);
    workspace.restore(&base).await.unwrap();
    assert_eq!(sh(workspace.dir(), "cat a b c d/x e/x ../outside/x"), "a\nb\nc\nd/x\ne/x\nprivate");
}

#[tokio::test]
async fn restoring_undoes_what_checks_wrote_and_shows_the_tree_as_edits() {
    let fixture =
        GitFixture::new("echo cache > .gitignore; echo a > a; echo b > b; echo s > same").await;
    let (workspace, _) = fixture.workspace().await;
    sh(workspace.dir(), "echo work > a; echo new > new");
    let work = workspace.snapshot(|_| true).await.unwrap();
    let checks = "echo x > a; echo x > new; rm b; touch cache; echo junk > .gitignore
        mkdir -p junk/locked; touch junk/locked/x; chmod 500 junk/locked; git init -q nested";
    sh(workspace.dir(), checks);
    workspace.restore(&work).await.unwrap();
    assert_eq!(sh(workspace.dir(), "echo *; git status --porcelain"), "a b new same\n M a\n?? new");
    assert_eq!(workspace.snapshot(|_| false).await.unwrap(), work);
}

#[tokio::test]
async fn nothing_written_in_a_workspaces_own_git_folder_is_obeyed() {
    let fixture = GitFixture::new(&format!("echo a > a; {SUBMODULE}")).await;
    let tip = fixture.tip().await;
    let (workspace, _) = fixture.checkout(&tip, &fixture.remote).await;
    let (dir, base) = (workspace.dir(), fixture.mirror.tree_of(&tip).await.unwrap());
    let work = "git update-index --assume-unchanged a; echo b > a; echo new > .git/info/exclude; touch new
        echo '* filter=trap' | tee .gitattributes > vendor/lib/.gitattributes; echo x > vendor/lib/file";
    sh(dir, work);
    fixture.set_traps(dir);
    fixture.set_traps(&dir.join("vendor/lib"));
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(fixture.changes(&base, &tree).await, [".gitattributes", "a", "new"]);
    workspace.restore(&base).await.unwrap();
    fixture.assert_no_trap_ran();
    sh(dir, "rm -r .git");
    assert_eq!(workspace.snapshot(|_| true).await.unwrap(), base);
}

#[tokio::test]
async fn submodules_come_from_the_local_checkout_and_never_from_a_path_the_repository_names() {
    let fixture = GitFixture::new(SUBMODULE).await;
    let (mirror, tip, bare) = (&fixture.mirror, fixture.tip().await, fixture.bare_copy());
    let (workspace, empty) = fixture.checkout(&tip, &bare).await;
    assert_eq!(empty.iter().map(|it| &it.path).collect::<Vec<_>>(), [Path::new("vendor/lib")]);
    assert_eq!(sh(workspace.dir(), "ls -A vendor/lib"), "");

    let (workspace, empty) = fixture.checkout(&tip, &fixture.remote).await;
    assert_eq!(empty, []);
    workspace.restore(&mirror.tree_of(&tip).await.unwrap()).await.unwrap();
    assert_eq!(sh(workspace.dir(), "git status --porcelain; cat vendor/lib/file"), "lib");
}

#[tokio::test]
async fn the_default_branch_has_its_refs_and_a_diff_against_it_shows_the_change_alone() {
    let fixture = GitFixture::new("echo a > a").await;
    fixture.sh("git branch -m release/2");
    let base = fixture.tip().await;
    let change = fixture.child_of(&base, "b", "b\n").await;
    fixture.sh("echo later > later; save");
    fixture.tip().await;
    let (workspace, _) = fixture.checkout(&change, &fixture.remote).await;
    for name in ["release/2", "origin/release/2", "origin/HEAD"] {
        let diff = format!("git diff --check {name}; git diff --name-only {name}");
        assert_eq!(sh(workspace.dir(), &diff), "b", "{name}");
    }
    assert_eq!(sh(workspace.dir(), "git status --porcelain; git rev-parse HEAD"), change.as_str());
}
