//! Where a task came from, and what follows from that: its file, and how far its text is trusted.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::{BlobId, CommitId};

/// Where a task came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TaskOrigin {
    /// A task file in the backlog folder.
    Backlog,
    /// The findings of an audit.
    Audit(AuditFindings),
    /// A pull request that `by` opened. `brings_file` is true if it adds the task file itself.
    Adopted { by: String, brings_file: bool },
    /// An issue on the forge.
    Issue(IssueOrigin),
    /// Someone else's pull request, which the task repairs.
    Repair(RepairOrigin),
    /// Text that `by` gave on the command line or the dashboard.
    Direct { by: String },
    /// One run of the recurring task in `file`, filed at the time `at`.
    Scheduled { file: String, at: Timestamp },
}

/// The findings that an audit's task has to fix.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AuditFindings {
    /// The detector that reported them.
    pub detector: String,
    /// One for each finding, to recognise it in later audits.
    pub fingerprints: Vec<String>,
    /// The full findings, as JSON.
    pub details: BlobId,
    /// Whether the linter has a safe automatic fix for every finding.
    pub fixable: bool,
    /// Whether the task has a file that a person must first approve in a proposal.
    pub needs_approval: bool,
    /// What the fix is, for its commit's type. `kind` is the origin's own tag.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub work: WorkKind,
}

/// What an audit's task changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    /// Upkeep of any other kind.
    #[default]
    Chore,
    /// The dependencies or their versions.
    Dependencies,
    /// Documentation or comments.
    Docs,
    /// The tests.
    Tests,
    /// Behaviour that is wrong.
    BugFix,
}

/// The issue that a task has to resolve.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct IssueOrigin {
    /// Its number on the forge.
    pub number: u64,
    /// Its web address.
    pub url: String,
    /// Who opened it.
    pub author: String,
    /// The person with write access who asked hedgerow to work on it.
    pub started_by: String,
    /// When they asked, by the forge's clock.
    pub started_at: Timestamp,
    /// The ids of the issue's commands and label events, up to the one that started the task.
    pub heard: Vec<String>,
    /// Whether it reports a bug, which the gardener is asked to reproduce first.
    pub is_bug: bool,
}

/// The pull request that a task has to repair. Its branch is never pushed to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RepairOrigin {
    /// Its number on the forge.
    pub number: u64,
    /// Its web address.
    pub url: String,
    /// Who opened it.
    pub author: String,
    /// Its branch, which for a fork is in another repository.
    pub branch: String,
    /// The commit that the work starts from, wherever the branch moves later.
    pub commit: CommitId,
    /// Whether it comes from a fork. If so, the repair is posted as a patch and never pushed.
    pub is_fork: bool,
    /// Whether an upgrade bot opened it.
    pub is_upgrade: bool,
    /// The person with write access who asked for the repair. `None` if nobody did.
    pub started_by: Option<String>,
    /// When they asked, or when the failure was found.
    pub started_at: Timestamp,
    /// The ids of the pull request's commands, up to the one that started the task.
    pub heard: Vec<String>,
    /// Whether the person who asked wrote anything after the command.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub has_words: bool,
    /// The CI jobs that failed. The task ends once they pass. Empty if a person asked for more.
    pub failed_jobs: Vec<String>,
    /// Whether CI shows that one of those jobs passes on the default branch.
    pub passes_on_base: bool,
}

/// Who wrote a task's text, and so what that text may allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// People with write access wrote all of it.
    Maintainer,
    /// A detector wrote it, quoting the repository's code.
    Tool,
    /// It quotes someone without write access. Only its `instructions` may instruct.
    Untrusted,
}

/// A detector's name as shown to people. Linters are known by name, but `builtin` needs explaining.
pub fn detector_display_name(name: &str) -> &str {
    if name == "builtin" { "hedgerow's built-in detector" } else { name }
}

impl Task {
    pub fn findings(&self) -> Option<&AuditFindings> {
        match &self.identity.origin {
            TaskOrigin::Audit(findings) => Some(findings),
            _ => None,
        }
    }

    pub fn issue(&self) -> Option<&IssueOrigin> {
        match &self.identity.origin {
            TaskOrigin::Issue(issue) => Some(issue),
            _ => None,
        }
    }

    pub fn repair(&self) -> Option<&RepairOrigin> {
        match &self.identity.origin {
            TaskOrigin::Repair(repair) => Some(repair),
            _ => None,
        }
    }

    /// Whether it repairs a bot's pull request although nobody asked for that.
    pub fn is_unasked_repair(&self) -> bool {
        self.repair().is_some_and(|repair| repair.started_by.is_none())
    }

    /// The issue or pull request that it came from. People talk to it there until it has a branch.
    pub fn origin_number(&self) -> Option<u64> {
        self.issue().map(|issue| issue.number).or(self.repair().map(|repair| repair.number))
    }

    /// The commit that its next one follows. `None` if it starts from the default branch.
    pub fn parent_commit(&self) -> Option<&CommitId> {
        self.commit().or(self.repair().map(|repair| &repair.commit))
    }

    pub fn trust(&self) -> Trust {
        match &self.brief {
            _ if self.findings().is_some() => Trust::Tool,
            Some(brief) if brief.instructions.is_some() => Trust::Untrusted,
            _ => Trust::Maintainer,
        }
    }

    /// Whether the task is read from a file. Otherwise its text is in the log alone.
    pub fn has_file(&self) -> bool {
        match &self.identity.origin {
            TaskOrigin::Backlog | TaskOrigin::Adopted { .. } => true,
            TaskOrigin::Audit(findings) => findings.needs_approval,
            TaskOrigin::Issue(_)
            | TaskOrigin::Repair(_)
            | TaskOrigin::Direct { .. }
            | TaskOrigin::Scheduled { .. } => false,
        }
    }

    /// The recurring task's file and the time of this run, if the task is one.
    pub fn scheduled_run(&self) -> Option<(&str, Timestamp)> {
        match &self.identity.origin {
            TaskOrigin::Scheduled { file, at } => Some((file, *at)),
            _ => None,
        }
    }

    /// What follows `Task:` in its commits and its description.
    pub fn reference(&self) -> &str {
        if self.has_file() { &self.identity.path } else { self.name() }
    }

    /// Whether the task's own pull request may add a file at its path. Release 0.1 did so for
    /// audits too, and recorded a path for them.
    pub fn may_add_task_file(&self) -> bool {
        match &self.identity.origin {
            TaskOrigin::Backlog
            | TaskOrigin::Issue(_)
            | TaskOrigin::Repair(_)
            | TaskOrigin::Direct { .. }
            | TaskOrigin::Scheduled { .. } => false,
            TaskOrigin::Audit(findings) => {
                !findings.needs_approval && !self.identity.path.is_empty()
            }
            TaskOrigin::Adopted { brings_file, .. } => *brings_file,
        }
    }
}
