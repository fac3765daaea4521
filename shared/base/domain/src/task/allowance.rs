//! Settles a disagreement between the gardener and a gate: a person accepts the gate's objections
//! to one commit.

use super::decide::DecideResult;
use super::{BranchHead, CommentSource, EvidenceRecord, Phase, Review, Task, TaskEvent as Event};
use crate::{CommitId, Refusal};

pub(super) const STANDS_BY: &str = "The gardener stands by a change that a gate refuses";

impl Task {
    /// Who accepted the gates' objections to the head commit.
    pub fn allowed_by(&self) -> Option<&str> {
        self.allowed_by.as_deref()
    }

    /// The evidence whose objections `allow` would accept now, if it would.
    pub fn allowable(&self) -> Option<&EvidenceRecord> {
        let is_disputed = matches!(self.phase, Phase::Revising | Phase::Reviewing)
            && self.allowed_by.is_none()
            && !self.is_replacing_head();
        self.review_of(self.commit()?)?.allowable().filter(|_| is_disputed)
    }

    /// The latest review of `commit`, with which an earlier one no longer counts.
    pub(super) fn review_of(&self, commit: &CommitId) -> Option<&Review> {
        self.reviews().rfind(|review| review.commit == *commit)
    }

    fn is_replacing_head(&self) -> bool {
        self.progress.committed.is_some() || self.rewrite.is_some()
    }
}

impl Review {
    pub(super) fn allowable(&self) -> Option<&EvidenceRecord> {
        self.evidence.as_ref().filter(|evidence| evidence.can_be_allowed && !self.passed)
    }
}

pub(super) fn allow(task: &Task, by: String) -> DecideResult {
    match task.allowable() {
        Some(evidence) => Ok(vec![Event::Allowed { commit: evidence.commit.clone(), by }]),
        None if task.is_open() && task.allowed_by.is_some() => Ok(vec![]),
        None => Err(Refusal::Denied(why_not(task))),
    }
}

/// A comment covers only a commit whose latest review was posted before it. The order of the
/// comments decides that, because the forge's clock and the store's may differ.
pub(super) fn allow_by_comment(task: &Task, by: String, comments_before: usize) -> DecideResult {
    let is_of_head = |note: &CommentSource| matches!(note, CommentSource::Review { review, .. } if Some(&review.commit) == task.commit());
    let has_unseen_review = task.notes.iter().skip(comments_before).any(is_of_head);
    match task.commit() {
        Some(head) if has_unseen_review && task.allowed_by.is_none() => {
            let again = task.allowable().map(|_| " Read that review, and comment again.");
            Err(Refusal::Denied(format!(
                "The comment was written before the review of {}, so it does not cover that commit.{}",
                head.short(),
                again.unwrap_or_default()
            )))
        }
        _ => allow(task, by),
    }
}

fn why_not(task: &Task) -> String {
    let nothing = format!("There is nothing to allow in {}", task.name());
    let Some(head) = task.commit() else { return format!("{nothing}: it has no commit.") };
    let commit = head.short();
    let Some(review) = task.review_of(head).filter(|_| task.is_open()) else {
        return match task.is_open() {
            true => format!("{nothing} yet: {commit} has not been reviewed."),
            false => format!("{nothing}: it is {}.", task.phase.status()),
        };
    };
    match &review.evidence {
        _ if review.passed => format!("{nothing}: {commit} passed its review."),
        Some(evidence) if evidence.can_be_allowed => {
            format!("{nothing} yet: a newer commit is replacing {commit}.")
        }
        Some(evidence) if evidence.grade == crate::Grade::Failed => format!(
            "{commit} cannot be allowed: {} Only what an `Allow:` line could cover can be allowed, \
             so never a protected path, a failing check or a remaining finding.",
            sentence(&evidence.headline)
        ),
        _ => format!(
            "{nothing}: the review of {commit} failed for another reason than a gate that can be \
             waived. {}",
            review.summary
        ),
    }
}

/// The escalation for a gardener that answered the gate's objections with the same change.
pub(super) fn stands_by(task: &Task, evidence: &EvidenceRecord, said: &str) -> Event {
    let said = sentence(&hedgerow_formats::one_line(said, 500));
    let (headline, step) = (sentence(&evidence.headline), next_step(task));
    Event::Escalated { reason: format!("{STANDS_BY}. {headline} The gardener said: {said} {step}") }
}

/// Whether a gate has already refused this same change, as another commit.
pub(super) fn was_refused_before(task: &Task, head: &BranchHead) -> bool {
    let identical = task.changes.iter().map(|change| &change.head);
    let mut identical =
        identical.filter(|old| old.patch == head.patch && old.commit != head.commit);
    identical
        .any(|old| task.reviews().any(|it| it.commit == old.commit && it.allowable().is_some()))
}

pub(super) fn next_step(task: &Task) -> String {
    let comment = task.pull.as_ref().and_then(|pull| pull.url.as_ref());
    let comment = comment.map_or("", |_| ", or comment `/hedgerow allow` on the pull request");
    format!("To accept the change, run `hedgerow allow {}`{comment}.", task.name())
}

pub(super) fn sentence(text: &str) -> String {
    let text = text.trim_end();
    if text.ends_with(['.', '!', '?', '…']) { text.to_owned() } else { format!("{text}.") }
}
