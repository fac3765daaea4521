//! A repository's audits. They have their own stream, and so their own job, so that a long audit
//! does not delay the poll that detects merges.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    AttemptFailure, BranchHead, CommitId, Job, JobKind, JobNumber, Limits, Refusal, RepoId, Role,
    TaskId, TaskKey, TaskSpec, WaitCause, plural,
};

/// The state of a repository's `audit:` stream: its latest audit, and any open proposal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    pub repo: RepoId,
    /// How many audits have started.
    pub count: u32,
    pub requested_at: Option<Timestamp>,
    pub running: bool,
    pub outcome: Option<AuditOutcome>,
    /// Why the latest audit is waiting, or was given up.
    pub trouble: Option<String>,
    pub proposal: Option<Proposal>,
    failures: u32,
    job_number: JobNumber,
}

/// The result of one finished audit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditOutcome {
    /// The commit that was audited.
    pub commit: CommitId,
    /// How many findings the detectors reported.
    pub findings: u32,
    /// How many findings got no task because no model is configured.
    pub need_model: u32,
    /// One error message for each detector that failed.
    pub failures: Vec<String>,
    /// What each detector and source looked for, found and left.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub searches: Vec<AuditSearch>,
}

/// What one detector or source did in one audit. Its text is plain, and may quote the repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditSearch {
    /// The detector that searched.
    pub detector: String,
    /// A phrase that follows "looked for".
    pub looked_for: String,
    /// The titles of the tasks that it proposed.
    pub proposed: Vec<String>,
    /// What it found, and left alone.
    pub left: Vec<LeftFinding>,
    /// Possible vulnerabilities in the repository's own code. They are for the operator alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vulnerabilities: Vec<String>,
}

/// Something that an audit found, and proposed no task for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftFinding {
    /// What was found.
    pub what: String,
    /// A clause with no full stop.
    pub why: String,
}

/// A pull request of task files that a person must merge before work on them starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    /// The branch that contains the task files.
    pub branch: String,
    /// The proposed tasks.
    pub tasks: Vec<TaskId>,
    /// Set once the pull request exists.
    pub opened: Option<OpenProposal>,
}

/// The pull request of a proposal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenProposal {
    /// The tip of its branch.
    pub head: BranchHead,
    /// Its web address, if the forge has one.
    pub url: Option<String>,
}

/// A command for a repository's `audit:` stream.
#[derive(Clone, Debug)]
pub enum AuditCommand {
    /// Starts the audit after number `after`. Repeated requests start only one audit.
    Request { after: u32 },
    /// A report from the worker that has claimed job number `job`.
    Report { job: JobNumber, report: AuditReport },
    /// The proposal's branch was moved onto a default branch that had been rewritten.
    Rebase { branch: String, head: BranchHead },
    /// The proposal was merged or closed. Any of its tasks that are still proposed are declined.
    Settle { branch: String, reason: String },
}

/// What the auditor reports about an audit job or a proposal job.
#[derive(Clone, Debug)]
pub enum AuditReport {
    Finished {
        outcome: AuditOutcome,
        tasks: Vec<(TaskKey, TaskSpec)>,
        proposal_branch: Option<String>,
    },
    Opened(OpenProposal),
    AttemptFailed(AttemptFailure),
}

/// An event on a repository's `audit:` stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AuditEvent {
    /// An audit was requested, by the schedule or by a person.
    Requested,
    /// The audit produced a task, which is filed in the same transaction.
    Found { identity: TaskKey, brief: TaskSpec },
    /// The audit finished. `proposal` is set if its tasks need approval.
    Finished { outcome: AuditOutcome, proposal: Option<Proposal> },
    /// The proposal's pull request was opened, or its branch was rebased.
    ProposalOpened { opened: OpenProposal },
    /// The proposal was merged or closed. Any of `tasks` that are still proposed are closed.
    ProposalSettled { tasks: Vec<TaskId>, reason: String },
    /// The job is waiting for a cause to clear.
    Waited { cause: WaitCause, reason: String },
    /// An attempt crashed. The job will be tried again.
    Failed { reason: String },
    /// The job was abandoned: it crashed too often, timed out or needs a person.
    GivenUp { reason: String },
}

impl Audit {
    pub fn new(repo: RepoId) -> Self {
        Self {
            repo,
            count: 0,
            requested_at: None,
            running: false,
            outcome: None,
            trouble: None,
            proposal: None,
            failures: 0,
            job_number: 0,
        }
    }

    pub(crate) fn job(&self) -> Option<Job> {
        let kind = if self.proposal.is_some() { JobKind::Propose } else { JobKind::Audit };
        self.running.then_some(Job { number: self.job_number, kind, role: Role::Auditor })
    }

    pub(crate) fn decide(&self, command: AuditCommand) -> Result<Vec<AuditEvent>, Refusal> {
        let open_proposal = self.proposal.as_ref().filter(|proposal| proposal.opened.is_some());
        Ok(match command {
            // No audit starts while a proposal is open: it would only give people more to approve.
            AuditCommand::Request { after }
                if after == self.count && !self.running && open_proposal.is_none() =>
            {
                vec![AuditEvent::Requested]
            }
            AuditCommand::Request { .. } => vec![],
            AuditCommand::Rebase { branch, head } => open_proposal
                .filter(|proposal| proposal.branch == branch)
                .and_then(|proposal| proposal.opened.clone())
                .filter(|opened| opened.head != head)
                .map(|opened| AuditEvent::ProposalOpened {
                    opened: OpenProposal { head, ..opened },
                })
                .into_iter()
                .collect(),
            AuditCommand::Settle { branch, reason } => open_proposal
                .filter(|proposal| proposal.branch == branch)
                .map(|proposal| AuditEvent::ProposalSettled {
                    tasks: proposal.tasks.clone(),
                    reason,
                })
                .into_iter()
                .collect(),
            AuditCommand::Report { job, report } => {
                let job =
                    self.job().filter(|current| current.number == job).ok_or(Refusal::Stale)?;
                self.decide_report(job.kind, report)?
            }
        })
    }

    fn decide_report(&self, job: JobKind, report: AuditReport) -> Result<Vec<AuditEvent>, Refusal> {
        Ok(match (job, report) {
            (JobKind::Audit, AuditReport::Finished { outcome, tasks, proposal_branch }) => {
                let ids =
                    tasks.iter().map(|(task, _)| TaskId::of(&task.repo, &task.name)).collect();
                let proposal = proposal_branch
                    .filter(|_| !tasks.is_empty())
                    .map(|branch| Proposal { branch, tasks: ids, opened: None });
                let found = tasks
                    .into_iter()
                    .map(|(identity, brief)| AuditEvent::Found { identity, brief });
                found.chain([AuditEvent::Finished { outcome, proposal }]).collect()
            }
            (JobKind::Propose, AuditReport::Opened(opened)) => {
                vec![AuditEvent::ProposalOpened { opened }]
            }
            (_, AuditReport::AttemptFailed(failure)) => {
                self.decide_failure(failure).into_iter().collect()
            }
            _ => return Err(Refusal::Stale),
        })
    }

    fn decide_failure(&self, failure: AttemptFailure) -> Option<AuditEvent> {
        let limit = Limits::default().crashes;
        match failure {
            AttemptFailure::HandedBack { .. } => None,
            AttemptFailure::Waiting { reason, .. } if self.trouble.as_ref() == Some(&reason) => {
                None
            }
            AttemptFailure::Waiting { cause, reason, .. } => {
                Some(AuditEvent::Waited { cause, reason })
            }
            AttemptFailure::Crashed { reason } if self.failures + 1 < limit => {
                Some(AuditEvent::Failed { reason })
            }
            AttemptFailure::Crashed { reason } => Some(AuditEvent::GivenUp {
                reason: format!("It crashed {} in a row. {reason}", plural(limit, "time")),
            }),
            AttemptFailure::TimedOut { reason } | AttemptFailure::NeedsPerson { reason } => {
                Some(AuditEvent::GivenUp { reason })
            }
        }
    }

    pub(crate) fn evolve(&mut self, event: &AuditEvent, at: Timestamp) {
        match event.clone() {
            AuditEvent::Requested => {
                (self.count, self.requested_at) = (self.count + 1, Some(at));
                self.next_job(true);
            }
            AuditEvent::Found { .. } => {}
            AuditEvent::Finished { outcome, proposal } => {
                self.next_job(proposal.is_some());
                (self.outcome, self.proposal) = (Some(outcome), proposal);
            }
            AuditEvent::ProposalOpened { opened } => {
                self.next_job(false);
                if let Some(proposal) = &mut self.proposal {
                    proposal.opened = Some(opened);
                }
            }
            AuditEvent::ProposalSettled { .. } => self.proposal = None,
            AuditEvent::Waited { reason, .. } => self.trouble = Some(reason),
            AuditEvent::Failed { reason } => {
                (self.failures, self.trouble) = (self.failures + 1, Some(reason));
            }
            AuditEvent::GivenUp { reason } => {
                self.next_job(false);
                self.trouble = Some(reason);
            }
        }
    }

    fn next_job(&mut self, running: bool) {
        self.job_number += 1;
        (self.running, self.failures, self.trouble) = (running, 0, None);
    }
}
