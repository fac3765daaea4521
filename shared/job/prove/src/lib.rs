//! Gathers the evidence for a commit, with no model: it runs the gates, the checks, and the tests
//! on variants of the change. It must not write to a branch or a forge, or decide a task's fate.
//!
//! Start reading at `gather.rs`, which asks the questions in order. Each has a file of its own. To add
//! one, record its answer in `EvidenceFacts`, turn that into gaps in the domain's `gaps.rs`, and give
//! it a row in the views' `evidence/rows.rs`.

mod base_tests;
mod changed_files;
mod coverage;
mod experiments;
mod findings;
mod gather;
mod masking;
mod merge;
mod new_tests;
mod peoples_part;
mod removed_tests;
mod test_questions;
mod undo;
mod variants;

use hedgerow_domain::{CommitId, Evidence, Task};
use hedgerow_project::CheckReport;

pub use crate::gather::gather;
pub use crate::merge::try_merge;
pub use crate::variants::{files_between, variant_of};

/// Whose change it is, which decides what it must show and what may be allowed.
#[derive(Clone, Copy)]
pub enum ChangeOwner<'a> {
    /// `allowed_by` accepted the gates' objections to this commit.
    Task { task: &'a Task, allowed_by: Option<&'a str> },
    /// Anyone's branch. `allowed` has phrases as on an `Allow:` line.
    Branch { allowed: &'a [String] },
}

/// The commit to gather evidence for. Its base is the checker's.
pub struct EvidenceRequest<'a> {
    pub head: &'a CommitId,
    pub owner: ChangeOwner<'a>,
    /// The results of the checks on this very tree, if they have been run.
    pub checks: Option<CheckReport>,
}

/// The evidence, with what its gatherer can tell the change's author.
pub struct GatheredEvidence {
    pub evidence: Evidence,
    /// Markdown: each failure in full, with what to do about it. Empty unless the grade is `failed`.
    pub feedback: String,
    /// Whether it failed, and only on objections that a person can accept.
    pub can_be_allowed: bool,
}

impl<'a> ChangeOwner<'a> {
    fn task(self) -> Option<&'a Task> {
        match self {
            Self::Task { task, .. } => Some(task),
            Self::Branch { .. } => None,
        }
    }
}
