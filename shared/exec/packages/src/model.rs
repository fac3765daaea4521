//! What a repository's manifests and lock files say about its dependencies.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

/// A family of packages that share names, version rules and a public registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PackageEcosystem {
    Python,
    Cargo,
    Go,
    Npm,
}

/// The program that resolves a [`DependencySet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PackageManager {
    /// Nothing is locked, and pins are edited in place.
    Pip,
    PipCompile,
    UvCompile,
    Uv,
    Poetry,
    Pdm,
    Cargo,
    Go,
    Npm,
    Pnpm,
    Yarn,
    /// Yarn 2 and later.
    YarnBerry,
}

/// Every set of dependencies in a repository.
#[derive(Clone, Debug, Default)]
pub struct RepoDependencies {
    pub sets: Vec<DependencySet>,
    /// Each of these files kept a set out of `sets`.
    pub unreadable: Vec<UnreadableFile>,
}

/// A manifest or lock file that could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path} cannot be read: {reason}")]
pub struct UnreadableFile {
    pub path: String,
    pub reason: String,
}

/// The dependencies that one package manager resolves together, such as those of a workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DependencySet {
    pub manager: PackageManager,
    /// Where the manager runs.
    pub dir: String,
    /// The main one comes first.
    pub manifests: Vec<String>,
    pub lock_file: Option<String>,
    pub own_packages: Vec<String>,
    /// Whether others install the project, so that its lower bounds matter to them.
    pub is_library: bool,
    /// The oldest version of the language that the project declares support for.
    pub least_language: Option<String>,
    pub declared: Vec<DeclaredDependency>,
    /// What the lock file has, or else the exact pins. The project's own packages are left out.
    pub locked: Vec<LockedPackage>,
    pub(crate) indexes: IndexSettings,
    /// Requirements files that are exported from the lock file.
    pub(crate) exports: Vec<String>,
    /// Whether copies of the dependencies are committed.
    pub(crate) is_vendored: bool,
}

/// The registries that a project's or the operator's settings choose.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct IndexSettings {
    /// Replaces the public registry.
    pub default: Option<String>,
    /// Searched as well as the default.
    pub extra: Vec<String>,
    /// By the registry's name, or by npm's scope.
    pub named: BTreeMap<String, String>,
}

/// One entry of a manifest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeclaredDependency {
    /// As the registry knows it.
    pub name: String,
    /// As the manifest writes it.
    pub key: String,
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// The whole entry, in the file's text with LF line ends and no byte-order mark.
    pub span: Range<usize>,
    pub group: String,
    pub role: DependencyRole,
    /// The range of versions as written. Empty if any version will do.
    pub requirement: String,
    /// The condition under which it applies, such as a platform.
    pub marker: Option<String>,
    pub source: PackageSource,
    /// Where `requirement` is, or would go. `None` if it cannot be edited.
    pub(crate) requirement_span: Option<Range<usize>>,
}

/// Who needs a dependency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependencyRole {
    #[default]
    Runtime,
    Optional,
    Peer,
    Build,
    Development,
    /// It limits the version, and installs nothing.
    Constraint,
}

/// One version that a lock file or a pin chooses.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockedPackage {
    pub name: String,
    pub version: String,
    pub file: String,
    /// Whether a manifest asks for it.
    pub is_direct: bool,
    pub source: PackageSource,
}

/// Where a package comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PackageSource {
    /// Whichever registry the package manager is set to use.
    #[default]
    DefaultRegistry,
    /// A registry's URL, or its name in the settings.
    Registry(String),
    Git(String),
    Path(String),
    Url(String),
}

impl PackageManager {
    pub fn ecosystem(self) -> PackageEcosystem {
        match self {
            Self::Pip | Self::PipCompile | Self::UvCompile => PackageEcosystem::Python,
            Self::Uv | Self::Poetry | Self::Pdm => PackageEcosystem::Python,
            Self::Cargo => PackageEcosystem::Cargo,
            Self::Go => PackageEcosystem::Go,
            Self::Npm | Self::Pnpm | Self::Yarn | Self::YarnBerry => PackageEcosystem::Npm,
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Pip => "pip",
            Self::PipCompile => "pip-compile",
            Self::Uv | Self::UvCompile => "uv",
            Self::Poetry => "poetry",
            Self::Pdm => "pdm",
            Self::Cargo => "cargo",
            Self::Go => "go",
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::YarnBerry => "yarn",
        }
    }
}

impl DependencySet {
    pub(crate) fn new(manager: PackageManager, dir: &str, manifests: Vec<String>) -> Self {
        Self {
            manager,
            dir: dir.to_owned(),
            manifests,
            lock_file: None,
            own_packages: Vec::new(),
            is_library: false,
            least_language: None,
            declared: Vec::new(),
            locked: Vec::new(),
            indexes: IndexSettings::default(),
            exports: Vec::new(),
            is_vendored: false,
        }
    }

    pub fn ecosystem(&self) -> PackageEcosystem {
        self.manager.ecosystem()
    }

    /// The lock file, or else the main manifest. No two sets share it.
    pub fn id(&self) -> &str {
        self.lock_file.as_ref().or(self.manifests.first()).unwrap_or(&self.dir)
    }

    /// Every file that a change to the set may write.
    pub fn files(&self) -> Vec<String> {
        self.manifests.iter().chain(&self.lock_file).chain(&self.exports).cloned().collect()
    }

    pub fn declarations<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = &'a DeclaredDependency> + use<'a> {
        let name = self.ecosystem().normalize(name);
        self.declared.iter().filter(move |it| it.name == name)
    }

    pub fn versions_of<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = &'a LockedPackage> + use<'a> {
        let name = self.ecosystem().normalize(name);
        self.locked.iter().filter(move |it| it.name == name)
    }
}

impl DeclaredDependency {
    /// The exact version, if the requirement allows no other. Go's counts as one.
    pub fn pin(&self, ecosystem: PackageEcosystem) -> Option<&str> {
        ecosystem.pin(&self.requirement)
    }

    /// An entry of `text`, without a requirement yet.
    pub(crate) fn at(file: &str, text: &str, span: Range<usize>, key: &str) -> Self {
        let line = text.bytes().take(span.start).filter(|it| *it == b'\n').count() as u32 + 1;
        let (name, key, file) = (key.to_owned(), key.to_owned(), file.to_owned());
        Self { name, key, file, line, span, ..Self::default() }
    }

    /// `start` is where the requirement should be in `text`. An escape in a string can shift it.
    pub(crate) fn requiring(self, requirement: &str, text: &str, start: usize) -> Self {
        let span = start..start + requirement.len();
        let requirement_span = (text.get(span.clone()) == Some(requirement)).then_some(span);
        Self { requirement: requirement.to_owned(), requirement_span, ..self }
    }

    pub(crate) fn in_group(self, group: &str, role: DependencyRole) -> Self {
        Self { group: group.to_owned(), role, ..self }
    }
}

impl LockedPackage {
    pub(crate) fn new(name: &str, version: &str, source: PackageSource) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), source, ..Self::default() }
    }
}

impl PackageSource {
    pub fn is_registry(&self) -> bool {
        matches!(self, Self::DefaultRegistry | Self::Registry(_))
    }
}

impl UnreadableFile {
    pub(crate) fn new(path: &str, reason: impl ToString) -> Self {
        Self { path: path.to_owned(), reason: hedgerow_formats::one_line(&reason.to_string(), 200) }
    }
}

/// The name of its public registry, which is also OSV's name for it.
impl fmt::Display for PackageEcosystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Python => "PyPI",
            Self::Cargo => "crates.io",
            Self::Go => "Go",
            Self::Npm => "npm",
        })
    }
}
