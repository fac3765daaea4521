//! How one stream's events become commands for another.

use crate::task::Seat;
use crate::{
    AuditEvent, Command, Event, Failure, Reading, Repo, RepoCommand, RepoEvent, State, Task,
    TaskCommand, TaskEvent, TaskId,
};

pub(crate) fn consequences(
    seat_before: Option<Seat>,
    state: &State,
    events: &[Event],
) -> Vec<Command> {
    if let State::Task(task) = state {
        let merged = events.contains(&Event::Task(Box::new(TaskEvent::Merged)));
        let learn = |lesson: &String| {
            Command::Repo(task.identity.repo.clone(), RepoCommand::Learn(lesson.clone()))
        };
        let lessons = task.lessons.iter().filter(|_| merged).map(learn);
        return seat_change(seat_before.unwrap_or(Seat::None), task, events)
            .into_iter()
            .chain(lessons)
            .chain(streak_change(task, events))
            .collect();
    }
    let each = events.iter().flat_map(|event| match (state, event) {
        (State::Repo(repo), Event::Repo(event)) => of_repo(repo, event).into_iter().collect(),
        (_, Event::Audit(event)) => of_audit(event),
        _ => vec![],
    });
    each.collect()
}

fn seat_change(before: Seat, task: &Task, events: &[Event]) -> Option<Command> {
    let reread = events.iter().any(
        |event| matches!(event, Event::Task(event) if matches!(**event, TaskEvent::Reread { .. })),
    );
    let command = match task.seat() {
        // New text may name other files.
        Seat::Wanted if before != Seat::Wanted || reread => RepoCommand::Enqueue(task.claim()),
        Seat::Taken if before == Seat::None => RepoCommand::Occupy(task.claim()),
        Seat::None if before != Seat::None => RepoCommand::Release(task.id.clone()),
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
        TaskEvent::Retried { .. } => Some(RepoCommand::Restart),
        _ => None,
    });
    let command = command.or_else(|| Failure::among(task, &events).map(RepoCommand::CountFailure));
    Some(Command::Repo(task.identity.repo.clone(), command?))
}

fn of_repo(repo: &Repo, event: &RepoEvent) -> Option<Command> {
    match event {
        RepoEvent::Admitted { claim, serial } => {
            let admit = TaskCommand::Admit { limits: repo.limits, serial: *serial };
            Some(Command::task(&claim.task, admit))
        }
        RepoEvent::Held { task, hold } => {
            Some(Command::task(task, TaskCommand::Hold(hold.clone())))
        }
        _ => None,
    }
}

fn of_audit(event: &AuditEvent) -> Vec<Command> {
    match event.clone() {
        AuditEvent::Found { identity, brief } => {
            let id = TaskId::of(&identity.repo, &identity.name);
            vec![Command::task(&id, TaskCommand::File { identity, reading: Reading::Valid(brief) })]
        }
        AuditEvent::ProposalSettled { tasks, reason } => tasks
            .iter()
            .map(|task| Command::task(task, TaskCommand::Decline { reason: reason.clone() }))
            .collect(),
        _ => vec![],
    }
}
