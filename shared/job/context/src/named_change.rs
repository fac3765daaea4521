//! Opens a repository for a change that a person names, which belongs to no task.

use std::sync::Arc;

use hedgerow_domain::RepoId;
use hedgerow_forge::{Forge, ForgeError, PROVIDERS, RepoAddress};
use hedgerow_git::{ChangeSpec, Mirror, NamedChange};
use hedgerow_sandbox::Runner;
use hedgerow_store::Store;

use crate::caches::{CacheFolder, PROVE};
use crate::worker_context::MIRROR_FOLDER;
use crate::{CheckPurpose, Checker, JobFuture, ProgressSink, RepoContext, WorkerContext};

impl WorkerContext {
    /// Fetches the change. Its base plays the default branch, and supplies the settings.
    pub fn open_change<'a>(
        self: &'a Arc<Self>,
        address: &'a RepoAddress,
        store: &'a Store,
        spec: &'a ChangeSpec<'a>,
    ) -> JobFuture<'a, (RepoContext, NamedChange)> {
        Box::pin(async move {
            let forge = self.forge_to_read(address, store)?;
            let repo = RepoId::new(address.to_string());
            // Any commit can be the base here, so the mirror and the slots are not the workers'.
            let dir = CacheFolder::open(&self.environment.home, &repo, Some(PROVE)).await?;
            let mut mirror = Mirror::open(Runner::default(), dir.join(MIRROR_FOLDER)).await?;
            let change = mirror.fetch_change(&forge.remote().await?, spec).await?;
            let refs = change.refs.clone();
            let settings =
                RepoContext::settings_at(&self.operator, address, &mirror, &refs.tip).await?;
            let context = RepoContext {
                worker_context: Arc::clone(self),
                store: store.clone(),
                builds: dir.clone(),
                repo,
                dir,
                forge,
                mirror,
                refs,
                settings,
            };
            Ok((context, change))
        })
    }

    /// Nothing is written, so a public repository needs no token.
    pub(crate) fn forge_to_read(
        &self,
        address: &RepoAddress,
        store: &Store,
    ) -> Result<Arc<dyn Forge>, ForgeError> {
        match (self.open_forge(address, store), self.clone_url(address)) {
            (Err(ForgeError::Denied(_)), Some(url)) => {
                self.open_forge(&RepoAddress::Git(url), store)
            }
            (opened, _) => opened,
        }
    }

    fn clone_url(&self, address: &RepoAddress) -> Option<String> {
        let RepoAddress::Hosted { kind, slug } = address else { return None };
        let site = PROVIDERS.iter().find(|it| it.id() == *kind)?.web_url(&self.environment)?;
        Some(format!("{}/{slug}.git", site.as_str().trim_end_matches('/')))
    }
}

impl RepoContext {
    /// A checker on the change's merge base. Every check gets a baseline, and no model is asked.
    pub fn checker_of<'a>(
        &'a self,
        change: &'a NamedChange,
        progress: ProgressSink<'a>,
    ) -> JobFuture<'a, Checker<'a>> {
        Box::pin(async move {
            let _lock = self.lock_baseline(progress).await?;
            let planned = self.plan().await?;
            self.checker_for(planned, &change.merge_base, CheckPurpose::Audit, progress).await
        })
    }
}
