//! A virtual environment in the cache, whose copy of the project is the checkout itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use sha2::{Digest, Sha256};

use super::python_needs::{Needs, requirements_files};
use super::{Ecosystem, python_tests, quote};
use crate::project::remove_folder;
use crate::{Failure, Project, files};

const MANIFESTS: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg"];
const VENV: &str = "venv";
/// Holds a hash of what the environment was built from. It goes when the environment does.
const STAMP: &str = "venv/hedgerow-stamp";
/// Present once an install has written into the checkout: a version file, say, or a compiled
/// module. A fresh checkout lacks those, so the project itself is then installed every time.
const BUILDS_IN_PLACE: &str = "builds-in-place";

pub(super) struct Python;

#[async_trait]
impl Ecosystem for Python {
    fn has_manifest(&self, dir: &Path) -> bool {
        MANIFESTS.iter().chain(&["requirements.txt"]).any(|name| dir.join(name).is_file())
    }

    fn checks(&self, dir: &Path) -> Vec<String> {
        if uses_pytest(dir, &Needs::read(dir)) {
            vec![python_tests::pytest_check(dir)]
        } else {
            python_tests::unittest_checks(dir)
        }
    }

    fn env(&self, cache: &Path) -> Vec<(&'static str, String)> {
        let venv = cache.join(VENV).to_string_lossy().into_owned();
        let path = std::env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".to_owned());
        vec![
            ("PATH", format!("{venv}/bin:{path}")),
            ("UV_PROJECT_ENVIRONMENT", venv.clone()),
            ("VIRTUAL_ENV", venv),
        ]
    }

    async fn setup(&self, project: &Project) -> Result<(), Failure> {
        let (dir, cache) = (project.dir(), project.cache());
        let mut lines = install_lines(dir);
        let stamp = stamp(dir, &lines);
        if files::text(&cache.join(STAMP)) != stamp || !has(project, "python3") {
            clear(project)?;
        } else if cache.join(BUILDS_IN_PLACE).exists() {
            lines.drain(..lines.len() - 1);
        } else {
            return Ok(());
        }
        let before: BTreeSet<_> = files::own_files(dir).collect();
        let metadata = egg_info(dir);
        let installed = project.install_all(&lines).await;
        for (path, bytes) in metadata {
            // At worst, the rewritten file shows in the change.
            let _ = project.write(&path, bytes).await;
        }
        if files::own_files(dir).any(|file| !before.contains(&file)) {
            project.write(&cache.join(BUILDS_IN_PLACE), Vec::new()).await?;
        }
        match installed {
            Ok(()) => project.write(&cache.join(STAMP), stamp.into_bytes()).await,
            Err(failure) => clear(project).and(Err(failure)),
        }
    }

    async fn before_own_setup(&self, project: &Project) -> Result<(), Failure> {
        if has(project, "pip") && has(project, "python3") && !project.cache().join(STAMP).exists() {
            return Ok(());
        }
        clear(project)?;
        project.install(&create_venv("")).await
    }
}

fn has(project: &Project, program: &str) -> bool {
    project.cache().join(VENV).join("bin").join(program).exists()
}

/// Some projects commit their `*.egg-info`, which an install rewrites. That is no part of a change.
fn egg_info(dir: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    [dir.to_owned(), dir.join("src")]
        .into_iter()
        .flat_map(entries)
        .filter(|entry| entry.path().extension().is_some_and(|it| it == "egg-info"))
        .flat_map(|folder| entries(folder.path()))
        .map(|entry| entry.path())
        // Reading a named pipe would never end.
        .filter(|path| {
            path.canonicalize().is_ok_and(|real| real.starts_with(dir) && real.is_file())
        })
        .filter_map(|path| std::fs::read(&path).ok().map(|bytes| (path, bytes)))
        .collect()
}

fn clear(project: &Project) -> Result<(), Failure> {
    remove_folder(&project.cache().join(VENV)).map_err(|cause| project.cache_failure(cause))
}

/// pytest runs every kind of test, but is not worth a download where nothing else needs one.
fn uses_pytest(dir: &Path, needs: &Needs) -> bool {
    !needs.is_empty() || python_tests::need_pytest(dir)
}

fn create_venv(options: &str) -> String {
    // Outside the checkout, a `.python-version` that names a missing version has no say.
    format!("python3 -V || cd \"$HOME\"; python3 -m venv {options} \"$VIRTUAL_ENV\"")
}

/// The last line is the one that installs the project itself.
fn install_lines(dir: &Path) -> Vec<String> {
    let needs = Needs::read(dir);
    let each = |option: &str, names: &[String]| -> String {
        names.iter().map(|name| format!(" {option} {}", quote(name))).collect()
    };
    if dir.join("uv.lock").is_file() && which::which("uv").is_ok() {
        let (extras, groups) = (each("--extra", &needs.extras), each("--group", &needs.groups));
        let manifest = files::toml(&dir.join("pyproject.toml"));
        let name = Vec::from_iter(manifest["project"]["name"].as_str().map(str::to_owned));
        let rebuild = each("--reinstall-package", &name);
        return vec![format!(
            "uv sync --frozen{extras}{groups}{rebuild} && \
             {{ python3 -c 'import pytest' 2>/dev/null || uv pip install pytest; }}"
        )];
    }
    if !uses_pytest(dir, &needs) {
        return vec![create_venv("--system-site-packages --without-pip")];
    }
    let pip = "python3 -m pip install --quiet --disable-pip-version-check";
    let packages: String = needs.packages.iter().map(|name| format!(" {}", quote(name))).collect();
    let mut lines = vec![
        // Scripts that declare nothing can only mean the machine's own packages.
        create_venv(if needs.is_empty() { "--system-site-packages" } else { "" }),
        format!("{pip}{} -- pytest{packages}", each("-r", &needs.files)),
    ];
    if needs.installable {
        // Last, to replace any published copy of the project that a test dependency brought in.
        let extras = needs.extras.join(",");
        let target = if extras.is_empty() { ".".to_owned() } else { format!(".[{extras}]") };
        lines.push(format!("{pip} -e {}", quote(&target)));
    }
    lines
}

/// Covers whatever decides the environment's contents. An editable install also lists the
/// top-level packages, so their names count.
fn stamp(dir: &Path, lines: &[String]) -> String {
    let mut hash = Sha256::new_with_prefix(lines.join("\n"));
    for name in MANIFESTS.iter().chain(&["uv.lock", ".python-version"]) {
        hash.update(files::text(&dir.join(name)));
    }
    for file in requirements_files(dir) {
        hash.update(files::text(&dir.join(file)));
    }
    for file in files::own_files(dir) {
        if MANIFESTS.iter().any(|name| file.ends_with(name)) {
            hash.update(files::text(&dir.join(&file)));
        } else if file.ends_with("__init__.py") && file.iter().count() <= 3 {
            hash.update(file.as_os_str().as_encoded_bytes());
        }
    }
    hex::encode(hash.finalize())
}
