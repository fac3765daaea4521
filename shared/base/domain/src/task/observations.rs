//! Turns what a poll observed on the forge into events.

use super::allowance::allow_by_comment;
use super::decide::{cancel, retry};
use super::{
    ChangeRequest, ChangeRequestSource, EndReason, ForgeObservation, Phase, Task,
    TaskEvent as Event, UserCommand,
};
use crate::{CommitId, plural};

pub(super) fn decide(task: &Task, observation: ForgeObservation) -> Vec<Event> {
    let committed = task.progress.committed.as_ref().map(|change| &change.head);
    let recorded = committed.or(task.progress.replay.as_ref().map(|replay| &replay.head));
    let ours = |commit| recorded.is_some_and(|head| head.commit == commit);
    // The check of a merge gives way to anything else.
    let is_idle = task.job().is_none() || task.is_checking_merge();
    match observation {
        // The branch may exist before hedgerow's first push: a person or an earlier store created
        // it.
        ForgeObservation::HeadMoved(head)
            if task.admitted
                && Some(&head.commit) != task.commit()
                && !ours(head.commit.clone()) =>
        {
            vec![Event::HeadMoved { head }]
        }
        ForgeObservation::LeftOpen if task.wants_closing() && is_idle && task.pull.is_none() => {
            task.escalation.is_none().then_some(Event::FoundOpen).into_iter().collect()
        }
        _ if !task.is_open() => vec![],
        ForgeObservation::BaseRewritten if task.rewrite.is_none() => vec![Event::BaseRewritten],
        ForgeObservation::BaseMoved { tip } if needs_merge_check(task, &tip) => {
            vec![Event::BaseMoved { tip }]
        }
        ForgeObservation::Merged => vec![Event::Merged],
        ForgeObservation::Closed { reason } => {
            vec![Event::Ended { ending: EndReason::Closed, reason }]
        }
        ForgeObservation::NeedsRepair(rework) if is_idle && task.escalation.is_none() => {
            send_back(task, rework)
        }
        ForgeObservation::UserCommand { id, by, user_command } if !task.heard.contains(&id) => {
            let answer = match user_command {
                // Not marked as handled while a job is running, so that a later poll reports it
                // again.
                UserCommand::Revise(_) if !is_idle => return vec![],
                UserCommand::Revise(rework) => revise_for_person(task, rework),
                UserCommand::Retry { limits } => retry(task, limits, 0).unwrap_or_default(),
                UserCommand::Allow { comments_before } => {
                    match allow_by_comment(task, by.clone(), comments_before) {
                        Ok(events) => events,
                        // Posting the refusal would interrupt the job.
                        Err(_) if !is_idle => return vec![],
                        Err(why) => {
                            vec![Event::CommandRefused { by: by.clone(), reason: why.to_string() }]
                        }
                    }
                }
                UserCommand::Cancel => cancel(task, &by).unwrap_or_default(),
            };
            [Event::Heard { id, by }].into_iter().chain(answer).collect()
        }
        _ => vec![],
    }
}

/// With no conflict repairs, a failing merge would change nothing.
fn needs_merge_check(task: &Task, tip: &CommitId) -> bool {
    task.phase == Phase::Ready
        && task.job().is_none()
        && task.escalation.is_none()
        && task.limits.conflict_repairs > 0
        && task.last_tried_tip() != Some(tip)
}

/// A change request on an escalated task also retries it.
fn revise_for_person(task: &Task, rework: ChangeRequest) -> Vec<Event> {
    if task.escalation.is_none() {
        return send_back(task, rework);
    }
    let retried = Event::Retried { limits: task.limits, add_tokens: 0 };
    vec![retried, Event::ReworkAsked { rework }, Event::SentBack]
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
        let reason = format!("The limit of {} is reached. {}", plural(limit, noun), rework.summary);
        Event::Escalated { reason }
    };
    vec![Event::ReworkAsked { rework }, next]
}
