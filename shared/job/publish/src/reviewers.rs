//! Chooses whom to ask for a review.

use std::path::Path;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{Task, TaskOrigin};

/// The code owners of the changed files, or else whoever filed the task. There are none except when
/// the pull request becomes ready.
pub(crate) async fn of(context: &RepoContext, task: &Task) -> Result<Vec<String>> {
    let becomes_ready = !task.wants_draft() && task.pull.as_ref().is_none_or(|pull| pull.draft);
    let is_wanted = becomes_ready && context.settings.pull_request.request_reviews;
    let Some(head) = task.head.as_ref().filter(|_| is_wanted) else { return Ok(Vec::new()) };
    let mut owners = context.code_owners(head).await?;
    if owners.is_empty() {
        owners.extend(filer(context, task).await?);
    }
    // The API takes no email address. GitHub itself asks such an owner.
    owners.retain(|owner| !owner.contains('@'));
    Ok(owners)
}

async fn filer(context: &RepoContext, task: &Task) -> Result<Option<String>> {
    Ok(match &task.identity.origin {
        TaskOrigin::Issue(issue) => Some(issue.started_by.clone()),
        TaskOrigin::Repair(repair) => repair.started_by.clone(),
        TaskOrigin::Backlog => last_editor(context, &task.identity.path).await?,
        TaskOrigin::Scheduled { file, .. } => last_editor(context, file).await?,
        // A pull request's own author cannot review it, and a name on the command line or the
        // dashboard is not an account on the forge.
        TaskOrigin::Audit(_) | TaskOrigin::Adopted { .. } | TaskOrigin::Direct { .. } => None,
    })
}

async fn last_editor(context: &RepoContext, path: &str) -> Result<Option<String>> {
    match context.mirror.last_change_to(Path::new(path), &context.refs.tip, None).await? {
        Some(commit) => Ok(context.forge.commit_author(&commit).await?),
        None => Ok(None),
    }
}
