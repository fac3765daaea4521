//! What follows from a worker's report on its job. Every loop that a model can drive is counted here.

use super::decide::Decision;
use super::{Change, CommentSource, EndReason, JobReport, Phase, Review, Task, TaskEvent as Event};
use crate::JobKind::{self, Archive, Publish, Replay, Review as Judge, Work};
use crate::{AttemptFailure, Refusal, Spend, dollars, plural};

const NOTHING_TO_REVIEW: &str = "The gardener finished with nothing to review";
const GOES_BACK: &str = "The revision only goes back to what";
const OUT_OF_TOKENS: &str = "The token budget is spent";
const OUT_OF_DOLLARS: &str = "The next call would pass budget.task_usd";
const OUT_OF_TURNS: &str = "The model did not finish within";

/// How the reasons begin that say nothing about any other task.
pub(crate) const OWN_REASONS: [&str; 5] =
    [NOTHING_TO_REVIEW, GOES_BACK, OUT_OF_TOKENS, OUT_OF_DOLLARS, OUT_OF_TURNS];

pub(super) fn decide(task: &Task, job: JobKind, report: JobReport) -> Decision {
    let (limits, progress) = (&task.limits, &task.progress);
    Ok(match (job, report) {
        (_, JobReport::AttemptFailed(setback)) => set_back(task, job, setback),
        (Work | Replay, JobReport::Obsolete { reason }) => {
            vec![Event::Ended { ending: EndReason::Obsolete, reason }]
        }
        (_, JobReport::UsedNetwork(hosts)) => {
            Vec::from_iter(hosts.beyond(&progress.hosts).map(|hosts| Event::UsedNetwork { hosts }))
        }
        // It gave its slot back while it waited, and may do nothing until it has one again.
        (Work, _) if !task.admitted => vec![Event::Queued],
        (_, JobReport::Resumed) => task.wait.iter().map(|_| Event::Resumed).collect(),

        (Work | Judge, JobReport::TurnStarted { estimate, is_turn }) => {
            vec![match limit_on_call(task, estimate, is_turn) {
                Some(reason) => Event::Escalated { reason },
                None => Event::TurnStarted { estimate, is_turn },
            }]
        }
        (Work | Judge, JobReport::TurnEnded { estimate, spent, is_turn, outage, exchange })
            if progress.attempt.open_calls > 0 =>
        {
            vec![Event::TurnEnded { estimate, spent, is_turn, outage, exchange }]
        }
        (Work, JobReport::ActionReviewed(review)) => {
            let exit = limit_on_blocks(task).filter(|_| !review.approved);
            let exit = exit.map(|limit| format!("{limit} {}", review.refusal()));
            or_escalate(Event::ActionReviewed { review }, exit)
        }

        (Work, JobReport::Planned { steps }) if task.plan.is_empty() && task.head.is_none() => {
            vec![Event::Planned { steps }]
        }
        (Work, JobReport::LinterGaveUp { reason }) if task.linter_gave_up.is_none() => {
            vec![Event::LinterGaveUp { reason }]
        }
        (Work, JobReport::ChecksFailed { summary, output }) => {
            let exit = (progress.attempt.failed_checks >= limits.debug_attempts).then(|| {
                let attempts = plural(limits.debug_attempts, "attempt");
                format!("The checks still fail after {attempts} to fix them: {summary}")
            });
            or_escalate(Event::ChecksFailed { summary, output }, exit)
        }
        (Work, JobReport::Committed(change)) => vec![match rejected_in(task, &change) {
            Some(round) => {
                Event::Escalated { reason: format!("{GOES_BACK} review {round} rejected.") }
            }
            None => Event::Committed { change },
        }],
        (Work, JobReport::Pushed) => {
            let change = progress.committed.as_ref().ok_or(Refusal::Stale)?;
            vec![Event::Pushed { commit: change.head.commit.clone() }]
        }
        (Work, JobReport::Unchanged { summary })
            if task.phase == Phase::Working && task.step > 1 =>
        {
            vec![Event::StepUnchanged { summary }]
        }
        (Work, JobReport::Unchanged { summary }) => {
            let reason = format!("{NOTHING_TO_REVIEW}. It said: {summary}");
            vec![Event::Escalated { reason }]
        }

        (Judge, JobReport::VerdictUnclear) => {
            let asked = progress.unclear_verdicts + 1;
            let exit = (asked >= limits.unclear_verdicts)
                .then(|| format!("The reviewer's verdict was unclear {}.", plural(asked, "time")));
            or_escalate(Event::VerdictUnclear, exit)
        }
        (Judge, JobReport::Reviewed(review)) if Some(&review.commit) == task.commit() => {
            judged(task, review)
        }

        (Replay, JobReport::BaseRestored) => vec![Event::BaseRestored],
        (Replay, JobReport::ReplayMade(replay)) => vec![Event::ReplayMade { replay }],
        (Replay, JobReport::Pushed) => {
            let replay = progress.replay.clone().ok_or(Refusal::Stale)?;
            // Only a person's force-push calls for this revision, so no loop is charged for it.
            let redo = replay.redo.map(|rework| Event::ReworkAsked { rework });
            let lost = replay.lost.map(|reason| Event::Escalated { reason });
            [Event::Replayed { commit: replay.head.commit }]
                .into_iter()
                .chain(redo)
                .chain(lost)
                .collect()
        }

        (Publish, JobReport::Published(pull)) => vec![Event::Published { pull }],
        (Archive, JobReport::Archived { commit }) => vec![Event::Archived { commit }],
        _ => return Err(Refusal::Stale),
    })
}

fn or_escalate(event: Event, exit: Option<String>) -> Vec<Event> {
    [event].into_iter().chain(exit.map(|reason| Event::Escalated { reason })).collect()
}

fn limit_on_call(task: &Task, estimate: Spend, is_turn: bool) -> Option<String> {
    let (spent, after, budget) = (task.spent, task.spent.plus(estimate), task.token_budget());
    if after.tokens > budget {
        let (used, next) = (spent.tokens, estimate.tokens);
        return Some(format!(
            "{OUT_OF_TOKENS}: {used} of {budget} used, and the next call needs about {next}."
        ));
    }
    if let Some(budget) = task.limits.micro_usd.filter(|budget| after.micro_usd > *budget) {
        let (used, budget) = (dollars(spent.micro_usd), dollars(budget));
        return Some(format!("{OUT_OF_DOLLARS}: {used} of {budget} is used."));
    }
    (is_turn && task.progress.attempt.turns >= task.limits.turns)
        .then(|| format!("{OUT_OF_TURNS} {}.", plural(task.limits.turns, "turn")))
}

/// The limit that one more blocked action would reach.
fn limit_on_blocks(task: &Task) -> Option<String> {
    let (attempt, limits) = (&task.progress.attempt, &task.limits);
    if attempt.blocks_in_a_row + 1 >= limits.blocks_in_a_row {
        return Some(format!(
            "{} in a row were blocked.",
            plural(limits.blocks_in_a_row, "action")
        ));
    }
    (attempt.blocks + 1 >= limits.blocks)
        .then(|| format!("{} were blocked in one step.", plural(limits.blocks, "action")))
}

/// The round that failed this very change, if one did.
fn rejected_in(task: &Task, change: &Change) -> Option<u32> {
    let twins: Vec<_> =
        task.changes.iter().filter(|old| old.head.patch == change.head.patch).collect();
    task.notes.iter().find_map(|note| match note {
        CommentSource::Review { review, round, .. } if !review.passed => {
            twins.iter().any(|twin| twin.head.commit == review.commit).then_some(*round)
        }
        _ => None,
    })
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

fn set_back(task: &Task, job: JobKind, setback: AttemptFailure) -> Vec<Event> {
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
        AttemptFailure::Crashed { reason } => {
            let exit = in_a_row(progress.crashes + 1, limits.crashes, "crashed", &reason);
            [Event::Crashed { reason }].into_iter().chain(exit).collect()
        }
        AttemptFailure::TimedOut { reason } => {
            let exit = in_a_row(progress.timeouts + 1, limits.timeouts, "timed out", &reason);
            [Event::TimedOut { reason }].into_iter().chain(exit).collect()
        }
        AttemptFailure::HandedBack { reason } => vec![Event::HandedBack { reason }],
        AttemptFailure::NeedsPerson { reason } => vec![give_up(reason)],
        AttemptFailure::Waiting { cause, reason, checkpoint } => {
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
