//! How one stream's events become commands for another.

use crate::task::SlotState;
use crate::{
    AuditEvent, Command, Event, ParsedTask, Repo, RepoCommand, RepoEvent, State, Task, TaskCommand,
    TaskEvent, TaskFailure, TaskId,
};

const MAX_REMARK_CHARS: usize = 500;

pub(crate) fn consequences(
    slot_before: Option<SlotState>,
    state: &State,
    events: &[Event],
) -> Vec<Command> {
    if let State::Task(task) = state {
        let merged = events.contains(&Event::Task(Box::new(TaskEvent::Merged)));
        let learn = |text| Command::Repo(task.identity.repo.clone(), RepoCommand::AddLesson(text));
        let remarks = task_events(events).filter_map(|event| lesson_from_remark(task, event));
        let lessons = task.lessons.iter().filter(|_| merged).cloned().chain(remarks).map(learn);
        return slot_change(slot_before.unwrap_or(SlotState::None), task, events)
            .into_iter()
            .chain(lessons)
            .chain(streak_change(task, events))
            .collect();
    }
    let each = events.iter().flat_map(|event| match (state, event) {
        (State::Repo(repo), Event::Repo(event)) => {
            from_repo_event(repo, event).into_iter().collect()
        }
        (_, Event::Audit(event)) => from_audit_event(event),
        _ => vec![],
    });
    each.collect()
}

fn task_events(events: &[Event]) -> impl Iterator<Item = &TaskEvent> {
    events.iter().filter_map(|event| match event {
        Event::Task(event) => Some(&**event),
        _ => None,
    })
}

fn lesson_from_remark(task: &Task, event: &TaskEvent) -> Option<String> {
    let TaskEvent::Remarked { remark, .. } = event else { return None };
    // A lesson instructs every later task, and a stranger may have written the title.
    let subject = match task.issue() {
        Some(issue) => format!("issue {}", issue.number),
        None => task.name().to_owned(),
    };
    let said = hedgerow_formats::one_line(&remark.text, MAX_REMARK_CHARS);
    Some(format!("{} closed the pull request for {subject}, and said: {said}", remark.by))
}

fn slot_change(before: SlotState, task: &Task, events: &[Event]) -> Option<Command> {
    let has_changed = task_events(events)
        .any(|event| matches!(event, TaskEvent::Reread { .. } | TaskEvent::Prioritised { .. }));
    let command = match task.slot_state() {
        // The task may have other files or another priority now, so it queues again.
        SlotState::Wanted if before != SlotState::Wanted || has_changed => {
            RepoCommand::Enqueue(task.slot_request())
        }
        SlotState::Taken if before == SlotState::None => RepoCommand::TakeSlot(task.slot_request()),
        SlotState::None if before != SlotState::None => RepoCommand::Release(task.id.clone()),
        _ => return None,
    };
    Some(Command::Repo(task.identity.repo.clone(), command))
}

fn streak_change(task: &Task, events: &[Event]) -> Option<Command> {
    let events = Vec::from_iter(task_events(events));
    let command = events.iter().find_map(|event| match event {
        TaskEvent::Readied => Some(RepoCommand::CountSuccess),
        TaskEvent::Retried { .. } => Some(RepoCommand::ResetStreak),
        _ => None,
    });
    let command =
        command.or_else(|| TaskFailure::from_events(task, &events).map(RepoCommand::CountFailure));
    Some(Command::Repo(task.identity.repo.clone(), command?))
}

fn from_repo_event(repo: &Repo, event: &RepoEvent) -> Option<Command> {
    match event {
        RepoEvent::Admitted { claim, serial } => {
            let admit = TaskCommand::Admit { limits: repo.limits, serial: *serial };
            Some(Command::task(&claim.task, admit))
        }
        RepoEvent::Held { task, hold } => {
            Some(Command::task(task, TaskCommand::KeepQueued(hold.clone())))
        }
        _ => None,
    }
}

fn from_audit_event(event: &AuditEvent) -> Vec<Command> {
    match event.clone() {
        AuditEvent::Found { identity, brief } => {
            let id = TaskId::of(&identity.repo, &identity.name);
            vec![Command::task(
                &id,
                TaskCommand::File { identity, reading: ParsedTask::Valid(brief) },
            )]
        }
        AuditEvent::ProposalSettled { tasks, reason } => tasks
            .iter()
            .map(|task| Command::task(task, TaskCommand::Decline { reason: reason.clone() }))
            .collect(),
        _ => vec![],
    }
}
