//! What differs between ecosystems. To add one, add a [`PackageEcosystem`] and its rules.

mod cargo;
mod go;
mod npm;
mod python;

use async_trait::async_trait;
use hedgerow_plan::ToolSpec;
use hedgerow_project::Project;
use url::Url;

use crate::lock_run::{LockGoal, LockRun};
use crate::read::ManifestReader;
use crate::{
    DeclaredDependency, DependencyError, DependencySet, LockedPackage, PackageEcosystem,
    PackageRelease, PackageSource, RegistryClient, RegistryError, UnreadableFile,
};

pub(crate) use python::with_hashes;

pub(crate) const ECOSYSTEMS: [PackageEcosystem; 4] = [
    PackageEcosystem::Python,
    PackageEcosystem::Cargo,
    PackageEcosystem::Go,
    PackageEcosystem::Npm,
];

pub(crate) type FoundSet = Result<DependencySet, UnreadableFile>;

/// A dependency to add to a manifest.
pub(crate) struct NewDependency<'a> {
    pub name: &'a str,
    pub requirement: &'a str,
    pub is_development: bool,
}

/// A registry in which to look for a package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PackageIndex {
    /// Ends in a slash.
    pub url: Url,
    /// Whether a package that is found there is known to be public.
    pub is_public: bool,
}

/// One ecosystem's files, registry and package managers.
#[async_trait]
pub(crate) trait EcosystemRules: Sync {
    /// The repository's sets, without their dependencies yet.
    fn find(&self, repo: &ManifestReader) -> Vec<FoundSet>;

    fn declared(&self, file: &str, text: &str) -> Result<Vec<DeclaredDependency>, String>;

    /// Adds to the declarations what one manifest says about another's.
    fn complete(&self, _set: &mut DependencySet, _repo: &ManifestReader) {}

    fn lock_names(&self) -> &'static str;

    fn locked(&self, file: &str, text: &str) -> Result<Vec<LockedPackage>, String>;

    /// A manifest's text with one more entry.
    fn with_dependency(
        &self,
        file: &str,
        text: &str,
        new: &NewDependency,
    ) -> Result<String, String>;

    /// Where to look for a package, in order.
    async fn indexes(
        &self,
        client: &RegistryClient,
        set: &DependencySet,
        package: (&str, &PackageSource),
    ) -> Vec<PackageIndex>;

    /// Whether a locked package comes from this index, where no private one is configured.
    async fn comes_from(&self, _client: &RegistryClient, _index: &Url, _name: &str) -> bool {
        true
    }

    /// `None` if the registry has no such package.
    async fn releases(
        &self,
        client: &RegistryClient,
        index: &Url,
        name: &str,
    ) -> Result<Option<Vec<PackageRelease>>, RegistryError>;

    /// The ways to get the package manager, to be tried until one keeps the lock file's form.
    /// `None` is a program that the machine must have.
    fn tools(&self, _: &Project, _set: &DependencySet, _lock: &str) -> Vec<Option<ToolSpec>> {
        vec![None]
    }

    /// Checks, before any edit, that the tool is fit to write this lock file.
    async fn check_tool(&self, _run: &mut LockRun<'_>) -> Result<(), DependencyError> {
        Ok(())
    }

    /// Brings the lock file in line with the manifests and the goals, and moves little else.
    async fn lock(&self, run: &mut LockRun<'_>, goals: &[LockGoal]) -> Result<(), DependencyError>;

    /// What no change of dependencies may alter in one of the set's files, such as its format.
    fn form(&self, file: &str, text: &str) -> String;
}

impl PackageEcosystem {
    pub(crate) fn rules(self) -> &'static dyn EcosystemRules {
        match self {
            Self::Python => &python::PythonRules,
            Self::Cargo => &cargo::CargoRules,
            Self::Go => &go::GoRules,
            Self::Npm => &npm::NpmRules,
        }
    }
}

impl PackageIndex {
    /// `None` unless `url` is a web address.
    fn new(url: &str, is_public: bool) -> Option<Self> {
        let url = Url::parse(&format!("{}/", url.trim().trim_end_matches('/'))).ok()?;
        matches!(url.scheme(), "http" | "https").then_some(Self { url, is_public })
    }
}

/// Whether the URL is on the host of one of these registries.
fn is_among(registries: &[Url], url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| registries.iter().any(|it| it.origin() == url.origin()))
}

/// The tool with which the build plan gets a package manager, if it names one.
fn planned_tool(project: &Project, set: &DependencySet, package: &str) -> Option<ToolSpec> {
    let is_it = |it: &String| {
        let rest = it.strip_prefix(package);
        rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '-'))
    };
    let units = crate::lock_run::unit_of(project, set).into_iter();
    let mut tools = units.chain(&project.build_plan().units).flat_map(|unit| &unit.tools);
    tools.find(|tool| tool.packages.iter().any(is_it)).cloned()
}

/// The first group of the pattern's first match, or nothing.
fn first_match(pattern: &regex::Regex, text: &str) -> String {
    pattern.captures(text).map(|it| it[1].to_owned()).unwrap_or_default()
}

fn parse_toml(text: &str) -> Result<serde_json::Value, String> {
    toml::from_str(text).map_err(|error| error.message().to_owned())
}

pub(crate) fn items(value: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    value.as_array().into_iter().flatten()
}
