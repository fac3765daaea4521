//! What holds work back from outside a task's own history.

use std::collections::BTreeSet;

use anyhow::Result;
use hedgerow_domain::{Repo, RepoId, Stream, Task};
use hedgerow_store::{Store, WorkerView};

use super::quoted;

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

    pub(super) fn on(&self, id: &RepoId) -> Option<String> {
        let place = quoted(id.as_str());
        match self.repos.iter().find(|repo| repo.id == *id) {
            _ if self.imported.contains(&Stream::Repo(id.clone())) => {
                Some(format!("Imported, and held until `hedgerow release --repo {place}`."))
            }
            _ if self.everything => Some("Paused, until `hedgerow resume`.".to_owned()),
            Some(repo) if repo.paused => Some(format!("Paused, until `hedgerow resume {place}`.")),
            Some(repo) if !repo.tended => {
                Some(format!("Not tended, until `hedgerow repo add {place}`."))
            }
            _ => None,
        }
    }

    pub(crate) fn reason_for(&self, task: &Task) -> Option<String> {
        let is_held =
            |stream| (task.job().is_some() || !task.is_over()) && self.imported.contains(&stream);
        if is_held(Stream::Task(task.id.clone())) {
            return Some(format!(
                "Imported, and held until `hedgerow release {}`.",
                quoted(task.name())
            ));
        }
        let stands_still =
            task.job().is_some() || is_held(Stream::Repo(task.identity.repo.clone()));
        let pause = stands_still.then(|| self.on(&task.identity.repo)).flatten();
        pause.or_else(|| self.lack_of_workers(task))
    }

    /// If there are workers for the task's job, and none of them claims.
    fn lack_of_workers(&self, task: &Task) -> Option<String> {
        let role = task.job()?.role;
        let mut workers = self.workers.iter().filter(|worker| worker.role == role);
        let first = workers.clone().next()?;
        let trouble = first.trouble.as_ref().filter(|_| workers.all(|it| it.trouble.is_some()))?;
        Some(format!("{} on {}: {trouble}", first.name, first.host))
    }
}
