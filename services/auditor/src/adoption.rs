//! Adopts a draft pull request as a task, if someone with write access opened it from a `gardener/`
//! branch.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    BRANCH_PREFIX, Command, CommitId, ForgeObservation, TaskCommand, TaskId, TaskKey, TaskOrigin,
};
use hedgerow_forge::{DesiredComment, DesiredPullRequest, OpenPullRequest};
use hedgerow_formats::{BACKLOG_DIR, TaskFile, code_span, escape_line, find_task_path};
use hedgerow_publish::SIGN_OFF;
use hedgerow_runtime::ClaimedJob;
use hedgerow_store::TaskLookup;

use crate::backlog::{read_one, spec_of};
use crate::deferred_error::DeferredError;
use crate::poll_pull_requests::send_observation;
use crate::task_index::TaskIndex;

pub(crate) async fn adopt(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    deferred: &mut DeferredError,
) -> Result<()> {
    let pulls = context.forge.open_pulls(BRANCH_PREFIX).await?;
    index.include_owners(&Vec::from_iter(pulls.iter().map(|pull| pull.branch.as_str()))).await?;
    for pull in pulls {
        deferred.defer(&pull.branch, consider(job, context, index, &pull).await)?;
    }
    Ok(())
}

async fn consider(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    pull: &OpenPullRequest,
) -> Result<()> {
    let name = pull.branch.strip_prefix(BRANCH_PREFIX).unwrap_or_default();
    match index.tasks.iter().find(|task| task.name() == name) {
        // Close only hedgerow's own pull request. Someone may have cancelled the task in order to
        // do it by hand on the same branch.
        Some(task) if pull.body.contains(SIGN_OFF) => {
            return send_observation(job, task, ForgeObservation::LeftOpen).await;
        }
        Some(_) => return Ok(()),
        // An audit from an earlier store opened it, so it names no task file. The next audit picks
        // it up again.
        None if pull.body.contains(SIGN_OFF) && has_task_line(pull, name) => return Ok(()),
        None => {}
    }
    let is_adoptable =
        pull.draft && pull.author_can_write && pull.base == context.refs.default_branch;
    let head = context.refs.branches.get(&pull.branch);
    let Some(head) = head.filter(|_| is_adoptable && !index.unreadable.contains(name)) else {
        return Ok(());
    };
    let (path, file, brings_file) = match task_of(context, index, pull, head).await? {
        Ok(named) => named,
        Err(cause) => return refuse(context, pull, &cause).await,
    };
    context.store.put_blob(&file.text).await?;
    let reason = format!("Pull request {} by {} does this task.", pull.number, pull.author);
    let same_file = index.tasks.iter().filter(|task| task.identity.path == path);
    let mut commands: Vec<_> = same_file
        .map(|task| Command::task(&task.id, TaskCommand::Supersede { reason: reason.clone() }))
        .collect();

    let id = TaskId::of(job.repo(), name);
    let origin = TaskOrigin::Adopted { by: pull.author.clone(), brings_file };
    let identity = TaskKey { repo: job.repo().clone(), name: name.to_owned(), path, origin };
    let (brief, head) = (spec_of(&context.store, &file), context.head_of(head).await?);
    commands.push(Command::task(
        &id,
        TaskCommand::Adopt { identity, brief, head, limits: context.limits() },
    ));
    job.execute(commands).await?;
    index.reserve(name);
    index.tasks.push(context.store.task(&id).await?);
    Ok(())
}

fn has_task_line(pull: &OpenPullRequest, name: &str) -> bool {
    let wanted = format!("Task: {}", code_span(name));
    pull.body.lines().any(|line| line == wanted)
}

/// Returns the task file's path and content, and whether the file exists only on the branch. The
/// inner error says why the pull request cannot be adopted.
async fn task_of(
    context: &RepoContext,
    index: &mut TaskIndex,
    pull: &OpenPullRequest,
    head: &CommitId,
) -> Result<std::result::Result<(String, TaskFile, bool), String>> {
    let path = match find_task_path(&pull.body) {
        Ok(Some(path)) => path,
        Ok(None) => {
            return Ok(Err(format!("its description names no task file in {BACKLOG_DIR}/")));
        }
        Err(error) => return Ok(Err(error.to_string())),
    };
    index.include(TaskLookup::LatestOfFiles(std::slice::from_ref(&path))).await?;
    if let Some(other) =
        index.tasks.iter().find(|task| task.identity.path == path && task.is_open())
    {
        return Ok(Err(format!("{path} is already being done on {}", other.branch())));
    }
    // The default branch's text comes first, so that a branch cannot rewrite its requirements.
    let (file, is_brought) = match read_one(context, &context.refs.tip, &path).await? {
        Ok(file) => (Ok(file), false),
        Err(_) => (read_one(context, head, &path).await?, true),
    };
    Ok(file
        .map(|file| (path.clone(), file, is_brought))
        .map_err(|cause| format!("{path}: {cause}")))
}

async fn refuse(context: &RepoContext, pull: &OpenPullRequest, cause: &str) -> Result<()> {
    let key = format!("refusal-{}", &context.store.blob_id(cause).as_str()[..12]);
    let body = format!("hedgerow cannot review this pull request: {}.", escape_line(cause));
    let wanted = DesiredPullRequest {
        branch: pull.branch.clone(),
        base: pull.base.clone(),
        number: Some(pull.number),
        draft: true,
        comments: vec![DesiredComment { key, body, on_lines: None }],
        ..DesiredPullRequest::default()
    };
    context.forge.publish(&wanted).await?;
    Ok(())
}
