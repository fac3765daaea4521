//! What all the jobs of one process share.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_domain::RepoId;
use hedgerow_forge::{Forge, ForgeError, Forges, QuotaReading, RepoAddress, Throttle};
use hedgerow_git::Mirror;
use hedgerow_model::{Endpoints, Model};
use hedgerow_proxy::Registries;
use hedgerow_sandbox::Runner;
use hedgerow_settings::{Environment, ModelRole, OperatorSettings, Settings};
use hedgerow_store::{ForgeQuota, Store};

use crate::caches::CacheFolder;
use crate::{JobFuture, RepoContext, Result, TrialRules};

pub(crate) const MIRROR_FOLDER: &str = "git";

/// The process's environment, operator's settings, forge clients and registry credentials. A job
/// starts by calling [`Self::open`] to get a [`RepoContext`].
pub struct WorkerContext {
    pub environment: Environment,
    pub operator: OperatorSettings,
    forges: Forges,
    pub(crate) registries: Arc<Registries>,
    pub(crate) trial: Option<TrialRules>,
}

impl WorkerContext {
    pub fn new(environment: Environment, operator: OperatorSettings) -> Self {
        let registries = Arc::new(Registries::from_environment());
        registries.secrets().iter().for_each(|secret| environment.redactor().add(secret));
        Self { forges: Forges::new(&environment), environment, operator, registries, trial: None }
    }

    /// Fetches the repository, and reads its settings from the default branch.
    pub fn open<'a>(
        self: &'a Arc<Self>,
        repo: &'a RepoId,
        store: &'a Store,
    ) -> JobFuture<'a, RepoContext> {
        Box::pin(async move {
            let forge = self.open_forge(&address_of(repo, store).await?, store)?;
            self.open_with(forge, repo, store).await
        })
    }

    pub(crate) fn open_with<'a>(
        self: &'a Arc<Self>,
        forge: Arc<dyn Forge>,
        repo: &'a RepoId,
        store: &'a Store,
    ) -> JobFuture<'a, RepoContext> {
        Box::pin(async move {
            let address = address_of(repo, store).await?;
            let dir = CacheFolder::open(&self.environment.home, repo, None).await?;
            let mirror = Mirror::open(Runner::default(), dir.join(MIRROR_FOLDER)).await?;
            let refs = mirror.fetch(&forge.remote().await?).await?;
            let settings = match &self.trial {
                Some(trial) => trial.settings.clone(),
                None => {
                    let addresses = [RepoAddress::from_canonical(repo.as_str()), address];
                    RepoContext::settings_of(&self.operator, &addresses, &mirror, &refs.tip).await?
                }
            };
            let (worker_context, store) = (Arc::clone(self), store.clone());
            let (repo, builds) = (repo.clone(), dir.clone());
            Ok(RepoContext {
                worker_context,
                repo,
                store,
                dir,
                builds,
                forge,
                mirror,
                refs,
                settings,
            })
        })
    }

    pub fn open_forge(
        &self,
        address: &RepoAddress,
        store: &Store,
    ) -> std::result::Result<Arc<dyn Forge>, ForgeError> {
        self.forges.open(address, Arc::new(StoreThrottle(store.clone())))
    }

    /// The model of that name, with the role's effort and reply size.
    pub fn model(&self, name: &str, settings: &Settings, role: ModelRole) -> Result<Model> {
        Ok(Model::new(name, &self.endpoints())?.with_options(crate::model_options(settings, role)))
    }

    /// The model providers' addresses and keys.
    pub fn endpoints(&self) -> Endpoints {
        let Environment { anthropic, openai, .. } = &self.environment;
        Endpoints {
            anthropic_key: anthropic.api_key.clone(),
            anthropic_base_url: anthropic.base_url.as_ref().map(ToString::to_string),
            openai_key: openai.api_key.clone(),
            openai_base_url: openai.base_url.as_ref().map(ToString::to_string),
            redactor: self.environment.redactor(),
        }
    }
}

/// Where the repository is now, which differs from its id after a rename.
async fn address_of(repo: &RepoId, store: &Store) -> Result<RepoAddress> {
    Ok(match RepoAddress::from_canonical(repo.as_str()) {
        RepoAddress::Hosted { .. } => {
            RepoAddress::from_canonical(store.repo(repo).await?.address().as_str())
        }
        plain => plain,
    })
}

/// Shares a forge's rate limits between workers through the store. Store errors are ignored,
/// because the forge then reports the limit itself.
struct StoreThrottle(Store);

#[async_trait]
impl Throttle for StoreThrottle {
    async fn remaining(&self, key: &str) -> Option<Duration> {
        self.0.rate_limited_for(key).await.ok().flatten()
    }

    async fn pause(&self, key: &str, duration: Duration) {
        if let Err(error) = self.0.set_rate_limit(key, duration).await {
            tracing::warn!("cannot share a rate limit with the other workers: {error}");
        }
    }

    async fn share_quota(&self, key: &str, reading: &QuotaReading) {
        let QuotaReading { resource, limit, remaining, period, resets_in } = reading.clone();
        let quota = ForgeQuota { name: key.to_owned(), resource, limit, remaining, resets_in };
        if let Err(error) = self.0.record_quota(&quota, period).await {
            tracing::debug!("cannot share a quota with the other workers: {error}");
        }
    }
}
