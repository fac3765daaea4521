//! Cleanup: moves a merged task's file to the done folder. That is hedgerow's only write to a
//! default branch, and where that branch is protected it goes by pull request.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_domain::{JobReport, Phase, Task, WaitCause};
use hedgerow_forge::{DesiredPullRequest, PullRequestState};
use hedgerow_formats::{BACKLOG_DIR, code_span, done_path, escape_line};
use hedgerow_git::{Commit, PushError, TreeEdit};
use hedgerow_runtime::{ClaimedJob, JobExit, JobHandler};
use hedgerow_site::{RepoContext, Result, WorkerContext, sha_of};
use hedgerow_store::TaskFilter;

/// How often a push is tried on a default branch that keeps moving.
const PUSH_ATTEMPTS: u32 = 10;

pub struct Cleanup(pub Arc<WorkerContext>);

#[async_trait]
impl JobHandler for Cleanup {
    async fn run(&self, job: &ClaimedJob) -> std::result::Result<(), JobExit> {
        job.set_activity("filing the task under done");
        let mut site = self.0.open(job.repo(), job.store()).await?;
        site.wait_for_lost_file(job).await?;
        let commit = archive(&job.task()?, &mut site).await?;
        job.report(JobReport::Archived { commit: commit.as_ref().map(sha_of) }).await
    }
}

/// The commit that moved the file, unless the backlog holds none for this task.
async fn archive(task: &Task, site: &mut RepoContext) -> Result<Option<Commit>> {
    let branch = format!("cleanup/{}", task.name());
    for _ in 0..PUSH_ATTEMPTS {
        let backlog = site.mirror.list_files(&site.refs.tip, BACKLOG_DIR).await?;
        if !backlog.iter().any(|file| file.path == Path::new(&task.identity.path)) {
            return Ok(None);
        }
        let is_last = backlog.len() == 1;
        let (default, tip) = (&site.refs.default_branch, &site.refs.tip);
        if site.refs.branches.contains_key(&branch) || site.forge.is_protected(default).await? {
            return Err(ask_a_person(task, site, &branch, is_last).await?.into());
        }
        let commit = move_file(task, site, is_last).await?;
        match site.push(default, &commit, Some(tip)).await? {
            Ok(()) => return Ok(Some(commit)),
            Err(PushError::Moved) => site.refresh().await?,
            Err(PushError::Refused { .. }) => {
                return Err(ask_a_person(task, site, &branch, is_last).await?.into());
            }
            Err(error) => return Err(error.into()),
        }
    }
    Err(JobExit::outage(
        format!("{} keeps moving while cleanup pushes", site.refs.default_branch),
        None,
    )
    .into())
}

fn title(task: &Task) -> String {
    format!("File task {} under done", escape_line(task.name()))
}

/// `is_last`: the backlog holds no other file.
async fn move_file(task: &Task, site: &RepoContext, is_last: bool) -> Result<Commit> {
    let path = &task.identity.path;
    let mut edits = vec![TreeEdit::Move { from: path.into(), to: done_path(path).into() }];
    if is_last && must_keep_the_folder(task, site).await? {
        edits.push(TreeEdit::Write {
            path: Path::new(BACKLOG_DIR).join(".gitkeep"),
            contents: vec![],
        });
    }
    let message = site.settings.pull_request.commit_message.render(&title(task), task.name());
    Ok(site.mirror.commit_files(&site.refs.tip, &edits, &message, &site.identity()).await?)
}

/// Git takes an emptied backlog for a renamed folder, and every open pull request that adds a task
/// file to it would then conflict.
async fn must_keep_the_folder(task: &Task, site: &RepoContext) -> Result<bool> {
    let tasks = site.store.tasks(TaskFilter { repo: Some(&site.repo), ..TaskFilter::default() });
    Ok(tasks.await?.iter().flatten().any(|other| {
        let adds_its_file = other.admitted && other.may_add_task_file();
        other.id != task.id && (adds_its_file || other.phase == Phase::Proposed)
    }))
}

/// Keeps commits that the default branch has lost out of cleanup's own branch.
async fn follow_rewrite(
    task: &Task,
    site: &RepoContext,
    branch: &str,
    head: &Commit,
) -> Result<()> {
    let done = done_path(&task.identity.path);
    if let Some(moved) = site.mirror.last_change_to(Path::new(&done), head, None).await?
        && let Some(base) = site.mirror.first_parent(&moved).await?
    {
        site.replay_if_base_dropped(branch, &base, head).await?;
    }
    Ok(())
}

/// Ensures a pull request for the move, and says what the task now waits for.
async fn ask_a_person(
    task: &Task,
    site: &RepoContext,
    branch: &str,
    is_last: bool,
) -> Result<JobExit> {
    match site.refs.branches.get(branch) {
        Some(head) => follow_rewrite(task, site, branch, head).await?,
        None => {
            site.require_creatable_branch(branch)?;
            site.push(branch, &move_file(task, site, is_last).await?, None).await??;
        }
    }
    let (settings, default) = (&site.settings.pull_request, &site.refs.default_branch);
    let wanted = DesiredPullRequest {
        branch: branch.to_owned(),
        base: default.clone(),
        title: settings.title.render(&title(task), task.name()),
        body: format!(
            "The work on {} is merged. This moves its task file to the done folder, and changes \
             no code. It is a pull request because {} is protected.\n",
            code_span(task.name()),
            code_span(default)
        ),
        labels: settings.labels.clone(),
        ..DesiredPullRequest::default()
    };
    let published = site.forge.publish(&wanted).await?;
    let place = published
        .as_ref()
        .and_then(|pull| pull.url.clone())
        .unwrap_or(format!("the branch {branch}"));
    Ok(match published.map(|pull| pull.state) {
        Some(PullRequestState::Closed { .. }) => JobExit::escalate(format!(
            "cleanup's pull request was closed ({place}). Move {} out of the backlog by hand",
            task.identity.path
        )),
        _ => JobExit::wait(
            WaitCause::CleanupPull,
            format!("Merge {place} to file the task under done, as {default} is protected"),
        ),
    })
}
