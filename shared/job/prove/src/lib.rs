//! Gathers the evidence for a commit, with no model: it runs the gates, the checks, and the tests
//! on variants of the change. It must not write to a branch or a forge, or decide a task's fate.

use hedgerow_context::{Checker, JobFuture, RepoContext};
use hedgerow_domain::{CommitId, Evidence, MergeTrial, Task};
use hedgerow_project::CheckReport;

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

/// Overwrites the checker's workspace.
pub fn gather<'a>(
    _checker: &'a mut Checker<'_>,
    _request: EvidenceRequest<'a>,
) -> JobFuture<'a, GatheredEvidence> {
    Box::pin(async { Err(hedgerow_runtime::JobExit::crash("").into()) })
}

/// Merges `head` with the default branch's head, and runs the checks on the result. The checker's
/// base must be that head. The text explains each failure in full.
pub fn try_merge<'a>(
    _checker: &'a mut Checker<'_>,
    _head: &'a CommitId,
) -> JobFuture<'a, (MergeTrial, String)> {
    let _: Option<&RepoContext> = None;
    Box::pin(async { Err(hedgerow_runtime::JobExit::crash("").into()) })
}
