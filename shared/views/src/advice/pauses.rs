//! What holds work back from outside a task's own history.

use std::collections::BTreeSet;

use anyhow::Result;
use hedgerow_domain::{Repo, RepoId, Stream, Task};
use hedgerow_store::Store;

use super::quoted;

pub struct Pauses {
    everything: bool,
    repos: Vec<Repo>,
    imported: BTreeSet<Stream>,
}

impl Pauses {
    pub async fn read(store: &Store) -> Result<Self> {
        Ok(Self {
            everything: store.fleet().await?.paused,
            repos: store.halted_repos().await?,
            imported: store.held_imports().await?,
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
        stands_still.then(|| self.on(&task.identity.repo)).flatten()
    }
}
