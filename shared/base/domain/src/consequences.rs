//! How one stream's events become commands for another.

use crate::task::SlotState;
use crate::{
    AuditEvent, Command, Event, ParsedTask, Repo, RepoCommand, RepoEvent, State, Task, TaskCommand,
    TaskEvent, TaskFailure, TaskId,
};

pub(crate) fn consequences(
    slot_before: Option<SlotState>,
    state: &State,
    events: &[Event],
) -> Vec<Command> {
    if let State::Task(task) = state {
        let merged = events.contains(&Event::Task(Box::new(TaskEvent::Merged)));
        let learn = |lesson: &String| {
            Command::Repo(task.identity.repo.clone(), RepoCommand::AddLesson(lesson.clone()))
        };
        let lessons = task.lessons.iter().filter(|_| merged).map(learn);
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

fn slot_change(before: SlotState, task: &Task, events: &[Event]) -> Option<Command> {
    let reread = events.iter().any(
        |event| matches!(event, Event::Task(event) if matches!(**event, TaskEvent::Reread { .. })),
    );
    let command = match task.slot_state() {
        // An edited task file may name other files, so the task queues again.
        SlotState::Wanted if before != SlotState::Wanted || reread => {
            RepoCommand::Enqueue(task.slot_request())
        }
        SlotState::Taken if before == SlotState::None => RepoCommand::TakeSlot(task.slot_request()),
        SlotState::None if before != SlotState::None => RepoCommand::Release(task.id.clone()),
        _ => return None,
    };
    Some(Command::Repo(task.identity.repo.clone(), command))
}

fn streak_change(task: &Task, events: &[Event]) -> Option<Command> {
    let events = Vec::from_iter(events.iter().filter_map(|event| match event {
        Event::Task(event) => Some(&**event),
        _ => None,
    }));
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
