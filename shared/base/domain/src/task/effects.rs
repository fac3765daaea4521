//! The larger changes that events make to a task's state. Only `evolve` calls these.

use super::{
    ActionReviewRecord, Answer, BaseRewrite, BranchHead, BranchReplay, ChangeRequestSource,
    Checkpoints, CommentSource, ParsedTask, PendingPublish, Phase, ReplayedHead, Status, Task,
};
use crate::{CommitId, Role};

const MAX_LESSONS: usize = 3;
const MAX_FORMER_BASES: usize = 5;

impl Task {
    pub(super) fn read(&mut self, reading: ParsedTask) {
        match reading {
            ParsedTask::Invalid(cause) => self.phase = Phase::Invalid { cause },
            ParsedTask::Valid(brief) => {
                // Once there are commits, keep the plan that they followed.
                if self.head.is_none() {
                    self.plan.clone_from(&brief.steps);
                }
                if self.brief.as_ref().is_some_and(|old| old.priority != brief.priority) {
                    self.given_priority = None;
                }
                (self.brief, self.edited_text) = (Some(brief), None);
                (self.dialogue.conversation, self.checkpoints) = (None, Checkpoints::default());
                self.drop_gardeners_evidence();
                if matches!(self.phase, Phase::Invalid { .. }) {
                    self.phase = Phase::Queued { hold: None };
                }
            }
        }
    }

    pub(super) fn reopen_review(&mut self) {
        (self.phase, self.checkpoints.review) = (Phase::Reviewing, None);
        self.drop_gardeners_evidence();
        self.publish(Role::Reviewer, None);
    }

    /// The gates' part of it depends on the task's text, and on what a person has allowed.
    fn drop_gardeners_evidence(&mut self) {
        self.changes.iter_mut().for_each(|change| change.evidence = None);
    }

    pub(super) fn record_action(&mut self, review: ActionReviewRecord) {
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

    pub(super) fn publish(&mut self, role: Role, status: Option<Status>) {
        self.unpublished = Some(PendingPublish { role, status });
    }

    /// Adds a note for the pull request, or for the issue until there is one.
    pub(super) fn say(&mut self, note: CommentSource, status: Option<Status>) {
        let notes = if self.is_on_issue() { &mut self.issue_notes } else { &mut self.notes };
        notes.push(note);
        self.publish(Role::Reviewer, status);
    }

    pub(super) fn reply(&mut self, commit: Option<CommitId>, Answer { text, replies }: Answer) {
        self.dialogue.draft = None;
        self.notes.push(CommentSource::Replies { commit, text, replies });
    }

    pub(super) fn end_turn(&mut self) {
        (self.dialogue.conversation, self.dialogue.guidance) = (None, None);
        self.checkpoints = Checkpoints::default();
    }

    /// Drops whatever applied only to the old head.
    pub(super) fn set_head(&mut self, head: Option<BranchHead>) {
        (self.head, self.allowed_by, self.updated_from) = (head, None, None);
        (self.dialogue.conversation, self.checkpoints) = (None, Checkpoints::default());
    }

    pub(super) fn current_revision_count(&mut self) -> &mut u32 {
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

    pub(super) fn move_head(&mut self, head: BranchHead) {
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
        self.set_head(Some(head));
        (self.escalation, self.replayed) = (None, None);
        self.publish(Role::Reviewer, None);
    }

    pub(super) fn apply_replay(&mut self, BranchReplay { head, commits, redo, .. }: BranchReplay) {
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
        self.set_head(Some(head));
        self.rewrite = None;
        self.publish(Role::Gardener, None);
    }

    fn remember_base(&mut self) {
        let base = self.head.as_ref().map(|head| head.base.clone());
        self.former_bases.extend(base.filter(|base| !self.former_bases.contains(base)));
        self.former_bases.drain(..self.former_bases.len().saturating_sub(MAX_FORMER_BASES));
    }

    pub(super) fn finish(&mut self, phase: Phase) {
        (self.phase, self.rewrite) = (phase, None);
        (self.admitted, self.escalation, self.unpublished) = (false, None, None);
        self.end_turn();
    }

    pub(super) fn stop(&mut self, reason: String, note: CommentSource, before: Status) {
        if self.is_open() || self.is_on_issue() {
            self.say(note, Some(before));
        }
        (self.question, self.noticed) = (None, None);
        self.admitted &= self.head.is_some();
        self.escalation = Some(reason);
        self.rewrite = self.rewrite.map(|_| BaseRewrite::GivenUp);
    }
}
