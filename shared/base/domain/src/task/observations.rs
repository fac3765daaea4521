//! Turns what a poll observed on the forge into events.

use super::{
    BranchHead, ChangeRequest, ChangeRequestSource, EndReason, ForgeObservation, Phase, Task,
    TaskEvent as Event, user_commands,
};
use crate::{CommitId, plural};

pub(super) fn decide(task: &Task, observation: ForgeObservation) -> Vec<Event> {
    match observation {
        ForgeObservation::BranchUpdated(head) if is_new(task, &head) && keeps_verdict(task) => {
            let ready = (!task.owes_work()).then_some(Event::ReadyAgain);
            [Event::BranchUpdated { head }].into_iter().chain(ready).collect()
        }
        // The branch may exist before hedgerow's first push: a person or an earlier store created
        // it.
        ForgeObservation::HeadMoved(head) | ForgeObservation::BranchUpdated(head)
            if is_new(task, &head) =>
        {
            vec![Event::HeadMoved { head }]
        }
        ForgeObservation::LeftOpen
            if task.wants_closing() && task.is_idle() && task.pull.is_none() =>
        {
            task.escalation.is_none().then_some(Event::FoundOpen).into_iter().collect()
        }
        ForgeObservation::UserCommand { id, by, user_command, also_heard }
            if !task.heard.contains(&id) =>
        {
            let Some(events) = user_commands::decide(task, &by, user_command) else {
                return vec![];
            };
            let ids = [id].into_iter().chain(also_heard).filter(|id| !task.heard.contains(id));
            ids.map(|id| Event::Heard { id, by: by.clone() }).chain(events).collect()
        }
        ForgeObservation::Merged if task.is_open() || task.is_closed() => vec![Event::Merged],
        ForgeObservation::Reopened if task.is_closed() => reopen(task),
        ForgeObservation::Closed { reason }
            if task.is_open() || (task.is_on_issue() && !task.is_over()) =>
        {
            vec![Event::Ended { ending: EndReason::Closed, reason }]
        }
        _ if !task.is_open() => vec![],
        ForgeObservation::BaseRewritten if task.rewrite.is_none() => vec![Event::BaseRewritten],
        ForgeObservation::BaseMoved { tip } if needs_merge_check(task, &tip) => {
            vec![Event::BaseMoved { tip }]
        }
        ForgeObservation::NeedsRepair(rework) if task.is_idle() && task.escalation.is_none() => {
            send_back(task, rework)
        }
        ForgeObservation::CiPassed if task.is_held_by_ci() => {
            vec![Event::CiPassed, Event::ReadyAgain]
        }
        ForgeObservation::CiRerun if !task.ci_was_rerun() => {
            Vec::from_iter(task.commit().map(|commit| Event::CiRerun { commit: commit.clone() }))
        }
        _ => vec![],
    }
}

/// Whether someone else pushed `head`, and the task has not recorded it yet.
fn is_new(task: &Task, head: &BranchHead) -> bool {
    let committed = task.progress.committed.as_ref().map(|change| &change.head);
    let recorded = committed.or(task.progress.replay.as_ref().map(|replay| &replay.head));
    task.admitted
        && Some(&head.commit) != task.commit()
        && recorded.is_none_or(|ours| ours.commit != head.commit)
}

/// With no conflict repairs no merge is checked, so only a review would run the checks again.
fn keeps_verdict(task: &Task) -> bool {
    task.has_passed() && task.limits.conflict_repairs > 0
}

fn reopen(task: &Task) -> Vec<Event> {
    let next = match task.passed_step() {
        // A passing review takes the request up again.
        _ if task.owes_work() => None,
        Some(step) if step == task.steps() => Some(Event::ReadyAgain),
        Some(step) if step < task.step => Some(Event::StepApproved { next: task.step }),
        _ => None,
    };
    [Event::Reopened].into_iter().chain(next).collect()
}

/// With no conflict repairs, a failing merge would change nothing.
fn needs_merge_check(task: &Task, tip: &CommitId) -> bool {
    task.phase == Phase::Ready
        && task.job().is_none()
        && task.escalation.is_none()
        && task.limits.conflict_repairs > 0
        && task.last_tried_tip() != Some(tip)
}

pub(super) fn send_back(task: &Task, rework: ChangeRequest) -> Vec<Event> {
    debug_assert_eq!(task.phase, Phase::Ready, "an open task at rest is ready or escalated");
    let (used, limit, noun) = task.revision_usage(&rework.source);
    let by_person = matches!(rework.source, ChangeRequestSource::Person { .. });
    let next = if used < limit {
        Event::SentBack
    } else if limit == 0 && !by_person {
        return vec![];
    } else {
        limit_reached(limit, noun, &rework.summary)
    };
    vec![Event::ReworkAsked { rework }, next]
}

pub(super) fn limit_reached(limit: u32, noun: &str, detail: &str) -> Event {
    Event::Escalated {
        reason: format!("The limit of {} is reached. {detail}", plural(limit, noun)),
    }
}
