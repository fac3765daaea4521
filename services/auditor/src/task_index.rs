//! The tasks that a poll needs, and the names that are taken. A task's name is also its branch's,
//! and a pull request is never reused.

use std::collections::HashSet;

use hedgerow_context::{RepoContext, Result, task_trailer};
use hedgerow_domain::{BRANCH_PREFIX, CommitId, RepoId, Task};
use hedgerow_formats::{DONE_DIR, find_task_path, task_name};
use hedgerow_git::FileEntry;
use hedgerow_store::{Store, TaskLookup};

/// Plain git has no list of what changed lately, so each poll compares this many tasks' branches.
pub(crate) const MAX_CLOSED_BRANCHES: u16 = 10;

/// A repository's unfinished tasks and its latest closed ones, oldest first. Other finished tasks
/// may be many, so whoever needs one must first ask for it with [`Self::include`].
pub(crate) struct TaskIndex {
    pub tasks: Vec<Task>,
    /// The names of tasks that this version cannot read. Their files must be left alone.
    pub unreadable: HashSet<String>,
    store: Store,
    repo: RepoId,
    reserved: HashSet<String>,
    has_done_names: bool,
}

impl TaskIndex {
    pub(crate) async fn read(store: &Store, repo: &RepoId) -> Result<Self> {
        Self::of(store, repo, TaskLookup::Unfinished).await
    }

    /// Leaves out the queue, which may be long. A queued task has no branch that a poll could miss,
    /// so it can be included after the fetch has shown that there is something to do.
    pub(crate) async fn without_queue(store: &Store, repo: &RepoId) -> Result<Self> {
        Self::of(store, repo, TaskLookup::UnfinishedButNotQueued).await
    }

    async fn of(store: &Store, repo: &RepoId, unfinished: TaskLookup<'_>) -> Result<Self> {
        let mut index = Self {
            tasks: Vec::new(),
            unreadable: HashSet::new(),
            store: store.clone(),
            repo: repo.clone(),
            reserved: HashSet::new(),
            has_done_names: false,
        };
        index.include(unfinished).await?;
        index.include(TaskLookup::LatestClosed(MAX_CLOSED_BRANCHES)).await?;
        Ok(index)
    }

    /// Adds the matching tasks. One that is here already stays as it was read, so that it is never
    /// newer than the poll's refs.
    pub(crate) async fn include(&mut self, lookup: TaskLookup<'_>) -> Result<()> {
        let found = self.store.find_tasks(&self.repo, lookup).await?;
        if found.is_empty() {
            return Ok(());
        }
        let known: HashSet<_> = self.tasks.iter().map(|task| &task.id).collect();
        let mut new = Vec::new();
        for listed in found {
            match listed {
                Ok(task) if known.contains(&task.id) => {}
                Ok(task) => new.push(task),
                Err(task) => drop(self.unreadable.insert(task.name)),
            }
        }
        self.tasks.append(&mut new);
        self.tasks.sort_by(|a, b| (a.filed_at, a.name()).cmp(&(b.filed_at, b.name())));
        Ok(())
    }

    /// Adds the queued tasks, and those that have left the queue since the index was read. One that
    /// has pushed by now is left for the next poll, because its branch may be newer than the refs.
    pub(crate) async fn include_queue(&mut self) -> Result<()> {
        let earlier: HashSet<_> = self.tasks.iter().map(|task| task.id.clone()).collect();
        self.include(TaskLookup::Unfinished).await?;
        self.tasks.retain(|task| task.head.is_none() || earlier.contains(&task.id));
        Ok(())
    }

    /// Adds the tasks that own any of these branches.
    pub(crate) async fn include_owners(&mut self, branches: &[&str]) -> Result<()> {
        let known: HashSet<_> = self.tasks.iter().map(Task::name).collect();
        let names = branches.iter().filter_map(|branch| branch.strip_prefix(BRANCH_PREFIX));
        let names = Vec::from_iter(names.filter(|name| !known.contains(name)).map(str::to_owned));
        self.include(TaskLookup::Named(&names)).await
    }

    pub(crate) fn reserve(&mut self, name: &str) {
        self.reserved.insert(name.to_owned());
    }

    /// Reserves the names in the done folder. A new store does not know those tasks, and their
    /// branches have merged pull requests.
    pub(crate) async fn reserve_done_names(&mut self, context: &RepoContext) -> Result<()> {
        if !self.has_done_names {
            for done in context.mirror.list_files(&context.refs.tip, DONE_DIR).await? {
                self.reserve(&task_name(&done.path.to_string_lossy()));
            }
            self.has_done_names = true;
        }
        Ok(())
    }

    async fn is_taken(&self, name: &String) -> Result<bool> {
        let named = TaskLookup::Named(std::slice::from_ref(name));
        Ok(self.reserved.contains(name)
            || !self.store.find_tasks(&self.repo, named).await?.is_empty())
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
        while self.is_taken(&name).await? || !branch_is_usable(context, &name, file).await? {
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
