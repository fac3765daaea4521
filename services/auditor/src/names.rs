//! Keeps task names unique. A name is a branch, and a branch's pull request is never reused.

use std::collections::HashSet;

use hedgerow_domain::{RepoId, Task};
use hedgerow_site::Result;
use hedgerow_store::{Store, TaskFilter};

/// A repository's tasks, oldest first, and every name that is spoken for.
pub(crate) struct Roster {
    pub tasks: Vec<Task>,
    /// Of tasks that this program cannot read. Their files must be left alone.
    pub parked: HashSet<String>,
    taken: HashSet<String>,
}

impl Roster {
    pub(crate) async fn read(store: &Store, repo: &RepoId) -> Result<Self> {
        let (mut tasks, mut parked) = (Vec::new(), HashSet::new());
        for listed in store.tasks(TaskFilter { repo: Some(repo), ..TaskFilter::default() }).await? {
            match listed {
                Ok(task) => tasks.push(task),
                Err(unreadable) => drop(parked.insert(unreadable.name)),
            }
        }
        let taken = tasks.iter().map(|task| task.name().to_owned()).chain(parked.clone()).collect();
        Ok(Self { tasks, parked, taken })
    }

    /// Whether the name was free.
    pub(crate) fn reserve(&mut self, name: &str) -> bool {
        self.taken.insert(name.to_owned())
    }

    /// `wanted`, or the first of `wanted-2`, `wanted-3` and so on that is free.
    pub(crate) fn take_name(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !self.reserve(&name) {
            number += 1;
            name = format!("{wanted}-{number}");
        }
        name
    }
}
