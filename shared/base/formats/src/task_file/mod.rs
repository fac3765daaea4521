//! Parses a task file: Markdown written by a person, in any of many loose styles.

mod blocks;
mod files;
mod front_matter;
mod labels;
mod normalise;
mod outline;
mod para_trailer;

use crate::decode::{DecodeError, decode};
use crate::paths::subject;
use crate::text::one_line;
use crate::{Priority, Schedule, ScheduleError};
use outline::TaskOutline;

/// The maximum size of a task file.
pub const MAX_TASK_FILE_BYTES: usize = 64 * 1024;
const MAX_STEPS: usize = 20;
const MAX_CRITERIA: usize = 100;
const MAX_FILES: usize = 200;
const MAX_TITLE_CHARS: usize = 120;

/// A parsed task file.
#[derive(Debug, Clone, PartialEq)]
pub struct TaskFile {
    pub title: String,
    /// The whole file as normalised Markdown: what a model is given.
    pub text: String,
    pub criteria: Vec<String>,
    /// Empty when the file lists none.
    pub steps: Vec<String>,
    /// Relative to the repository, with forward slashes.
    pub files: Vec<String>,
    pub priority: Priority,
    /// Set if the task recurs.
    pub schedule: Option<Schedule>,
}

/// Why a task file can't be used. The message leaves naming the file to the caller.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TaskFileError {
    #[error("the task file is too large: {0} bytes, and the limit is {limit} KiB; shorten or split it", limit = MAX_TASK_FILE_BYTES / 1024)]
    TooLarge(u64),
    #[error("the task file can't be read: {0}")]
    Unreadable(#[from] DecodeError),
    #[error("the task file is empty; write what should be done")]
    Empty,
    #[error("the task file is a Git LFS pointer; take it out of LFS and commit the text itself")]
    LfsPointer,
    #[error("the task file was saved as rich text (RTF); save it as plain text")]
    RichText,
    #[error("the task file has a merge conflict marker on line {0}; resolve the conflict")]
    Conflict(usize),
    #[error("the task file lists {count} {what}, and the limit is {limit}; split the task")]
    TooMany { what: &'static str, count: usize, limit: usize },
    #[error(
        "the task file names `{0}`, which is outside the repository; give the path from the repository's root"
    )]
    FileOutside(String),
    #[error("the task file's `schedule` {0}")]
    Schedule(#[from] ScheduleError),
}

impl TaskFile {
    /// `file_name`, which may be a path, provides the title if the file's text has none.
    pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Self, TaskFileError> {
        if bytes.len() > MAX_TASK_FILE_BYTES {
            return Err(TaskFileError::TooLarge(bytes.len() as u64));
        }
        let text = normalise::normalise(&decode(bytes)?)?;
        let (front, body) = front_matter::split(&text);
        let priority = front_matter::priority(&front);
        let schedule = front_matter::schedule(&front)?;
        let (front, body) = (TaskOutline::of(&front), TaskOutline::of(body));
        let title = front.stated_title.or(body.stated_title).or(body.first_words);
        if title.is_none() && !body.has_content {
            return Err(TaskFileError::Empty);
        }
        let title = title.unwrap_or_else(|| subject(file_name).replace(['-', '_'], " "));
        let files = files::named_in(&[front.files, body.files].concat())?;
        Ok(Self {
            title: one_line(&title, MAX_TITLE_CHARS),
            criteria: within("criteria", MAX_CRITERIA, [front.criteria, body.criteria].concat())?,
            steps: within("steps", MAX_STEPS, [front.steps, body.steps].concat())?,
            files: within("files", MAX_FILES, files)?,
            priority,
            schedule,
            text,
        })
    }
}

fn within(
    what: &'static str,
    limit: usize,
    list: Vec<String>,
) -> Result<Vec<String>, TaskFileError> {
    if list.len() > limit {
        return Err(TaskFileError::TooMany { what, count: list.len(), limit });
    }
    Ok(list)
}
