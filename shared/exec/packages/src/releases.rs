//! Looks up a package's releases, in the registry that the project and the operator configured.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, stream};
use hedgerow_formats::one_line;
use hedgerow_proxy::{DownloadError, Egress, Registries};
use jiff::Timestamp;
use url::Url;

use crate::ecosystems::PackageIndex;
use crate::version::numbers;
use crate::{DependencySet, LockedPackage, PackageEcosystem, PackageSource};

const PARALLEL_LOOKUPS: usize = 8;
/// npm's page for an old and busy package has tens of megabytes.
const MAX_PAGE_BYTES: usize = 64 << 20;

/// One published version of a package.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackageRelease {
    pub version: String,
    /// Many private registries give no date.
    pub published: Option<Timestamp>,
    /// Also true if it is deprecated on npm, or retracted in Go.
    pub is_yanked: bool,
    /// The version of the language that it needs, as the registry writes it.
    pub language: Option<String>,
    /// Its source code, or else a built package.
    pub archive: Option<Url>,
    /// The SHA-256 of each of a Python release's files.
    pub hashes: Vec<String>,
    /// The name and the range of each crate that a crate is built with.
    pub needs: Vec<(String, String)>,
}

/// Why a registry could not say what a package's releases are.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    #[error("`{0}` is not a package name")]
    InvalidName(String),
    #[error("{0} does not come from a registry that hedgerow can read")]
    NoRegistry(String),
    #[error("the registry has no package named {0}")]
    NotFound(String),
    #[error("the registry's page for {0} is not valid")]
    InvalidPage(String),
    #[error(transparent)]
    Download(#[from] DownloadError),
}

/// Reads registries under setup's rules for hosts and credentials. It remembers every answer.
#[derive(Clone)]
pub struct RegistryClient {
    pub(crate) egress: Arc<Egress>,
    memory: Arc<Mutex<RegistryMemory>>,
}

#[derive(Default)]
struct RegistryMemory {
    releases: BTreeMap<(Url, String), Option<Vec<PackageRelease>>>,
    pages: BTreeMap<(Url, String), Vec<u8>>,
}

impl RegistryClient {
    pub fn new(egress: Arc<Egress>) -> Self {
        Self { egress, memory: Arc::default() }
    }

    /// Oldest first.
    pub async fn releases(
        &self,
        set: &DependencySet,
        name: &str,
    ) -> Result<Vec<PackageRelease>, RegistryError> {
        let locked = set.versions_of(name).map(|it| &it.source);
        let mut sources = locked.chain(set.declarations(name).map(|it| &it.source));
        let source = sources.next().cloned().unwrap_or_default();
        let (_, mut releases) = self.find(set, name, &source).await?;
        // Such a version of a Go module has no `go.mod`, and Go moves to it only when told to.
        let is_foreign = |version: &str| version.ends_with("+incompatible");
        if !set.versions_of(name).any(|it| is_foreign(&it.version)) {
            releases.retain(|it| !is_foreign(&it.version));
        }
        Ok(releases)
    }

    pub async fn releases_of(
        &self,
        set: &DependencySet,
        names: &[String],
    ) -> BTreeMap<String, Result<Vec<PackageRelease>, RegistryError>> {
        let mut lookups = Vec::new();
        for name in names {
            lookups.push(async move { (name.clone(), self.releases(set, name).await) });
        }
        stream::iter(lookups).buffer_unordered(PARALLEL_LOOKUPS).collect().await
    }

    /// Whether the package is known to come from the public registry, so that its name is no secret.
    pub async fn is_public(&self, set: &DependencySet, package: &LockedPackage) -> bool {
        let (name, source) = (package.name.as_str(), &package.source);
        if !source.is_registry() || !set.ecosystem().is_name(name) {
            return false;
        }
        let indexes = set.ecosystem().rules().indexes(self, set, (name, source)).await;
        match indexes.iter().filter(|it| it.is_public).count() {
            0 => false,
            public if public == indexes.len() => {
                set.ecosystem().rules().comes_from(self, &indexes[0].url, name).await
            }
            _ => self.find(set, name, source).await.is_ok_and(|(index, _)| index.is_public),
        }
    }

    /// The first registry that has the name wins, so a public package cannot pose as a private one.
    async fn find(
        &self,
        set: &DependencySet,
        name: &str,
        source: &PackageSource,
    ) -> Result<(PackageIndex, Vec<PackageRelease>), RegistryError> {
        let (ecosystem, rules) = (set.ecosystem(), set.ecosystem().rules());
        if !ecosystem.is_name(name) {
            return Err(RegistryError::InvalidName(one_line(name, 100)));
        }
        let name = ecosystem.normalize(name);
        let indexes = rules.indexes(self, set, (&name, source)).await;
        if indexes.is_empty() || !source.is_registry() {
            return Err(RegistryError::NoRegistry(name));
        }
        for index in indexes {
            let key = (index.url.clone(), name.clone());
            let known = self.memory().releases.get(&key).cloned();
            let found = match known {
                Some(known) => known,
                None => rules.releases(self, &index.url, &name).await?,
            };
            self.memory().releases.insert(key, found.clone());
            if let Some(mut releases) = found {
                releases.retain(|it| ecosystem.is_version(&it.version));
                releases.sort_by(|a, b| ecosystem.order(&a.version, &b.version));
                return Ok((index, releases));
            }
        }
        Err(RegistryError::NotFound(name))
    }

    /// The page's final address and its content. `None` if it does not exist.
    pub(crate) async fn page(
        &self,
        index: &Url,
        path: &str,
        accept: &str,
    ) -> Result<Option<(Url, Vec<u8>)>, RegistryError> {
        let url = index.join(&format!("./{path}"));
        let url = url.map_err(|_| RegistryError::InvalidName(one_line(path, 100)))?;
        Ok(self.egress.download(&url, accept, MAX_PAGE_BYTES).await?)
    }

    /// A page that every package of the registry needs. Empty if it does not exist.
    pub(crate) async fn shared_page(
        &self,
        index: &Url,
        path: &str,
    ) -> Result<Vec<u8>, RegistryError> {
        let key = (index.clone(), path.to_owned());
        if let Some(known) = self.memory().pages.get(&key) {
            return Ok(known.clone());
        }
        let page = self.page(index, path, "*/*").await?.map(|it| it.1).unwrap_or_default();
        self.memory().pages.insert(key, page.clone());
        Ok(page)
    }

    pub(crate) fn registries(&self) -> &Registries {
        self.egress.registries()
    }

    pub(crate) async fn public_registries(&self, program: &str) -> Vec<Url> {
        self.egress.public_registries(program).await
    }

    fn memory(&self) -> MutexGuard<'_, RegistryMemory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PackageRelease {
    /// Whether it works with the oldest language version that the project supports. True if either
    /// does not say.
    pub fn supports(&self, set: &DependencySet) -> bool {
        let (Some(needed), Some(least)) = (&self.language, &set.least_language) else {
            return true;
        };
        match set.ecosystem() {
            PackageEcosystem::Cargo | PackageEcosystem::Go => {
                let padded =
                    |it: &str| Vec::from_iter(numbers(it).into_iter().chain([0; 3]).take(3));
                padded(needed) <= padded(least)
            }
            ecosystem => ecosystem.allows(needed, least) != Some(false),
        }
    }
}
