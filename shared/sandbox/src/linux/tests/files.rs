use std::os::unix::fs::symlink;
use std::sync::Arc;

use super::{Job, python, sandboxes, sh};
use crate::environment::Variables;
use crate::platform::{Cell, secrets};
use crate::{ConfineError, Confinement, Level, Reach, Runner, Sandbox};

/// `/tmp` is laid out differently from the rest, because the sandbox has its own.
fn jobs() -> impl Iterator<Item = Job> {
    let mut one_a_level = sandboxes();
    one_a_level.dedup_by_key(|sandbox| sandbox.level);
    let under_tmp = one_a_level.into_iter().map(|sandbox| Job::under("/tmp", sandbox));
    sandboxes().into_iter().map(Job::new).chain(under_tmp)
}

#[tokio::test]
async fn only_what_was_given_can_be_read() {
    for job in jobs() {
        job.allows(sh("cat own $ROOT/data/objects/pack $ROOT/shared/open /etc/passwd")).await;
        for reach in [Reach::Work, Reach::Setup] {
            for file in ["outside", "data/log", "shared/key"] {
                job.denies(sh(format!("cat $ROOT/{file}")).reach(reach)).await;
            }
        }
        job.denies(sh("ls $ROOT/data | grep log")).await;
        job.denies(sh("ln -sf $ROOT/outside soft && cat soft")).await;
        job.denies(sh("ln $ROOT/shared/key hard && cat hard")).await;
        job.allows(sh("cat $ROOT/outside").reach(Reach::Host)).await;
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
        if job.sandbox.level == Level::Full {
            job.denies(sh("chmod 700 $ROOT/data/objects/pack")).await;
        }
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
        let (job, other) = (Job::new(sandbox.clone()), Job::new(sandbox));
        job.allows(sh("touch $TMPDIR/note")).await;
        job.allows(sh("cat $TMPDIR/note")).await;
        let folder = job.runner.cell.as_ref().unwrap().temporary.path().to_owned();
        other.denies(sh("cat \"$0/note\"").arg(&folder)).await;
        if job.sandbox.level == Level::Full {
            job.allows(sh("cat /tmp/note")).await;
        }
        drop(job);
        assert!(!folder.exists());
    }
}

#[tokio::test]
async fn toolchains_in_the_home_folder_run_and_its_secrets_stay_hidden() {
    for sandbox in sandboxes() {
        let mut job = Job::new(sandbox);
        let open = ".cargo/bin/cargo .rustup/toolchains/a .pyenv/versions/a tools/venv/lib/a \
            tools/python/lib/a conda/ssl/a .local/lib/a";
        let closed = "notes .ssh/id_ed25519 .cargo/credentials.toml .cargo/config.toml .npmrc \
            .local/share/a tools/venv/.env bin/key";
        let rest = "tools/venv/bin/ruff tools/python/bin/python conda/bin/a conda/conda-meta/a \
            .local/bin/a";
        for name in [open, closed, rest].into_iter().flat_map(str::split_whitespace) {
            job.write(&format!("home/{name}"), "#!/bin/sh\n# token\n");
        }
        let home = job.path("home");
        job.write(
            "home/tools/venv/pyvenv.cfg",
            &format!("home = {}/tools/python/bin", home.display()),
        );
        symlink("../../tools/venv/bin/ruff", home.join(".local/bin/ruff")).unwrap();
        symlink("home", job.path("linked")).unwrap();
        let folders = ["", "bin", ".cargo/bin", ".local/bin", "conda/bin"];
        let path = std::env::join_paths(folders.map(|it| job.path("linked").join(it))).unwrap();
        let own = Variables::from([("HOME".into(), home.clone().into()), ("PATH".into(), path)]);
        let confine = |read| {
            let confinement =
                Confinement { read, hidden: vec![home.join("bin/key")], ..job.confinement() };
            Some(Arc::new(Cell::new(&job.sandbox, &confinement, &own).unwrap()))
        };
        let (usual, wide) = (confine(Vec::new()), confine(vec![home.clone()]));

        job.runner.cell = usual;
        job.allows(sh(format!("cd $ROOT/linked && cat {open} && .local/bin/ruff"))).await;
        for name in closed.split_whitespace() {
            job.denies(sh(format!("cat $ROOT/home/{name}"))).await;
        }
        job.allows(sh("cat $ROOT/home/.npmrc").reach(Reach::Setup)).await;
        job.denies(sh("cat $ROOT/home/.cargo/credentials.toml").reach(Reach::Setup)).await;

        job.runner.cell = wide;
        job.allows(sh("cat $ROOT/home/notes")).await;
        job.denies(sh("cat $ROOT/home/.ssh/id_ed25519")).await;
    }
}

#[test]
fn system_settings_that_not_everyone_may_read_are_secrets() {
    let job = Job::new(Sandbox::probe().unwrap());
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o640);
    std::fs::set_permissions(job.path("shared/key"), private).unwrap();
    let mut found = Vec::new();
    secrets::private_files(&job.path("shared"), 1, &mut found);
    assert_eq!(found, [job.path("shared/key")]);
}

#[test]
fn a_confinement_that_cannot_be_kept_is_refused() {
    let job = Job::new(Sandbox::probe().unwrap());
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
        let job = Job::new(sandbox);
        let git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a";
        job.allows(sh(git)).await;
        job.allows(sh("head -c 1 /dev/urandom > /dev/null && echo a > /dev/stderr")).await;
        job.allows(python("import socket; a, b = socket.socketpair(); a.send(b'a'); b.recv(1)"))
            .await;
        if job.sandbox.level == Level::Full {
            job.allows(python("os.openpty()")).await;
        }
        if job.sandbox.level == Level::Full || job.sandbox.shares_shm() {
            let pool = "import multiprocessing as m; m.get_context('fork').Pool(1).map(abs, [1])";
            job.allows(python(pool)).await;
        }
    }
}
