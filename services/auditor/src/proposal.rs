//! The pull request in which a person approves an audit's tasks.

use hedgerow_context::{RepoContext, Result, Subject};
use hedgerow_domain::{Audit, AuditCommand, AuditReport, Command, OpenProposal, Proposal, plural};
use hedgerow_forge::{DesiredPullRequest, PullRequestState};
use hedgerow_formats::{code_span, escape_line};
use hedgerow_git::TreeEdit;
use hedgerow_runtime::{ClaimedJob, JobExit};

pub(crate) async fn open(job: &ClaimedJob, context: &RepoContext) -> Result<()> {
    job.set_activity("proposing tasks");
    let proposal = context.store.audit(job.repo()).await?.proposal.ok_or(JobExit::Over)?;
    let (mut edits, mut list) = (Vec::new(), String::new());
    for id in &proposal.tasks {
        let task = context.store.task(id).await?;
        let path = &task.identity.path;
        list += &format!("- {} ({})\n", escape_line(task.title()), code_span(path));
        edits.push(TreeEdit::Write {
            path: path.into(),
            contents: context.task_text(&task).await?.into_bytes(),
        });
    }
    let settings = &context.settings.pull_request;
    let title = format!("Propose {} for the gardener", plural(edits.len(), "task"));
    let commit = match context.refs.branches.get(&proposal.branch) {
        // An earlier attempt pushed it, as one commit.
        Some(pushed) => match context.mirror.first_parent(pushed).await? {
            Some(base) => context.replay_if_base_dropped(&proposal.branch, &base, pushed).await?,
            None => pushed.clone(),
        },
        None => {
            context.require_creatable_branch(&proposal.branch)?;
            let message = context.commit_message(Subject::chore(&title, "audit"), "", "").await?;
            let commit = context.commit_on_tip(&edits, &message).await?;
            context.push(&proposal.branch, &commit, None).await??;
            commit
        }
    };
    let wanted = DesiredPullRequest {
        branch: proposal.branch,
        base: context.refs.default_branch.clone(),
        title: context.pull_request_title(Subject::chore(&title, "audit")).await?,
        body: format!(
            "An audit found this work:\n\n{list}\nMerge this to start it: each task then gets a \
             pull request of its own. Delete a file here to turn that task down, or close this to \
             turn down all of them. What you turn down is not proposed again.\n"
        ),
        labels: settings.labels.clone(),
        ..DesiredPullRequest::default()
    };
    let url = context.forge.publish(&wanted).await?.and_then(|pull| pull.url);
    let head = context.head_of(&commit).await?;
    Ok(job.finish_audit(AuditReport::Opened(OpenProposal { head, url })).await?)
}

/// Replays the open proposal if a force-push dropped its base from the default branch.
pub(crate) async fn replay_if_rewritten(
    job: &ClaimedJob,
    context: &RepoContext,
    audit: &Audit,
) -> Result<()> {
    let Some(Proposal { branch, opened: Some(opened), .. }) = &audit.proposal else {
        return Ok(());
    };
    let Some(now) = context.refs.branches.get(branch) else { return Ok(()) };
    // If the branch has moved it may have a newer base, which must be recorded.
    if *now == opened.head.commit && !context.has_dropped_base_of(&opened.head).await? {
        return Ok(());
    }
    let now = context.replay_if_base_dropped(branch, &opened.head.base, now).await?;
    let rebase =
        AuditCommand::Rebase { branch: branch.clone(), head: context.head_of(&now).await? };
    Ok(job.send_if_current(Command::Audit(job.repo().clone(), rebase)).await?)
}

/// If the proposal was merged or closed, returns the command to send after the backlog has been
/// read.
pub(crate) async fn settlement(
    context: &mut RepoContext,
    audit: &Audit,
) -> Result<Option<AuditCommand>> {
    let Some(proposal) = &audit.proposal else { return Ok(None) };
    let Some(opened) = &proposal.opened else { return Ok(None) };
    let reason = match context.pull_request_state(&proposal.branch, None, &opened.head).await? {
        PullRequestState::Open => return Ok(None),
        PullRequestState::Closed { .. } => "The proposal was closed without being merged.",
        PullRequestState::Merged => {
            // The merge may have come after the fetch, and its files must be seen first.
            context.refresh().await?;
            "The proposal was merged without this task's file."
        }
    };
    Ok(Some(AuditCommand::Settle { branch: proposal.branch.clone(), reason: reason.to_owned() }))
}
