//! Removes what a merged task leaves on the forge: its branches, and the labels that ask for work.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{LABELS, Task, TaskOrigin};
use hedgerow_forge::ForgeError;

/// The one label that stays true after a merge.
const KEPT_LABEL: &str = "review-passed";

pub(crate) async fn remove(task: &Task, context: &RepoContext) -> Result<()> {
    let Some((pull, head)) = task.pull.as_ref().zip(task.commit()) else { return Ok(()) };
    let outdated = LABELS.into_iter().filter(|label| *label != KEPT_LABEL).map(str::to_owned);
    unless_refused(context.forge.remove_labels(pull.number, &Vec::from_iter(outdated)).await)?;
    let is_a_persons = matches!(task.identity.origin, TaskOrigin::Adopted { .. });
    if !is_a_persons && context.refs.branches.contains_key(&task.branch()) {
        unless_refused(context.forge.delete_branch(&context.mirror, &task.branch(), head).await)?;
    }
    Ok(())
}

/// Deletes the branch of cleanup's own pull request, once that is merged. It stays if it has a
/// change that the default branch lacks, as when a person pushed after the merge.
pub(crate) async fn remove_own_branch(context: &RepoContext, branch: &str) -> Result<()> {
    let Some(head) = context.refs.branches.get(branch) else { return Ok(()) };
    if context.forge.was_merged(branch, &context.refs.default_branch).await?
        && context.mirror.is_merged_into(head, &context.refs.tip).await?
    {
        unless_refused(context.forge.delete_branch(&context.mirror, branch, head).await)?;
    }
    Ok(())
}

/// A leftover does no harm, so a refusal does not keep the task from ending.
fn unless_refused(result: std::result::Result<(), ForgeError>) -> Result<()> {
    match result {
        Err(ForgeError::Denied(cause) | ForgeError::Rejected(cause)) => {
            tracing::warn!("a merged task's label or branch stays on the forge: {cause}");
            Ok(())
        }
        result => Ok(result?),
    }
}
