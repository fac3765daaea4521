//! Reasons for a task not to progress that are not in its own history.

use std::collections::BTreeSet;

use anyhow::Result;
use hedgerow_domain::{Repo, RepoId, Stream, Task};
use hedgerow_store::{Store, WorkerView};

use super::quoted;

/// A snapshot of everything outside a task that can stop it: pauses, repositories that are not
/// maintained, imports that are not released, and workers that cannot claim jobs.
pub struct Pauses {
    everything: bool,
    repos: Vec<Repo>,
    imported: BTreeSet<Stream>,
    workers: Vec<WorkerView>,
}

impl Pauses {
    pub async fn read(store: &Store) -> Result<Self> {
        Ok(Self {
            everything: store.fleet().await?.paused,
            repos: store.halted_repos().await?,
            imported: store.held_imports().await?,
            workers: store.workers().await?,
        })
    }

    /// Why no work is done on the repository, if that is so.
    pub(super) fn reason_for_repo(&self, id: &RepoId) -> Option<String> {
        let place = quoted(id.as_str());
        match self.repos.iter().find(|repo| repo.id == *id) {
            _ if self.imported.contains(&Stream::Repo(id.clone())) => {
                Some(format!("Imported, and waiting for `hedgerow release --repo {place}`."))
            }
            _ if self.everything => Some("Paused, until `hedgerow resume`.".to_owned()),
            Some(repo) if repo.paused => Some(format!(
                "Paused, until `hedgerow resume {}`.",
                quoted(repo.address().as_str())
            )),
            Some(repo) if !repo.tended => {
                let why = repo.membership.removed_for.filter(|_| !repo.was_removed_by_hand());
                let why = why.map(|reason| format!(" ({reason})")).unwrap_or_default();
                let place = quoted(repo.address().as_str());
                Some(format!("Not maintained{why}, until `hedgerow repo add {place}`."))
            }
            _ => None,
        }
    }

    /// Why no work is done on the task, if that is so.
    pub(crate) fn reason_for(&self, task: &Task) -> Option<String> {
        let is_unreleased =
            |stream| (task.job().is_some() || !task.is_over()) && self.imported.contains(&stream);
        if is_unreleased(Stream::Task(task.id.clone())) {
            return Some(format!(
                "Imported, and waiting for `hedgerow release {}`.",
                quoted(task.name())
            ));
        }
        let is_affected =
            task.job().is_some() || is_unreleased(Stream::Repo(task.identity.repo.clone()));
        let pause = is_affected.then(|| self.reason_for_repo(&task.identity.repo)).flatten();
        pause.or_else(|| self.worker_problem(task))
    }

    /// The first worker's problem, if the task's job has workers and none of them can claim it.
    fn worker_problem(&self, task: &Task) -> Option<String> {
        let role = task.job()?.role;
        let mut workers = self.workers.iter().filter(|worker| worker.role == role);
        let first = workers.clone().next()?;
        let trouble = first.trouble.as_ref().filter(|_| workers.all(|it| it.trouble.is_some()))?;
        Some(format!("{} on {}: {trouble}", first.name, first.host))
    }
}
