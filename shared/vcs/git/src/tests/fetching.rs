use std::time::Duration;

use hedgerow_domain::CommitId;

use super::*;

async fn default_of(fixture: &GitFixture, remote: &Remote) -> Result<String, GitError> {
    let dir = TempDir::new_in(fixture.scratch.path()).unwrap();
    let mirror = Mirror::open(Runner::default(), dir.path()).await.unwrap();
    Ok(mirror.fetch(remote).await?.default_branch)
}

#[tokio::test]
async fn the_default_branch_is_discovered() {
    let fixture = GitFixture::new("echo a > a").await;
    fixture.sh("git checkout -qb develop; save");
    assert_eq!(default_of(&fixture, &fixture.remote).await.unwrap(), "develop");
    let bare = fixture.bare_copy();
    assert_eq!(default_of(&fixture, &bare).await.unwrap(), "develop");
    fixture.sh("git -C ../bare.git branch -m develop release/2");
    assert_eq!(default_of(&fixture, &bare).await.unwrap(), "release/2");
    fixture.sh("git -C ../bare.git symbolic-ref HEAD refs/heads/never-pushed");
    assert_eq!(default_of(&fixture, &bare).await.unwrap(), "main");
}

#[tokio::test]
async fn the_branch_a_person_is_working_on_is_not_taken_for_the_default() {
    let fixture = GitFixture::new("echo a > a").await;
    for switch in ["-b feature", "-b gardener/x", "--detach"] {
        fixture.sh(&format!("git checkout -q {switch}"));
        assert_eq!(default_of(&fixture, &fixture.remote).await.unwrap(), "main", "{switch}");
    }
    fixture.sh("git branch -m main stable");
    let error = default_of(&fixture, &fixture.remote).await.unwrap_err();
    assert!(matches!(error, GitError::NoDefaultBranch { .. }), "{error}");

    fixture
        .sh("git checkout -q stable; git clone -q . ../clone; git -C ../clone checkout -qb main");
    assert_eq!(default_of(&fixture, &remote_at(&fixture.path("clone"))).await.unwrap(), "stable");

    fixture.tip().await;
    fixture.sh("git checkout -q feature");
    assert_eq!(fixture.mirror.fetch(&fixture.remote).await.unwrap().default_branch, "stable");
}

#[tokio::test]
async fn none_of_hedgerows_own_branches_is_taken_for_the_default() {
    let fixture = GitFixture::new("echo a > a").await;
    fixture.sh("git branch -m main stable");
    for branch in ["gardener/x", "auditor/x", "cleanup/x"] {
        fixture.sh(&format!("git checkout -qb {branch}"));
        assert_eq!(default_of(&fixture, &fixture.remote).await.unwrap(), "stable", "{branch}");
    }
}

#[tokio::test]
async fn an_empty_or_missing_repository_is_named_as_such() {
    let fixture = GitFixture::new("git init -q ../empty").await;
    let error = default_of(&fixture, &remote_at(&fixture.path("empty"))).await.unwrap_err();
    assert!(error.to_string().contains("empty has no commits yet"), "{error}");
    let error = default_of(&fixture, &remote_at(&fixture.path("missing"))).await.unwrap_err();
    assert!(matches!(error, GitError::Unreachable { .. }), "{error}");
}

#[tokio::test]
async fn deleted_and_rewritten_branches_are_followed() {
    let fixture = GitFixture::new("echo a > a").await;
    fixture.sh("git branch x; git branch gone; save");
    let old = fixture.tip().await;
    fixture
        .sh("git branch -qD x gone; git branch x/y; git commit -q --amend --allow-empty -m Other");
    let refs = fixture.mirror.fetch(&fixture.remote).await.unwrap();
    assert_eq!(refs.branches.keys().collect::<Vec<_>>(), ["main", "x/y"]);
    assert_eq!(refs.tip.as_str(), fixture.sh("git rev-parse main"));
    assert!(fixture.mirror.has_commit(&old).await.unwrap());
    assert!(!fixture.mirror.has_commit(&"1".repeat(40).parse().unwrap()).await.unwrap());
}

#[tokio::test]
async fn a_shallow_clone_and_its_linked_worktree_just_work() {
    let fixture = GitFixture::new("echo a > a; save; echo b > b; save").await;
    fixture.sh("git clone -q --depth 1 \"file://$PWD\" ../shallow; git -C ../shallow worktree add -q ../linked");
    let remote = remote_at(&fixture.path("linked"));
    let refs = fixture.mirror.fetch(&remote).await.unwrap();
    assert_eq!(refs.default_branch, "main");
    let commit = fixture.child_of(&refs.tip, "c", "c").await;
    fixture.mirror.push(&remote, "work", &commit, None).await.unwrap();
    fixture.mirror.push(&remote, "main", &commit, Some(&refs.tip)).await.unwrap();
    assert!(fixture.path("shallow/c").exists());
    let workspace = fixture.mirror.checkout(fixture.path("work"), &commit).await.unwrap();
    assert_eq!(sh(workspace.dir(), "git rev-list --count HEAD"), "2");
}

#[tokio::test]
async fn stale_locks_and_a_half_made_mirror_are_recovered_from() {
    let fixture = GitFixture::new("echo a > a").await;
    fixture.sh("git branch gone");
    fixture.tip().await;
    fixture.sh("git branch -qD gone; save");
    sh(
        &fixture.mirror.git_dir(),
        "touch packed-refs.lock shallow.lock refs/remotes/origin/main.lock",
    );
    assert_eq!(fixture.tip().await.as_str(), fixture.sh("git rev-parse HEAD"));

    sh(&fixture.mirror.git_dir(), ": > HEAD");
    let reopened = Mirror::open(Runner::default(), fixture.path("mirror")).await.unwrap();
    assert_eq!(reopened.fetch(&fixture.remote).await.unwrap().tip, fixture.tip().await);
}

#[tokio::test]
async fn the_cache_ends_with_its_mirror_and_a_miss_is_never_cached() {
    let fixture = GitFixture::new("echo a > a").await;
    let tip: CommitId = fixture.sh("git rev-parse HEAD").parse().unwrap();
    assert!(fixture.mirror.read_file(&tip, "a", 9).await.is_err());
    fixture.tip().await;
    assert_eq!(fixture.mirror.read_file(&tip, "a", 9).await.unwrap().unwrap(), b"a\n");

    fs::remove_dir_all(fixture.path("mirror")).unwrap();
    // The mirror is gone, so only the cache can answer.
    assert!(fixture.mirror.tree_of(&tip).await.is_ok());
    let remade = Mirror::open(Runner::default(), fixture.path("mirror")).await.unwrap();
    assert!(remade.read_file(&tip, "a", 9).await.is_err());
    assert!(remade.has_commit(&remade.fetch(&fixture.remote).await.unwrap().tip).await.unwrap());
}

#[tokio::test]
async fn a_repository_that_stops_being_bare_is_known_for_a_checkout() {
    let fixture = GitFixture::new("git init -q --bare ../other/.git").await;
    assert!(!fixture.mirror.is_checkout(&fixture.path("other")).await);
    fixture.sh("git -C ../other config core.bare false");
    assert!(fixture.mirror.is_checkout(&fixture.path("other")).await);
}

#[tokio::test]
async fn fetches_that_race_or_are_killed_leave_a_sound_mirror() {
    let fixture = GitFixture::new("echo a > a").await;
    for round in 0..8 {
        fixture.sh(&format!("seq {round} 999 > file{round}; save; git branch b{round}"));
        let mut fetches = tokio::task::JoinSet::new();
        for patience in [10 + 7 * round, 25 + 11 * round, 600_000, 600_000] {
            let (dir, remote) = (fixture.path("shared"), fixture.remote.clone());
            fetches.spawn(tokio::time::timeout(Duration::from_millis(patience), async move {
                Mirror::open(Runner::default(), dir).await?.fetch(&remote).await
            }));
        }
        let finished: Vec<_> = fetches.join_all().await.into_iter().flatten().collect();
        assert!(finished.len() >= 2);
        for refs in finished {
            assert_eq!(refs.unwrap().tip.as_str(), fixture.sh("git rev-parse HEAD"));
        }
    }
    sh(&fixture.path("shared/mirror.git"), "git fsck --no-dangling");
}

#[tokio::test]
async fn housekeeping_keeps_commits_that_no_branch_contains() {
    let fixture = GitFixture::new("echo a > a").await;
    let unpushed = fixture.child_of(&fixture.tip().await, "b", "b").await;
    let git_dir = fixture.mirror.git_dir();
    sh(
        &git_dir,
        "for n in $(seq 60); do echo $n | git hash-object -w --stdin | git pack-objects -q objects/pack/pack; done",
    );
    fixture.sh("save");
    fixture.tip().await;
    assert_eq!(sh(&git_dir, "ls objects/pack/*.pack | wc -l"), "2");
    assert_eq!(sh(&git_dir, "git count-objects"), "0 objects, 0 kilobytes");
    assert_eq!(fixture.mirror.read_file(&unpushed, "b", 9).await.unwrap().unwrap(), b"b");
}

#[tokio::test]
async fn loose_objects_are_packed_though_there_are_few_packs() {
    let fixture = GitFixture::new("echo a > a").await;
    fixture.tip().await;
    let hash = |text: &String| {
        gix::objs::compute_hash(ids::HASH, gix::objs::Kind::Blob, text.as_bytes()).unwrap()
    };
    let texts = (0..).map(|n: u32| n.to_string()).filter(|it| hash(it).as_bytes()[0] == 0x17);
    let (texts, mut objects) = (Vec::from_iter(texts.take(9)), Vec::new());
    for text in &texts {
        objects.push(fixture.mirror.store_blob(text.clone().into()).await.unwrap());
    }
    fixture.sh("save");
    fixture.tip().await;
    assert_eq!(sh(&fixture.mirror.git_dir(), "git count-objects"), "0 objects, 0 kilobytes");
    let texts = Vec::from_iter(texts.into_iter().map(String::into_bytes));
    assert_eq!(fixture.mirror.read_objects(&objects).await.unwrap(), texts);
}

#[tokio::test]
async fn a_partial_clone_is_refused_with_advice_that_works() {
    for filter in ["blob:none", "tree:0"] {
        let fixture = GitFixture::new("echo 1 > a; save; echo 2 > a").await;
        // With its origin gone, no version of git can fetch what it lacks.
        fixture.sh(&format!(
            "git clone -q --bare . ../origin
            git -C ../origin config uploadpack.allowFilter true
            git clone -q --filter={filter} \"file://$PWD/../origin\" ../partial; mv ../origin ../away"
        ));
        let remote = remote_at(&fixture.path("partial"));
        let error = fixture.mirror.fetch(&remote).await.unwrap_err().to_string();
        assert!(error.contains("is a partial clone"), "{error}");

        let advice = error.split('`').nth(1).unwrap();
        fixture.sh(&format!("mv ../away ../origin; cd ../partial; {advice}"));
        assert_eq!(fixture.mirror.fetch(&remote).await.unwrap().tip, fixture.tip().await);
    }
}
