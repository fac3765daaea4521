//! The maintained repositories, for `repo list` and the dashboard's fleet page.

use anyhow::Result;
use hedgerow_domain::{AuditSearch, RepoId, plural};
use hedgerow_store::Store;
use jiff::Timestamp;
use serde::Serialize;

/// A maintained repository, and the state of its audits.
#[derive(Serialize)]
pub struct RepoView {
    pub repo: RepoId,
    /// `None` until the repository has been read.
    pub default_branch: Option<String>,
    pub paused: bool,
    pub auditing: bool,
    pub last_audit: Option<Timestamp>,
    /// Why the repository is stopped, cannot be read, or was not fully audited.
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

pub async fn maintained(store: &Store) -> Result<Vec<RepoView>> {
    let mut views = Vec::new();
    for repo in store.repos().await?.into_iter().filter(|repo| repo.tended) {
        let audit = store.audit(&repo.id).await?;
        let searches = audit.outcome.iter().flat_map(|it| it.searches.clone()).collect();
        let failed_detector = audit.outcome.and_then(|outcome| outcome.failures.into_iter().next());
        let trouble = repo.stopped.or(repo.trouble.map(|trouble| trouble.reason));
        views.push(RepoView {
            repo: repo.id,
            default_branch: repo.default_branch,
            paused: repo.paused,
            auditing: audit.running,
            last_audit: audit.requested_at,
            trouble: trouble.or(audit.trouble).or(failed_detector),
            searches,
        });
    }
    Ok(views)
}
