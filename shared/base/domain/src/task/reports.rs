//! Turns a worker's report into events. Every loop that a model can cause is counted and limited
//! here.

use super::allowance::{self, STANDS_BY};
use super::checkpoints::dropping;
use super::decide::DecideResult;
use super::observations::send_back;
use super::turn_endings::{self, CI_STILL_FAILS, NOTHING_TO_REVIEW};
use super::{
    Change, CommentSource, EndReason, JobReport, Question, Review, Task, TaskEvent as Event,
};
use crate::JobKind::{self, Archive, CheckMerge, Publish, Replay, Work};
use crate::{AttemptFailure, Refusal, Spend, dollars, plural};

const REPEATS_REJECTED: &str = "The revision repeats the change that";
const OUT_OF_TOKENS: &str = "The token budget is spent";
const OUT_OF_DOLLARS: &str = "The next call would pass budget.task_usd";
const OUT_OF_TURNS: &str = "The model did not finish within";

/// Prefixes of the escalation reasons that concern one task only, and so never count towards
/// stopping the repository.
pub(crate) const TASK_SPECIFIC_REASONS: [&str; 7] = [
    CI_STILL_FAILS,
    NOTHING_TO_REVIEW,
    REPEATS_REJECTED,
    STANDS_BY,
    OUT_OF_TOKENS,
    OUT_OF_DOLLARS,
    OUT_OF_TURNS,
];

pub(super) fn decide(task: &Task, job: JobKind, report: JobReport) -> DecideResult {
    let (limits, progress) = (&task.limits, &task.progress);
    Ok(match (job, report) {
        (_, JobReport::AttemptFailed(failure)) => decide_failure(task, job, failure),
        (Work | Replay, JobReport::Obsolete { reason }) => {
            vec![Event::Ended { ending: EndReason::Obsolete, reason }]
        }
        (Work, JobReport::PatchPosted { reason }) => {
            vec![Event::Ended { ending: EndReason::PatchPosted, reason }]
        }
        (_, JobReport::UsedNetwork(hosts)) => {
            Vec::from_iter(hosts.not_in(&progress.hosts).map(|hosts| Event::UsedNetwork { hosts }))
        }
        // The task gave up its slot while it waited, and must queue for another before it
        // continues.
        (Work, _) if !task.admitted => vec![Event::Queued],
        (_, JobReport::Resumed) => task.wait.iter().map(|_| Event::Resumed).collect(),

        (Work | JobKind::Review, JobReport::TurnStarted { estimate, is_turn }) => {
            vec![match limit_on_call(task, estimate, is_turn) {
                Some(reason) => Event::Escalated { reason },
                None => Event::TurnStarted { estimate, is_turn },
            }]
        }
        (
            Work | JobKind::Review,
            JobReport::TurnEnded { estimate, spent, is_turn, outage, exchange, is_checkpoint },
        ) if progress.attempt.open_calls > 0 => {
            vec![Event::TurnEnded { estimate, spent, is_turn, outage, exchange, is_checkpoint }]
        }
        (Work | JobKind::Review, JobReport::Checkpointed(checkpoint)) => {
            vec![Event::Checkpointed { checkpoint }]
        }
        (Work, JobReport::ActionReviewed(review)) => {
            let escalation = limit_on_blocks(task).filter(|_| !review.approved);
            let escalation = escalation.map(|limit| format!("{limit} {}", review.refusal()));
            or_escalate(Event::ActionReviewed { review }, escalation)
        }

        (Work, JobReport::Planned { steps }) if task.plan.is_empty() && task.head.is_none() => {
            vec![Event::Planned { steps }]
        }
        (Work, JobReport::LinterGaveUp { reason }) if task.linter_gave_up.is_none() => {
            vec![Event::LinterGaveUp { reason }]
        }
        (Work, JobReport::ChecksFailed { summary, output }) => {
            let escalation = (progress.attempt.failed_checks >= limits.debug_attempts).then(|| {
                let attempts = plural(limits.debug_attempts, "attempt");
                format!("The checks still fail after {attempts} to fix them: {summary}")
            });
            or_escalate(Event::ChecksFailed { summary, output }, escalation)
        }
        (Work, JobReport::Committed(change)) => {
            dropping(task, job, false, vec![decide_commit(task, change)])
        }
        (Work, JobReport::Pushed) => {
            turn_endings::pushed(task, progress.committed.as_ref().ok_or(Refusal::Stale)?)
        }
        (Work, JobReport::Unchanged { summary, replies, checkpoint }) => {
            turn_endings::unchanged(task, summary, &replies, checkpoint)
        }
        (Work, JobReport::Asked { question, checkpoint }) => turn_endings::asked(
            task,
            Question { text: question, nothing_to_change: false },
            checkpoint,
        ),

        (JobKind::Review, JobReport::EvidenceGathered(evidence))
            if Some(&evidence.commit) == task.commit() =>
        {
            let is_new = progress.evidence.as_ref() != Some(&evidence);
            Vec::from_iter(is_new.then_some(Event::EvidenceGathered { evidence }))
        }
        (JobKind::Review, JobReport::VerdictUnclear) => {
            let asked = progress.unclear_verdicts + 1;
            let escalation = (asked >= limits.unclear_verdicts)
                .then(|| format!("The reviewer's verdict was unclear {}.", plural(asked, "time")));
            dropping(task, job, false, or_escalate(Event::VerdictUnclear, escalation))
        }
        (JobKind::Review, JobReport::Reviewed(review)) if Some(&review.commit) == task.commit() => {
            decide_review(task, review)
        }

        (CheckMerge, JobReport::MergeChecked { tip, repair }) => {
            let checked = Event::MergeChecked { tip, passed: repair.is_none() };
            let repair = repair.map(|rework| send_back(task, rework)).unwrap_or_default();
            [checked].into_iter().chain(repair).collect()
        }

        (Replay, JobReport::BaseRestored) => vec![Event::BaseRestored],
        (Replay, JobReport::ReplayMade(replay)) => vec![Event::ReplayMade { replay }],
        (Replay, JobReport::Pushed) => {
            let replay = progress.replay.clone().ok_or(Refusal::Stale)?;
            // A person's force-push caused this revision, so it counts against no limit.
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

fn or_escalate(event: Event, escalation: Option<String>) -> Vec<Event> {
    [event].into_iter().chain(escalation.map(|reason| Event::Escalated { reason })).collect()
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

fn decide_commit(task: &Task, change: Change) -> Event {
    let Some((review, round)) = rejected_in(task, &change) else {
        return Event::Committed { change };
    };
    match (review.allowable(), task.allowable()) {
        (Some(refused), Some(evidence)) if refused == evidence => {
            allowance::stands_by(task, evidence, &change.summary)
        }
        // A person can allow only the head, so the change is pushed. Its review then asks them.
        (Some(_), _) => Event::Committed { change },
        (None, _) => {
            Event::Escalated { reason: format!("{REPEATS_REJECTED} review {round} rejected.") }
        }
    }
}

/// The review that rejected an identical change, with its round. A change that failed only on its
/// merge can pass as it is, once the default branch moves again.
fn rejected_in<'a>(task: &'a Task, change: &Change) -> Option<(&'a Review, u32)> {
    let identical = task.changes.iter().rev().filter(|old| old.head.patch == change.head.patch);
    let latest = identical.filter_map(|old| task.review_of(&old.head.commit)).next()?;
    task.notes.iter().rev().find_map(|note| match note {
        CommentSource::Review { review, round, .. } if review == latest => {
            (!review.passed && !review.fails_when_merged()).then_some((review, *round))
        }
        _ => None,
    })
}

fn decide_review(task: &Task, review: Review) -> Vec<Event> {
    let repeated = task.head_change().filter(|it| allowance::was_refused_before(task, &it.head));
    let next = if let Some((evidence, change)) = review.allowable().zip(repeated) {
        allowance::stands_by(task, evidence, &change.summary)
    } else if !review.passed {
        if task.loops.retries < task.limits.retries {
            Event::SentBack
        } else {
            let revisions = plural(task.loops.retries, "revision");
            let mut reason =
                format!("The review still fails after {revisions}: {}", review.summary);
            if review.allowable().is_some() {
                reason = format!("{} {}", allowance::sentence(&reason), allowance::next_step(task));
            }
            Event::Escalated { reason }
        }
    } else if task.step < task.steps() {
        Event::StepApproved { next: task.step + 1 }
    } else {
        Event::Readied
    };
    match review.passed {
        true => turn_endings::passed(task, Event::Reviewed { review }, next),
        false => vec![Event::Reviewed { review }, next],
    }
}

fn decide_failure(task: &Task, job: JobKind, failure: AttemptFailure) -> Vec<Event> {
    let (limits, progress) = (&task.limits, &task.progress);
    let give_up = |reason| match (job, task.last_tried_tip()) {
        // Only a comment is at stake, and escalating would hide what the task really needs.
        (Publish, _) if task.is_on_issue() || task.is_closed() => Event::CommentGivenUp { reason },
        (Publish, _) => Event::PublishingFailed { reason },
        // Nothing is known against the change, so it stays ready.
        (CheckMerge, Some(tip)) => Event::MergeCheckSkipped { tip: tip.clone(), reason },
        _ => Event::Escalated { reason },
    };
    let in_a_row = |count: u32, limit: u32, verb: &str, reason: &str| {
        let times = plural(count, "time");
        (count >= limit).then(|| give_up(format!("It {verb} {times} in a row. {reason}")))
    };
    match failure {
        AttemptFailure::Crashed { reason } => {
            let escalation = in_a_row(progress.crashes + 1, limits.crashes, "crashed", &reason);
            let events = [Event::Crashed { reason }].into_iter().chain(escalation);
            dropping(task, job, true, events.collect())
        }
        AttemptFailure::TimedOut { reason } => {
            let escalation = in_a_row(progress.timeouts + 1, limits.timeouts, "timed out", &reason);
            [Event::TimedOut { reason }].into_iter().chain(escalation).collect()
        }
        AttemptFailure::HandedBack { reason } => vec![Event::HandedBack { reason }],
        AttemptFailure::NeedsPerson { reason } => dropping(task, job, true, vec![give_up(reason)]),
        AttemptFailure::Waiting { cause, reason, checkpoint } => {
            // A task may wait for weeks, so an attempt that waits again for the same reason writes
            // no event.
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
