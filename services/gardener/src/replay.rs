//! Replays a task's work when a force-push drops its base from the default branch. It uses no
//! model.

use std::path::PathBuf;
use std::time::Duration;

use hedgerow_context::{
    CheckPurpose, ProgressSink, RepoContext, Result, WatchedFiles, task_trailer,
};
use hedgerow_domain::{
    BaseRewrite, BlobId, BranchHead, BranchReplay, ChangeAuthor, ChangeRequest,
    ChangeRequestSource, CommitId, JobReport, Task, WaitCause,
};
use hedgerow_formats::one_line;
use hedgerow_git::{GitError, ReplayedBranch, Tree};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::open_checker;

use crate::description::ChangeDescription;
use crate::push::CheckedChange;
use crate::starting_point::StartingPoint;
use crate::working_change::{WorkingChange, path_list};

/// How long to wait for a rewind to be undone, before a model redoes the work.
const REWIND_WAIT: Duration = Duration::from_hours(1);
const MAX_LIST_CHARS: usize = 300;

/// Replaces the task's branch. The reviewer then checks it, as it does a person's push.
pub(crate) async fn branch(job: &ClaimedJob, context: &RepoContext) -> Result<()> {
    let task = job.task()?;
    let now = context.refs.branches.get(&task.branch());
    if let Some((replay, now)) = task.progress.replay.as_ref().zip(now)
        && replay.head.commit == *now
    {
        return Ok(job.finish(JobReport::Pushed).await?);
    }
    context.stop_if_branch_changed(job).await?;
    let head = task.head.as_ref().ok_or_else(|| JobExit::crash("there is no branch to replay"))?;
    if !context.has_dropped_base_of(head).await? {
        return Ok(job.finish(JobReport::BaseRestored).await?);
    }
    context.wait_for_lost_file(job).await?;

    job.set_activity("moving the branch to the rewritten history");
    let (base, old) = (head.base.clone(), head.commit.clone());
    let replayed = context.replay(&base, &old, &task_trailer(task.reference())).await?;
    let (default, mirror) = (&context.refs.default_branch, &context.mirror);
    if replayed.conflicted.is_empty()
        && mirror.tree_of(&replayed.head).await? == mirror.tree_of(&context.refs.tip).await?
        && mirror.tree_of(&old).await? != mirror.tree_of(&base).await?
    {
        let reason = format!("{default} was rewritten, and now contains the whole change.");
        return Ok(job.finish(JobReport::Obsolete { reason }).await?);
    }
    wait_out_rewind(job, context, &base, &replayed).await?;
    job.report(JobReport::ReplayMade(record(context, &task, head, &replayed).await?)).await?;
    context.replace_branch(&task.branch(), &old, &replayed.head).await?;
    Ok(job.finish(JobReport::Pushed).await?)
}

/// A rewind, where the default branch loses commits and gains none, may soon be undone. Until the
/// wait is over, the branch is replayed only if that needs no model.
async fn wait_out_rewind(
    job: &ClaimedJob,
    context: &RepoContext,
    base: &CommitId,
    replayed: &ReplayedBranch,
) -> Result<()> {
    let (task, tip) = (job.task()?, &context.refs.tip);
    if task.rewrite == Some(BaseRewrite::Confirmed)
        || !context.mirror.is_ancestor(tip, base).await?
        || context.has_waited_out_rewind(&task, REWIND_WAIT).await?
    {
        return Ok(());
    }
    // An escalated task starts no revision, so its checks do not matter.
    let needs_no_model = replayed.conflicted.is_empty()
        && (task.escalation.is_some() || {
            let mut checker =
                open_checker(context, tip, CheckPurpose::of(&task), ProgressSink::Job(job)).await?;
            checker.check(&replayed.head, &mut WatchedFiles::default()).await?.passed()
        });
    if needs_no_model {
        return Ok(());
    }
    let reason = format!(
        "{} was rewound, and the change does not work without the commits that it lost. The task \
         goes on if they come back. Otherwise the change is made again in an hour, or at once \
         after `hedgerow retry {}`.",
        context.refs.default_branch,
        task.name()
    );
    Err(JobExit::wait(WaitCause::Rewound, reason).into())
}

async fn record(
    context: &RepoContext,
    task: &Task,
    old: &BranchHead,
    replayed: &ReplayedBranch,
) -> Result<BranchReplay> {
    let ReplayedBranch { head, commits, conflicted } = replayed;
    let is_own =
        |commit: &CommitId| task.changes.iter().any(|change| change.head.commit == *commit);
    let mut renamed = vec![(old.commit.clone(), head.clone())];
    let own = commits.iter().filter(|commit| is_own(&commit.old));
    renamed.extend(own.filter_map(|it| Some((it.old.clone(), it.new.as_ref()?.clone()))));

    let default = &context.refs.default_branch;
    let mut redo = None;
    if !conflicted.is_empty() {
        let said = |files: String| {
            format!(
                "{default} was rewritten, and the branch was moved to its new history. The changes \
                 to {files} did not apply there, and have to be made again."
            )
        };
        let text = context.store.put_blob(said(path_list(conflicted))).await?;
        let summary = said(one_line(&path_list(conflicted), MAX_LIST_CHARS));
        redo = Some(ChangeRequest::new(ChangeRequestSource::Rewrite, summary, text));
    }
    let is_cut = |paths: &[PathBuf]| paths.iter().any(|path| conflicted.contains(path));
    let cut = commits.iter().filter(|commit| !is_own(&commit.old) && is_cut(&commit.paths));
    let cut = Vec::from_iter(cut.map(|it| format!("{} by {}", it.old.short(), it.author)));
    let mut lost = (!cut.is_empty()).then(|| {
        format!(
            "{default} was rewritten, and some of what people pushed did not apply to its new \
             history: {}. The branch was at {}, and `hedgerow blob {}` prints its whole change. \
             Push that work again, or retry to go on without it.",
            one_line(&cut.join(", "), MAX_LIST_CHARS),
            old.commit.short(),
            old.patch.as_str().get(..12).unwrap_or_default()
        )
    });
    if context.never_saw_base_of(task, old).await? {
        let doubt = format!(
            "Someone merged {} into the branch as {default}, which does not have that commit. hedgerow \
             assumed that it was purged, and left it out. If it belongs in the branch, cherry-pick \
             it there. Otherwise retry.",
            old.base.short()
        );
        lost = Some(lost.map_or(doubt.clone(), |lost| format!("{lost} {doubt}")));
    }
    Ok(BranchReplay { head: context.head_of(head).await?, commits: renamed, redo, lost })
}

/// Rebuilds and checks a first commit whose base was dropped before it was pushed. `None` if there
/// is no such commit, or it does not apply or pass.
pub(crate) async fn unpushed(
    job: &ClaimedJob,
    context: &RepoContext,
) -> Result<Option<CheckedChange>> {
    let task = job.task()?;
    let Some(change) = task.progress.committed.as_ref().filter(|_| task.head.is_none()) else {
        return Ok(None);
    };
    // The linter has just had its turn on the new base. Its old fix has no evidence there.
    if change.author == ChangeAuthor::Linter || !context.has_dropped_base_of(&change.head).await? {
        return Ok(None);
    }
    let Some(work) = applied(context, &context.refs.tip, &change.head.patch).await? else {
        return Ok(None);
    };
    let start = StartingPoint::of(context, &task, &context.refs.tip).await?;
    let authored = context.mirror.changed_paths(&start.tree, &work).await?;
    let mut working = WorkingChange::open(job, context, start, Some(work)).await?;
    working.authored.extend(authored);
    job.report(JobReport::Resumed).await?;
    Ok(working.check(change.author, &ChangeDescription::of(change)).await?.ok())
}

/// `None` if the patch does not apply, or if it added a secret, which the store does not keep.
pub(crate) async fn applied(
    context: &RepoContext,
    base: &CommitId,
    patch: &BlobId,
) -> Result<Option<Tree>> {
    let (patch, true) = context.restored_patch(patch).await? else { return Ok(None) };
    match context.mirror.apply(base, &patch).await {
        Ok(commit) => Ok(Some(context.mirror.tree_of(&commit).await?)),
        Err(GitError::Failed { command, .. }) if command == "apply" => Ok(None),
        Err(error) => Err(error.into()),
    }
}
