use super::*;

#[tokio::test]
async fn a_change_goes_from_fetch_to_push() {
    let fixture = GitFixture::new("echo a > a").await;
    let (workspace, base) = fixture.workspace().await;
    assert_eq!(fs::read(workspace.dir().join("a")).unwrap(), b"a\n");
    sh(workspace.dir(), "echo b > new");
    let (tip, tree) = (fixture.tip().await, workspace.snapshot(|_| true).await.unwrap());
    assert_eq!(fixture.changes(&base, &tree).await, ["new"]);
    let (parents, identity) = ([tip.clone()], CommitIdentity::default());
    let commit = fixture.mirror.commit(&tree, &parents, "Add", &identity).await.unwrap();
    assert!(
        fixture.mirror.diff(&tip, &commit).await.unwrap().files[0].text.contains("+++ b/new\n")
    );
    fixture.mirror.push(&fixture.remote, "main", &commit, Some(&tip)).await.unwrap();
    assert_eq!(fixture.sh("git log -1 --format='%an %G?'"), "hedgerow N");
}

/// A process cannot safely change its own environment, so the test above runs again in another.
#[tokio::test]
async fn the_users_own_git_settings_change_nothing() {
    let fixture = GitFixture::new("true").await;
    let wire = fixture.tripwire();
    let settings = format!(
        "mkdir -p .config/git hooks; echo new > .config/git/ignore; echo '* -diff' > .config/git/attributes
        for hook in pre-push reference-transaction post-index-change pre-receive; do ln -s {wire} hooks/$hook; done
        for setting in commit.gpgSign=true push.gpgSign=true gpg.program={wire} core.autocrlf=true \
            core.hooksPath=$PWD/hooks core.fsmonitor={wire} diff.noprefix=true color.ui=always \
            user.useConfigOnly=true fetch.pruneTags=true submodule.recurse=true safe.bareRepository=explicit; do
            git config --file .gitconfig \"${{setting%=*}}\" \"${{setting#*=}}\"
        done"
    );
    sh(fixture.scratch.path(), &settings);
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "tests::user_settings::a_change_goes_from_fetch_to_push"])
        .env("HOME", fixture.scratch.path())
        .env_remove("XDG_CONFIG_HOME")
        .env_remove("GIT_CONFIG_GLOBAL")
        .envs([("GIT_DIR", "/dev/null"), ("GIT_CONFIG_PARAMETERS", "'core.autocrlf=true'")])
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{printed}");
    fixture.assert_no_trap_ran();
}
