//! Groups a task's events into rounds of work and review.

use hedgerow_domain::{BlobId, BranchHead, BranchReplay, Change, ChangeRequest, Review, TaskEvent};
use serde::Serialize;

use crate::task_at_version::TaskAtVersion;

/// One commit of a task, with its checks and its review.
#[derive(Clone, Default, Serialize)]
pub struct ReviewRound {
    /// One more than the number of earlier reviews. The pull request uses the same numbers.
    pub number: u32,
    pub step: u32,
    /// The version of its first event.
    pub began: i64,
    /// The checks that failed before the commit was made.
    pub failed_checks: Vec<FailedChecks>,
    /// Absent until there is a commit.
    pub head: Option<BranchHead>,
    /// Absent if the gardener made no commit in this round.
    pub change: Option<Change>,
    pub review: Option<Review>,
    /// What people, CI or a conflict asked for afterwards.
    pub reworks: Vec<ChangeRequest>,
}

/// A run of the checks that failed.
#[derive(Clone, Serialize)]
pub struct FailedChecks {
    pub summary: String,
    pub output: BlobId,
}

/// Oldest first.
pub fn rounds(task: &TaskAtVersion) -> Vec<ReviewRound> {
    let mut rounds: Vec<ReviewRound> = Vec::new();
    let mut next = ReviewRound { number: 1, step: 1, ..ReviewRound::default() };
    for (record, event) in &task.events {
        next.began = record.version;
        match event {
            TaskEvent::StepApproved { next: step } => next.step = *step,
            TaskEvent::ChecksFailed { summary, output } => {
                let failure = FailedChecks { summary: summary.clone(), output: output.clone() };
                open_round(&mut rounds, &next).failed_checks.push(failure);
            }
            TaskEvent::Committed { change } => {
                let round = open_round(&mut rounds, &next);
                (round.head, round.change) = (Some(change.head.clone()), Some(change.clone()));
            }
            TaskEvent::HeadMoved { head }
            | TaskEvent::ReplayMade { replay: BranchReplay { head, .. } } => {
                open_round(&mut rounds, &next).head = Some(head.clone());
            }
            TaskEvent::Reviewed { review } => {
                let is_reviewed = |head: &BranchHead| head.commit == review.commit;
                match rounds.iter_mut().rfind(|round| round.head.as_ref().is_some_and(is_reviewed))
                {
                    Some(round) if round.review.is_none() => round.review = Some(review.clone()),
                    // When a step needs no change, the previous step's commit is reviewed again.
                    reviewed => {
                        let head = reviewed.and_then(|round| round.head.clone());
                        let round = open_round(&mut rounds, &next);
                        (round.head, round.review) = (head, Some(review.clone()));
                    }
                }
                next.number += 1;
            }
            TaskEvent::ReworkAsked { rework } => {
                if let Some(round) = rounds.last_mut() {
                    round.reworks.push(rework.clone());
                }
            }
            _ => {}
        }
    }
    rounds
}

/// The last round if it has no commit yet, or else a new round.
fn open_round<'a>(rounds: &'a mut Vec<ReviewRound>, next: &ReviewRound) -> &'a mut ReviewRound {
    if rounds.last().is_none_or(|round| round.head.is_some()) {
        rounds.push(next.clone());
    }
    let last = rounds.len() - 1;
    &mut rounds[last]
}
