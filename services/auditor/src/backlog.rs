//! Files a task for each file in the backlog, and updates the task when its file changes.

use std::collections::{HashMap, HashSet};

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    Command, EndReason, ParsedTask, Phase, Task, TaskCommand, TaskId, TaskKey, TaskOrigin, TaskSpec,
};
use hedgerow_formats::{
    BACKLOG_DIR, MAX_TASK_FILE_BYTES, TaskFile, TaskFileError, is_task_path, strip_control,
    task_name,
};
use hedgerow_git::{FileEntry, GitError};
use hedgerow_runtime::ClaimedJob;
use hedgerow_store::{Store, TaskLookup};

use crate::recurring;
use crate::task_index::TaskIndex;

/// How many files are read, and tasks filed, at a time.
const BATCH: usize = 100;

pub(crate) type ParseResult = std::result::Result<TaskFile, String>;

/// If `merges_are_known` is false, an open task whose file is gone is kept, because its own pull
/// request may have moved the file.
pub(crate) async fn sync_tasks(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    merges_are_known: bool,
) -> Result<()> {
    let mut files = context.mirror.list_files(&context.refs.tip, BACKLOG_DIR).await?;
    files.retain(|file| is_task_path(&path_of(file)));
    include_finished(index, &files).await?;
    files.retain(|file| !index.unreadable.contains(&task_name(&path_of(file))));
    let tasks = index.tasks.clone();
    let with_a_path = tasks.iter().filter(|task| !task.identity.path.is_empty());
    let mut latest: HashMap<_, _> =
        with_a_path.map(|task| (task.identity.path.as_str(), task)).collect();

    for batch in files.chunks(BATCH) {
        let mut commands = Vec::new();
        for (file, parsed) in batch.iter().zip(read(context, batch).await?) {
            let path = path_of(file);
            if let Ok(parsed) = &parsed
                && let Some(schedule) = &parsed.schedule
                && latest.get(path.as_str()).is_none_or(|task| recurring::may_replace(task))
            {
                commands.extend(latest.remove(path.as_str()).and_then(recurring::supersede));
                let file = (parsed, schedule);
                commands.extend(recurring::next_run(job, context, index, &path, file).await?);
                continue;
            }
            let reading = match &parsed {
                Ok(parsed) => ParsedTask::Valid(spec_of(&context.store, parsed)),
                Err(cause) => {
                    ParsedTask::Invalid(redacted(&context.store, &format!("{path}: {cause}.")))
                }
            };
            let mut known = latest.remove(path.as_str());
            if let Some(task) = known
                && is_replaced(task, &reading)
                && !is_back_by_rewrite(context, task, &reading).await?
            {
                known = None;
            }
            let command = match known {
                Some(task) => Some(TaskCommand::Reread(reading))
                    .filter(|reread| task.would_change(reread))
                    .map(|reread| Command::task(&task.id, reread)),
                None => {
                    index.reserve_done_names(context).await?;
                    let name = index.take_name(context, &task_name(&path), Some(file)).await?;
                    let id = TaskId::of(job.repo(), &name);
                    let identity = TaskKey {
                        repo: job.repo().clone(),
                        name,
                        path,
                        origin: TaskOrigin::Backlog,
                    };
                    Some(Command::task(&id, TaskCommand::File { identity, reading }))
                }
            };
            if let (Some(_), Ok(parsed)) = (&command, &parsed) {
                context.store.put_blob(&parsed.text).await?;
            }
            commands.extend(command);
        }
        job.execute(commands).await?;
    }

    let gone = latest.into_values().filter(|task| merges_are_known || !task.is_open());
    let gone = Vec::from_iter(gone.filter(|task| task.would_change(&TaskCommand::FileGone)));
    let mut commands = Vec::new();
    for task in gone {
        if !may_come_back(context, task).await? {
            commands.push(Command::task(&task.id, TaskCommand::FileGone));
        }
    }
    Ok(job.execute(commands).await?)
}

/// Adds to the index what became of the files that have no unfinished task.
async fn include_finished(index: &mut TaskIndex, files: &[FileEntry]) -> Result<()> {
    let unfinished = index.tasks.iter().filter(|task| !task.is_over());
    let known: HashSet<_> = unfinished.map(|task| &task.identity.path).collect();
    let paths = Vec::from_iter(files.iter().map(path_of).filter(|path| !known.contains(path)));
    let names = Vec::from_iter(paths.iter().map(|path| task_name(path)));
    index.include(TaskLookup::LatestOfFiles(&paths)).await?;
    // A task whose events are damaged is found only by its name.
    index.include(TaskLookup::Named(&names)).await
}

/// Whether a force-push removed the task's file. If so, the task's next job waits for it.
async fn may_come_back(context: &RepoContext, task: &Task) -> Result<bool> {
    let has_next_job = match (&task.phase, &task.head) {
        (Phase::Invalid { .. }, _) => false,
        (Phase::Ready, Some(head)) => context.has_dropped_base_of(head).await?,
        _ => true,
    };
    Ok(has_next_job && context.has_lost_file_of(task).await?)
}

/// Whether a done task's file is back in the backlog only because a force-push dropped the commit
/// that moved it. Doing the task again would cost money, and would undo the force-push.
async fn is_back_by_rewrite(
    context: &RepoContext,
    task: &Task,
    reading: &ParsedTask,
) -> Result<bool> {
    let (Phase::Done, Some(head), ParsedTask::Valid(brief)) = (&task.phase, &task.head, reading)
    else {
        return Ok(false);
    };
    let (mirror, path) = (&context.mirror, std::path::Path::new(&task.identity.path));
    Ok(task.latest_text() == Some(&brief.text)
        && (!mirror.has_commit(&head.base).await?
            || mirror.last_change_to(path, &context.refs.tip, Some(&head.base)).await?.is_none()))
}

/// The command that updates a task from its file on the default branch. `None` if the file is
/// missing or invalid.
pub async fn reread(context: &RepoContext, task: &Task) -> Result<Option<Command>> {
    if !task.has_file() {
        return Ok(None);
    }
    let Ok(file) = read_one(context, &context.refs.tip, &task.identity.path).await? else {
        return Ok(None);
    };
    context.store.put_blob(&file.text).await?;
    let reading = ParsedTask::Valid(spec_of(&context.store, &file));
    Ok(Some(Command::task(&task.id, TaskCommand::Reread(reading))))
}

/// Whether the file at an ended task's path is a new task. A rejected task's file is new only once
/// someone edits it.
fn is_replaced(task: &Task, reading: &ParsedTask) -> bool {
    match (&task.phase, reading) {
        (Phase::Done | Phase::Ended { ending: EndReason::FileGone, .. }, _) => true,
        (Phase::Ended { .. }, ParsedTask::Valid(brief)) => task.latest_text() != Some(&brief.text),
        _ => false,
    }
}

/// The text as the store keeps it. Otherwise it would appear to have changed at every poll.
pub(crate) fn redacted(store: &Store, text: &str) -> String {
    store.redactor().redact(&strip_control(text)).into_owned()
}

pub(crate) fn spec_of(store: &Store, file: &TaskFile) -> TaskSpec {
    let kept = |text: &String| redacted(store, text);
    TaskSpec {
        title: kept(&file.title),
        text: store.blob_id(&file.text),
        steps: file.steps.iter().map(kept).collect(),
        files: file.files.clone(),
        instructions: None,
        priority: file.priority,
    }
}

fn path_of(file: &FileEntry) -> String {
    strip_control(&file.path.to_string_lossy()).replace(['\n', '\t'], " ")
}

async fn read(context: &RepoContext, files: &[FileEntry]) -> Result<Vec<ParseResult>> {
    let is_ordinary =
        |file: &&FileEntry| file.size <= MAX_TASK_FILE_BYTES as u64 && !file.is_symlink;
    let objects: Vec<_> =
        files.iter().filter(is_ordinary).map(|file| file.object.clone()).collect();
    let mut contents = context.mirror.read_objects(&objects).await?.into_iter();
    let mut parsed = Vec::new();
    for file in files {
        let path = path_of(file);
        let content = is_ordinary(&file).then(|| contents.next()).flatten();
        parsed.push(match content {
            _ if file.path.to_str() != Some(&path) => {
                Err("its name is not plain UTF-8 text; rename it".to_owned())
            }
            Some(bytes) => TaskFile::parse(&path, &bytes).map_err(|error| error.to_string()),
            None if file.is_symlink => read_one(context, &context.refs.tip, &path).await?,
            None => Err(TaskFileError::TooLarge(file.size).to_string()),
        });
    }
    Ok(parsed)
}

pub(crate) async fn read_one(
    context: &RepoContext,
    commit: &hedgerow_domain::CommitId,
    path: &str,
) -> Result<ParseResult> {
    Ok(match context.mirror.read_file(commit, path, MAX_TASK_FILE_BYTES).await {
        Ok(Some(bytes)) => TaskFile::parse(path, &bytes).map_err(|error| error.to_string()),
        Ok(None) => Err("there is no such file in the repository".to_owned()),
        Err(error @ GitError::TooLarge { .. }) => Err(error.to_string()),
        Err(error) => return Err(error.into()),
    })
}
