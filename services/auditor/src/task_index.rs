//! Keeps task names unique. A task's name is also its branch's, and a pull request is never reused.

use std::collections::HashSet;

use hedgerow_context::{RepoContext, Result, task_trailer};
use hedgerow_domain::{BRANCH_PREFIX, CommitId, RepoId, Task};
use hedgerow_formats::find_task_path;
use hedgerow_git::FileEntry;
use hedgerow_store::{Store, TaskFilter};

/// A repository's tasks, oldest first, and every name that is taken.
pub(crate) struct TaskIndex {
    pub tasks: Vec<Task>,
    /// The names of tasks that this version cannot read. Their files must be left alone.
    pub unreadable: HashSet<String>,
    taken: HashSet<String>,
}

impl TaskIndex {
    pub(crate) async fn read(store: &Store, repo: &RepoId) -> Result<Self> {
        let (mut tasks, mut unreadable) = (Vec::new(), HashSet::new());
        for listed in store.tasks(TaskFilter { repo: Some(repo), ..TaskFilter::default() }).await? {
            match listed {
                Ok(task) => tasks.push(task),
                Err(task) => drop(unreadable.insert(task.name)),
            }
        }
        let taken =
            tasks.iter().map(|task| task.name().to_owned()).chain(unreadable.clone()).collect();
        Ok(Self { tasks, unreadable, taken })
    }

    pub(crate) fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_owned());
    }

    /// Reserves the first of `wanted`, `wanted-2`, `wanted-3` and so on that is free in both the
    /// store and the repository. `file` is the task's file on the default branch, if it has one.
    pub(crate) async fn take_name(
        &mut self,
        context: &RepoContext,
        wanted: &str,
        file: Option<&FileEntry>,
    ) -> Result<String> {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while self.taken.contains(&name) || !branch_is_usable(context, &name, file).await? {
            number += 1;
            name = format!("{wanted}-{number}");
        }
        self.reserve(&name);
        Ok(name)
    }
}

/// An existing branch is usable only if it contains work on this same task.
async fn branch_is_usable(
    context: &RepoContext,
    name: &str,
    file: Option<&FileEntry>,
) -> Result<bool> {
    let (branch, refs) = (format!("{BRANCH_PREFIX}{name}"), &context.refs);
    let folder = format!("{branch}/");
    if refs.branches.keys().any(|other| other.starts_with(&folder)) {
        return Ok(false);
    }
    // A task with no file leaves none in the done folder, so a new store has to ask the forge.
    if file.is_none() && context.forge.was_merged(&branch, &refs.default_branch).await? {
        return Ok(false);
    }
    let Some(head) = refs.branches.get(&branch) else { return Ok(true) };
    let Some(file) = file else { return is_unmerged_work_on(context, head, name).await };
    let path = file.path.to_string_lossy();
    let folder = file.path.parent().unwrap_or(&file.path);
    // If the branch has the task's file, whoever made it chose this name on purpose.
    if context.mirror.list_files(head, folder).await?.contains(file)
        || is_unmerged_work_on(context, head, &path).await?
    {
        return Ok(true);
    }
    Ok(context.forge.open_pulls(&branch).await?.iter().any(|pull| {
        pull.branch == branch && find_task_path(&pull.body).ok().flatten().as_deref() == Some(&path)
    }))
}

pub(crate) async fn is_unmerged_work_on(
    context: &RepoContext,
    head: &CommitId,
    reference: &str,
) -> Result<bool> {
    let (mirror, tip) = (&context.mirror, &context.refs.tip);
    Ok(mirror.adds_message_line(head, tip, &task_trailer(reference)).await?
        && !mirror.is_merged_into(head, tip).await?)
}
