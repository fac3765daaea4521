//! Decides what follows a turn of the gardener's that pushes nothing, and when its replies to people
//! are posted.

use super::{
    Change, ChangeRequestSource, EndReason, Phase, Question, Task, TaskEvent as Event, ThreadReply,
    allowance,
};
use crate::BlobId;

pub(super) const NOTHING_TO_REVIEW: &str = "The gardener finished with nothing to review";
pub(super) const CI_STILL_FAILS: &str = "CI fails, and the gardener sees nothing to change";

impl Question {
    /// The reason that the task shows while it waits.
    pub(super) fn reason(&self) -> String {
        match self.nothing_to_change {
            true => format!("{NOTHING_TO_REVIEW}. It said: {}", self.text),
            false => format!("The gardener asks: {}", self.text),
        }
    }
}

pub(super) fn asked(task: &Task, question: Question, checkpoint: Option<BlobId>) -> Vec<Event> {
    saving(task, checkpoint, Event::Asked { question })
}

pub(super) fn unchanged(
    task: &Task,
    summary: String,
    replies: &[ThreadReply],
    checkpoint: Option<BlobId>,
) -> Vec<Event> {
    let question = Question { text: summary.clone(), nothing_to_change: true };
    if task.head.is_none() && task.scheduled_run().is_some() && task.steps() <= 1 {
        let reason = format!("There was nothing to do. The gardener said: {summary}");
        return vec![Event::Ended { ending: EndReason::NothingToDo, reason }];
    }
    if task.head.is_none() && task.is_unasked_repair() && task.guidance().is_none() {
        let reason = format!("No change to the code repairs it. The gardener said: {summary}");
        return vec![Event::Ended { ending: EndReason::NothingToDo, reason }];
    }
    if task.head.is_none() {
        return asked(task, question, checkpoint);
    }
    if task.phase == Phase::Working && task.step > 1 {
        return vec![Event::StepUnchanged { summary }];
    }
    let answered = Event::Answered { answer: task.answer(&summary, replies) };
    // The note may settle the objection to the change, and no review has seen it.
    if task.guidance().is_some() && !task.has_passed() {
        return vec![answered, Event::ReviewReopened];
    }
    if let Some(evidence) = task.allowable() {
        let stands_by = saving(task, checkpoint, allowance::stands_by(task, evidence, &summary));
        return task.has_unmet_request().then_some(answered).into_iter().chain(stands_by).collect();
    }
    if task.has_unmet_request() {
        let next = if task.has_passed() { Event::ReadyAgain } else { Event::ReviewReopened };
        return vec![answered, next];
    }
    let mut reason = question.reason();
    if task.rework_source() == Some(&ChangeRequestSource::Ci) && task.has_passed() {
        let said = allowance::sentence(&summary);
        reason =
            format!("{CI_STILL_FAILS}. It said: {said} The task is ready again once CI passes.");
    }
    saving(task, checkpoint, Event::Escalated { reason })
}

/// The turn has used its guidance and its earlier conversation, even if it leaves no checkpoint.
fn saving(task: &Task, checkpoint: Option<BlobId>, stop: Event) -> Vec<Event> {
    let is_news = checkpoint.as_ref() != task.conversation()
        || task.guidance().is_some()
        || task.work_checkpoint().is_some();
    let saved = is_news.then_some(Event::ConversationSaved { checkpoint });
    saved.into_iter().chain([stop]).collect()
}

pub(super) fn pushed(task: &Task, change: &Change) -> Vec<Event> {
    let drafted = (!task.open_requests().is_empty()).then(|| {
        let said = change.commit_message.as_ref().unwrap_or(&change.summary);
        Event::RepliesDrafted { answer: task.answer(said, &change.replies) }
    });
    [Event::Pushed { commit: change.head.commit.clone() }].into_iter().chain(drafted).collect()
}

/// The events of a review that passed, where `next` would follow if nobody had asked for anything.
pub(super) fn passed(task: &Task, reviewed: Event, next: Event) -> Vec<Event> {
    if task.has_unmet_request() {
        // A person's push interrupted the work on these. They were counted when they were made.
        let again = task.open_requests().into_iter().cloned();
        return [reviewed]
            .into_iter()
            .chain(again.map(|rework| Event::ReworkAsked { rework }))
            .collect();
    }
    let released = task.dialogue.draft.as_ref().map(|_| Event::RepliesReleased);
    released.into_iter().chain([reviewed, next]).collect()
}
