//! The maintained repositories, for `repo list` and the dashboard's fleet page.

use anyhow::Result;
use hedgerow_domain::{Audit, AuditSearch, PendingRemoval, Repo, RepoId, plural};
use hedgerow_store::Store;
use jiff::Timestamp;
use serde::Serialize;

/// A maintained repository, and the state of its audits.
#[derive(Serialize)]
pub struct RepoView {
    /// Its name in the log: the address at which it was first added.
    pub repo: RepoId,
    /// Where it is now.
    pub address: RepoId,
    /// The organisation that added it, unless a person did.
    pub added_by: Option<RepoId>,
    /// `None` until the repository has been read.
    pub default_branch: Option<String>,
    pub paused: bool,
    pub auditing: bool,
    pub last_audit: Option<Timestamp>,
    /// Why the repository is stopped, will be removed, cannot be read, or was not fully audited.
    pub trouble: Option<String>,
    /// What each detector and source did in the last audit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub searches: Vec<AuditSearch>,
}

/// A sentence on what one detector or source did.
pub fn search_summary(search: &AuditSearch) -> String {
    let AuditSearch { detector, looked_for, proposed, .. } = search;
    let tasks = if proposed.is_empty() { "no task".into() } else { plural(proposed.len(), "task") };
    match looked_for.is_empty() {
        true => format!("{detector}: {tasks}."),
        false => format!("{detector} looked for {looked_for}: {tasks}."),
    }
}

/// Sorted by address. It takes two queries.
pub async fn maintained(store: &Store) -> Result<Vec<RepoView>> {
    Ok(with_states(store).await?.into_iter().map(|(view, _)| view).collect())
}

pub(crate) async fn with_states(store: &Store) -> Result<Vec<(RepoView, Repo)>> {
    let (mut repos, mut audits) = (store.repos().await?, store.audits().await?);
    repos.retain(|repo| repo.tended);
    repos.sort_by(|a, b| a.address().cmp(b.address()));
    let with_view = |repo: Repo| {
        let audit = audits.remove(&repo.id).unwrap_or_else(|| Audit::new(repo.id.clone()));
        (view(&repo, audit), repo)
    };
    Ok(repos.into_iter().map(with_view).collect())
}

fn view(repo: &Repo, audit: Audit) -> RepoView {
    let searches = audit.outcome.iter().flat_map(|it| it.searches.clone()).collect();
    let failed_detector = audit.outcome.and_then(|outcome| outcome.failures.into_iter().next());
    let removal = repo.membership.pending_removal.map(|PendingRemoval { reason, due }| {
        format!("It is {reason}, and will be removed if that lasts past {due:.0}.")
    });
    let unread = repo.trouble.as_ref().map(|trouble| trouble.reason.clone());
    let troubles = [removal, repo.stopped.clone(), unread, audit.trouble, failed_detector];
    RepoView {
        repo: repo.id.clone(),
        address: repo.address().clone(),
        added_by: repo.membership.added_by.clone(),
        default_branch: repo.default_branch.clone(),
        paused: repo.paused,
        auditing: audit.running,
        last_audit: audit.requested_at,
        trouble: troubles.into_iter().flatten().next(),
        searches,
    }
}
