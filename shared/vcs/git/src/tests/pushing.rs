use super::*;

#[tokio::test]
async fn a_push_is_a_compare_and_swap_that_drops_no_commit() {
    let fixture = GitFixture::new("echo a > a").await;
    let (mirror, tip) = (&fixture.mirror, fixture.tip().await);
    let first = fixture.child_of(&tip, "b", "1").await;
    let second = fixture.child_of(&first, "b", "2").await;
    let rival = fixture.child_of(&first, "b", "rival").await;
    for remote in [fixture.bare_copy(), fixture.remote.clone()] {
        let push = async |commit, expected| mirror.push(&remote, "work/x", commit, expected).await;
        assert!(matches!(push(&first, Some(&tip)).await, Err(PushError::Moved)));
        push(&first, None).await.unwrap();
        push(&first, None).await.unwrap();
        assert!(matches!(push(&second, None).await, Err(PushError::Moved)));
        push(&second, Some(&first)).await.unwrap();
        push(&second, Some(&first)).await.unwrap();
        assert!(matches!(push(&rival, Some(&first)).await, Err(PushError::Moved)));
        assert!(matches!(
            push(&rival, Some(&second)).await,
            Err(PushError::Git(GitError::Invalid(_)))
        ));
        assert!(mirror.push(&remote, "a:b", &first, None).await.is_err());
        assert_eq!(mirror.fetch(&remote).await.unwrap().branches["work/x"], second);
    }
}

#[tokio::test]
async fn a_refusal_is_told_from_a_branch_that_moves_during_the_push() {
    let fixture = GitFixture::new("echo a > a").await;
    let tip = fixture.tip().await;
    fixture.sh("git checkout -qb ahead; save; git checkout -q main");
    let (bare, commit) = (fixture.bare_copy(), fixture.child_of(&tip, "b", "b").await);
    let push_with_hook = async |body: &str| {
        let hook = format!(
            "mkdir -p hooks; printf '#!/bin/sh\\n%s\\n' '{body}' > hooks/update; chmod +x hooks/update"
        );
        sh(&fixture.path("bare.git"), &hook);
        fixture.mirror.push(&bare, "main", &commit, Some(&tip)).await.unwrap_err()
    };
    let error = push_with_hook("echo GH006: Protected branch, permission denied; exit 1").await;
    assert!(
        matches!(&error, PushError::Refused { message } if message.contains("GH006")),
        "{error}"
    );
    let error = push_with_hook("git update-ref refs/heads/main ahead").await;
    assert!(matches!(error, PushError::Moved), "{error}");
}

#[tokio::test]
async fn a_clean_checkout_is_fast_forwarded_and_runs_nothing_of_its_own() {
    let fixture = GitFixture::new("echo a > a; echo '* filter=trap' > .gitattributes").await;
    fixture.sh("echo mine > untracked; touch -t 200001010000 a");
    fixture.set_traps(&fixture.repo);
    let config = fixture.sh("cat .git/config");
    let tip = fixture.tip().await;
    let commit = fixture.child_of(&tip, "a", "new").await;
    fixture.mirror.push(&fixture.remote, "work", &commit, None).await.unwrap();
    let commit = fixture.child_of(&commit, "d/b", "new").await;
    fixture.mirror.push(&fixture.remote, "main", &commit, Some(&tip)).await.unwrap();
    assert_eq!(fixture.tip().await, commit);
    fixture.assert_no_trap_ran();
    assert_eq!(fixture.sh("cat a d/b untracked"), "newnewmine");
    assert_eq!(fixture.sh("cat .git/config"), config);
    assert_eq!(fixture.sh("rm .git/config; git status --porcelain"), "?? untracked");
}

#[tokio::test]
async fn uncommitted_work_is_never_touched() {
    for (work, cause) in [
        ("echo mine >> a", "uncommitted changes (a)"),
        ("echo mine > staged; git add staged", "uncommitted changes (staged)"),
        ("rm a", "uncommitted changes (a)"),
        ("mkdir d; echo mine > d/new", "untracked d/new"),
        ("echo d > .gitignore; mkdir d; echo mine > d/new", "untracked d/new"),
        ("echo d > .gitignore; echo mine > d", "untracked d in"),
        (
            "git checkout -qb x; save; git checkout -q main; git merge --no-ff --no-commit x",
            "a merge",
        ),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD", "rebasing"),
        ("touch .git/refs/heads/main.lock", "main.lock"),
        ("git config receive.denyCurrentBranch ignore; echo mine >> a", "uncommitted"),
    ] {
        let fixture = GitFixture::new("echo a > a").await;
        fixture.sh(work);
        let tip = fixture.tip().await;
        let describe = || {
            fixture.sh("git status --porcelain --ignored; git rev-parse main; grep -r --exclude-dir=.git . . || true")
        };
        let (before, commit) = (describe(), fixture.child_of(&tip, "d/new", "new").await);
        let error =
            fixture.mirror.push(&fixture.remote, "main", &commit, Some(&tip)).await.unwrap_err();
        assert!(matches!(error, PushError::Dirty { .. }), "{work}: {error}");
        assert!(error.to_string().contains(cause), "{work}: {error}");
        assert_eq!(describe(), before, "{work}");
    }
}

#[tokio::test]
async fn only_the_worktree_that_is_on_the_branch_matters() {
    let fixture = GitFixture::new("echo a > a").await;
    fixture.sh("git worktree add -q ../linked -b work; echo mine >> a");
    let tip = fixture.tip().await;
    let commit = fixture.child_of(&tip, "b", "b").await;
    fixture.mirror.push(&fixture.remote, "work", &commit, Some(&tip)).await.unwrap();
    assert_eq!(sh(&fixture.path("linked"), "git status --porcelain; cat b"), "b");
}

#[tokio::test]
async fn a_fast_forward_that_was_killed_before_its_last_step_is_finished() {
    let fixture = GitFixture::new("echo a > a").await;
    let tip = fixture.tip().await;
    let commit = fixture.child_of(&tip, "b", "b").await;
    fixture.sh("printf b > b; git add b");
    fixture.mirror.push(&fixture.remote, "main", &commit, Some(&tip)).await.unwrap();
    assert_eq!(fixture.sh("git status --porcelain; git rev-parse HEAD"), commit.as_str());
}

#[tokio::test]
async fn of_two_pushes_to_a_checkout_at_once_one_wins_and_the_other_leaves_nothing() {
    let fixture = GitFixture::new("echo a > a").await;
    for round in 0..4 {
        let tip = fixture.tip().await;
        let push = async |name: &str| {
            let commit = fixture.child_of(&tip, &format!("{name}{round}"), "x").await;
            fixture.mirror.push(&fixture.remote, "main", &commit, Some(&tip)).await
        };
        let results = tokio::join!(push("one"), push("other"));
        let moved = |result: &Result<_, _>| matches!(result, Err(PushError::Moved));
        assert!(
            results.0.is_ok() && moved(&results.1) || results.1.is_ok() && moved(&results.0),
            "{results:?}"
        );
        assert_eq!(fixture.sh("git status --porcelain"), "");
    }
}
