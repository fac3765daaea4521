//! The cleanup worker. It removes a merged task's branch and outdated labels, and moves its file, if
//! it has one, to the done folder. That is hedgerow's only write to a default branch, and it goes
//! through a pull request if the branch is protected. It must not change code or call a model.

mod forge_leftovers;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_context::{RepoContext, Result, Subject, WorkerContext};
use hedgerow_domain::{CommitId, JobReport, Phase, Task, WaitCause};
use hedgerow_forge::{DesiredPullRequest, PullRequestState};
use hedgerow_formats::{BACKLOG_DIR, code_span, done_path, escape_line};
use hedgerow_git::{PushError, TreeEdit};
use hedgerow_runtime::{ClaimedJob, JobExit, JobHandler};
use hedgerow_store::TaskLookup;

/// How many times to push while the default branch keeps moving.
const PUSH_ATTEMPTS: u32 = 10;

/// The handler for the cleanup role's jobs.
pub struct Cleanup(pub Arc<WorkerContext>);

#[async_trait]
impl JobHandler for Cleanup {
    async fn run(&self, job: &ClaimedJob) -> std::result::Result<(), JobExit> {
        job.set_activity("archiving the task");
        let mut context = job.await_remote(self.0.open(job.repo(), job.store())).await?;
        context.wait_for_lost_file(job).await?;
        let task = job.task()?;
        forge_leftovers::remove(&task, &context).await?;
        let has_path = !task.identity.path.is_empty();
        let commit = if has_path { archive(&task, &mut context).await? } else { None };
        job.finish(JobReport::Archived { commit }).await
    }
}

/// Returns the commit that moved the file, or `None` if the file is not in the backlog.
async fn archive(task: &Task, context: &mut RepoContext) -> Result<Option<CommitId>> {
    let branch = format!("cleanup/{}", task.name());
    for _ in 0..PUSH_ATTEMPTS {
        let backlog = context.mirror.list_files(&context.refs.tip, BACKLOG_DIR).await?;
        if !backlog.iter().any(|file| file.path == Path::new(&task.identity.path)) {
            forge_leftovers::remove_own_branch(context, &branch).await?;
            return Ok(None);
        }
        let is_last = backlog.len() == 1;
        let (default, tip) = (&context.refs.default_branch, &context.refs.tip);
        if context.refs.branches.contains_key(&branch)
            || context.forge.is_protected(default).await?
        {
            return Err(open_pull_request(task, context, &branch, is_last).await?.into());
        }
        let commit = move_file(task, context, is_last).await?;
        match context.push(default, &commit, Some(tip)).await? {
            Ok(()) => return Ok(Some(commit)),
            Err(PushError::Moved) => context.refresh().await?,
            Err(PushError::Refused { .. }) => {
                return Err(open_pull_request(task, context, &branch, is_last).await?.into());
            }
            Err(error) => return Err(error.into()),
        }
    }
    Err(JobExit::outage(
        format!("{} keeps moving while cleanup pushes", context.refs.default_branch),
        None,
    )
    .into())
}

fn title(task: &Task) -> String {
    format!("File task {} under done", escape_line(task.name()))
}

/// `is_last`: the backlog contains no other file.
async fn move_file(task: &Task, context: &RepoContext, is_last: bool) -> Result<CommitId> {
    let path = &task.identity.path;
    let mut edits = vec![TreeEdit::Move { from: path.into(), to: done_path(path).into() }];
    if is_last && must_keep_the_folder(task, context).await? {
        edits.push(TreeEdit::Write {
            path: Path::new(BACKLOG_DIR).join(".gitkeep"),
            contents: vec![],
        });
    }
    let message = context.commit_message(Subject::chore(&title(task), task.name()), "", "").await?;
    context.commit_on_tip(&edits, &message).await
}

/// Git treats an emptied backlog as a renamed folder, so every open pull request that adds a task
/// file to it would conflict.
async fn must_keep_the_folder(task: &Task, context: &RepoContext) -> Result<bool> {
    let tasks = context.store.find_tasks(&context.repo, TaskLookup::Unfinished);
    Ok(tasks.await?.iter().flatten().any(|other| {
        let adds_its_file = other.admitted && other.may_add_task_file();
        other.id != task.id && (adds_its_file || other.phase == Phase::Proposed)
    }))
}

/// Replays cleanup's own branch if a force-push dropped its base from the default branch.
async fn replay_if_rewritten(
    task: &Task,
    context: &RepoContext,
    branch: &str,
    head: &CommitId,
) -> Result<()> {
    let done = done_path(&task.identity.path);
    if let Some(moved) = context.mirror.last_change_to(Path::new(&done), head, None).await?
        && let Some(base) = context.mirror.first_parent(&moved).await?
    {
        context.replay_if_base_dropped(branch, &base, head).await?;
    }
    Ok(())
}

/// Opens a pull request for the move if there is none, and returns what the task waits for.
async fn open_pull_request(
    task: &Task,
    context: &RepoContext,
    branch: &str,
    is_last: bool,
) -> Result<JobExit> {
    match context.refs.branches.get(branch) {
        Some(head) => replay_if_rewritten(task, context, branch, head).await?,
        None => {
            context.require_creatable_branch(branch)?;
            context.push(branch, &move_file(task, context, is_last).await?, None).await??;
        }
    }
    let (settings, default) = (&context.settings.pull_request, &context.refs.default_branch);
    let desired = DesiredPullRequest {
        branch: branch.to_owned(),
        base: default.clone(),
        title: context.pull_request_title(Subject::chore(&title(task), task.name())).await?,
        body: format!(
            "The work on {} is merged. This moves its task file to the done folder, and changes \
             no code. It is a pull request because {} is protected.\n",
            code_span(task.name()),
            code_span(default)
        ),
        labels: settings.labels.clone(),
        ..DesiredPullRequest::default()
    };
    let published = context.forge.publish(&desired).await?;
    let url = published.as_ref().and_then(|pull| pull.url.clone());
    let place = url.unwrap_or(format!("the branch {branch}"));
    Ok(match published.map(|pull| pull.state) {
        Some(PullRequestState::Closed { .. }) => {
            JobExit::escalate(format!("cleanup's pull request was closed ({place})"))
                .with_hint(format!("Move {} out of the backlog by hand.", task.identity.path))
        }
        _ => JobExit::wait(
            WaitCause::CleanupPull,
            format!("Merge {place} to archive the task, because {default} is protected"),
        ),
    })
}
