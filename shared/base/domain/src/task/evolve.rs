//! Applies events to a task's state. This module records decisions, and must not make any.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    ActionReviewRecord, AttemptProgress, BaseRewrite, BranchHead, BranchReplay,
    ChangeRequestSource, CommentSource, EndReason, JobProgress, MergeCheck, ParsedTask,
    PendingPublish, Phase, ReplayedHead, RevisionCounts, Status, Task, TaskEvent as Event, TaskKey,
    Wait,
};
use crate::{Limits, Role, Spend, TaskId, WaitCause};

const MAX_LESSONS: usize = 3;
const MAX_FORMER_BASES: usize = 5;

pub(crate) fn evolve(task: Option<Task>, event: &Event, at: Timestamp) -> Option<Task> {
    match (task, event.clone()) {
        (None, Event::Filed { identity, reading }) => Some(Task::filed(identity, reading, at)),
        (None, _) => None,
        (Some(mut task), owned) => {
            task.apply(owned, at);
            if !event.keeps_job() {
                task.job_number += 1;
                task.progress = JobProgress::default();
                task.wait = None;
            }
            Some(task)
        }
    }
}

impl Task {
    fn filed(identity: TaskKey, reading: ParsedTask, at: Timestamp) -> Self {
        let mut task = Self {
            id: TaskId::of(&identity.repo, &identity.name),
            identity,
            brief: None,
            edited_text: None,
            began_elsewhere: false,
            filed_at: at,
            limits: Limits::default(),
            phase: Phase::Queued { hold: None },
            escalation: None,
            wait: None,
            admitted: false,
            serial: 0,
            plan: Vec::new(),
            step: 1,
            linter_gave_up: None,
            loops: RevisionCounts::default(),
            spent: Spend::default(),
            added_tokens: 0,
            job_number: 0,
            progress: JobProgress::default(),
            head: None,
            changes: Vec::new(),
            notes: Vec::new(),
            pull: None,
            unpublished: None,
            heard: BTreeSet::new(),
            lessons: Vec::new(),
            rewrite: None,
            former_bases: Vec::new(),
            replayed: None,
            allowed_by: None,
            merge_check: None,
        };
        task.read(reading);
        if task.findings().is_some_and(|findings| findings.needs_approval) {
            task.phase = Phase::Proposed;
        }
        task
    }

    fn apply(&mut self, event: Event, at: Timestamp) {
        let before = self.status_ignoring_wait();
        match event {
            Event::Filed { .. } => {}
            Event::Reread { reading } => self.read(reading),
            Event::EditSetAside { text } => self.edited_text = Some(text),
            Event::Queued => self.phase = Phase::Queued { hold: None },
            Event::Held { hold } => self.phase = Phase::Queued { hold: Some(hold) },
            Event::Admitted { limits, serial } => {
                (self.phase, self.admitted) = (Phase::Working, true);
                (self.limits, self.serial) = (limits, serial);
            }

            Event::Planned { steps } => self.plan = steps,
            Event::TurnStarted { estimate, is_turn } => {
                self.spent = self.spent.plus(estimate);
                self.progress.attempt.open_calls += 1;
                self.progress.attempt.turns += u32::from(is_turn);
            }
            Event::TurnEnded { estimate, spent, is_turn, outage, .. } => {
                self.spent = self.spent.minus(estimate).plus(spent);
                let attempt = &mut self.progress.attempt;
                attempt.open_calls = attempt.open_calls.saturating_sub(1);
                attempt.turns = attempt.turns.saturating_sub(u32::from(is_turn && outage));
                self.wait.take_if(|_| !outage);
            }
            Event::ActionReviewed { review } => self.record_action(review),
            Event::UsedNetwork { hosts } => self.progress.hosts.add(hosts),
            Event::LinterGaveUp { reason } => self.linter_gave_up = Some(reason),
            Event::ChecksFailed { .. } => self.progress.attempt.failed_checks += 1,
            Event::Committed { change } => self.progress.committed = Some(change),
            Event::Pushed { .. } => {
                self.changes.extend(self.progress.committed.take());
                self.head = self.changes.last().map(|change| change.head.clone());
                (self.phase, self.replayed, self.allowed_by) = (Phase::Reviewing, None, None);
                self.publish(Role::Gardener, Some(before));
            }
            Event::StepUnchanged { .. } => self.phase = Phase::Reviewing,

            Event::EvidenceGathered { evidence } => self.progress.evidence = Some(evidence),
            Event::VerdictUnclear => self.progress.unclear_verdicts += 1,
            Event::Reviewed { review } => {
                if !review.passed {
                    self.phase = Phase::Revising;
                }
                self.replayed = self.replayed.map(|_| ReplayedHead { was_ready: false });
                let tip = review.evidence.as_ref().and_then(|it| it.merged_with.clone());
                self.merge_check = tip.map(|tip| MergeCheck::Done { tip });
                let (step, retries) = (self.step, self.loops.retries);
                self.notes.push(CommentSource::Review {
                    review,
                    round: self.rounds() + 1,
                    step,
                    retries,
                });
                self.publish(Role::Reviewer, Some(before));
            }
            Event::StepApproved { next } => (self.phase, self.step) = (Phase::Working, next),
            Event::Readied => self.phase = Phase::Ready,
            Event::Allowed { by, .. } => {
                (self.allowed_by, self.escalation) = (Some(by), None);
                self.reopen_review();
            }
            Event::ReviewReopened => self.reopen_review(),
            Event::BaseMoved { tip } => self.merge_check = Some(MergeCheck::Due { tip }),
            Event::MergeChecked { tip, .. } => self.merge_check = Some(MergeCheck::Done { tip }),
            Event::MergeCheckSkipped { tip, reason } => {
                self.merge_check = Some(MergeCheck::Skipped { tip, reason });
            }
            Event::ReworkAsked { rework } => {
                self.phase = Phase::Revising;
                self.notes.push(CommentSource::Rework { rework });
                self.publish(Role::Reviewer, Some(Status::Revising));
            }
            Event::SentBack => *self.current_revision_count() += 1,

            Event::Published { pull } => {
                self.pull = pull.or(self.pull.take());
                self.unpublished = None;
            }
            Event::FoundOpen => self.publish(Role::Reviewer, None),
            Event::HeadMoved { head } => self.move_head(head),
            Event::BaseRewritten => {
                self.rewrite = Some(BaseRewrite::Seen);
                self.publish(Role::Reviewer, None);
            }
            Event::BaseRestored => {
                self.rewrite = None;
                self.publish(Role::Reviewer, Some(before));
            }
            Event::ReplayMade { replay } => self.progress.replay = Some(replay),
            Event::Replayed { .. } => {
                if let Some(replay) = self.progress.replay.take() {
                    self.apply_replay(replay);
                }
            }
            Event::Heard { id, .. } => drop(self.heard.insert(id)),
            Event::CommandRefused { by, reason } => {
                self.notes.push(CommentSource::Refusal { by, reason });
                self.publish(Role::Reviewer, None);
            }
            Event::Merged => self.finish(Phase::Merged),
            Event::Archived { .. } => self.finish(Phase::Done),
            Event::Ended { ending, reason } => {
                self.finish(Phase::Ended { ending, reason: reason.clone() });
                if ending != EndReason::Closed && self.head.is_some() {
                    self.notes.push(CommentSource::Ending { reason });
                    self.publish(Role::Reviewer, None);
                }
            }

            Event::Waited { cause, reason, checkpoint } => {
                let earlier = self.wait.take().filter(|wait| wait.cause == cause);
                let since = earlier.map_or(at, |wait| wait.since);
                self.wait = Some(Wait { cause, reason, since });
                let attempt = &mut self.progress.attempt;
                attempt.checkpoint = checkpoint.or(attempt.checkpoint.take());
                let has_saved_work =
                    attempt.checkpoint.is_some() || self.progress.committed.is_some();
                match cause {
                    // These waits can last for weeks, so a task with no branch gives up its slot.
                    WaitCause::NoModel | WaitCause::BaseFailing => {
                        self.admitted &= self.head.is_some();
                    }
                    // These can too. But queuing again discards saved work, so a task with saved
                    // work keeps its slot.
                    WaitCause::Setup | WaitCause::Rewound => {
                        self.admitted &= self.head.is_some() || has_saved_work;
                    }
                    WaitCause::Machine if !has_saved_work => *attempt = AttemptProgress::default(),
                    _ => {}
                }
            }
            Event::Resumed => self.wait = None,
            Event::Crashed { .. } => {
                self.progress.crashes += 1;
                self.progress.attempt = AttemptProgress::default();
            }
            Event::TimedOut { .. } => {
                self.progress.timeouts += 1;
                self.progress.attempt = AttemptProgress::default();
            }
            Event::HandedBack { .. } => self.progress.attempt = AttemptProgress::default(),
            Event::Escalated { reason } => self.escalate(reason, before),
            Event::PublishingFailed { reason } => {
                (self.unpublished, self.escalation) = (None, Some(reason));
            }
            Event::Retried { limits, add_tokens } => {
                if self.waits_for(WaitCause::NoModel) {
                    self.linter_gave_up = None;
                }
                (self.escalation, self.limits, self.loops) =
                    (None, limits, RevisionCounts::default());
                self.rewrite = self.rewrite.map(|_| BaseRewrite::Confirmed);
                self.added_tokens = self.added_tokens.saturating_add(add_tokens);
                if self.is_open() || (self.wants_closing() && self.head.is_some()) {
                    self.publish(Role::Reviewer, None);
                }
            }
        }
    }

    fn read(&mut self, reading: ParsedTask) {
        match reading {
            ParsedTask::Invalid(cause) => self.phase = Phase::Invalid { cause },
            ParsedTask::Valid(brief) => {
                // Once there are commits, keep the plan that they followed.
                if self.head.is_none() {
                    self.plan.clone_from(&brief.steps);
                }
                (self.brief, self.edited_text) = (Some(brief), None);
                self.drop_gardeners_evidence();
                if matches!(self.phase, Phase::Invalid { .. }) {
                    self.phase = Phase::Queued { hold: None };
                }
            }
        }
    }

    fn reopen_review(&mut self) {
        self.phase = Phase::Reviewing;
        self.drop_gardeners_evidence();
        self.publish(Role::Reviewer, None);
    }

    /// The gates' part of it depends on the task's text, and on what a person has allowed.
    fn drop_gardeners_evidence(&mut self) {
        self.changes.iter_mut().for_each(|change| change.evidence = None);
    }

    fn record_action(&mut self, review: ActionReviewRecord) {
        let attempt = &mut self.progress.attempt;
        if !review.approved {
            (attempt.blocks, attempt.blocks_in_a_row) =
                (attempt.blocks + 1, attempt.blocks_in_a_row + 1);
            attempt.blocked = Some(review.refusal());
            return;
        }
        attempt.blocks_in_a_row = 0;
        if let Some(blocked) = attempt.blocked.take_if(|_| !review.is_read)
            && self.lessons.len() < MAX_LESSONS
        {
            self.lessons.push(format!("{blocked} What worked instead: {}", review.action));
        }
    }

    fn publish(&mut self, role: Role, status: Option<Status>) {
        self.unpublished = Some(PendingPublish { role, status });
    }

    fn current_revision_count(&mut self) -> &mut u32 {
        match self.notes.last() {
            Some(CommentSource::Rework { rework }) => match rework.source {
                ChangeRequestSource::Person { .. } => &mut self.loops.change_requests,
                ChangeRequestSource::Ci => &mut self.loops.ci_repairs,
                ChangeRequestSource::Conflict
                | ChangeRequestSource::FailingMerge
                | ChangeRequestSource::Rewrite => &mut self.loops.conflict_repairs,
            },
            _ => &mut self.loops.retries,
        }
    }

    fn move_head(&mut self, head: BranchHead) {
        if self.head.is_none() {
            // It is unknown which steps someone else's branch covers, so it is reviewed as a whole.
            (self.phase, self.step) = (Phase::Reviewing, self.steps());
            self.began_elsewhere = true;
        } else if self.phase != Phase::Working {
            self.phase = Phase::Reviewing;
        }
        if self.rewrite.take().is_some() {
            self.remember_base();
        }
        (self.head, self.escalation, self.replayed) = (Some(head), None, None);
        self.allowed_by = None;
        self.publish(Role::Reviewer, None);
    }

    fn apply_replay(&mut self, BranchReplay { head, commits, redo, .. }: BranchReplay) {
        let was_ready = self.phase == Phase::Ready || self.replayed.is_some_and(|it| it.was_ready);
        self.replayed = Some(ReplayedHead { was_ready: was_ready && redo.is_none() });
        if self.phase == Phase::Ready {
            self.phase = Phase::Reviewing;
        }
        for change in &mut self.changes {
            if let Some((_, new)) = commits.iter().find(|(old, _)| *old == change.head.commit) {
                change.head.commit = new.clone();
            }
        }
        // If part of the change must be redone, that change request's comment explains the replay.
        if let Some(from) = self.commit().filter(|_| redo.is_none()).cloned() {
            self.notes.push(CommentSource::Replayed { from, to: head.commit.clone() });
        }
        self.remember_base();
        self.drop_gardeners_evidence();
        (self.head, self.rewrite, self.allowed_by) = (Some(head), None, None);
        self.publish(Role::Gardener, None);
    }

    fn remember_base(&mut self) {
        let base = self.head.as_ref().map(|head| head.base.clone());
        self.former_bases.extend(base.filter(|base| !self.former_bases.contains(base)));
        self.former_bases.drain(..self.former_bases.len().saturating_sub(MAX_FORMER_BASES));
    }

    fn finish(&mut self, phase: Phase) {
        (self.phase, self.rewrite) = (phase, None);
        (self.admitted, self.escalation, self.unpublished) = (false, None, None);
    }

    fn escalate(&mut self, reason: String, before: Status) {
        if self.is_open() {
            self.notes.push(CommentSource::Escalation { reason: reason.clone() });
            self.publish(Role::Reviewer, Some(before));
        }
        self.admitted &= self.head.is_some();
        self.escalation = Some(reason);
        self.rewrite = self.rewrite.map(|_| BaseRewrite::GivenUp);
    }
}
