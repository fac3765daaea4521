use std::os::unix::fs::{MetadataExt, symlink};

use super::{SandboxFixture, one_per_level, python, sandboxes, sh};
use crate::platform::secret_paths;
use crate::{ConfineError, Confinement, Runner, Sandbox, SandboxLevel, TrustLevel};

/// `/tmp` is laid out differently from the rest, because the sandbox has its own.
fn jobs() -> impl Iterator<Item = SandboxFixture> {
    let under_tmp =
        one_per_level().into_iter().map(|sandbox| SandboxFixture::under("/tmp", sandbox));
    sandboxes().into_iter().map(SandboxFixture::new).chain(under_tmp)
}

#[tokio::test]
async fn only_what_was_given_can_be_read() {
    for job in jobs() {
        job.allows(sh("cat own $ROOT/data/objects/pack $ROOT/shared/open /etc/passwd")).await;
        for file in ["outside", "data/log", "shared/key"] {
            job.denies(sh(format!("cat $ROOT/{file}"))).await;
        }
        job.denies(sh("ls $ROOT/data | grep log")).await;
        job.denies(sh("ln -sf $ROOT/outside soft && cat soft")).await;
        job.denies(sh("ln $ROOT/shared/key hard && cat hard")).await;
        job.allows(sh("cat $ROOT/outside").trust(TrustLevel::Host)).await;
        job.allows(sh("cat $ROOT/outside").may_read(job.path("outside"))).await;
        job.denies(sh("cat $ROOT/shared/key").may_read(job.path("shared/key"))).await;
        job.denies(sh("cat $ROOT/outside").may_read(job.path("data/work/soft"))).await;
    }
}

#[tokio::test]
async fn only_the_workspace_can_be_written() {
    for job in jobs() {
        job.allows(sh("mkdir d && echo a > d/f && mv d/f g && ln g d/h && chmod +x g && rm -r d"))
            .await;
        job.denies(sh("echo more >> $ROOT/data/objects/pack")).await;
        job.denies(sh("touch $ROOT/data/objects/new")).await;
        job.denies(sh("ln $ROOT/data/objects/pack hard")).await;
        job.denies(python("os.truncate('../objects/pack', 1)")).await;
        job.denies(python("os.open('../objects/pack', os.O_RDONLY | os.O_TRUNC)")).await;
        job.denies(sh("rm $ROOT/data/objects/pack")).await;
        // In a `/tmp` of its own these succeed, on files that are not the machine's.
        job.run(sh("echo lost > $ROOT/outside; echo lost > $ROOT/new")).await;
        assert_eq!(std::fs::read_to_string(job.path("outside")).unwrap(), "text");
        assert!(!job.path("new").exists());
    }
}

#[tokio::test]
async fn a_job_has_one_temporary_folder_which_goes_with_it() {
    for sandbox in sandboxes() {
        let (job, other) = (SandboxFixture::new(sandbox.clone()), SandboxFixture::new(sandbox));
        job.allows(sh("touch $TMPDIR/note")).await;
        job.allows(sh("cat $TMPDIR/note")).await;
        let folder = job.runner.job_sandbox.as_ref().unwrap().get().unwrap().temporary.tmp.clone();
        other.denies(sh("cat \"$0/note\"").arg(&folder)).await;
        if job.sandbox.level == SandboxLevel::Full {
            job.allows(sh("cat /tmp/note")).await;
        }
        drop(job);
        assert!(!folder.exists());
    }
}

#[tokio::test]
async fn a_sandbox_made_from_another_has_nothing_of_the_first() {
    for sandbox in super::one_per_level() {
        let mut job = SandboxFixture::new(sandbox);
        job.allows(sh("touch $TMPDIR/note; cat $ROOT/shared/open")).await;
        let narrower = Confinement { read: Vec::new(), ..job.confinement() };
        job.runner = job.runner.confined(&job.sandbox, narrower).unwrap();
        job.allows(sh("cat own && [ ! -e $TMPDIR/note ]")).await;
        job.denies(sh("cat $ROOT/shared/open")).await;
    }
}

#[tokio::test]
async fn only_the_jobs_own_files_can_have_their_modes_times_and_attributes_changed() {
    for job in jobs() {
        let changes = [
            "os.chmod(f, 0o700)",
            "os.chmod(os.open(f, os.O_RDONLY), 0o700)",
            "os.chmod('/proc/self/fd/%d' % os.open(f, os.O_PATH), 0o700)",
            "os.chmod(os.path.basename(f), 0o700, dir_fd=os.open(os.path.dirname(f), os.O_PATH))",
            "os.chown(f, -1, os.getgid())",
            "os.utime(f)",
            "os.utime(os.open(f, os.O_RDONLY), (1, 2))",
            "os.setxattr(f, 'user.a', b'b'); os.removexattr(f, 'user.a')",
        ];
        let each = format!(
            "f = sys.argv[1]\nfor change in {changes:?}:\n  try: exec(change); print(change)\n  \
             except OSError: pass"
        );
        let made = |file: &str| python(&each).arg(file);
        symlink("../objects/pack", job.path("data/work/link")).unwrap();
        for file in ["../objects/pack", "./link"] {
            assert_eq!(job.allows(made(file)).await, "");
        }
        // Not every file system has extended attributes.
        let control = job.allows(made("../objects/pack").trust(TrustLevel::Host)).await;
        assert!(control.lines().count() >= changes.len() - 1, "{control}");
        assert_eq!(job.allows(made("./own")).await, control);
        let own = job.path("data/work/own").metadata().unwrap();
        assert_eq!((own.mode() & 0o777, own.atime(), own.mtime()), (0o700, 1, 2));

        job.allows(sh("touch -h -d @7 link && cp -a own $TMPDIR/copy && tar c own | tar x")).await;
        assert_eq!(job.path("data/work/link").symlink_metadata().unwrap().mtime(), 7);
        assert_eq!(job.path("data/objects/pack").metadata().unwrap().mtime(), 2);
        // From a thread, in a program that marks itself non-dumpable.
        let closed = "import ctypes, concurrent.futures as c; ctypes.CDLL(None).prctl(4, 0)\n\
            c.ThreadPoolExecutor().submit(os.chmod, 'own', 0o600).result()";
        job.allows(python(closed)).await;
    }
}

#[test]
fn system_settings_that_not_everyone_may_read_are_secrets() {
    let job = SandboxFixture::new(Sandbox::probe().unwrap());
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o640);
    std::fs::set_permissions(job.path("shared/key"), private).unwrap();
    let mut found = Vec::new();
    secret_paths::private_files(&job.path("shared"), 1, &mut found);
    assert_eq!(found, [job.path("shared/key")]);
}

#[test]
fn an_unenforceable_confinement_is_refused() {
    let job = SandboxFixture::new(Sandbox::probe().unwrap());
    let refusal = |change: &dyn Fn(&mut Confinement)| {
        let mut confinement = job.confinement();
        change(&mut confinement);
        Runner::default().confined(&job.sandbox, confinement).unwrap_err()
    };
    let hidden = refusal(&|it| it.hidden.push(job.path("data/work/own")));
    assert!(matches!(hidden, ConfineError::HiddenInWritable { .. }));
    assert!(matches!(refusal(&|it| it.write.push(job.path("none"))), ConfineError::NoFolder(_)));
    assert!(matches!(refusal(&|it| it.read.push("/".into())), ConfineError::TooWide(_)));
}

#[tokio::test]
async fn ordinary_tools_work() {
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(sandbox);
        let git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a";
        job.allows(sh(git)).await;
        job.allows(sh("head -c 1 /dev/urandom > /dev/null && echo a > /dev/stderr")).await;
        job.allows(python("import socket; a, b = socket.socketpair(); a.send(b'a'); b.recv(1)"))
            .await;
        if job.sandbox.level == SandboxLevel::Full {
            job.allows(python("os.openpty()")).await;
        }
        if job.sandbox.level == SandboxLevel::Full || job.sandbox.shares_shm() {
            let pool = "import multiprocessing as m; m.get_context('fork').Pool(1).map(abs, [1])";
            job.allows(python(pool)).await;
        }
    }
}
