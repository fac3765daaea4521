//! The paths that the gardener may not change.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use globset::{Glob, GlobBuilder, GlobSet};
use hedgerow_formats::{BACKLOG_DIR, DONE_DIR};
use toml::Value;

use crate::table::{KeyLocation, Setting};
use crate::value::FromValue;
use crate::{REPO_FILE, SettingsError};

/// Changing one of these would let the gardener alter its own task, checks or reviewers.
pub(crate) const BUILT_IN: [&str; 5] = [".git", REPO_FILE, BACKLOG_DIR, DONE_DIR, "CODEOWNERS"];

/// A change to one of these runs as soon as it is pushed, with CI's secrets.
pub(crate) const CI_FILES: [&str; 15] = [
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".forgejo/workflows",
    "*.gitlab-ci.yml",
    ".gitlab/ci",
    ".circleci",
    ".buildkite",
    ".ci",
    ".woodpecker*",
    ".drone.yml",
    ".travis.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
];

static BUILT_IN_SET: LazyLock<GlobSet> = LazyLock::new(|| {
    compile(&BUILT_IN.map(str::to_owned)).expect("the built-in patterns are valid")
});

static CI_SET: LazyLock<GlobSet> =
    LazyLock::new(|| compile(&CI_FILES.map(str::to_owned)).expect("CI's patterns are valid"));

/// The `protected` patterns. Each layer adds to them, so no layer can remove another's protection.
#[derive(Debug, Clone, Default)]
pub struct ProtectedPaths {
    patterns: Vec<String>,
    compiled: GlobSet,
    /// Set by a job whose task may edit CI. The patterns still apply.
    pub allows_editing_ci: bool,
}

impl ProtectedPaths {
    /// A path that leaves the repository is covered too.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        let mut inside = PathBuf::new();
        for component in path.components() {
            match component {
                Component::Normal(name) => inside.push(name),
                Component::CurDir => {}
                Component::ParentDir if inside.pop() => {}
                _ => return true,
            }
        }
        let mut paths = inside.ancestors().filter(|path| !path.as_os_str().is_empty());
        paths.any(|path| {
            BUILT_IN_SET.is_match(path)
                || self.compiled.is_match(path)
                || !self.allows_editing_ci && CI_SET.is_match(path)
        })
    }
}

impl PartialEq for ProtectedPaths {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns && self.allows_editing_ci == other.allows_editing_ci
    }
}

impl Setting for ProtectedPaths {
    fn apply(&mut self, value: &Value, at: &KeyLocation) -> Result<(), SettingsError> {
        let added = Vec::<String>::from_value(value).map_err(|problem| at.refuse(problem))?;
        if let Some(pattern) = added.iter().find(|pattern| pattern.starts_with('!')) {
            return Err(at.refuse(format!("can only add protection; remove {pattern:?}")));
        }
        self.patterns.extend(added);
        self.compiled = compile(&self.patterns)
            .map_err(|error| at.refuse(format!("has an invalid pattern: {error}")))?;
        Ok(())
    }
}

fn compile(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    GlobSet::new(patterns.iter().map(|pattern| glob(pattern)).collect::<Result<Vec<_>, _>>()?)
}

/// As in `.gitignore`, a name with no slash in it matches at any depth. Case is ignored, because
/// on some file systems it makes no difference.
fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    let pattern = pattern.replace('\\', "/");
    let pattern = pattern.trim_end_matches('/');
    let pattern = if pattern.contains('/') {
        pattern.trim_start_matches("./").trim_start_matches('/').to_owned()
    } else {
        format!("**/{pattern}")
    };
    GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(true).build()
}
