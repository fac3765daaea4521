//! What the programs on `PATH` need to read in order to run.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::fs_policy::MAX_LINKS;
use super::private_files::{self, PrivateFiles};
use crate::environment::OsEnv;
use crate::{EnvPolicy, TrustLevel};

/// `resolv.conf` is named because it often links into `/run`.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /nix/store \
    /gnu/store /snap /sys/devices/system /sys/fs/cgroup /sys/kernel/mm";
const HOME_VARIABLES: &str =
    "RUSTUP_HOME PYENV_ROOT GOROOT JAVA_HOME NVM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR";
/// A folder that has all the paths of one entry is a toolchain installation: conda, Homebrew, Go, a
/// JDK, Maven, .NET or a version manager.
const WHOLE_INSTALLATION: &[&[&str]] = &[
    &["conda-meta"],
    &["Cellar"],
    &["pkg/tool", "src/runtime"],
    &["lib/jvm.cfg"],
    &["bin/m2.conf"],
    &["dotnet", "host/fxr"],
    &["shims", "versions"],
    &["shims", "installs"],
];
/// Any other folder with a `bin` may be the user's project, so only these parts are readable.
const BESIDE_BIN: &str = "lib lib64 libexec include share pyvenv.cfg";

pub(super) fn is_system(path: &Path) -> bool {
    SYSTEM.split_whitespace().any(|system| path == Path::new(system))
}

pub(super) struct Toolchains {
    pub readable: BTreeSet<PathBuf>,
    /// The user's private files within `readable`.
    pub private: PrivateFiles,
}

pub(super) fn find(host_env: &OsEnv) -> Toolchains {
    let variables = EnvPolicy::default().variables(TrustLevel::Untrusted, host_env);
    let get = |name| variables.get(OsStr::new(name));
    let home =
        host_env.get(OsStr::new("HOME")).and_then(|home| Path::new(home).canonicalize().ok());
    let mut search = ToolchainSearch { home, ..ToolchainSearch::default() };
    search.found.extend(SYSTEM.split_whitespace().map(PathBuf::from));
    for home in HOME_VARIABLES.split_whitespace().filter_map(get) {
        search.installation(Path::new(home));
    }
    let path: BTreeSet<_> = get("PATH").into_iter().flat_map(std::env::split_paths).collect();
    let mut real_folders = BTreeSet::new();
    for folder in path.iter().filter(|folder| folder.is_absolute()) {
        search.programs(folder);
        real_folders.extend(folder.canonicalize());
    }
    real_folders.iter().for_each(|folder| search.linked_programs(folder));
    search.found.retain(|path| path.is_absolute() && path.exists());
    Toolchains { readable: search.found, private: search.private }
}

fn is_installation(folder: &Path) -> bool {
    WHOLE_INSTALLATION.iter().any(|signs| signs.iter().all(|sign| folder.join(sign).exists()))
}

fn is_in_system(real: &Path) -> bool {
    real.ancestors().any(is_system)
}

#[derive(Default)]
struct ToolchainSearch {
    home: Option<PathBuf>,
    found: BTreeSet<PathBuf>,
    private: PrivateFiles,
    /// The canonical program folders and installations that have been visited.
    seen_programs: BTreeSet<PathBuf>,
    seen_installations: BTreeSet<PathBuf>,
    real_folders: HashMap<PathBuf, Option<PathBuf>>,
}

impl ToolchainSearch {
    /// Adds a folder of programs, and the installation around it.
    fn programs(&mut self, folder: &Path) {
        self.found.insert(folder.to_owned());
        let Ok(folder) = folder.canonicalize() else { return };
        if !self.seen_programs.insert(folder.clone()) || self.contains_home(&folder) {
            return;
        }
        if is_installation(&folder) {
            self.installation(&folder);
        } else if is_in_system(&folder) {
            self.private.add_secrets_in(&folder);
        } else {
            self.private.add_all_but_programs(&folder);
        }
        let is_bin = ["bin", "sbin", "shims", "condabin"].iter().any(|name| folder.ends_with(name));
        let Some(prefix) = folder.parent().filter(|_| is_bin) else { return };
        if self.contains_home(prefix) {
            return;
        }
        if prefix.ends_with(".local") {
            // `~/.local/share` contains the user's application data.
            self.found.insert(prefix.join("lib"));
        } else if is_installation(prefix) {
            self.installation(prefix);
        } else if is_in_system(prefix) {
            self.private.add_credential_files(prefix);
        } else {
            for part in BESIDE_BIN.split(' ').map(|name| prefix.join(name)) {
                part.canonicalize().iter().for_each(|real| self.private.add_secrets_in(real));
                self.found.insert(part);
            }
            self.private.add_settings_of(prefix);
        }
        let venv = std::fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        for (key, base) in venv.lines().filter_map(|line| line.split_once('=')) {
            if key.trim() == "home" {
                self.programs(Path::new(base.trim()));
            }
        }
    }

    fn installation(&mut self, folder: &Path) {
        self.found.insert(folder.to_owned());
        if let Ok(real) = folder.canonicalize()
            && !self.contains_home(&real)
            && self.seen_installations.insert(real.clone())
        {
            self.private.add_from_installation(&real);
        }
    }

    fn contains_home(&self, real: &Path) -> bool {
        self.home.as_ref().is_some_and(|home| home.starts_with(real))
    }

    /// Adds the targets of symlinked programs, such as those that pipx, uv and npm install.
    fn linked_programs(&mut self, folder: &Path) {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            let Some(program) = self.follow(link.path()) else { continue };
            if program.starts_with("/usr") || !private_files::is_program(&program) {
                continue;
            }
            self.found.insert(link.path());
            if let Some(packages) =
                program.ancestors().filter(|it| it.ends_with("node_modules")).last()
            {
                self.found.insert(packages.to_owned());
            } else if let Some(bin) = program.parent().filter(|parent| parent.ends_with("bin")) {
                self.programs(bin);
            }
        }
    }

    /// A cached `canonicalize`, for a symlink in a canonical folder. Hundreds of symlinks lead into
    /// a few folders, and resolving each in full would dominate the sandbox's setup time.
    fn follow(&mut self, mut path: PathBuf) -> Option<PathBuf> {
        for _ in 0..MAX_LINKS {
            let Ok(target) = path.read_link() else { return Some(path) };
            let next = path.parent()?.join(target);
            let folder = self.real_folders.entry(next.parent()?.to_owned());
            let folder = folder.or_insert_with_key(|folder| folder.canonicalize().ok());
            path = folder.as_ref()?.join(next.file_name()?);
        }
        None
    }
}
