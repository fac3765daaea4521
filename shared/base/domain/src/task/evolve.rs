//! Applies events to a task's state. This module records decisions, and must not make any.
//!
//! A stored state must equal the replay of its events. So an event that has been released may clear
//! a field that is newer than it, but must never set one.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    AttemptProgress, BaseRewrite, ChangeRequestSource, Checkpoints, Clarification, CommentSource,
    Dialogue, EndReason, JobProgress, MergeCheck, ParsedTask, Phase, ReplayedHead, RevisionCounts,
    Status, Task, TaskEvent as Event, TaskKey, Wait,
};
use crate::{Limits, Role, Spend, TaskId, WaitCause};

pub(crate) fn evolve(task: Option<Task>, event: &Event, at: Timestamp) -> Option<Task> {
    match (task, event.clone()) {
        (None, Event::Filed { identity, reading }) => Some(Task::filed(identity, reading, at)),
        (None, _) => None,
        (Some(mut task), owned) => {
            task.apply(owned, at);
            task.question.take_if(|_| task.escalation.is_none());
            if !task.notice_stands() {
                task.noticed = None;
            }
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
            updated_from: None,
            ci_rerun_of: None,
            question: None,
            clarifications: Vec::new(),
            dialogue: Dialogue::default(),
            checkpoints: Checkpoints::default(),
            issue_notes: Vec::new(),
            issue_notes_posted: 0,
            mutes_rule: false,
            given_priority: None,
            noticed: None,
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
            Event::Prioritised { priority } => self.given_priority = Some(priority),

            Event::Planned { steps } => (self.plan, self.checkpoints.work) = (steps, None),
            Event::TurnStarted { estimate, is_turn } => {
                self.spent = self.spent.plus(estimate);
                self.progress.attempt.open_calls += 1;
                self.progress.attempt.turns += u32::from(is_turn);
            }
            Event::TurnEnded { estimate, spent, is_turn, outage, exchange, is_checkpoint } => {
                self.spent = self.spent.minus(estimate).plus(spent);
                let attempt = &mut self.progress.attempt;
                attempt.open_calls = attempt.open_calls.saturating_sub(1);
                attempt.turns = attempt.turns.saturating_sub(u32::from(is_turn && outage));
                self.wait.take_if(|_| !outage);
                if is_checkpoint {
                    self.set_checkpoint(exchange);
                }
                // Crashes with kept turns between them are not in a row.
                if is_checkpoint && is_turn && !outage {
                    self.progress.crashes = 0;
                }
            }
            Event::Checkpointed { checkpoint } => self.set_checkpoint(checkpoint),
            Event::ConversationDropped { reason, keeps_edits } => {
                self.drop_conversation(reason, keeps_edits);
            }
            Event::ActionReviewed { review } => self.record_action(review),
            Event::UsedNetwork { hosts } => self.progress.hosts.add(hosts),
            Event::LinterGaveUp { reason } => self.linter_gave_up = Some(reason),
            Event::ChecksFailed { .. } => self.progress.attempt.failed_checks += 1,
            Event::Committed { change } => self.progress.committed = Some(change),
            Event::Pushed { .. } => {
                self.changes.extend(self.progress.committed.take());
                self.set_head(self.changes.last().map(|change| change.head.clone()));
                (self.phase, self.replayed) = (Phase::Reviewing, None);
                self.end_turn();
                self.publish(Role::Gardener, Some(before));
            }
            Event::StepUnchanged { .. } => {
                self.phase = Phase::Reviewing;
                self.end_turn();
            }

            Event::ConversationSaved { checkpoint } => {
                (self.dialogue.conversation, self.dialogue.guidance) = (checkpoint, None);
                self.checkpoints.work = None;
            }
            Event::Asked { question } => {
                self.stop(
                    question.reason(),
                    CommentSource::Question { question: question.clone() },
                    before,
                );
                self.question = Some(question);
            }
            Event::Guided { guidance } => {
                self.dialogue.guidance = Some(guidance.clone());
                let question = self.question.take().map(|question| question.text);
                self.clarifications.push(Clarification { question, guidance });
            }
            Event::Continued => {
                self.escalation = None;
                self.loops.change_requests += 1;
                if self.is_open() {
                    self.publish(Role::Reviewer, None);
                }
            }
            Event::Answered { answer } => {
                self.reply(None, answer);
                self.end_turn();
                self.publish(Role::Gardener, Some(before));
            }
            Event::RepliesDrafted { answer } => self.dialogue.draft = Some(answer),
            Event::RepliesReleased => {
                if let Some(answer) = self.dialogue.draft.take() {
                    self.reply(self.changes.last().map(|it| it.head.commit.clone()), answer);
                }
            }

            Event::EvidenceGathered { evidence } => self.progress.evidence = Some(evidence),
            Event::VerdictUnclear => self.progress.unclear_verdicts += 1,
            Event::Reviewed { review } => {
                if !review.passed {
                    self.phase = Phase::Revising;
                }
                self.checkpoints.review = None;
                self.checkpoints.work.take_if(|_| review.passed);
                self.updated_from = None;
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
            Event::Readied => {
                self.phase = Phase::Ready;
                self.end_turn();
            }
            Event::ReadyAgain => {
                (self.phase, self.escalation) = (Phase::Ready, None);
                self.end_turn();
                self.publish(Role::Reviewer, Some(before));
            }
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
            Event::CiRerun { commit } => self.ci_rerun_of = Some(commit),
            Event::CiPassed => {}
            Event::ReworkAsked { rework } => {
                // The replies have to cover the new request too.
                if matches!(rework.source, ChangeRequestSource::Person { .. }) {
                    self.dialogue.draft = None;
                }
                self.phase = Phase::Revising;
                self.notes.push(CommentSource::Rework { rework });
                self.publish(Role::Reviewer, Some(Status::Revising));
            }
            Event::SentBack => *self.current_revision_count() += 1,

            Event::Published { pull } => {
                self.pull = pull.or(self.pull.take());
                (self.unpublished, self.issue_notes_posted) = (None, self.issue_notes.len());
            }
            Event::CommentGivenUp { .. } => {
                (self.unpublished, self.issue_notes_posted) = (None, self.issue_notes.len());
            }
            Event::Noticed { need } => self.noticed = Some(need),
            Event::FoundOpen => self.publish(Role::Reviewer, None),
            Event::HeadMoved { head } => self.move_head(head),
            Event::BranchUpdated { head } => {
                let reviewed = self.reviewed_commit().cloned();
                self.merge_check = Some(MergeCheck::Due { tip: head.base.clone() });
                self.set_head(Some(head));
                (self.updated_from, self.replayed) = (reviewed, None);
                self.publish(Role::Reviewer, Some(before));
            }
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
                self.say(CommentSource::Refusal { by, reason }, None);
            }
            Event::HelpAsked { by } => self.say(CommentSource::Help { by }, None),
            Event::Remarked { remark, mutes_rule } => {
                self.mutes_rule |= mutes_rule;
                self.say(CommentSource::Acknowledged { by: remark.by, mutes_rule }, None);
            }
            Event::Reopened => {
                (self.admitted, self.mutes_rule) = (true, false);
                self.phase = Phase::Reviewing;
                self.publish(Role::Reviewer, Some(Status::Reviewing));
            }
            Event::Merged => {
                self.mutes_rule = false;
                self.finish(Phase::Merged);
            }
            Event::Archived { .. } => self.finish(Phase::Done),
            Event::Ended { ending, reason } => {
                self.finish(Phase::Ended { ending, reason: reason.clone() });
                // Nobody waits to hear of an unasked repair, and a patch speaks for itself.
                let is_awaited = self.is_on_issue()
                    && !self.is_unasked_repair()
                    && ending != EndReason::PatchPosted;
                if ending != EndReason::Closed && (self.head.is_some() || is_awaited) {
                    self.say(CommentSource::Ending { reason }, None);
                }
            }

            Event::Waited { cause, reason, checkpoint } => {
                let earlier = self.wait.take().filter(|wait| wait.cause == cause);
                let since = earlier.map_or(at, |wait| wait.since);
                self.wait = Some(Wait { cause, reason, since });
                let attempt = &mut self.progress.attempt;
                attempt.checkpoint = checkpoint.or(attempt.checkpoint.take());
                let has_saved_work = attempt.checkpoint.is_some()
                    || self.progress.committed.is_some()
                    || self.checkpoints != Checkpoints::default();
                match cause {
                    // These waits can last for weeks, so a task with no branch gives up its slot.
                    WaitCause::NoModel | WaitCause::BaseFailing => {
                        self.admitted &= self.head.is_some();
                    }
                    // These can too. But queuing again discards the job's progress, so a task with
                    // saved work keeps its slot.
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
                self.restart_attempt();
            }
            Event::TimedOut { .. } => {
                self.progress.timeouts += 1;
                self.restart_attempt();
            }
            Event::HandedBack { .. } => self.restart_attempt(),
            Event::Escalated { reason } => {
                self.stop(reason.clone(), CommentSource::Escalation { reason }, before);
            }
            Event::PublishingFailed { reason } => {
                // The question is still open, and the forge does not show it.
                let question = self.question.iter().map(|question| question.reason());
                let reason = Vec::from_iter([reason].into_iter().chain(question)).join("\n\n");
                (self.unpublished, self.escalation, self.noticed) = (None, Some(reason), None);
            }
            Event::Retried { limits, add_tokens } => {
                if self.waits_for(WaitCause::NoModel) {
                    self.linter_gave_up = None;
                }
                // With nothing new to go on, the same conversation would end the same way.
                if !self.is_asking() && self.guidance().is_none() {
                    self.dialogue.conversation = None;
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
}
