//! A repository's audits. They have a stream of their own, so that a long one delays no merge.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    AttemptFailure, BranchHead, CommitId, Job, JobKind, JobNumber, Limits, Refusal, RepoId, Role,
    TaskId, TaskKey, TaskSpec, WaitCause, plural,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    pub repo: RepoId,
    /// Audits begun so far, and when the last one was.
    pub count: u32,
    pub requested_at: Option<Timestamp>,
    pub running: bool,
    pub outcome: Option<AuditOutcome>,
    /// Why the last audit is held up, or was given up.
    pub trouble: Option<String>,
    pub proposal: Option<Proposal>,
    failures: u32,
    job_number: JobNumber,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditOutcome {
    pub commit: CommitId,
    pub findings: u32,
    /// Findings that were left alone because no model is named.
    pub need_model: u32,
    /// Why each detector that failed did so.
    pub failures: Vec<String>,
}

/// Task files that wait for a person's approval, in one pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub branch: String,
    pub tasks: Vec<TaskId>,
    pub opened: Option<OpenProposal>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenProposal {
    pub head: BranchHead,
    pub url: Option<String>,
}

#[derive(Clone, Debug)]
pub enum AuditCommand {
    /// Starts the audit that follows number `after`. Any number may ask; one audit runs.
    Request {
        after: u32,
    },
    Report {
        job: JobNumber,
        report: AuditReport,
    },
    /// The proposal's branch was moved onto a default branch that had been rewritten.
    Rebase {
        branch: String,
        head: BranchHead,
    },
    /// The proposal was merged or closed. Its tasks that still wait were turned down.
    Settle {
        branch: String,
        reason: String,
    },
}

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AuditEvent {
    Requested,
    Found { identity: TaskKey, brief: TaskSpec },
    Finished { outcome: AuditOutcome, proposal: Option<Proposal> },
    ProposalOpened { opened: OpenProposal },
    ProposalSettled { tasks: Vec<TaskId>, reason: String },
    Waited { cause: WaitCause, reason: String },
    Failed { reason: String },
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
        let awaits_person = self.proposal.as_ref().filter(|proposal| proposal.opened.is_some());
        Ok(match command {
            // One proposal at a time: a second would only add to the pile.
            AuditCommand::Request { after }
                if after == self.count && !self.running && awaits_person.is_none() =>
            {
                vec![AuditEvent::Requested]
            }
            AuditCommand::Request { .. } => vec![],
            AuditCommand::Rebase { branch, head } => awaits_person
                .filter(|proposal| proposal.branch == branch)
                .and_then(|proposal| proposal.opened.clone())
                .filter(|opened| opened.head != head)
                .map(|opened| AuditEvent::ProposalOpened {
                    opened: OpenProposal { head, ..opened },
                })
                .into_iter()
                .collect(),
            AuditCommand::Settle { branch, reason } => awaits_person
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
            (_, AuditReport::AttemptFailed(setback)) => {
                self.set_back(setback).into_iter().collect()
            }
            _ => return Err(Refusal::Stale),
        })
    }

    fn set_back(&self, setback: AttemptFailure) -> Option<AuditEvent> {
        let limit = Limits::default().crashes;
        match setback {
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
