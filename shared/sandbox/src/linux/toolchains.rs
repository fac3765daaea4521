//! What the programs on `PATH` need to read in order to run.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::view::MAX_LINKS;
use crate::environment::Variables;
use crate::{Policy, Reach};

/// `resolv.conf` is named because it often links into `/run`.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /nix/store \
    /gnu/store /snap /sys/devices/system /sys/fs/cgroup /sys/kernel/mm";
const HOME_VARIABLES: &str =
    "RUSTUP_HOME PYENV_ROOT GOROOT JAVA_HOME NVM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR";
/// A folder with one of these holds a toolchain and nothing else: conda, Homebrew, Go, a JDK, or a
/// version manager.
const WHOLE_INSTALLATION: &str = "conda-meta Cellar pkg/tool lib/jvm.cfg shims";
/// Of any other folder with a `bin`, which may be someone's project, only these are read.
const BESIDE_BIN: &str = "lib lib64 libexec include share pyvenv.cfg";

pub(super) fn is_system(path: &Path) -> bool {
    SYSTEM.split_whitespace().any(|system| path == Path::new(system))
}

pub(super) fn find(own: &Variables) -> BTreeSet<PathBuf> {
    let variables = Policy::default().variables(Reach::Work, own);
    let get = |name| variables.get(OsStr::new(name));
    let home = own.get(OsStr::new("HOME")).and_then(|home| Path::new(home).canonicalize().ok());
    let mut search = Search { home, ..Search::default() };
    search.found.extend(SYSTEM.split_whitespace().map(PathBuf::from));
    search.found.extend(HOME_VARIABLES.split_whitespace().filter_map(get).map(PathBuf::from));
    let path: BTreeSet<_> = get("PATH").into_iter().flat_map(std::env::split_paths).collect();
    let mut real_folders = BTreeSet::new();
    for folder in path.iter().filter(|folder| folder.is_absolute()) {
        search.programs(folder);
        real_folders.extend(folder.canonicalize());
    }
    real_folders.iter().for_each(|folder| search.linked_programs(folder));
    search.found.retain(|path| path.is_absolute() && path.exists());
    search.found
}

#[derive(Default)]
struct Search {
    home: Option<PathBuf>,
    found: BTreeSet<PathBuf>,
    real_folders: HashMap<PathBuf, Option<PathBuf>>,
}

impl Search {
    /// A folder of programs, and the installation around it.
    fn programs(&mut self, folder: &Path) {
        if !self.found.insert(folder.to_owned()) {
            return;
        }
        let Ok(folder) = folder.canonicalize() else { return };
        let is_bin = ["bin", "sbin", "shims", "condabin"].iter().any(|name| folder.ends_with(name));
        let Some(prefix) = folder.parent().filter(|_| is_bin) else { return };
        if self.home.as_ref().is_some_and(|home| home.starts_with(prefix)) {
            return;
        }
        if prefix.ends_with(".local") {
            // Its `share` is where the user's programs keep their data.
            self.found.insert(prefix.join("lib"));
        } else if WHOLE_INSTALLATION.split(' ').any(|sign| prefix.join(sign).exists()) {
            self.found.insert(prefix.to_owned());
        } else {
            self.found.extend(BESIDE_BIN.split(' ').map(|name| prefix.join(name)));
        }
        let venv = std::fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        for (key, base) in venv.lines().filter_map(|line| line.split_once('=')) {
            if key.trim() == "home" {
                self.programs(Path::new(base.trim()));
            }
        }
    }

    /// Programs that are links to somewhere else, as pipx, uv and npm install them.
    fn linked_programs(&mut self, folder: &Path) {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            let Some(program) = self.follow(link.path()) else { continue };
            if program.starts_with("/usr") || !program.is_file() {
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

    /// As `canonicalize`, for a link in a real folder. Hundreds of links lead into the same few
    /// folders, and asking about each step of each was most of the time that a sandbox took to make.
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
