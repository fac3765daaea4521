//! The blobs that a task's events and state refer to.

use super::{CommentSource, EvidenceRecord, ParsedTask, Task, TaskEvent, TaskOrigin};
use crate::BlobId;

impl TaskEvent {
    /// The blobs that the event refers to, each with a label to show.
    pub fn blobs(&self) -> Vec<(&'static str, &BlobId)> {
        match self {
            Self::Filed { identity, reading } => {
                let findings = match &identity.origin {
                    TaskOrigin::Audit(findings) => Some(("findings", &findings.details)),
                    _ => None,
                };
                task_file(reading).chain(findings).collect()
            }
            Self::Reread { reading } => task_file(reading).collect(),
            Self::EditSetAside { text } => vec![("task file", text)],
            Self::TurnEnded { exchange, .. } => vec![("exchange", exchange)],
            Self::Checkpointed { checkpoint } => vec![("checkpoint", checkpoint)],
            Self::ActionReviewed { review } => {
                review.feedback.iter().map(|text| ("feedback", text)).collect()
            }
            Self::ChecksFailed { output, .. } => vec![("check output", output)],
            Self::Committed { change } => {
                let own = [("check output", &change.check_output), ("diff", &change.head.patch)];
                own.into_iter().chain(change.evidence.iter().map(details)).collect()
            }
            Self::EvidenceGathered { evidence } => vec![details(evidence)],
            Self::Reviewed { review } => {
                let evidence = review.evidence.iter().map(details);
                [("review", &review.text)].into_iter().chain(evidence).collect()
            }
            Self::ReworkAsked { rework } => vec![("request", &rework.text)],
            Self::Published { pull: Some(pull) } => {
                let comments = pull.comments.iter().map(|comment| ("comment", comment));
                [("pull request", &pull.body)].into_iter().chain(comments).collect()
            }
            Self::HeadMoved { head } | Self::BranchUpdated { head } => vec![("diff", &head.patch)],
            Self::ReplayMade { replay } => {
                let redo = replay.redo.iter().map(|rework| ("request", &rework.text));
                redo.chain([("diff", &replay.head.patch)]).collect()
            }
            Self::Waited { checkpoint, .. } | Self::ConversationSaved { checkpoint } => {
                checkpoint.iter().map(|saved| ("checkpoint", saved)).collect()
            }
            Self::Queued
            | Self::Held { .. }
            | Self::Admitted { .. }
            | Self::Prioritised { .. }
            | Self::Asked { .. }
            | Self::Guided { .. }
            | Self::Continued
            | Self::ConversationDropped { .. }
            | Self::Answered { .. }
            | Self::RepliesDrafted { .. }
            | Self::RepliesReleased
            | Self::ReadyAgain
            | Self::CiRerun { .. }
            | Self::CiPassed
            | Self::CommentGivenUp { .. }
            | Self::Noticed { .. }
            | Self::HelpAsked { .. }
            | Self::Remarked { .. }
            | Self::Reopened
            | Self::Planned { .. }
            | Self::TurnStarted { .. }
            | Self::UsedNetwork { .. }
            | Self::LinterGaveUp { .. }
            | Self::Pushed { .. }
            | Self::StepUnchanged { .. }
            | Self::VerdictUnclear
            | Self::StepApproved { .. }
            | Self::Readied
            | Self::Allowed { .. }
            | Self::ReviewReopened
            | Self::BaseMoved { .. }
            | Self::MergeChecked { .. }
            | Self::MergeCheckSkipped { .. }
            | Self::CommandRefused { .. }
            | Self::SentBack
            | Self::Published { pull: None }
            | Self::FoundOpen
            | Self::BaseRewritten
            | Self::BaseRestored
            | Self::Replayed { .. }
            | Self::Heard { .. }
            | Self::Merged
            | Self::Archived { .. }
            | Self::Ended { .. }
            | Self::Resumed
            | Self::Crashed { .. }
            | Self::TimedOut { .. }
            | Self::HandedBack { .. }
            | Self::Escalated { .. }
            | Self::PublishingFailed { .. }
            | Self::Retried { .. } => vec![],
        }
    }
}

fn details(evidence: &EvidenceRecord) -> (&'static str, &BlobId) {
    ("evidence", &evidence.details)
}

fn task_file(reading: &ParsedTask) -> impl Iterator<Item = (&'static str, &BlobId)> {
    let brief = match reading {
        ParsedTask::Valid(brief) => Some(brief),
        ParsedTask::Invalid(_) => None,
    };
    let instructions = brief.and_then(|it| it.instructions.as_ref()).map(|it| ("instructions", it));
    brief.map(|brief| ("task file", &brief.text)).into_iter().chain(instructions)
}

impl Task {
    /// The blobs that pruning must keep after the task is over, because the auditor, a retry or
    /// `show` still reads them.
    pub fn retained_blobs(&self) -> Vec<&BlobId> {
        let notes = self.notes.iter().filter_map(|note| match note {
            CommentSource::Review { review, .. } => Some(&review.text),
            CommentSource::Rework { rework } => Some(&rework.text),
            CommentSource::Escalation { .. }
            | CommentSource::Ending { .. }
            | CommentSource::Replayed { .. }
            | CommentSource::Question { .. }
            | CommentSource::Replies { .. }
            | CommentSource::Help { .. }
            | CommentSource::Acknowledged { .. }
            | CommentSource::Refusal { .. } => None,
        });
        let pull = self.pull.iter().flat_map(|pull| pull.comments.iter().chain([&pull.body]));
        let text =
            self.brief.iter().flat_map(|brief| brief.instructions.iter().chain([&brief.text]));
        let findings = self.findings().map(|findings| &findings.details);
        let evidence = self.reviews().flat_map(|review| &review.evidence).map(|it| &it.details);
        notes.chain(evidence).chain(pull).chain(text).chain(findings).collect()
    }
}
