//! What follows from a worker's report on its job. Every loop that a model can drive is counted here.

use super::decide::Decision;
use super::{Ending, Phase, Report, Review, Task, TaskEvent as Event};
use crate::JobKind::{self, Archive, Publish, Review as Judge, Work};
use crate::{Refusal, Setback, plural};

pub(super) fn decide(task: &Task, job: JobKind, report: Report) -> Decision {
    let (limits, progress) = (&task.limits, &task.progress);
    Ok(match (job, report) {
        (_, Report::Setback(setback)) => set_back(task, job, setback),
        (Work, Report::Obsolete { reason }) => {
            vec![Event::Ended { ending: Ending::Obsolete, reason }]
        }
        // It gave its slot back while it waited, and may do nothing until it has one again.
        (Work, _) if !task.admitted => vec![Event::Queued],
        (_, Report::Resumed) => task.wait.iter().map(|_| Event::Resumed).collect(),

        (Work | Judge, Report::TurnStarted { estimate }) => vec![start_turn(task, estimate)],
        (Work | Judge, Report::TurnEnded { tokens, outage, exchange })
            if progress.attempt.estimate > 0 =>
        {
            vec![Event::TurnEnded { tokens, outage, exchange }]
        }

        (Work, Report::Planned { steps }) if task.plan.is_empty() && task.head.is_none() => {
            vec![Event::Planned { steps }]
        }
        (Work, Report::LinterGaveUp { reason }) if task.linter_gave_up.is_none() => {
            vec![Event::LinterGaveUp { reason }]
        }
        (Work, Report::ChecksFailed { summary, output }) => {
            let exit = (progress.attempt.failed_checks >= limits.debug_attempts).then(|| {
                let attempts = plural(limits.debug_attempts, "attempt");
                format!("The checks still fail after {attempts} to fix them: {summary}")
            });
            or_escalate(Event::ChecksFailed { summary, output }, exit)
        }
        (Work, Report::Committed(change)) => vec![Event::Committed { change }],
        (Work, Report::Pushed) => {
            let change = progress.committed.as_ref().ok_or(Refusal::Stale)?;
            vec![Event::Pushed { commit: change.head.commit.clone() }]
        }
        (Work, Report::Unchanged { summary }) if task.phase == Phase::Working && task.step > 1 => {
            vec![Event::StepUnchanged { summary }]
        }
        (Work, Report::Unchanged { summary }) => {
            let reason =
                format!("The gardener finished with nothing to review. It said: {summary}");
            vec![Event::Escalated { reason }]
        }

        (Judge, Report::Unclear) => {
            let asked = progress.unclear_verdicts + 1;
            let exit = (asked >= limits.unclear_verdicts)
                .then(|| format!("The reviewer's verdict was unclear {}.", plural(asked, "time")));
            or_escalate(Event::VerdictUnclear, exit)
        }
        (Judge, Report::Judged(review)) if Some(&review.commit) == task.commit() => {
            judged(task, review)
        }

        (Publish, Report::Published(pull)) => vec![Event::Published { pull }],
        (Archive, Report::Archived { commit }) => vec![Event::Archived { commit }],
        _ => return Err(Refusal::Stale),
    })
}

fn or_escalate(event: Event, exit: Option<String>) -> Vec<Event> {
    [event].into_iter().chain(exit.map(|reason| Event::Escalated { reason })).collect()
}

fn start_turn(task: &Task, estimate: u64) -> Event {
    // No call is free, or a model that reports no usage would never reach the budget.
    let estimate = estimate.max(1);
    let (used, budget) = (task.tokens, task.token_budget());
    let reason = if used.saturating_add(estimate) > budget {
        format!(
            "The token budget is spent: {used} of {budget} used, \
             and the next call needs about {estimate}."
        )
    } else if task.progress.attempt.turns >= task.limits.turns {
        format!("The model did not finish within {}.", plural(task.limits.turns, "turn"))
    } else {
        return Event::TurnStarted { estimate };
    };
    Event::Escalated { reason }
}

fn judged(task: &Task, review: Review) -> Vec<Event> {
    let next = if !review.passed {
        if task.loops.retries < task.limits.retries {
            Event::SentBack
        } else {
            let revisions = plural(task.loops.retries, "revision");
            let reason = format!("The review still fails after {revisions}: {}", review.summary);
            Event::Escalated { reason }
        }
    } else if task.step < task.steps() {
        Event::StepApproved { next: task.step + 1 }
    } else {
        Event::Readied
    };
    vec![Event::Reviewed { review }, next]
}

fn set_back(task: &Task, job: JobKind, setback: Setback) -> Vec<Event> {
    let (limits, progress) = (&task.limits, &task.progress);
    let give_up = |reason| match job {
        Publish => Event::PublishingFailed { reason },
        _ => Event::Escalated { reason },
    };
    let in_a_row = |count: u32, limit: u32, verb: &str, reason: &str| {
        let times = plural(count, "time");
        (count >= limit).then(|| give_up(format!("It {verb} {times} in a row. {reason}")))
    };
    match setback {
        Setback::Crashed { reason } => {
            let exit = in_a_row(progress.crashes + 1, limits.crashes, "crashed", &reason);
            [Event::Crashed { reason }].into_iter().chain(exit).collect()
        }
        Setback::TimedOut { reason } => {
            let exit = in_a_row(progress.timeouts + 1, limits.timeouts, "timed out", &reason);
            [Event::TimedOut { reason }].into_iter().chain(exit).collect()
        }
        Setback::HandedBack { reason } => vec![Event::HandedBack { reason }],
        Setback::NeedsPerson { reason } => vec![give_up(reason)],
        Setback::Waiting { cause, reason, checkpoint } => {
            // A task may wait for weeks. Looking again and finding the same is no event.
            let same_wait =
                task.wait.as_ref().is_some_and(|wait| wait.cause == cause && wait.reason == reason);
            if same_wait && (checkpoint.is_none() || checkpoint == progress.attempt.checkpoint) {
                vec![]
            } else {
                vec![Event::Waited { cause, reason, checkpoint }]
            }
        }
    }
}
