//! Finds the user's private files in toolchain folders, so that the sandbox can hide them.
//!
//! Only the top of a folder and a few known subfolders are examined, because searching whole
//! toolchains would take longer than most jobs. All paths here are canonical.

use std::fs::{self, DirEntry};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::credentials;

/// Extensions of code that programs load from their own folder. It need not be executable.
const CODE_ENDINGS: &str = "so a node dll wasm jar class py pyc js mjs cjs rb pl pm php phar lua \
    tcl awk sh bash zsh";
/// Never a program, even on a file system where every file is executable.
const DATA_ENDINGS: &str = "txt md json yaml yml toml ini conf cfg xml properties csv sql db \
    sqlite log bak pem key p12 pfx jks kdbx gpg asc env tfvars tfstate";
/// What programs need in their own folder: the usual subfolders, those of PyInstaller, Flutter,
/// pnpm and .NET, and Maven's and venv's marker files.
const NEEDED: &str = "bin lib lib64 libexec include share node_modules jre __pycache__ _internal \
    cache internal global .tools .store m2.conf pyvenv.cfg";
const SECRET_NAMES: &str = ".env .envrc .netrc .git-credentials .pgpass .pypirc .ssh .gnupg .aws \
    id_rsa id_dsa id_ecdsa id_ed25519 credentials credentials.json credentials.toml secrets";
/// A source file with one of these names is assumed to contain secrets.
const SECRET_STEMS: &str = "env secret secrets credentials token tokens keys passwords";

/// The user's package manager settings within an installation.
const SETTINGS: &str = "pip.conf .condarc condarc .mambarc .npmrc etc/npmrc etc/gemrc";
/// Settings that the toolchain needs. They are hidden only if they contain credentials.
const NEEDED_SETTINGS: &str = "conf/settings.xml go.env etc/gitconfig lib/node_modules/npm/npmrc";
/// conda's records and downloads contain channel URLs, including their tokens.
const IN_CONDA: &str = "conda-meta condarc.d etc/conda pkgs conda-bld";
/// Where version managers keep installations, and how many folders down.
const VERSIONS: &[(&str, usize)] =
    &[("versions", 1), ("versions/node", 1), ("installs", 2), ("tools/image", 2)];

/// The paths to hide inside readable toolchain folders.
#[derive(Debug, Default)]
pub(super) struct PrivateFiles {
    pub secrets: Vec<PathBuf>,
    /// Settings that a tool will try to read, which therefore need a substitute.
    pub settings: Vec<PathBuf>,
    /// Whatever else no program is known to need.
    pub others: Vec<PathBuf>,
}

impl PrivateFiles {
    /// For a folder on `PATH`, which may also contain the user's project or notes.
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

    /// For a system prefix, whose settings are public unless they contain credentials.
    pub(super) fn add_credential_files(&mut self, prefix: &Path) {
        let files = within(prefix, SETTINGS).chain(within(prefix, NEEDED_SETTINGS));
        self.settings.extend(files.filter(|file| credentials::found_in(file)));
    }

    pub(super) fn add_settings_of(&mut self, prefix: &Path) {
        self.settings.extend(within(prefix, SETTINGS));
        self.settings
            .extend(within(prefix, NEEDED_SETTINGS).filter(|file| credentials::found_in(file)));
    }

    /// For an installation that is readable as a whole.
    pub(super) fn add_from_installation(&mut self, top: &Path) {
        self.add_from_prefix(top);
        // A conda environment that is on `PATH` is made readable separately.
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

/// Whether `path` is an executable, or code that one loads.
pub(super) fn is_program(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_code =
        (is_among(CODE_ENDINGS, ending) || name.contains(".so.")) && !is_among(SECRET_STEMS, stem);
    // .NET and clang programs read these from their own folder.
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

/// Skips symlinks, because access is decided on the target.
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
