use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use super::{LEVELS, SandboxFixture, python, sandboxes, sh};
use crate::platform::temp_dir::remove_abandoned;
use crate::tests::until;
use crate::{CommandExit, CommandSpec, Confinement, RunError, Runner, Sandbox, SandboxLevel};

/// Leaves a process in a session of its own, holding a lock for as long as it lives.
const LINGER: &str = "exec 9> lock; flock 9; (setsid sleep 600 &); touch started";

fn is_locked(workspace: &Path) -> bool {
    File::open(workspace.join("lock")).unwrap().try_lock().is_err()
}

#[tokio::test]
async fn other_processes_are_out_of_reach() {
    let mut other = tokio::process::Command::new("sleep");
    let other = other.arg("600").env("SECRET", "hunter2").kill_on_drop(true).spawn().unwrap();
    let id = other.id().unwrap();
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(sandbox);
        job.denies(sh(format!("grep -q hunter2 /proc/{id}/environ"))).await;
        job.denies(sh(format!("cat /proc/{id}/root$ROOT/outside"))).await;
        let parent = "read -r _ _ _ parent _ < /proc/self/stat; cat /proc/$parent/environ";
        job.denies(sh(parent)).await;
        job.allows(sh("cat /proc/self/environ; sleep 600 & kill $!")).await;
        job.denies(python(format!("import resource as r; r.prlimit({id}, r.RLIMIT_CORE, (0, 0))")))
            .await;
        if job.sandbox.level > SandboxLevel::Landlock || job.sandbox.scopes() {
            job.denies(sh(format!("kill -CONT {id}"))).await;
        }
        if job.sandbox.has_own_proc() {
            job.denies(sh(format!("grep -q sleep /proc/{id}/cmdline"))).await;
        }
    }
}

#[tokio::test]
async fn a_command_has_no_privileges_and_no_inherited_descriptors() {
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(sandbox);
        let status = job.allows(sh("cat /proc/self/status")).await;
        for line in ["CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "SigBlk:\t0000000000000000"] {
            assert!(status.contains(line), "{status}");
        }
        let leaked = rustix::io::dup(File::open(job.path("outside")).unwrap()).unwrap();
        let number = std::os::fd::AsRawFd::as_raw_fd(&leaked);
        job.denies(python(format!("assert os.read({number}, 4) == b'text'"))).await;
    }
}

#[tokio::test]
async fn calls_that_would_bypass_the_sandbox_are_refused() {
    // A container, or a hardened kernel, refuses some of them to the control too.
    let read = |file| std::fs::read_to_string(file).unwrap_or_default();
    let has_control = read("/proc/self/status").contains("Seccomp:\t0")
        && read("/proc/sys/kernel/io_uring_disabled").trim() == "0";
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(sandbox);
        // With these arguments each call does nothing.
        for (call, refusal) in [
            (libc::SYS_io_uring_setup, libc::EPERM),
            (libc::SYS_keyctl, libc::EPERM),
            (libc::SYS_unshare, libc::EPERM),
            (libc::SYS_clone3, libc::ENOSYS),
        ] {
            let code = format!(
                "import ctypes; ctypes.CDLL(None, use_errno=True).syscall({call}, 0, 0, 0)\n\
                 sys.exit(ctypes.get_errno())"
            );
            assert_eq!(job.run(python(&code)).await.exit, CommandExit::Code(refusal));
            if has_control {
                let control = Runner::default().run(python(code)).await.unwrap();
                assert_ne!(control.exit, CommandExit::Code(refusal));
            }
        }
    }
}

#[tokio::test]
async fn a_confined_command_ends_as_any_other_does() {
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(sandbox);
        let output = job.run(sh("cat; echo 2 >&2; exit 4").stdin(b"1\n".to_vec())).await;
        assert_eq!((output.exit, output.text().as_str()), (CommandExit::Code(4), "1\n2\n"));
        assert_eq!(job.run(sh("kill -TERM $$")).await.exit, CommandExit::Signal(libc::SIGTERM));
        let slow = sh("sleep 600").timeout(Duration::from_millis(20));
        assert_eq!(job.run(slow).await.exit, CommandExit::TimedOut);
        let missing = job.runner.run(CommandSpec::program("no-such-program")).await;
        assert!(matches!(missing, Err(RunError::NotFound { .. })), "{missing:?}");
    }
}

#[tokio::test]
async fn nothing_outlives_a_confined_command() {
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(sandbox);
        let workspace = job.path("data/work");
        job.allows(sh(LINGER)).await;
        assert!(!is_locked(&workspace));

        std::fs::remove_file(workspace.join("started")).unwrap();
        tokio::select! {
            output = job.run(sh(format!("{LINGER}; sleep 600"))) => panic!("{output:?}"),
            () = until("it starts", || workspace.join("started").exists() && is_locked(&workspace)) => {}
        }
        until("it ends", || !is_locked(&workspace)).await;
    }
}

#[tokio::test]
async fn killing_hedgerow_empties_its_sandboxes() {
    // A second copy of this test plays hedgerow.
    if let (Some(dir), Ok(level)) = (std::env::var_os("LINGER_IN"), std::env::var("LINGER_AT")) {
        let sandbox = Sandbox::probe().unwrap().at_most(LEVELS[level.parse::<usize>().unwrap()]);
        let confinement = Confinement { write: vec![dir.into()], ..Confinement::default() };
        let runner = Runner::default().confined(&sandbox, confinement).unwrap();
        runner.run(sh(format!("{LINGER}; sleep 600"))).await.unwrap();
        return;
    }
    for level in 0..LEVELS.len() {
        let (dir, temporary) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let mut hedgerow = tokio::process::Command::new(std::env::current_exe().unwrap())
            .arg("killing_hedgerow_empties_its_sandboxes")
            .envs([("LINGER_IN", dir.path()), ("TMPDIR", temporary.path())])
            .env("LINGER_AT", level.to_string())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        until("it starts", || dir.path().join("started").exists()).await;
        assert!(is_locked(dir.path()));
        std::fs::create_dir(temporary.path().join("hedgerow-of-the-user")).unwrap();
        let left = || {
            remove_abandoned(temporary.path());
            temporary.path().read_dir().unwrap().count()
        };
        assert_eq!(left(), 2);
        hedgerow.kill().await.unwrap();
        until("it ends", || !is_locked(dir.path())).await;
        until("its folder can go", || left() == 1).await;
    }
}

#[tokio::test]
async fn memory_is_limited_but_reserving_addresses_is_not() {
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(Sandbox { memory_bytes: 128 << 20, ..sandbox });
        let map =
            |rights| format!("import mmap; mmap.mmap(-1, 256 << 20, mmap.MAP_PRIVATE, {rights})");
        job.denies(python(map("mmap.PROT_WRITE"))).await;
        job.allows(python(map("0"))).await;
    }
}
