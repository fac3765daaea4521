//! A task's commits, each with its checks and the verdict on it.

use hedgerow_domain::{BlobId, BranchHead, BranchReplay, Change, ChangeRequest, Review, TaskEvent};
use serde::Serialize;

use crate::moment::TaskAtVersion;

#[derive(Clone, Default, Serialize)]
pub struct ReviewRound {
    /// As the pull request counts them: one more than the reviews before it.
    pub number: u32,
    pub step: u32,
    /// The version of its first event.
    pub began: i64,
    /// On the way to the commit.
    pub failed_checks: Vec<FailedChecks>,
    /// Absent until there is a commit.
    pub head: Option<BranchHead>,
    /// Absent if the gardener made no commit in this round.
    pub change: Option<Change>,
    pub review: Option<Review>,
    /// What people, CI or a conflict asked for afterwards.
    pub reworks: Vec<ChangeRequest>,
}

#[derive(Clone, Serialize)]
pub struct FailedChecks {
    pub summary: String,
    pub output: BlobId,
}

/// Oldest first.
pub fn rounds(moment: &TaskAtVersion) -> Vec<ReviewRound> {
    let mut rounds: Vec<ReviewRound> = Vec::new();
    let mut next = ReviewRound { number: 1, step: 1, ..ReviewRound::default() };
    for (record, event) in &moment.events {
        next.began = record.version;
        match event {
            TaskEvent::StepApproved { next: step } => next.step = *step,
            TaskEvent::ChecksFailed { summary, output } => {
                let failure = FailedChecks { summary: summary.clone(), output: output.clone() };
                uncommitted(&mut rounds, &next).failed_checks.push(failure);
            }
            TaskEvent::Committed { change } => {
                let round = uncommitted(&mut rounds, &next);
                (round.head, round.change) = (Some(change.head.clone()), Some(change.clone()));
            }
            TaskEvent::HeadMoved { head }
            | TaskEvent::ReplayMade { replay: BranchReplay { head, .. } } => {
                uncommitted(&mut rounds, &next).head = Some(head.clone());
            }
            TaskEvent::Reviewed { review } => {
                let is_judged = |head: &BranchHead| head.commit == review.commit;
                match rounds.iter_mut().rfind(|round| round.head.as_ref().is_some_and(is_judged)) {
                    Some(round) if round.review.is_none() => round.review = Some(review.clone()),
                    // A step that needed no change has the last one's commit judged again.
                    judged => {
                        let head = judged.and_then(|round| round.head.clone());
                        let round = uncommitted(&mut rounds, &next);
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

fn uncommitted<'a>(rounds: &'a mut Vec<ReviewRound>, next: &ReviewRound) -> &'a mut ReviewRound {
    if rounds.last().is_none_or(|round| round.head.is_some()) {
        rounds.push(next.clone());
    }
    let last = rounds.len() - 1;
    &mut rounds[last]
}
