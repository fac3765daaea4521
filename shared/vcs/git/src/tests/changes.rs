use hedgerow_domain::CommitId;

use super::*;

#[tokio::test]
async fn files_are_read_by_path_through_links_and_in_a_batch() {
    let script = "mkdir -p d/e dd; printf 'one\\n' > 'd/a *'; : > d/e/empty; echo x > dd/x
        ln -s 'a *' d/link; ln -s ../../outside d/out";
    let fixture = GitFixture::new(script).await;
    let (mirror, tip) = (&fixture.mirror, fixture.tip().await);
    assert_eq!(mirror.read_file(&tip, "./d/link", 4).await.unwrap().unwrap(), b"one\n");
    for path in ["missing", "d", "d/out", "d/a */x", "new\nline"] {
        assert_eq!(mirror.read_file(&tip, path, 99).await.unwrap(), None, "{path}");
    }
    assert!(matches!(mirror.read_file(&tip, "d/a *", 3).await, Err(GitError::TooLarge { .. })));
    assert!(matches!(mirror.read_file(&tip, "../x", 9).await, Err(GitError::Invalid(_))));
    let unknown = "1".repeat(40).parse().unwrap();
    assert!(matches!(mirror.read_file(&unknown, "d/link", 9).await, Err(GitError::Invalid(_))));

    let files = mirror.list_files(&tip, "d/").await.unwrap();
    let seen: Vec<_> =
        files.iter().map(|it| (it.path.to_str().unwrap(), it.size, it.is_symlink)).collect();
    assert_eq!(
        seen,
        [("d/a *", 4, false), ("d/e/empty", 0, false), ("d/link", 3, true), ("d/out", 13, true)]
    );
    let objects: Vec<_> = files.into_iter().take(3).map(|file| file.object).collect();
    assert_eq!(mirror.read_objects(&objects).await.unwrap(), [&b"one\n"[..], b"", b"a *"]);
    assert_eq!(mirror.list_files(&tip, "").await.unwrap().len(), 5);
    assert_eq!(mirror.list_files(&tip, "none").await.unwrap(), []);
}

/// A repository whose last commit contains every kind of change, and that commit's parent.
async fn every_kind_of_change() -> (GitFixture, CommitId) {
    let script =
        "seq 30 > edited; seq 100 140 > old; echo bye > deleted; echo t > typed; echo m > mode
        printf 'a\\r\\nb\\r\\n' > crlf; echo '* -diff' > .gitattributes";
    let fixture = GitFixture::new(script).await;
    let base = fixture.tip().await;
    fixture.sh(r"{ seq 14; echo '++ diff --git a/x b/x'; seq 16 30; } > edited; mv old renamed
        rm deleted typed; ln -s edited typed; chmod +x mode; printf 'a\r\n\351 \r\n' > crlf
        mkdir docs; echo hola > 'docs/año uno.md'; printf '\0\1' > binary; : > empty; git add -A
        git update-index --add --cacheinfo 100644 $(git hash-object mode) $(printf 'z\377')
        git update-index --add --cacheinfo 160000 $(git rev-parse HEAD) vendor
        git commit -qm Change");
    (fixture, base)
}

#[tokio::test]
async fn a_diff_shows_every_text_change_whatever_the_name_or_attributes() {
    use FileStatus::*;
    let (fixture, base) = every_kind_of_change().await;
    let diff = fixture.mirror.diff(&base, &fixture.tip().await).await.unwrap();
    let summary = |it: &FileDiff| {
        (
            it.path.display().to_string(),
            it.status,
            it.added,
            it.removed,
            it.text.contains("\nBinary files "),
        )
    };
    let expected = [
        ("binary", Added, 0, 0, true),
        ("crlf", Modified, 1, 1, false),
        ("deleted", Deleted, 0, 1, false),
        ("docs/año uno.md", Added, 1, 0, false),
        ("edited", Modified, 1, 1, false),
        ("empty", Added, 0, 0, false),
        ("mode", Modified, 0, 0, false),
        ("renamed", Renamed, 0, 0, false),
        ("typed", Modified, 1, 1, false),
        ("vendor", Added, 1, 0, false),
        ("z\u{fffd}", Added, 1, 0, false),
    ];
    let expected = expected.map(|(path, a, b, c, d)| (path.to_owned(), a, b, c, d));
    assert_eq!(diff.files.iter().map(summary).collect::<Vec<_>>(), expected);
    assert!(diff.files[3].text.contains("+++ b/docs/año uno.md\t\n@@ -0,0 +1 @@\n+hola\n"));
    assert_eq!(diff.files[7].old_path, Some("old".into()));
    let lines: Vec<_> = (0..40).filter(|line| diff.files[4].has_line(*line)).collect();
    assert_eq!(lines, [12, 13, 14, 15, 16, 17, 18]);
    assert_eq!(fixture.mirror.diff(&base, &base).await.unwrap(), Diff::default());
}

#[tokio::test]
async fn a_patch_rebuilds_a_commits_content_in_a_mirror_that_never_saw_it() {
    let (fixture, base) = every_kind_of_change().await;
    let other = Mirror::open(Runner::default(), fixture.path("other")).await.unwrap();
    let head = fixture.tip().await;
    fixture.sh("git update-ref refs/heads/main HEAD~");
    other.fetch(&fixture.remote).await.unwrap();
    assert!(!other.has_commit(&head).await.unwrap());

    let from = fixture.mirror.tree_of(&base).await.unwrap();
    let to = fixture.mirror.tree_of(&head).await.unwrap();
    let patch = fixture.mirror.tree_patch(&from, &to).await.unwrap();
    let rebuilt = other.apply(&base, &patch).await.unwrap();
    assert_eq!(other.tree_of(&rebuilt).await.unwrap(), to);
    assert_eq!(other.apply(&base, &patch).await.unwrap(), rebuilt);
    let unchanged = other.apply(&base, b"").await.unwrap();
    assert_eq!(other.tree_of(&unchanged).await.unwrap(), other.tree_of(&base).await.unwrap());
    assert!(other.apply(&rebuilt, &patch).await.is_err());
    assert!(other.apply(&base, b"not a patch").await.is_err());
}

#[tokio::test]
async fn files_are_written_and_moved_with_no_work_tree() {
    let fixture =
        GitFixture::new("mkdir d; echo t > d/t; echo r > run; chmod +x run; echo x > x").await;
    let (tip, me) = (fixture.tip().await, CommitIdentity::default());
    let write = |path: &str| TreeEdit::Write { path: path.into(), contents: b"new".into() };
    let edits = [
        TreeEdit::Move { from: "d/t".into(), to: "done/t".into() },
        write("run"),
        TreeEdit::Move { from: "x".into(), to: "z".into() },
        write("x/y"),
    ];
    let commit =
        fixture.mirror.commit_files(&tip, &edits, "--File $it\n\n# Why", &me).await.unwrap();
    let shown = sh(
        &fixture.mirror.git_dir(),
        &format!(
            "git log -1 --format='%an %P %B' {commit}; git ls-tree -r --format='%(objectmode) %(path)' {commit}"
        ),
    );
    assert_eq!(
        shown,
        format!(
            "hedgerow {tip} --File $it\n\n# Why\n\n100644 done/t\n100755 run\n100644 x/y\n100644 z"
        )
    );

    let missing = TreeEdit::Move { from: "none".into(), to: "y".into() };
    for edit in [
        missing,
        write("../up"),
        write("/abs"),
        write(".GIT/config"),
        write("x/y"),
        write("d"),
        write(""),
    ] {
        let result = fixture.mirror.commit_files(&tip, std::slice::from_ref(&edit), "m", &me).await;
        assert!(matches!(result, Err(GitError::Invalid(_))), "{edit:?}: {result:?}");
    }
}

#[tokio::test]
async fn an_overlay_takes_only_the_named_paths() {
    let fixture = GitFixture::new("echo 1 > a; echo 1 > b; echo 1 > c").await;
    let base = fixture.mirror.tree_of(&fixture.tip().await).await.unwrap();
    fixture.sh("echo 2 > a; echo 2 > b; rm c; echo 2 > d; save");
    let from = fixture.mirror.tree_of(&fixture.tip().await).await.unwrap();
    let mixed =
        fixture.mirror.overlay(&base, &from, &["a".into(), "c".into(), "d".into()]).await.unwrap();
    assert_eq!(fixture.changes(&mixed, &from).await, ["b"]);
}

#[tokio::test]
async fn commits_are_signed_with_an_ssh_or_gpg_key() {
    let fixture = GitFixture::new("echo a > a").await;
    let tree = fixture.mirror.tree_of(&fixture.tip().await).await.unwrap();
    let keys = "ssh-keygen -q -t ed25519 -N '' -f ssh; echo \"* $(cat ssh.pub)\" > signers
        mkdir -m 700 keyring; export GNUPGHOME=$PWD/keyring
        gpg --batch --passphrase '' --quick-generate-key a@example.invalid ed25519
        gpg --armor --export-secret-keys > gpg; gpgconf --kill gpg-agent";
    sh(fixture.scratch.path(), keys);
    for key in ["ssh", "gpg"] {
        let identity = CommitIdentity {
            signing_key_file: Some(fixture.path(key)),
            ..CommitIdentity::default()
        };
        let commit = fixture.mirror.commit(&tree, &[], "Signed", &identity).await.unwrap();
        let verify = format!(
            "GNUPGHOME=$PWD/keyring git --git-dir mirror/mirror.git \
             -c gpg.ssh.allowedSignersFile=signers verify-commit {commit} 2>&1"
        );
        assert!(sh(fixture.scratch.path(), &verify).contains("Good "), "{key}");
    }
}
