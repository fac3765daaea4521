//! Tells a toolchain's programs from the files that its owner keeps among them.
//!
//! Only the top of a folder is looked at, and a few known places below it: a search of whole
//! toolchains would take longer than most jobs. Every path given here is a real one.

use std::fs::{self, DirEntry};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::logins;

/// Code that programs load from beside themselves, and that need not be executable.
const CODE_ENDINGS: &str = "so a node dll wasm jar class py pyc js mjs cjs rb pl pm php phar lua \
    tcl awk sh bash zsh";
/// Never a program, even on a file system where every file is executable.
const DATA_ENDINGS: &str = "txt md json yaml yml toml ini conf cfg xml properties csv sql db \
    sqlite log bak pem key p12 pfx jks kdbx gpg asc env tfvars tfstate";
/// What programs need beside themselves: the usual folders, then those of PyInstaller, Flutter, pnpm
/// and .NET, and two tools' files.
const NEEDED: &str = "bin lib lib64 libexec include share node_modules jre __pycache__ _internal \
    cache internal global .tools .store m2.conf pyvenv.cfg";
const SECRET_NAMES: &str = ".env .envrc .netrc .git-credentials .pgpass .pypirc .ssh .gnupg .aws \
    id_rsa id_dsa id_ecdsa id_ed25519 credentials credentials.json credentials.toml secrets";
/// A file of code with such a name is there to hold values.
const SECRET_STEMS: &str = "env secret secrets credentials token tokens keys passwords";

/// The owner's settings for the package managers in one installation.
const SETTINGS: &str = "pip.conf .condarc condarc .mambarc .npmrc etc/npmrc etc/gemrc";
/// Settings that the toolchain needs, and so are hidden only if they hold a login.
const NEEDED_SETTINGS: &str = "conf/settings.xml go.env etc/gitconfig lib/node_modules/npm/npmrc";
/// conda's records and downloads hold the addresses of channels, tokens included.
const IN_CONDA: &str = "conda-meta condarc.d etc/conda pkgs conda-bld";
/// Where version managers keep installations, and how many folders down.
const VERSIONS: &[(&str, usize)] =
    &[("versions", 1), ("versions/node", 1), ("installs", 2), ("tools/image", 2)];

#[derive(Default)]
pub(super) struct PrivateFiles {
    pub secrets: Vec<PathBuf>,
    /// Files that a tool will try to read.
    pub settings: Vec<PathBuf>,
    /// Whatever else no program is known to need.
    pub others: Vec<PathBuf>,
}

impl PrivateFiles {
    /// For a folder on `PATH`, which may be someone's project or hold their notes.
    pub(super) fn add_all_but_programs(&mut self, folder: &Path) {
        for (name, entry) in entries(folder) {
            if is_secret(&name) {
                self.secrets.push(entry.path());
            } else if is_among(NEEDED, &name) {
                self.add_secrets_in(&entry.path());
            } else if !is_program(&entry.path()) {
                self.others.push(entry.path());
            }
        }
    }

    pub(super) fn add_secrets_in(&mut self, folder: &Path) {
        let secrets = entries(folder).filter(|(name, _)| is_secret(name));
        self.secrets.extend(secrets.map(|(_, entry)| entry.path()));
    }

    /// For a prefix of the system's, whose settings are everyone's unless they hold a login.
    pub(super) fn add_logins_in(&mut self, prefix: &Path) {
        let files = within(prefix, SETTINGS).chain(within(prefix, NEEDED_SETTINGS));
        self.settings.extend(files.filter(|file| logins::is_in(file)));
    }

    pub(super) fn add_settings_of(&mut self, prefix: &Path) {
        self.settings.extend(within(prefix, SETTINGS));
        self.settings.extend(within(prefix, NEEDED_SETTINGS).filter(|file| logins::is_in(file)));
    }

    /// For a folder that is read whole.
    pub(super) fn add_from_installation(&mut self, top: &Path) {
        self.add_from_prefix(top);
        // Those of conda's environments that are on `PATH` are opened for that.
        self.others.extend(within(top, "envs var"));
        for version in VERSIONS.iter().flat_map(|(place, depth)| below(top.join(place), *depth)) {
            self.add_from_prefix(&version);
            // A version manager can select any of these.
            below(version.join("envs"), 1).iter().for_each(|it| self.add_from_prefix(it));
        }
    }

    fn add_from_prefix(&mut self, prefix: &Path) {
        self.add_secrets_in(prefix);
        self.add_settings_of(prefix);
        if prefix.join("conda-meta").exists() {
            self.others.extend(within(prefix, IN_CONDA));
            let files = entries(prefix).map(|(_, entry)| entry.path()).filter(|it| it.is_file());
            self.others.extend(files.filter(|file| !is_program(file)));
        }
    }
}

/// Whether it is a file to run, or code for one to load.
pub(super) fn is_program(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_code =
        (is_among(CODE_ENDINGS, ending) || name.contains(".so.")) && !is_among(SECRET_STEMS, stem);
    // .NET's and clang's programs read these from beside themselves.
    if [".runtimeconfig.json", ".deps.json", "-linux-gnu.cfg"].iter().any(|it| name.ends_with(it)) {
        return true;
    }
    // Nix and Guix keep the real program under such a name.
    (!name.starts_with('.') || name.ends_with("-wrapped") || name.ends_with("-real"))
        && !is_secret(&name)
        && !is_among(DATA_ENDINGS, ending)
        && path
            .metadata()
            .is_ok_and(|file| file.is_file() && (is_code || file.permissions().mode() & 0o111 != 0))
}

fn is_secret(name: &str) -> bool {
    is_among(SECRET_NAMES, name)
        || name.starts_with(".env.")
        || name.ends_with(".env") && name != "go.env"
}

fn is_among(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

/// Without links, since it is the target that is readable or not.
fn entries(folder: &Path) -> impl Iterator<Item = (String, DirEntry)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry))
}

fn within(folder: &Path, names: &str) -> impl Iterator<Item = PathBuf> {
    let paths = names.split_whitespace().map(|name| folder.join(name));
    paths.filter(|path| path.exists()).filter_map(|path| path.canonicalize().ok())
}

fn below(folder: PathBuf, depth: usize) -> Vec<PathBuf> {
    match depth {
        0 => vec![folder],
        _ => entries(&folder).flat_map(|(_, entry)| below(entry.path(), depth - 1)).collect(),
    }
}
