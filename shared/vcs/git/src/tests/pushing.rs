use super::*;

#[tokio::test]
async fn a_push_is_a_compare_and_swap_that_drops_no_commit() {
    let world = World::new("echo a > a").await;
    let (mirror, tip) = (&world.mirror, world.tip().await);
    let first = world.child_of(&tip, "b", "1").await;
    let second = world.child_of(&first, "b", "2").await;
    let rival = world.child_of(&first, "b", "rival").await;
    for remote in [world.bare_copy(), world.remote.clone()] {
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
    let world = World::new("echo a > a").await;
    let tip = world.tip().await;
    world.sh("git checkout -qb ahead; save; git checkout -q main");
    let (bare, commit) = (world.bare_copy(), world.child_of(&tip, "b", "b").await);
    let push_with_hook = async |body: &str| {
        let hook = format!(
            "mkdir -p hooks; printf '#!/bin/sh\\n%s\\n' '{body}' > hooks/update; chmod +x hooks/update"
        );
        sh(&world.path("bare.git"), &hook);
        world.mirror.push(&bare, "main", &commit, Some(&tip)).await.unwrap_err()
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
async fn a_clean_checkout_is_brought_forward_and_runs_nothing_of_its_own() {
    let world = World::new("echo a > a; echo '* filter=trap' > .gitattributes").await;
    world.sh("echo mine > untracked; touch -t 200001010000 a");
    world.set_traps(&world.repo);
    let config = world.sh("cat .git/config");
    let tip = world.tip().await;
    let commit = world.child_of(&tip, "a", "new").await;
    world.mirror.push(&world.remote, "work", &commit, None).await.unwrap();
    let commit = world.child_of(&commit, "d/b", "new").await;
    world.mirror.push(&world.remote, "main", &commit, Some(&tip)).await.unwrap();
    assert_eq!(world.tip().await, commit);
    world.assert_no_trap_ran();
    assert_eq!(world.sh("cat a d/b untracked"), "newnewmine");
    assert_eq!(world.sh("cat .git/config"), config);
    assert_eq!(world.sh("rm .git/config; git status --porcelain"), "?? untracked");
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
        let world = World::new("echo a > a").await;
        world.sh(work);
        let tip = world.tip().await;
        let look = || {
            world.sh("git status --porcelain --ignored; git rev-parse main; grep -r --exclude-dir=.git . . || true")
        };
        let (before, commit) = (look(), world.child_of(&tip, "d/new", "new").await);
        let error =
            world.mirror.push(&world.remote, "main", &commit, Some(&tip)).await.unwrap_err();
        assert!(matches!(error, PushError::Dirty { .. }), "{work}: {error}");
        assert!(error.to_string().contains(cause), "{work}: {error}");
        assert_eq!(look(), before, "{work}");
    }
}

#[tokio::test]
async fn only_the_worktree_that_is_on_the_branch_matters() {
    let world = World::new("echo a > a").await;
    world.sh("git worktree add -q ../linked -b work; echo mine >> a");
    let tip = world.tip().await;
    let commit = world.child_of(&tip, "b", "b").await;
    world.mirror.push(&world.remote, "work", &commit, Some(&tip)).await.unwrap();
    assert_eq!(sh(&world.path("linked"), "git status --porcelain; cat b"), "b");
}

#[tokio::test]
async fn a_fast_forward_that_was_killed_before_its_last_step_is_finished() {
    let world = World::new("echo a > a").await;
    let tip = world.tip().await;
    let commit = world.child_of(&tip, "b", "b").await;
    world.sh("printf b > b; git add b");
    world.mirror.push(&world.remote, "main", &commit, Some(&tip)).await.unwrap();
    assert_eq!(world.sh("git status --porcelain; git rev-parse HEAD"), commit.as_str());
}

#[tokio::test]
async fn of_two_pushes_to_a_checkout_at_once_one_wins_and_the_other_leaves_nothing() {
    let world = World::new("echo a > a").await;
    for round in 0..4 {
        let tip = world.tip().await;
        let push = async |name: &str| {
            let commit = world.child_of(&tip, &format!("{name}{round}"), "x").await;
            world.mirror.push(&world.remote, "main", &commit, Some(&tip)).await
        };
        let results = tokio::join!(push("one"), push("other"));
        let moved = |result: &Result<_, _>| matches!(result, Err(PushError::Moved));
        assert!(
            results.0.is_ok() && moved(&results.1) || results.1.is_ok() && moved(&results.0),
            "{results:?}"
        );
        assert_eq!(world.sh("git status --porcelain"), "");
    }
}
