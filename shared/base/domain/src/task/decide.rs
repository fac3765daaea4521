//! Turns a task's commands into events. Only this module, and those that it calls, decide
//! what happens to a task.

use super::{
    ChangeRequestSource, EndReason, Guidance, ParsedTask, Phase, Status, Task,
    TaskCommand as Command, TaskEvent as Event, allowance, observations, reports,
};
use crate::{Limits, Refusal, WaitCause};

pub(super) type DecideResult = Result<Vec<Event>, Refusal>;

/// A command that is already satisfied gives no events, so a repeat is harmless.
pub(crate) fn decide(task: Option<&Task>, command: Command) -> DecideResult {
    let Some(task) = task else { return create(command) };
    let queued = matches!(task.phase, Phase::Queued { .. });
    Ok(match command {
        Command::File { .. } | Command::Adopt { .. } => vec![],
        Command::Reread(reading) => reread(task, reading),
        Command::FileGone => file_gone(task),
        Command::Supersede { reason } if can_be_superseded(task) => {
            vec![Event::Ended { ending: EndReason::Obsolete, reason }]
        }
        Command::Decline { reason } if task.phase == Phase::Proposed => {
            vec![Event::Ended { ending: EndReason::Closed, reason }]
        }
        Command::Admit { limits, serial } if queued => vec![Event::Admitted { limits, serial }],
        Command::KeepQueued(hold) if queued => vec![Event::Held { hold }],
        Command::Supersede { .. }
        | Command::Decline { .. }
        | Command::Admit { .. }
        | Command::KeepQueued(_) => vec![],
        Command::Report { job, report } => {
            let job = task.job().filter(|current| current.number == job).ok_or(Refusal::Stale)?;
            reports::decide(task, job.kind, report)?
        }
        Command::Observe { head, observation } if head.as_ref() == task.commit() => {
            observations::decide(task, observation)
        }
        Command::Allow { head, by } if head.as_ref() == task.commit() => {
            allowance::allow(task, by)?
        }
        Command::Observe { .. } | Command::Allow { .. } => return Err(Refusal::Stale),
        Command::Retry { limits, add_tokens, note } => retry(task, limits, add_tokens, note)?,
        Command::Prioritise(_) if task.is_over() || task.phase == Phase::Merged => {
            let (name, status) = (task.name(), task.phase.status());
            return Err(Refusal::Denied(format!(
                "{name} is {status}, so it will not queue again."
            )));
        }
        Command::Prioritise(priority) => {
            Vec::from_iter((priority != task.priority()).then_some(Event::Prioritised { priority }))
        }
        Command::RecordNotice(need) => {
            let is_new = task.need() == Some(need) && task.noticed != Some(need);
            Vec::from_iter(is_new.then_some(Event::Noticed { need }))
        }
        Command::Cancel { by } => cancel(task, &by)?,
    })
}

/// A person's task is kept once it has a branch. An audit's task ends whenever its finding is gone,
/// and a repair whenever there is nothing left to repair.
fn can_be_superseded(task: &Task) -> bool {
    let has_outside_cause = task.findings().is_some() || task.repair().is_some();
    if task.head.is_some() { task.is_open() && has_outside_cause } else { !task.is_over() }
}

fn create(command: Command) -> DecideResult {
    match command {
        Command::File { identity, reading } => Ok(vec![Event::Filed { identity, reading }]),
        Command::Adopt { identity, brief, head, limits } => Ok(vec![
            Event::Filed { identity, reading: ParsedTask::Valid(brief) },
            Event::Admitted { limits, serial: 0 },
            Event::HeadMoved { head },
        ]),
        _ => Err(Refusal::NoSuchTask),
    }
}

/// An edit to the task file takes effect only if no work depends on the old text, or if the task is
/// waiting for a person to fix something. After a gate's objection the edit may be an `Allow:` line,
/// so the same commit is reviewed again.
fn reread(task: &Task, reading: ParsedTask) -> Vec<Event> {
    let changed = match (&task.phase, &reading) {
        (Phase::Invalid { cause }, ParsedTask::Invalid(now)) => cause != now,
        (Phase::Invalid { .. }, ParsedTask::Valid(_)) | (_, ParsedTask::Invalid(_)) => true,
        (_, ParsedTask::Valid(brief)) => task.brief.as_ref() != Some(brief),
    };
    let text = match &reading {
        ParsedTask::Valid(brief) => Some(brief.text.clone()),
        ParsedTask::Invalid(_) => None,
    };
    let reread = changed.then_some(Event::Reread { reading });
    let waits_for_setup = task.waits_for(WaitCause::Setup) && !task.is_checking_merge();
    let takes_edits = task.escalation.is_some() || !task.admitted || waits_for_setup;
    match task.phase {
        Phase::Proposed => [Event::Queued].into_iter().chain(reread).collect(),
        Phase::Invalid { .. } | Phase::Queued { .. } => reread.into_iter().collect(),
        Phase::Merged | Phase::Done | Phase::Ended { .. } => vec![],
        _ if changed && text.is_some() && task.allowable().is_some() => {
            reread.into_iter().chain([Event::ReviewReopened]).collect()
        }
        _ if changed && text.is_some() && takes_edits => reread.into_iter().collect(),
        _ => {
            let new = text.filter(|text| Some(text) != task.latest_text());
            new.map(|text| Event::EditSetAside { text }).into_iter().collect()
        }
    }
}

fn file_gone(task: &Task) -> Vec<Event> {
    match task.phase {
        Phase::Merged if task.escalation.is_some() => vec![Event::Archived { commit: None }],
        Phase::Proposed | Phase::Merged | Phase::Done | Phase::Ended { .. } => vec![],
        _ if !task.has_file() || task.may_add_task_file() => vec![],
        _ => vec![Event::Ended {
            ending: EndReason::FileGone,
            reason: format!("{} is no longer on the default branch.", task.identity.path),
        }],
    }
}

pub(super) fn retry(
    task: &Task,
    limits: Limits,
    add_tokens: u64,
    note: Option<Guidance>,
) -> DecideResult {
    let name = task.name();
    let never_pushed = task.head.is_none() && task.brief.is_some();
    let can_restart = never_pushed && task.status() == Status::Cancelled;
    if task.escalation.is_none() && !can_restart && !task.restarts_on_retry() {
        return Err(Refusal::Denied(match task.status() {
            Status::Closed | Status::Cancelled => turned_down(task),
            Status::Invalid => format!("{name} is read again as soon as its task file changes."),
            status => format!("{name} is {status}; only an escalated task needs a retry."),
        }));
    }
    let budget = limits.tokens.saturating_add(task.added_tokens).saturating_add(add_tokens);
    if task.spent.tokens >= budget && !task.is_over() && task.phase != Phase::Merged {
        return Err(Refusal::Denied(format!(
            "{name} has used {} of its {budget} tokens. Give it more with --add-tokens.",
            task.spent.tokens
        )));
    }
    let retried = Event::Retried { limits, add_tokens };
    let needs_slot = can_restart || (never_pushed && !task.is_over());
    let note = note.filter(|note| !note.text.trim().is_empty());
    let review = (note.is_none() && is_judged_again(task)).then_some(Event::ReviewReopened);
    let guided = note.map(|guidance| Event::Guided { guidance });
    Ok([guided, Some(retried), review, needs_slot.then_some(Event::Queued)]
        .into_iter()
        .flatten()
        .collect())
}

fn turned_down(task: &Task) -> String {
    let unless = if task.is_closed() { " unless a person reopens its pull request" } else { "" };
    let afresh = match task.issue() {
        Some(_) => "comment `/hedgerow fix` on its issue",
        None if task.scheduled_run().is_some() => "edit its task file",
        None if task.repair().is_some() => "comment `/hedgerow fix` on the pull request to repair",
        None if task.has_file() => "edit its task file or add it under a new name",
        None => "file it again with `hedgerow task add`",
    };
    let name = task.name();
    format!(
        "{name} was turned down, and is not opened again{unless}. To have it done afresh, {afresh}."
    )
}

/// A person who retries may have fixed whatever failed the commit. A review says nothing about CI or
/// a conflict, and nothing to a person who is waiting for the gardener.
fn is_judged_again(task: &Task) -> bool {
    let review = task.commit().and_then(|head| task.review_of(head));
    // A model would be paid to repeat the objections that the unfinished revision is meeting.
    let is_under_way =
        task.has_unfinished_conversation() && review.is_some_and(|review| review.model.is_some());
    task.phase == Phase::Revising
        && !is_under_way
        && matches!(task.rework_source(), None | Some(ChangeRequestSource::FailingMerge))
        && task.rewrite.is_none()
        && !task.is_asking()
        && !task.has_unmet_request()
        && task.guidance().is_none()
}

pub(super) fn cancel(task: &Task, by: &str) -> DecideResult {
    match task.phase {
        Phase::Ended { ending: EndReason::Cancelled, .. } => Ok(vec![]),
        Phase::Merged | Phase::Done | Phase::Ended { .. } => Err(Refusal::Denied(format!(
            "{} is {}, so there is nothing to cancel.",
            task.name(),
            task.phase.status()
        ))),
        _ => Ok(vec![Event::Ended {
            ending: EndReason::Cancelled,
            reason: format!("Cancelled by {by}."),
        }]),
    }
}
