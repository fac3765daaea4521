//! Files a repair for a writer's `/hedgerow fix` on someone's pull request.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{BRANCH_PREFIX, CommitId, Task};
use hedgerow_forge::{DesiredComment, ForgeItem, IssueStart, Post, ProposedBranch};
use hedgerow_formats::{SlashCommand, code_span};
use hedgerow_publish::SIGN_OFF;
use hedgerow_runtime::ClaimedJob;
use hedgerow_store::TaskLookup;

use super::filing::{CiFailures, RepairRequest, file, name};
use super::{is_under_way, supersede};
use crate::issues::{command_in, has_heard};
use crate::task_index::TaskIndex;

pub(super) async fn consider(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    (pull, start): (&ProposedBranch, &IssueStart),
) -> Result<()> {
    index.include_owners(&[pull.branch.as_str()]).await?;
    index.include(TaskLookup::NamedLike(&[name(pull)])).await?;
    // On hedgerow's own pull requests, the command asks for a revision.
    let is_a_tasks = index.tasks.iter().any(|task| task.branch() == pull.branch);
    let is_own = is_a_tasks
        || pull.branch.starts_with(BRANCH_PREFIX) && pull.body.contains(SIGN_OFF)
        || ["auditor/", "cleanup/"].iter().any(|prefix| pull.branch.starts_with(prefix));
    let earlier =
        index.tasks.iter().filter(|task| task.repair().is_some_and(|it| it.number == pull.number));
    // The forge falls back to an older command when the latest is deleted.
    let has_handled = |task: &Task| {
        has_heard(task, &start.id)
            || task.repair().is_some_and(|it| it.started_by.is_some() && start.at < it.started_at)
    };
    if is_own && !pull.is_fork || earlier.clone().any(has_handled) {
        return Ok(());
    }
    let Some(discussion) = context.forge.issue_discussion(ForgeItem::Pull(pull.number)).await?
    else {
        return Ok(());
    };
    let later = discussion.comments.iter().skip_while(|post| post.id != start.id);
    let key = format!("refusal-{}", start.id);
    let ends_it = |post: &Post| {
        command_in(post) == Some(SlashCommand::Cancel) || post.key.as_ref() == Some(&key)
    };
    if later.clone().any(ends_it) {
        return Ok(());
    }
    let commit = match commit_when_asked(context, pull, start).await? {
        Ok(commit) => commit,
        Err(body) => return refuse(context, pull, key, body).await,
    };
    let is_fork = pull.is_fork || !is_on_its_branch(context, pull, &commit).await?;
    if is_fork && let Some(why) = context.reason_to_refuse_forks() {
        return refuse(context, pull, key, format!("Nothing was started. {why}")).await;
    }
    let pull = &ProposedBranch { is_fork, ..pull.clone() };
    if let Some(task) = earlier.clone().rfind(|task| is_under_way(task)) {
        // The same work goes on, and hears the command as a note.
        if task.repair().is_some_and(|it| it.commit == commit && it.started_by.is_some()) {
            return Ok(());
        }
        let reason =
            format!("{} asked for a new repair of pull request {}.", start.by, pull.number);
        supersede(job, task, reason).await?;
    }
    let failures = CiFailures::on(job, context, &commit).await?;
    let request = RepairRequest {
        pull,
        commit,
        start: Some(start),
        failures,
        comments: &discussion.comments,
    };
    file(job, context, index, request).await
}

async fn refuse(
    context: &RepoContext,
    pull: &ProposedBranch,
    key: String,
    body: String,
) -> Result<()> {
    let comment = DesiredComment { key, body, on_lines: None };
    Ok(context.forge.comment_on_issue(ForgeItem::Pull(pull.number), &[comment]).await?)
}

/// Anyone can open a pull request on Gitea by pushing to `refs/for/`. It names this repository as its
/// head's, although no branch here has its commits.
async fn is_on_its_branch(
    context: &RepoContext,
    pull: &ProposedBranch,
    commit: &CommitId,
) -> Result<bool> {
    let Some(tip) = context.refs.branches.get(&pull.branch) else { return Ok(false) };
    Ok(context.mirror.history_contains(tip, commit).await?)
}

/// The last commit that is dated before the command. Its author chose that date, so it is trusted no
/// more than any other. The inner error is the comment that says why nothing starts.
async fn commit_when_asked(
    context: &RepoContext,
    pull: &ProposedBranch,
    start: &IssueStart,
) -> Result<std::result::Result<CommitId, String>> {
    let (mirror, refs) = (&context.mirror, &context.refs);
    if pull.base != refs.default_branch {
        let default = code_span(&refs.default_branch);
        return Ok(Err(format!(
            "hedgerow repairs only pull requests against {default}, so nothing was started."
        )));
    }
    let mut seen = None;
    if mirror.fetch_pull_commit(&context.forge.remote().await?, pull.number, &pull.commit).await? {
        seen = mirror.commit_at(&pull.commit, start.at.as_second()).await?;
    }
    Ok(match seen {
        Some(commit) if mirror.merge_base(&commit, &refs.tip).await?.is_some_and(|base| base != commit) => Ok(commit),
        _ => Err("The commits of this pull request are not those that it had when hedgerow was asked, so \
                  nothing was started. To start from its present head, comment `/hedgerow fix` again."
            .to_owned()),
    })
}
