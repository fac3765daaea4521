//! Issues as a source of tasks.
//!
//! - `start` files a task for an issue that a writer started, with the text that `pinned_text` makes.
//! - `follow` passes on what writers do on the issue afterwards.
//! - `standing` keeps the repository's one overview issue up to date.

mod follow;
mod pinned_text;
mod standing;
mod start;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::Task;
use hedgerow_forge::{AuthorRole, Post};
use hedgerow_formats::SlashCommand;
use hedgerow_runtime::ClaimedJob;
pub(crate) use standing::update_standing_issue;

use crate::deferred_error::DeferredError;
use crate::task_index::TaskIndex;

pub(crate) async fn poll(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    deferred: &mut DeferredError,
) -> Result<()> {
    for task in index.tasks.iter().filter(|task| task.issue().is_some() && !task.is_over()) {
        deferred.defer(task.name(), follow::follow(job, context, &task.id).await)?;
    }
    let started = start::start_all(job, context, index, deferred).await;
    deferred.defer("the issues", started)
}

fn command_in(post: &Post) -> Option<SlashCommand> {
    SlashCommand::of(&post.body).filter(|_| post.role == AuthorRole::Writer)
}

/// Whether the label event or comment was pinned with the task, or has been handled since.
fn has_heard(task: &Task, id: &str) -> bool {
    let was_pinned = task.issue().is_some_and(|issue| issue.heard.iter().any(|it| it == id));
    was_pinned || task.heard.contains(id)
}
