//! Files a task from text alone, with no file and no commit.

use hedgerow_context::{JobError, RepoContext};
use hedgerow_domain::{
    Command, ParsedTask, Task, TaskCommand, TaskId, TaskKey, TaskOrigin, TaskSpec,
};
use hedgerow_formats::{BACKLOG_DIR, MAX_TASK_FILE_BYTES, TaskFile, TaskFileError, task_name};
use hedgerow_runtime::EventLog;
use hedgerow_store::AppendRequest;

use crate::backlog::spec_of;
use crate::task_index::TaskIndex;

const MAX_NAME_WORDS: usize = 6;

/// The task that has the text given to [`file_direct_task`].
pub struct FiledTask {
    pub task: Task,
    /// False if an unfinished task already had this text.
    pub is_new: bool,
}

/// Why a task was not filed.
#[derive(Debug, thiserror::Error)]
pub enum DirectTaskError {
    /// The text cannot be a task.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Job(#[from] JobError),
}

/// Reads `text` as a task file is read, and names the task after its title. It is safe to repeat.
pub async fn file_direct_task(
    log: &EventLog,
    context: &RepoContext,
    by: &str,
    text: &[u8],
) -> Result<FiledTask, DirectTaskError> {
    let file = TaskFile::parse("task", text).map_err(|error| match error {
        // The caller may have stopped reading at the limit, so the size is not known.
        TaskFileError::TooLarge(_) => DirectTaskError::Invalid(format!(
            "the task is too large: the limit is {} KiB; shorten or split it",
            MAX_TASK_FILE_BYTES / 1024
        )),
        error => DirectTaskError::Invalid(error.to_string().replacen("task file", "task", 1)),
    })?;
    if file.schedule.is_some() {
        return Err(DirectTaskError::Invalid(format!(
            "a task with a `schedule` needs a file; commit it to {BACKLOG_DIR}/"
        )));
    }
    context.store.put_blob(&file.text).await.map_err(JobError::from)?;
    Ok(file_once(log, context, by, spec_of(&context.store, &file)).await?)
}

async fn file_once(
    log: &EventLog,
    context: &RepoContext,
    by: &str,
    spec: TaskSpec,
) -> Result<FiledTask, JobError> {
    let words = spec.title.split([' ', '/']).take(MAX_NAME_WORDS);
    let wanted = task_name(&words.collect::<Vec<_>>().join(" "));
    // The loop repeats only if someone else took the name in the meantime.
    loop {
        let mut index = TaskIndex::read(&context.store, &context.repo).await?;
        let is_same = |task: &&Task| !task.is_over() && task.latest_text() == Some(&spec.text);
        if let Some(task) = index.tasks.iter().find(is_same) {
            return Ok(FiledTask { task: task.clone(), is_new: false });
        }
        let name = index.take_name(context, &wanted, None).await?;
        let id = TaskId::of(&context.repo, &name);
        let origin = TaskOrigin::Direct { by: by.to_owned() };
        let identity = TaskKey { repo: context.repo.clone(), name, path: String::new(), origin };
        let file = TaskCommand::File { identity, reading: ParsedTask::Valid(spec.clone()) };
        let appended = log.execute(AppendRequest::new(by, [Command::task(&id, file)])).await?;
        if !appended.messages.is_empty() {
            return Ok(FiledTask { task: context.store.task(&id).await?, is_new: true });
        }
    }
}
