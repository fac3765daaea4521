use super::*;

/// Whether a branch of two commits counts as merged, after `script` ran on a `main` that has a newer commit.
async fn merged_after(script: &str) -> bool {
    let edit = "edit() { sed \"s/^$1\\$/$2/\" \"$3\" > tmp; mv tmp \"$3\"; save \"$2\"; }";
    let fixture = GitFixture::new("seq 40 > a; seq 50 90 > b").await;
    fixture.sh(&format!(
        "{edit}; git checkout -qb work; edit 5 five a; edit 55 fifty b
        git checkout -q main; edit 30 thirty a\n{script}"
    ));
    fixture
        .mirror
        .is_merged_into(&fixture.head_of("work").await, &fixture.tip().await)
        .await
        .unwrap()
}

#[tokio::test]
async fn a_merge_squash_or_rebase_is_detected_whatever_came_after() {
    for merge in [
        "git merge -q --no-edit work",
        "git merge -q --squash work; save",
        "git cherry-pick ..work",
    ] {
        assert!(merged_after(merge).await, "{merge}");
        let again = format!("{merge}; edit five V a; git rm -q b; save");
        assert!(merged_after(&again).await, "{again}");
    }
}

#[tokio::test]
async fn a_squash_is_found_after_a_conflicting_commit_or_a_rename() {
    let conflicting = "edit 5 V a; edit V 5 a; git merge -q --squash work; save; edit five W a";
    assert!(merged_after(conflicting).await);
    let renamed = "git mv a c; git mv b d; save; git merge -q --squash work; save; edit five V c";
    assert!(merged_after(renamed).await);
}

#[tokio::test]
async fn part_of_a_change_or_none_is_not_merged() {
    for script in [
        "true",
        "git cherry-pick work~",
        "git cherry-pick work",
        "edit 5 V a; edit 55 fifty b",
        "git checkout -q work; git revert --no-edit HEAD HEAD~; git checkout -q main",
        "git checkout -q --orphan new; save; git branch -qM main",
    ] {
        assert!(!merged_after(script).await, "{script}");
    }
}

#[tokio::test]
async fn a_merge_names_its_conflicts_and_marks_them() {
    let fixture = GitFixture::new("echo base > 'año x'").await;
    let (mirror, base) = (&fixture.mirror, fixture.tip().await);
    let head = fixture.child_of(&base, "año x", "ours\n").await;
    let clean = fixture.child_of(&base, "other", "new\n").await;
    let tip = fixture.child_of(&clean, "año x", "theirs\n").await;
    assert_eq!(mirror.merge_base(&head, &tip).await.unwrap(), Some(base));
    assert!(mirror.conflicts(&head, &clean).await.unwrap().is_empty());
    assert!(mirror.conflicts(&head, &"1".repeat(40).parse().unwrap()).await.is_err());

    let merge = mirror.merge(&head, &tip).await.unwrap();
    assert_eq!(merge.conflicted, [PathBuf::from("año x")]);
    let workspace = mirror.checkout(fixture.path("work"), &head).await.unwrap();
    workspace.restore(&merge.tree).await.unwrap();
    assert!(sh(workspace.dir(), "cat 'año x'").contains("ours\n=======\ntheirs"));
    sh(workspace.dir(), "echo both > 'año x'");
    let tree = workspace.snapshot(|_| false).await.unwrap();
    let merged = mirror
        .commit(&tree, &[head, tip.clone()], "Merge", &CommitIdentity::default())
        .await
        .unwrap();
    assert!(mirror.is_ancestor(&tip, &merged).await.unwrap());
    assert_eq!(fixture.changes(&mirror.tree_of(&tip).await.unwrap(), &tree).await, ["año x"]);
}
