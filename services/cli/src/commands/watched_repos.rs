//! Which repositories a `run REPO --watch` maintains.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use hedgerow_domain::{Repo, RepoId};
use hedgerow_store::{JobScope, Store};
use tokio::sync::watch;

use crate::error::Result;

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

/// Those that the command line names, and those of `repo add`. A repository that only an earlier
/// `run` added is left alone.
pub(super) struct WatchedRepos {
    named: Vec<RepoId>,
    named_organisations: BTreeSet<RepoId>,
    /// Whether to take only what is named.
    is_strict: bool,
    current: watch::Sender<Vec<RepoId>>,
}

impl WatchedRepos {
    pub fn new(named: Vec<RepoId>, named_organisations: BTreeSet<RepoId>, is_strict: bool) -> Self {
        Self { named, named_organisations, is_strict, current: watch::Sender::default() }
    }

    pub async fn refresh(&self, store: &Store) -> Result<()> {
        let mut organisations =
            Vec::from_iter(store.organisations().await?.into_iter().map(|it| it.id));
        organisations.retain(|id| !self.is_strict || self.named_organisations.contains(id));
        let is_watched = |repo: &Repo| {
            self.named.contains(&repo.id)
                || organisations.iter().any(|it| it.covers(repo.address()))
                || (repo.membership.is_kept && !self.is_strict)
        };
        let repos = store.repos().await?.into_iter().filter(|it| it.tended && is_watched(it));
        let repos = Vec::from_iter(repos.map(|repo| repo.id));
        self.current.send_replace([repos, organisations].concat());
        Ok(())
    }

    pub fn scope(&self) -> JobScope {
        JobScope::Changing(self.current.subscribe())
    }

    /// Refreshes whenever a repository or an organisation changes. The workers already report an
    /// outage of the database.
    pub async fn keep_current(&self, store: &Store) -> Infallible {
        let mut read_at = None;
        loop {
            tokio::time::sleep(REFRESH_INTERVAL).await;
            let token = store.repos_change_token().await.ok();
            if token != read_at && self.refresh(store).await.is_ok() {
                read_at = token;
            }
        }
    }
}
