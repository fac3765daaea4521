//! Issues as a source of tasks.
//!
//! - `start` files a task for an issue that a writer started, with the text that `pinned_text` makes.
//! - `follow` passes on what writers do on the issue afterwards.
//! - `standing` keeps the repository's one overview issue up to date.

mod follow;
mod pinned_text;
mod standing;
mod start;

pub(crate) use follow::follow;
use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::Task;
use hedgerow_forge::{AuthorRole, IssueStart, Post};
use hedgerow_formats::SlashCommand;
use hedgerow_runtime::ClaimedJob;
pub(crate) use standing::update_standing_issue;

use crate::deferred_error::DeferredError;
use crate::task_index::TaskIndex;

/// Returns writers' commands on pull requests, which the forge lists with those on issues.
pub(crate) async fn poll(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    deferred: &mut DeferredError,
) -> Result<Vec<IssueStart>> {
    for task in index.tasks.iter().filter(|task| task.issue().is_some() && !task.is_over()) {
        deferred.defer(task.name(), follow(job, context, &task.id).await)?;
    }
    let mut on_pulls = Vec::new();
    let started = start::start_all(job, context, index, &mut on_pulls, deferred).await;
    deferred.defer("the issues", started).map(|()| on_pulls)
}

pub(crate) fn command_in(post: &Post) -> Option<SlashCommand> {
    SlashCommand::of(&post.body).filter(|_| post.role == AuthorRole::Writer)
}

/// Whether the label event or comment was pinned with the task, or has been handled since.
pub(crate) fn has_heard(task: &Task, id: &str) -> bool {
    let pinned = task.issue().map(|issue| &issue.heard).or(task.repair().map(|it| &it.heard));
    let was_pinned = pinned.is_some_and(|heard| heard.iter().any(|it| it == id));
    was_pinned || task.heard.contains(id)
}
