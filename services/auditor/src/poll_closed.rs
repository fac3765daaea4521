//! Follows pull requests that a person has closed: what they said on closing, and whether they
//! then reopened or merged it.

use std::time::Duration;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{BRANCH_PREFIX, ForgeObservation, Task, UserCommand};
use hedgerow_forge::{PullRequestState, RecentPullRequest};
use hedgerow_formats::{SlashCommand, pattern};
use hedgerow_runtime::ClaimedJob;
use hedgerow_store::TaskLookup;

use crate::deferred_error::DeferredError;
use crate::poll_comments;
use crate::poll_pull_requests::send_observation;
use crate::request_text::{guidance, is_request};
use crate::task_index::MAX_CLOSED_BRANCHES;

/// A plain comment is about the closing if it was written this soon before or after it.
const BEFORE_CLOSING: Duration = Duration::from_mins(10);
const AFTER_CLOSING: Duration = Duration::from_hours(1);
/// The comments are read for this long after the pull request last changed.
const READ_FOR: Duration = Duration::from_hours(7 * 24);

/// `closed` has the latest closed tasks, oldest first. `known` has all that this poll has read.
pub(crate) async fn poll_all(
    job: &ClaimedJob,
    context: &RepoContext,
    (closed, known): (&[Task], &[Task]),
    deferred: &mut DeferredError,
) -> Result<()> {
    let pulls = closed.iter().rev().filter_map(|task| Some((task, task.pull.as_ref()?)));
    let (hosted, plain): (Vec<_>, Vec<_>) = pulls.partition(|(_, pull)| pull.url.is_some());
    for (task, _) in plain.into_iter().take(MAX_CLOSED_BRANCHES.into()) {
        deferred.defer(task.name(), poll_branch(job, context, task).await)?;
    }
    if hosted.is_empty() {
        return Ok(());
    }
    let recent = context.forge.recent_pulls(BRANCH_PREFIX).await?;
    let was_read = |number: &u64| {
        known.iter().filter_map(|it| it.pull.as_ref()).any(|it| it.number == *number)
    };
    let unread = Vec::from_iter(recent.iter().map(|it| it.number).filter(|it| !was_read(it)));
    let older = context.store.find_tasks(&context.repo, TaskLookup::Closed(&unread)).await?;
    let older = older.iter().flatten().filter(|task| known.iter().all(|it| it.id != task.id));
    let older = Vec::from_iter(older.filter_map(|task| Some((task, task.pull.as_ref()?))));
    for (task, pull) in hosted.into_iter().chain(older) {
        if let Some(pull) = recent.iter().find(|it| it.number == pull.number) {
            deferred.defer(task.name(), poll_pull(job, context, task, pull).await)?;
        }
    }
    Ok(())
}

async fn poll_branch(job: &ClaimedJob, context: &RepoContext, task: &Task) -> Result<()> {
    let Some(head) = &task.head else { return Ok(()) };
    if context.has_dropped_base_of(head).await? {
        return Ok(());
    }
    let observation = match context.observe_branch(task).await? {
        Some(ForgeObservation::Closed { .. }) => return Ok(()),
        Some(ForgeObservation::Merged) => ForgeObservation::Merged,
        _ => ForgeObservation::Reopened,
    };
    send_observation(job, task, observation).await
}

async fn poll_pull(
    job: &ClaimedJob,
    context: &RepoContext,
    task: &Task,
    pull: &RecentPullRequest,
) -> Result<()> {
    let observation = match pull.state {
        PullRequestState::Merged => ForgeObservation::Merged,
        // A task also counts as closed while its pull request is open without a branch.
        PullRequestState::Open => match context.observe_branch(task).await? {
            Some(ForgeObservation::Closed { .. }) => return Ok(()),
            _ => ForgeObservation::Reopened,
        },
        PullRequestState::Closed { .. } => return hear_remark(job, context, task, pull).await,
    };
    send_observation(job, task, observation).await
}

async fn hear_remark(
    job: &ClaimedJob,
    context: &RepoContext,
    task: &Task,
    pull: &RecentPullRequest,
) -> Result<()> {
    let Some(closed_at) = pull.closed_at else { return Ok(()) };
    if context.store.now().await? > pull.updated_at + READ_FOR {
        return Ok(());
    }
    let mut comments = context.forge.requests(pull.number).await?;
    comments.retain(|comment| {
        !task.heard.contains(&comment.id)
            && comment.at >= closed_at - BEFORE_CLOSING
            && (comment.at <= closed_at + AFTER_CLOSING || is_request(comment))
            && matches!(comment.action, None | Some(SlashCommand::Revise(_)))
    });
    let Some(remark) = guidance(&comments) else { return Ok(()) };
    let mutes_rule = asks_to_mute(&remark.text);
    let command = UserCommand::ClosingRemark { remark, mutes_rule };
    poll_comments::send(job, task, &comments, command).await
}

/// Whether the remark asks for no more of this rule anywhere in the repository.
fn asks_to_mute(remark: &str) -> bool {
    let asks = pattern!(concat!(
        r"\b(?:(?:stop|quit|don't|dont|do not|never) (?:propos|suggest|flagg?|report)(?:e|ing)?",
        r"|(?:mute|ignore|disable) (?:this|that|the) (?:rule|lint))\b",
    ));
    let denied = pattern!(r"\b(?:not|don't|dont|never|no need to) $");
    let everywhere = pattern!(r"\b(?:in|for|on) (?:this|the|our) (?:repo\w*|project|future)\b");
    let limited = pattern!(r"\b(?:in|for|on|under|when|unless|until|if|except|without)\b");
    let remark = remark.to_lowercase().replace('’', "'");
    let lines = remark.lines().filter(|line| !line.starts_with('>'));
    lines.flat_map(|line| line.split(['.', ',', ';', '!'])).any(|clause| {
        asks.find(clause).is_some_and(|found| {
            !denied.is_match(&clause[..found.start()])
                && !limited.is_match(&everywhere.replace_all(clause, ""))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::asks_to_mute;

    #[test]
    fn only_a_plain_request_for_no_more_of_a_rule_mutes_it() {
        for remark in [
            "Stop proposing this rule",
            "We like it so. Please don’t suggest F401 in this repository.",
            "No thanks, mute this rule!",
        ] {
            assert!(asks_to_mute(remark), "{remark}");
        }
        for remark in [
            "Not now.",
            "Don't stop proposing this rule.",
            "Do not mute this rule.",
            "Stop proposing this for generated files.",
            "In tests don't flag this.",
            "> stop proposing this rule\n\nI disagree.",
        ] {
            assert!(!asks_to_mute(remark), "{remark}");
        }
    }
}
