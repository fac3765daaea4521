//! What `hedgerow trial` needs of a context: to read a repository's past, and to work on a copy of
//! it without sight of the original.

use std::path::PathBuf;
use std::sync::Arc;

use hedgerow_domain::RepoId;
use hedgerow_forge::RepoAddress;
use hedgerow_settings::Settings;
use hedgerow_store::Store;

use crate::{JobFuture, RepoContext, WorkerContext};

/// What applies to every repository that a trial's workers open.
pub struct TrialRules {
    pub(crate) settings: Settings,
    pub(crate) hidden: Vec<PathBuf>,
}

impl TrialRules {
    /// `settings` replace those that the copy would get. No command can read the `hidden` folders,
    /// whatever `sandbox.read` lists in them.
    pub fn new(mut settings: Settings, hidden: Vec<PathBuf>) -> Self {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or(path.clone());
        let hidden = Vec::from_iter(hidden.iter().map(real));
        settings.sandbox.read.retain(|path| !hidden.iter().any(|it| real(path).starts_with(it)));
        Self { settings, hidden }
    }
}

impl WorkerContext {
    pub fn in_trial(mut self, rules: TrialRules) -> Self {
        self.trial = Some(rules);
        self
    }

    /// As [`Self::open`], for a caller that writes nothing to the repository or its forge.
    pub fn open_to_read<'a>(
        self: &'a Arc<Self>,
        address: &'a RepoAddress,
        store: &'a Store,
    ) -> JobFuture<'a, RepoContext> {
        Box::pin(async move {
            let forge = self.forge_to_read(address, store)?;
            self.open_with(forge, &RepoId::new(address.to_string()), store).await
        })
    }
}
