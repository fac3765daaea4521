//! A full disk under the database. The disk is a small tmpfs, in a mount namespace of the test.

use std::path::PathBuf;
use std::process::Command;

use hedgerow_testkit::servers::OwnServer;
use tempfile::TempDir;

use super::*;

const IN_NAMESPACE: &str = "HEDGEROW_TEST_IN_NAMESPACE";

/// Reruns the calling test in a new mount namespace. Returns true inside that rerun.
pub(super) fn may_mount() -> bool {
    if std::env::var_os(IN_NAMESPACE).is_some() {
        return true;
    }
    let mut again = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        again.args(["--map-current-user", "--keep-caps"]);
    }
    again.arg("--mount").arg(std::env::current_exe().unwrap()).env(IN_NAMESPACE, "1");
    let output = again.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert_mentions(String::from_utf8_lossy(&printed), "test result: ok. 1 passed");
    false
}

pub(super) struct SmallDisk(pub TempDir);

impl SmallDisk {
    pub fn mount() -> Self {
        Self::with("size=48m")
    }

    pub fn with(options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", options, "small"]).arg(folder.path());
        assert!(mount.status().unwrap().success());
        Self(folder)
    }

    pub fn filler(&self) -> PathBuf {
        self.0.path().join("filler")
    }

    pub fn fill(&self) {
        let mut filler = std::fs::File::create(self.filler()).unwrap();
        let plenty = &mut std::io::Read::take(std::io::repeat(1), 64 << 20);
        let error = std::io::copy(plenty, &mut filler).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.0.path()).status();
    }
}

/// The disk fills while the model writes a reply too large for the database's free pages.
fn fills_in_mid_task(env: TestEnv, disk: &SmallDisk, message: &str) {
    let proceed = Flag::default();
    let gardener = proceed.before(|request| {
        let mut random = fastrand::Rng::with_seed(1);
        fixes(request).thinking(&(0..200_000).map(|_| random.alphanumeric()).collect::<String>())
    });
    let env = env.with_models(gardener, passes);
    let run = env.spawn(&["run", &env.address]);
    until("the model is asked", || !env.requests_to("gardener").is_empty());
    disk.fill();
    proceed.raise();
    run.wait_for_line(message);

    std::fs::remove_file(disk.filler()).unwrap();
    run.finish().exits(0);
    assert_ready_as_if_undisturbed(&env);
}

#[test]
fn under_sqlite_a_full_disk_is_reported_and_work_resumes_once_space_is_freed() {
    if may_mount() {
        let (disk, env) = (SmallDisk::mount(), TestEnv::embedded());
        std::os::unix::fs::symlink(disk.0.path(), env.path("home")).unwrap();
        fills_in_mid_task(env.set("fleet.lease", "'3s'"), &disk, "disk is full");
    }
}

#[test]
fn under_postgres_a_full_disk_is_reported_and_work_resumes_once_space_is_freed() {
    if may_mount() {
        let (disk, mut database) = (SmallDisk::mount(), OwnServer::postgres());
        database.keep_tables_in(disk.0.path());
        database.start();
        let env = TestEnv::embedded().with_var("HEDGEROW_DATABASE_URL", &database.url);
        fills_in_mid_task(env, &disk, "No space left on device");
    }
}
