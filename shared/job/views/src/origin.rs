//! Where a task came from, as JSON and in words.

use std::fmt;

use hedgerow_domain::TaskOrigin;
use serde::Serialize;

/// A task's origin, as part of a [`TaskView`](crate::view::TaskView).
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum OriginView {
    File,
    Audit,
    PullRequest,
    Issue { number: u64, url: String, author: String, started_by: String },
    Repair { number: u64, url: String, author: String, started_by: Option<String> },
    Direct { by: String },
    Scheduled { file: String },
}

impl OriginView {
    pub fn of(origin: &TaskOrigin) -> Self {
        match origin {
            TaskOrigin::Backlog => Self::File,
            TaskOrigin::Audit(_) => Self::Audit,
            TaskOrigin::Adopted { .. } => Self::PullRequest,
            TaskOrigin::Issue(issue) => Self::Issue {
                number: issue.number,
                url: issue.url.clone(),
                author: issue.author.clone(),
                started_by: issue.started_by.clone(),
            },
            TaskOrigin::Repair(repair) => Self::Repair {
                number: repair.number,
                url: repair.url.clone(),
                author: repair.author.clone(),
                started_by: repair.started_by.clone(),
            },
            TaskOrigin::Direct { by } => Self::Direct { by: by.clone() },
            TaskOrigin::Scheduled { file, .. } => Self::Scheduled { file: file.clone() },
        }
    }

    /// The address of the issue or pull request that the task came from.
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Issue { url, .. } | Self::Repair { url, .. } => Some(url),
            _ => None,
        }
    }
}

impl fmt::Display for OriginView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File => f.write_str("a task file"),
            Self::Audit => f.write_str("an audit"),
            Self::PullRequest => f.write_str("a person's pull request"),
            Self::Issue { number, author, started_by, .. } if author == started_by => {
                write!(f, "issue #{number} by {author}")
            }
            Self::Issue { number, author, started_by, .. } => {
                write!(f, "issue #{number} by {author}, started by {started_by}")
            }
            Self::Repair { number, author, started_by, .. } => {
                write!(f, "pull request #{number} by {author}")?;
                started_by.iter().try_for_each(|by| write!(f, ", started by {by}"))
            }
            Self::Direct { by } => write!(f, "filed by {by}"),
            Self::Scheduled { file } => write!(f, "the schedule in {file}"),
        }
    }
}
