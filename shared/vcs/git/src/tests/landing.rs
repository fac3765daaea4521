use super::*;

/// Whether a branch of two commits has landed, after `script` ran on a `main` that has moved on.
async fn landed_after(script: &str) -> bool {
    let edit = "edit() { sed \"s/^$1\\$/$2/\" \"$3\" > tmp; mv tmp \"$3\"; save \"$2\"; }";
    let world = World::new("seq 40 > a; seq 50 90 > b").await;
    world.sh(&format!(
        "{edit}; git checkout -qb work; edit 5 five a; edit 55 fifty b
        git checkout -q main; edit 30 thirty a\n{script}"
    ));
    world.mirror.is_merged_into(&world.head_of("work").await, &world.tip().await).await.unwrap()
}

#[tokio::test]
async fn a_merge_squash_or_rebase_has_landed_whatever_came_after() {
    for merge in [
        "git merge -q --no-edit work",
        "git merge -q --squash work; save",
        "git cherry-pick ..work",
    ] {
        assert!(landed_after(merge).await, "{merge}");
        let again = format!("{merge}; edit five V a; git rm -q b; save");
        assert!(landed_after(&again).await, "{again}");
    }
}

#[tokio::test]
async fn a_squash_is_found_after_a_conflicting_commit_or_a_rename() {
    let conflicting = "edit 5 V a; edit V 5 a; git merge -q --squash work; save; edit five W a";
    assert!(landed_after(conflicting).await);
    let renamed = "git mv a c; git mv b d; save; git merge -q --squash work; save; edit five V c";
    assert!(landed_after(renamed).await);
}

#[tokio::test]
async fn part_of_a_change_or_none_has_not_landed() {
    for script in [
        "true",
        "git cherry-pick work~",
        "git cherry-pick work",
        "edit 5 V a; edit 55 fifty b",
        "git checkout -q work; git revert --no-edit HEAD HEAD~; git checkout -q main",
        "git checkout -q --orphan new; save; git branch -qM main",
    ] {
        assert!(!landed_after(script).await, "{script}");
    }
}

#[tokio::test]
async fn a_merge_names_its_conflicts_and_marks_them() {
    let world = World::new("echo base > 'año x'").await;
    let (mirror, base) = (&world.mirror, world.tip().await);
    let head = world.child_of(&base, "año x", "ours\n").await;
    let clean = world.child_of(&base, "other", "new\n").await;
    let tip = world.child_of(&clean, "año x", "theirs\n").await;
    assert_eq!(mirror.merge_base(&head, &tip).await.unwrap(), Some(base));
    assert!(mirror.conflicts(&head, &clean).await.unwrap().is_empty());
    assert!(mirror.conflicts(&head, &"1".repeat(40).parse().unwrap()).await.is_err());

    let merge = mirror.merge(&head, &tip).await.unwrap();
    assert_eq!(merge.conflicted, [PathBuf::from("año x")]);
    let workspace = mirror.checkout(world.path("work"), &head).await.unwrap();
    workspace.restore(&merge.tree).await.unwrap();
    assert!(sh(workspace.dir(), "cat 'año x'").contains("ours\n=======\ntheirs"));
    sh(workspace.dir(), "echo both > 'año x'");
    let tree = workspace.snapshot(|_| false).await.unwrap();
    let merged = mirror
        .commit(&tree, &[head, tip.clone()], "Merge", &CommitIdentity::default())
        .await
        .unwrap();
    assert!(mirror.is_ancestor(&tip, &merged).await.unwrap());
    assert_eq!(world.changes(&mirror.tree_of(&tip).await.unwrap(), &tree).await, ["año x"]);
}
