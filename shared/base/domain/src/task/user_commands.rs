//! Decides what follows from a person's comment on a task's pull request or issue.

use super::allowance::allow_by_comment;
use super::decide::{cancel, retry};
use super::observations::{limit_reached, send_back};
use super::{ChangeRequest, Guidance, Task, TaskEvent as Event, UserCommand};
use crate::Refusal;

/// `None` leaves the comment unhandled, so that a later poll reports it again. That is for whatever
/// would interrupt a running job.
pub(super) fn decide(task: &Task, by: &str, command: UserCommand) -> Option<Vec<Event>> {
    let once_idle = |events: Vec<Event>| task.is_idle().then_some(events);
    let refuse = |why: Refusal| {
        once_idle(vec![Event::CommandRefused { by: by.to_owned(), reason: why.to_string() }])
    };
    let retry_with = |limits, note: Option<Guidance>| match retry(task, limits, 0, note.clone()) {
        Ok(events) => Some(events),
        // A person must learn that their note was not used.
        Err(why) if task.escalation.is_some() || note.is_some() => refuse(why),
        Err(_) => Some(vec![]),
    };
    match command {
        UserCommand::ClosingRemark { remark, mutes_rule } => task.is_closed().then(|| {
            vec![Event::Remarked { remark, mutes_rule: mutes_rule && task.findings().is_some() }]
        }),
        _ if !task.is_open() && !task.is_on_issue() => None,
        UserCommand::Revise(rework) if task.is_on_issue() => {
            retry_with(task.limits, Some(Guidance { by: by.to_owned(), text: rework.summary }))
        }
        UserCommand::Revise(rework) => task.is_idle().then(|| revise(task, rework)),
        UserCommand::Retry { limits, note } => retry_with(limits, note),
        UserCommand::Allow { comments_before } => {
            allow_by_comment(task, by.to_owned(), comments_before).map_or_else(refuse, Some)
        }
        UserCommand::Cancel => Some(cancel(task, by).unwrap_or_default()),
        UserCommand::Reply(_) if task.question.is_none() => Some(vec![]),
        UserCommand::Reply(guidance) => once_idle(reply(task, guidance)),
        UserCommand::Help => once_idle(vec![Event::HelpAsked { by: by.to_owned() }]),
    }
}

/// A change request on an escalated task also retries it.
fn revise(task: &Task, rework: ChangeRequest) -> Vec<Event> {
    if task.escalation.is_none() {
        return send_back(task, rework);
    }
    let retried = Event::Retried { limits: task.limits, add_tokens: 0 };
    vec![retried, Event::ReworkAsked { rework }, Event::SentBack]
}

/// Unlike a retry, a reply resets no count: another program may be replying to every question.
fn reply(task: &Task, guidance: Guidance) -> Vec<Event> {
    let limit = task.limits.change_requests;
    let next = if task.loops.change_requests < limit {
        [Event::Continued].into_iter().chain(task.head.is_none().then_some(Event::Queued)).collect()
    } else {
        vec![limit_reached(limit, "requested change", "A retry goes on with the last reply.")]
    };
    [vec![Event::Guided { guidance }], next].concat()
}
