use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::Arc;

use super::{SandboxFixture, one_per_level, sandboxes, sh};
use crate::deferred_sandbox::DeferredSandbox;
use crate::environment::OsEnv;
use crate::platform::credentials;
use crate::{Confinement, TrustLevel};

#[tokio::test]
async fn toolchains_in_the_home_folder_run_and_its_secrets_stay_hidden() {
    for sandbox in sandboxes() {
        let mut job = SandboxFixture::new(sandbox);
        let open = ".cargo/bin/cargo .rustup/toolchains/a .pyenv/versions/a tools/venv/lib/a \
            tools/python/lib/a conda/ssl/a .local/lib/a";
        let closed = "notes .ssh/id_ed25519 .cargo/credentials.toml .cargo/config.toml .npmrc \
            .local/share/a tools/venv/.env bin/key";
        let rest = "tools/venv/bin/ruff tools/python/bin/python conda/bin/a conda/conda-meta/a \
            .local/bin/a";
        for name in [open, closed, rest].into_iter().flat_map(str::split_whitespace) {
            job.write(&format!("home/{name}"), "#!/bin/sh\ntoken='dummy'\n");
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
        let own = OsEnv::from([("HOME".into(), home.clone().into()), ("PATH".into(), path)]);
        let confine = |read| {
            let confinement =
                Confinement { read, hidden: vec![home.join("bin/key")], ..job.confinement() };
            Some(Arc::new(DeferredSandbox::with_variables(&job.sandbox, confinement, &own)))
        };
        let (usual, wide) = (confine(Vec::new()), confine(vec![home.clone()]));

        job.runner.job_sandbox = usual;
        job.allows(sh(format!("cd $ROOT/linked && cat {open} && .local/bin/ruff"))).await;
        for name in closed.split_whitespace() {
            job.denies(sh(format!("cat $ROOT/home/{name}"))).await;
        }

        job.runner.job_sandbox = wide;
        job.allows(sh("cat $ROOT/home/notes")).await;
        job.denies(sh("cat $ROOT/home/.ssh/id_ed25519")).await;
    }
}

const SECRET: &str = "dummy-secret";

impl SandboxFixture {
    /// Confines the job again, as if hedgerow had these folders on its `PATH`.
    fn with_path(&mut self, folders: &str, read: Vec<PathBuf>) {
        let path = std::env::join_paths(folders.split_whitespace().map(|it| self.path(it)));
        let home = self.path("home").into();
        let own = OsEnv::from([("HOME".into(), home), ("PATH".into(), path.unwrap())]);
        let confinement = Confinement { read, ..self.confinement() };
        self.runner.job_sandbox =
            Some(Arc::new(DeferredSandbox::with_variables(&self.sandbox, confinement, &own)));
    }

    fn write_plain(&self, name: &str, text: &str) {
        self.write(name, text);
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o644)).unwrap();
    }
}

#[tokio::test]
async fn a_toolchains_folder_shows_its_programs_and_not_its_owners_files() {
    let programs = "project/tool home/bin/tool home/.local/bin/tool conda/bin/python \
        conda/envs/used/bin/python app/bin/tool pyenv/shims/python pyenv/versions/3/bin/python \
        maven/bin/mvn";
    let needed = "project/helper.py project/lib/data home/bin/libtool.so.1 conda/ssl/cacert.pem \
        conda/etc/fonts/a conda/envs/used/lib/a app/lib/a maven/boot/a.jar maven/bin/m2.conf";
    // On some file systems every file is executable.
    let executable = "project/.env project/deploy.key home/bin/id_rsa home/bin/notes.txt";
    let private = "project/notes project/.git/config project/private/a project/lib/.env \
        project/secrets.sh home/bin/.env.local home/.local/bin/prod.env home/diary conda/.condarc \
        conda/condarc.d/a.yml conda/conda-meta/state conda/etc/conda/activate.d/a.sh conda/notes \
        conda/pkgs/urls.txt conda/bin/.env conda/pip.conf conda/etc/npmrc conda/envs/other/lib/a \
        conda/envs/used/.condarc conda/envs/used/conda-meta/state app/lib/.env app/shims/a \
        app/pkg/tool/a pyenv/versions/3/pip.conf pyenv/versions/node/v1/etc/npmrc pyenv/.env";
    let path = "project home/bin home/.local/bin conda/bin conda/envs/used/bin app/bin \
        pyenv/shims maven/bin";
    let jobs = ["/var/tmp", "/tmp"]
        .map(|it| one_per_level().into_iter().map(|s| SandboxFixture::under(it, s)));
    for mut job in jobs.into_iter().flatten() {
        programs.split_whitespace().for_each(|name| job.write(name, "#!/bin/sh\n"));
        needed.split_whitespace().for_each(|name| job.write_plain(name, ""));
        executable.split_whitespace().for_each(|name| job.write(name, SECRET));
        private.split_whitespace().for_each(|name| job.write_plain(name, SECRET));
        job.write_plain(
            "maven/conf/settings.xml",
            &format!("<a><password>{SECRET}</password></a>"),
        );
        symlink("../diary", job.path("home/bin/linked")).unwrap();
        symlink("ssl", job.path("conda/tls")).unwrap();
        job.with_path(path, Vec::new());

        let run = format!("cd $ROOT; for it in {programs}; do $it || exit; done");
        job.allows(sh(format!("{run}; cat {needed} conda/tls/cacert.pem"))).await;
        let all = format!("{executable} {private} maven/conf/settings.xml home/bin/linked");
        let search = sh(format!("cd $ROOT; grep -ls {SECRET} {all}; true"));
        assert_eq!(job.allows(search.clone()).await, "");
        let control = job.allows(search.trust(TrustLevel::Host)).await;
        assert!(control.lines().eq(all.split_whitespace()), "{control}");

        job.write_plain("maven/conf/settings.xml", "<a>plain</a>");
        job.with_path(path, vec![job.path("project")]);
        job.allows(sh("cd $ROOT; grep plain maven/conf/settings.xml && cat project/notes")).await;
        job.denies(sh("cat $ROOT/project/.env")).await;
    }
}

#[tokio::test]
async fn git_works_when_its_system_settings_contain_credentials() {
    for sandbox in one_per_level() {
        let mut job = SandboxFixture::new(sandbox);
        job.write("brew/Cellar/a", "");
        job.write("brew/bin/a", "");
        job.write("brew/etc/gitconfig", &format!("[http]\nextraHeader = Authorization: {SECRET}"));
        job.write("brew/etc/other", "[core]\npager = cat");
        let file = job.path("brew/etc/gitconfig");
        assert_eq!(credentials::in_places([job.path("brew/etc")].into_iter()), [file.as_path()]);
        job.with_path("brew/bin", Vec::new());
        let list = sh("git config --list").env("GIT_CONFIG_SYSTEM", file);
        assert!(!job.allows(list.clone()).await.contains(SECRET));
        assert!(job.allows(list.trust(TrustLevel::Host)).await.contains(SECRET));
    }
}
