use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use super::*;

const MIB: u64 = 1 << 20;

fn repo(name: &str) -> RepoId {
    RepoId::new(name)
}

/// Makes a folder of one MiB in a repository's cache, last used that many hours ago.
fn fill(home: &Path, name: &str, part: &str, hours: u64) -> PathBuf {
    let top = folder_of(home, &repo(name));
    let dir = top.join(part);
    fs::create_dir_all(dir.join("inner")).unwrap();
    fs::write(dir.join("inner/file"), vec![1; MIB as usize]).unwrap();
    let lock = if part == "git" { top.join(IN_USE) } else { dir.with_extension("lock") };
    let time = SystemTime::now() - Duration::from_hours(hours);
    open_lock(&lock).unwrap().set_modified(time).unwrap();
    dir
}

fn clean(home: &Path, removed: &[RepoId], mib: u64, is_dry_run: bool) -> CacheReport {
    let cleaner = CacheCleaner::open(home, removed).unwrap();
    let report = cleaner.clean(|_| mib * MIB + MIB / 2, is_dry_run).unwrap();
    assert_eq!(report.failures, [""; 0]);
    report
}

#[test]
fn the_least_recently_used_goes_first_but_no_locked_slot_and_no_polled_mirror() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let folders = [
        fill(home, "idle", "prove/benches/0", 9),
        fill(home, "idle", "git", 8),
        fill(home, "polled", "checkouts/0", 7),
        fill(home, "polled", "benches/1", 6),
        fill(home, "polled", "downloads", 99),
        fill(home, "polled", "benches/0", 50),
        fill(home, "polled", "git", 0),
    ];
    let in_use = open_lock(&folders[5].with_extension("lock")).unwrap();
    in_use.lock().unwrap();
    assert_eq!(clean(home, &[], 4, true).freed_bytes / MIB, 3);
    for gone in 0..=5 {
        assert_eq!(clean(home, &[], 7 - gone, false).bytes / MIB, 7 - gone);
        let left = Vec::from_iter((0..7).filter(|index| folders[*index as usize].exists()));
        assert_eq!(left, Vec::from_iter(gone..7));
    }
    assert_eq!(clean(home, &[], 0, false).freed_bytes, 0);
}

#[tokio::test]
async fn a_removed_repository_goes_once_its_jobs_end_and_nothing_outside_is_touched() {
    let root = tempfile::tempdir().unwrap();
    let (home, removed) = (root.path().join("home"), [repo("gone"), repo("linked")]);
    let (slot, kept) = (fill(&home, "gone", "benches/0", 0), fill(&home, "kept", "benches/0", 9));
    let outside = fill(root.path(), "outside", "benches/0", 9);
    let foreign = home.join("repos/backup-202612311200/benches/0");
    fs::create_dir_all(&foreign).unwrap();
    symlink(&outside, slot.join("inner/link")).unwrap();
    symlink(outside.parent().unwrap(), folder_of(&home, &repo("kept")).join("checkouts")).unwrap();
    symlink(&outside, folder_of(&home, &removed[1])).unwrap();
    fs::set_permissions(slot.join("inner"), Permissions::from_mode(0o500)).unwrap();

    let job = CacheFolder::open(&home, &removed[0], None).await.unwrap();
    let report = clean(&home, &removed, 9, false);
    assert_eq!((report.removed_repos_in_use, report.bytes / MIB, slot.exists()), (1, 2, true));
    drop(job);
    let report = clean(&home, &removed, 9, false);
    assert_eq!((report.removed_repos, report.freed_bytes / MIB), (1, 1));
    assert!(!folder_of(&home, &removed[0]).exists() && kept.exists());

    clean(&home, &removed, 0, false);
    assert!(!kept.exists() && foreign.exists() && outside.join("inner/file").exists());
    assert_eq!(fs::read_dir(home.join(REPOS)).unwrap().count(), 3, "no trash is left");
}
