//! What is trusted by its metadata, and what never is.

use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;
use std::time::Duration;

use super::workspaces::{reuse, settled};
use super::*;
use crate::checkout_record::CheckoutRecord;
use crate::folder_scan::{FolderScan, ScanDepth};

const FILES: &str = "mkdir -p d e deep/er; for f in a b d/x e/x deep/er/x; do echo $f > $f; done
    ln -s a link; printf '*.log\\nbuild/\\n' > .gitignore; mkdir build; touch build/kept
    git add -f build/kept";

/// The tree that git makes of the folder when it knows nothing about the files' times.
fn tree_by_git(dir: &Path) -> String {
    sh(dir, "export GIT_INDEX_FILE=$PWD/../by-git; git read-tree HEAD; git add -A; git write-tree")
}

#[tokio::test]
async fn a_snapshot_is_what_git_finds_by_reading_every_file() {
    for attributes in ["true", "echo '* text=auto' > .gitattributes"] {
        let fixture = GitFixture::new(&format!("{FILES}; {attributes}")).await;
        for work in [
            "cp -p a ../a; echo A > a; touch -r ../a a",
            "cp -p a ../a; echo A > ../a; touch -r a ../a; mv ../a a",
            "ln a ../hard; echo A > ../hard; rm ../hard",
            "mv d was; mv e d; mv was e; touch d/new e/new",
            "mv deep away; echo A > away/er/x; mv away deep",
            "chmod +x a; ln -sf b link; ln -s nowhere d/link; rm e/x",
            "rm link; echo a > link; rm a; ln -s b a",
            "touch a.log d/b.log build/new build/kept d/new; mkdir -p n/m; touch n/m/x n/y.log",
            "echo new > d/.gitignore; touch d/new e/new; rm .gitignore; touch a.log",
            "git init -q d; echo A > d/x; touch d/new",
            "printf 'a\\r\\n' > a; echo '* text' > d/.gitattributes; printf 'x\\r\\n' > d/new",
            "for n in $(seq 250); do echo $n > d/$n; done; rm b",
            "head -c 2000000 /dev/zero > large; touch b",
        ] {
            let workspace = settled(&fixture).await;
            sh(workspace.dir(), work);
            let tree = workspace.snapshot(|_| true).await.unwrap();
            assert_eq!(tree.as_str(), tree_by_git(workspace.dir()), "{attributes}: {work}");
        }
    }
}

#[tokio::test]
async fn a_file_from_the_same_tick_of_the_clock_as_the_record_is_not_trusted() {
    let fixture = GitFixture::new("echo a > a").await;
    let workspace = settled(&fixture).await;
    let mut record = CheckoutRecord::clone(&workspace.record());
    let touched = |record: &CheckoutRecord| {
        FolderScan::of(workspace.dir(), record, ScanDepth::Metadata).unwrap().touched
    };
    record.saved_at = changed_at(&workspace.dir().join("a").metadata().unwrap());
    assert_eq!(touched(&record), [0]);
    record.saved_at.1 += 1;
    assert_eq!(touched(&record), [0; 0]);
}

#[tokio::test]
async fn a_checkout_that_was_killed_halfway_is_put_right() {
    let fixture = GitFixture::new(FILES).await;
    let (first, record) = (fixture.tip().await, fixture.path("record"));
    settled(&fixture).await;
    let old_record = fs::read(&record).unwrap();
    fixture.sh("echo A > a; git rm -qr d; echo new > new; save");
    reuse(&fixture).await;
    // The files are the second commit's, and the record is still the first's.
    fs::write(&record, old_record).unwrap();
    let (workspace, _) = fixture.checkout(&first, &fixture.remote).await;
    assert_eq!(sh(workspace.dir(), "cat a d/x; git status --porcelain --ignored"), "a\nd/x");
}

#[tokio::test]
async fn another_commit_writes_only_what_differs_among_many_folders() {
    let fixture =
        GitFixture::new("for n in $(seq 150); do mkdir $n; echo $n > $n/x; done; echo a > a").await;
    let workspace = settled(&fixture).await;
    let states = || {
        let files = (1..=150).map(|number| workspace.dir().join(format!("{number}/x")));
        let found = files.map(|file| file.metadata().unwrap());
        Vec::from_iter(found.map(|it| (it.ino(), changed_at(&it))))
    };
    // A file from the same tick as the last record is written once more.
    sh(fixture.scratch.path(), "until [ tick -nt record ]; do touch tick; done; touch record");
    let before = states();
    sh(workspace.dir(), "echo A > 140/x; touch 99/litter");
    fixture.sh("echo B > 7/x; save");
    reuse(&fixture).await;
    let pairs = (1..).zip(before.into_iter().zip(states()));
    let written = Vec::from_iter(pairs.filter(|(_, (was, now))| was != now).map(|it| it.0));
    assert_eq!(written, [7, 140]);
    assert_eq!(sh(workspace.dir(), "cat 7/x 140/x; git status --porcelain"), "B\n140");
}

#[tokio::test]
async fn unnormalised_files_stay_unchanged_for_git_in_a_reused_checkout() {
    let fixture = GitFixture::new(r"printf 'a\r\n' > old.txt").await;
    fixture.sh("echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm Text");
    settled(&fixture).await;
    let workspace = settled(&fixture).await;
    assert_eq!(sh(workspace.dir(), "touch old.txt; git status --porcelain"), "");
}

#[tokio::test]
async fn what_a_tree_lacks_is_listed_by_its_topmost_path() {
    let fixture = GitFixture::new(FILES).await;
    let (workspace, base) = fixture.workspace().await;
    sh(workspace.dir(), "mkdir -p n/m empty; touch n/m/x n/y.log d/z.log; git init -q e");
    let work = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(workspace.outside(&base).await.unwrap(), ["d/z.log", "n"].map(PathBuf::from));
    assert_eq!(workspace.outside(&work).await.unwrap(), ["d/z.log", "n/y.log"].map(PathBuf::from));
    let tracks = ["deep", "deep/er/x", "dee", "n"].map(|path| workspace.tracks(Path::new(path)));
    assert_eq!(tracks, [true, true, false, false]);
}

#[tokio::test]
async fn a_malformed_tree_writes_nothing_outside_the_checkout_or_into_its_git_folder() {
    let fixture = GitFixture::new("echo a > a").await;
    let make = |rows: &str| {
        fixture.sh(&format!(
            "mkdir -p ../outside; blob=$(echo x | git hash-object -w --stdin)
            link=$(printf ../outside | git hash-object -w --stdin)
            tree=$(printf \"100644 blob $blob\\tx\\n\" | git mktree)
            git branch -f odd $(printf \"{rows}\" | git mktree | xargs git commit-tree -m Odd)"
        ))
    };
    for (rows, is_refused) in [
        (r"040000 tree $tree\t..\n", true),
        (r"040000 tree $tree\t.GIT\n", true),
        (r"120000 blob $link\td\n040000 tree $tree\td\n", false),
    ] {
        settled(&fixture).await;
        make(rows);
        let (work, record) = (fixture.path("work"), fixture.path("record"));
        let odd = fixture.head_of("odd").await;
        let outcome = fixture.mirror.checkout_over(&work, &record, &odd, Default::default()).await;
        assert!(outcome.is_err() || !is_refused, "{rows}");
        assert_eq!(sh(fixture.scratch.path(), "find . -name x -not -path './work/d/*'"), "");
    }
}

#[tokio::test]
async fn a_new_file_whose_name_git_refuses_is_left_out_of_a_snapshot() {
    let fixture = GitFixture::new("echo a > a").await;
    let (workspace, base) = fixture.workspace().await;
    sh(workspace.dir(), "mkdir 'git~1' .GIT; touch 'git~1/f' .GIT/a '.git ' new");
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(fixture.changes(&base, &tree).await, ["new"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_write_through_a_memory_map_on_tmpfs_is_seen_and_undone() {
    let (fixture, memory) = (GitFixture::new("echo a > a").await, TempDir::new_in("/dev/shm"));
    let (memory, tip) = (memory.unwrap(), fixture.tip().await);
    let (work, record) = (memory.path().join("work"), memory.path().join("record"));
    let check_out = || fixture.mirror.checkout_over(&work, &record, &tip, Default::default());
    let workspace = check_out().await.unwrap();
    let write = "until [ ../tick -nt ../record ]; do touch ../tick; done; touch ../record
        python3 -Sc \"import mmap; f = open('a', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] -= 32\"";
    sh(&work, write);
    let tree = workspace.snapshot(|_| true).await.unwrap();
    assert_eq!(fixture.changes(&workspace.tracked(), &tree).await, ["a"]);
    check_out().await.unwrap();
    assert_eq!(sh(&work, "cat a"), "a");
}

#[tokio::test]
async fn a_cancelled_checkout_keeps_its_lock_until_its_thread_has_finished() {
    let (fixture, lock) = (GitFixture::new("true").await, std::sync::Arc::new(()));
    let held = std::sync::Arc::downgrade(&lock);
    let (mirror, (resume, paused)) = (fixture.mirror.holding(held.clone()), mpsc::channel::<()>());
    let work = mirror.in_checkout(&fixture.repo, move |_| Ok(paused.recv()));
    assert!(tokio::time::timeout(Duration::from_millis(1), work).await.is_err());
    drop(lock);
    assert_eq!(held.strong_count(), 1);
    drop(resume);
    while held.strong_count() > 0 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
