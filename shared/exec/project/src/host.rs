//! The interpreters and toolchains that this machine has.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hedgerow_plan::InstalledToolchains;
use hedgerow_sandbox::{CommandSpec, Runner};
use tokio::sync::OnceCell;

const PYTHON_QUERY: &str =
    "import sys; print('%d.%d' % sys.version_info[:2]); print(sys.executable)";

/// The Python interpreters and Rust toolchains installed on this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostTools {
    /// Each version, such as `3.12`, with its program. `python3` comes first.
    pythons: Vec<(String, PathBuf)>,
    rust_toolchains: BTreeSet<String>,
}

impl HostTools {
    /// Finds the tools for a repository with these files. Finding Python starts a process, so it is
    /// skipped for a repository with no manifest, Python or YAML file.
    pub async fn find(paths: &[String]) -> Self {
        let with_python = paths.iter().any(|path| {
            hedgerow_plan::is_manifest(Path::new(path))
                || [".py", ".yml", ".yaml"].iter().any(|ending| path.ends_with(ending))
        });
        static PYTHONS: OnceCell<Vec<(String, PathBuf)>> = OnceCell::const_new();
        let pythons = match with_python {
            true => PYTHONS.get_or_init(find_pythons).await.clone(),
            false => Vec::new(),
        };
        let toolchains = tool_home("RUSTUP_HOME", ".rustup").map(|home| home.join("toolchains"));
        let platform = format!("-{}-", std::env::consts::ARCH);
        let names = toolchains.iter().flat_map(|folder| entries(folder));
        let names = names.filter_map(|(name, _)| name.split(&platform).next().map(str::to_owned));
        Self { pythons, rust_toolchains: names.collect() }
    }

    pub fn machine(&self) -> InstalledToolchains {
        InstalledToolchains {
            pythons: self.pythons.iter().map(|(version, _)| version.clone()).collect(),
            rust_toolchains: self.rust_toolchains.clone(),
        }
    }

    pub(crate) fn pythons(&self) -> &[(String, PathBuf)] {
        &self.pythons
    }

    /// The interpreter of that version, or else `python3`.
    pub(crate) fn python(&self, version: Option<&str>) -> Option<&(String, PathBuf)> {
        let wanted = self.pythons.iter().find(|(found, _)| Some(found.as_str()) == version);
        wanted.or(self.pythons.first())
    }
}

async fn find_pythons() -> Vec<(String, PathBuf)> {
    // `python3` may be a version manager's shim, so ask it. In `/`, no `.python-version` applies.
    let ask = CommandSpec::program("python3").args(["-c", PYTHON_QUERY]).dir("/");
    let answer = Runner::default().run(ask).await.ok().filter(|output| output.success());
    let answer = answer.map(|output| output.text()).unwrap_or_default();
    let default = answer.trim().split_once('\n');
    let mut found =
        Vec::from_iter(default.map(|(version, path)| (version.to_owned(), path.into())));

    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter(|folder| !folder.ends_with("shims"));
    let pyenv = tool_home("PYENV_ROOT", ".pyenv").map(|root| entries(&root.join("versions")));
    let in_pyenv = pyenv.into_iter().flatten().rev().map(|(_, folder)| folder.join("bin"));
    for (name, program) in on_path.chain(in_pyenv).flat_map(|folder| entries(&folder)) {
        let minor = name.strip_prefix("python3.").and_then(|minor| minor.parse::<u8>().ok());
        if let Some(version) = minor.map(|minor| format!("3.{minor}"))
            && found.iter().all(|(known, _)| *known != version)
            && program.is_file()
        {
            found.push((version, program));
        }
    }
    found
}

fn tool_home(variable: &str, default: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(default)))
}

/// The names and paths in a folder, in order.
fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter_map(|it| Some((it.file_name().into_string().ok()?, it.path())));
    Vec::from_iter(BTreeSet::from_iter(named))
}
