//! Records the state in which a conversation starts, so that it can be rerun.

use std::path::Path;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{AgentRole, BlobId, CommitId, ConversationStart, Task};
use hedgerow_git::Workspace;
use hedgerow_settings::ModelRole;

/// The file in the workspace that contains a revision's feedback. It is never committed.
pub const FEEDBACK_FILE: &str = "pr_review_feedback.txt";

/// With no `workspace`, the agent sees the task's head, or else the default branch.
pub(crate) async fn conversation_start(
    context: &RepoContext,
    task: &Task,
    role: ModelRole,
    workspace: Option<&Workspace>,
) -> Result<ConversationStart> {
    let tip = context.refs.tip.clone();
    let base = task.head.as_ref().map_or(&tip, |head| &head.base).clone();
    let patch = match workspace {
        Some(workspace) => patch_to(context, workspace, &base).await?,
        None => task.head.as_ref().map(|head| head.patch.clone()),
    };
    let speaker = speaker_of(role);
    let review = &context.settings.action_review;
    let (action_review, strictness) = (review.enabled, review.strictness.as_str().to_owned());
    Ok(ConversationStart { speaker, tip, base, patch, action_review, strictness })
}

pub(crate) fn speaker_of(role: ModelRole) -> AgentRole {
    match role {
        ModelRole::Gardener => AgentRole::Gardener,
        ModelRole::Reviewer => AgentRole::Reviewer,
        ModelRole::Planner | ModelRole::Auditor | ModelRole::ActionReview => AgentRole::Planner,
    }
}

async fn patch_to(
    context: &RepoContext,
    workspace: &Workspace,
    base: &CommitId,
) -> Result<Option<BlobId>> {
    let tree = workspace.snapshot(|path| path == Path::new(FEEDBACK_FILE)).await?;
    if tree == context.mirror.tree_of(base).await? {
        return Ok(None);
    }
    Ok(Some(context.put_patch(base, &tree).await?))
}
