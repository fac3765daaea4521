//! What people and the gardener say to each other: requests and their replies, questions and their
//! answers.

use serde::{Deserialize, Serialize};

use super::{ChangeRequest, ChangeRequestSource, CommentSource, Task};
use crate::{BlobId, CommitId};

/// A thread of review comments on a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ThreadRef {
    /// Its id on the forge.
    pub id: String,
    /// The file that it is about.
    pub path: String,
    /// The line that it is about, if it has one.
    pub line: Option<u32>,
}

/// The gardener's reply in one thread.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ThreadReply {
    /// The thread's id.
    pub thread: String,
    /// What was done, or why nothing was.
    pub text: String,
}

/// The gardener's response to people's open requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Answer {
    /// The response to what was said outside a thread, if anything was.
    pub text: Option<String>,
    /// One reply for each thread.
    pub replies: Vec<ThreadReply>,
}

/// What the gardener needs a person to respond to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Question {
    /// The gardener's words, in full.
    pub text: String,
    /// Whether the words explain why the task needs no change, rather than ask something.
    pub nothing_to_change: bool,
}

/// What a person with write access told the gardener.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guidance {
    /// The person's name.
    pub by: String,
    /// Their words, in full.
    pub text: String,
}

/// Guidance, with the question that it answered, if it answered one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Clarification {
    pub question: Option<String>,
    pub guidance: Guidance,
}

/// What has to outlast a job for the gardener's exchange with people to go on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Dialogue {
    pub(super) conversation: Option<BlobId>,
    pub(super) guidance: Option<Guidance>,
    /// Held back until the change that it describes passes its review.
    pub(super) draft: Option<Answer>,
}

impl Task {
    /// The checkpoint of the turn that stopped for a person, from which the next turn goes on.
    pub fn conversation(&self) -> Option<&BlobId> {
        self.dialogue.conversation.as_ref()
    }

    /// The guidance on which no turn has acted yet.
    pub fn guidance(&self) -> Option<&Guidance> {
        self.dialogue.guidance.as_ref()
    }

    /// People's requests that have had no reply, oldest first.
    pub fn open_requests(&self) -> Vec<&ChangeRequest> {
        let settled = self.notes.iter().rposition(|note| match note {
            CommentSource::Review { review, .. } => review.passed,
            note => matches!(note, CommentSource::Replies { .. }),
        });
        let requests = self.notes[settled.unwrap_or(0)..].iter().filter_map(|note| match note {
            CommentSource::Rework { rework } => Some(rework),
            _ => None,
        });
        requests.filter(|it| matches!(it.source, ChangeRequestSource::Person { .. })).collect()
    }

    /// Whether a person has asked for something on which the gardener has not finished a turn.
    pub(super) fn has_unmet_request(&self) -> bool {
        self.dialogue.draft.is_none() && !self.open_requests().is_empty()
    }

    /// Whether the gardener asked something that has had no answer.
    pub(super) fn is_asking(&self) -> bool {
        self.question.as_ref().is_some_and(|question| !question.nothing_to_change)
    }

    /// The response to the open requests. `summary` stands in for a reply that `replies` lacks.
    pub(super) fn answer(&self, summary: &str, replies: &[ThreadReply]) -> Answer {
        let requests = self.open_requests();
        let drafted = self.dialogue.draft.as_ref();
        let given = replies.iter().chain(drafted.iter().flat_map(|draft| &draft.replies));
        let given = Vec::from_iter(given.filter(|reply| !reply.text.trim().is_empty()));
        let mut replies = Vec::<ThreadReply>::new();
        for ThreadRef { id, .. } in requests.iter().flat_map(|request| &request.threads) {
            if replies.iter().all(|reply| reply.thread != *id) {
                let text = given.iter().find(|it| it.thread == *id).map_or(summary, |it| &it.text);
                replies.push(ThreadReply { thread: id.clone(), text: text.to_owned() });
            }
        }
        let needs_comment = replies.is_empty() || requests.iter().any(|it| !it.in_threads_only);
        // A later turn responds to a review, so the first one says more about the request.
        let text = drafted.and_then(|draft| draft.text.as_deref()).unwrap_or(summary);
        Answer { text: needs_comment.then(|| text.to_owned()), replies }
    }

    /// The notes to post on the task's issue, each with its place among all of that issue's.
    pub fn unposted_issue_notes(&self) -> impl Iterator<Item = (usize, &CommentSource)> {
        self.issue_notes.iter().enumerate().skip(self.issue_notes_posted)
    }

    /// Whether people talk to it on its issue, or on the pull request that it repairs, because it
    /// has no pull request of its own.
    pub(super) fn is_on_issue(&self) -> bool {
        self.origin_number().is_some() && self.head.is_none()
    }

    /// The commits on the branch that the gardener made, oldest first.
    pub fn own_commits(&self) -> Vec<&CommitId> {
        self.changes.iter().chain(&self.progress.committed).map(|it| &it.head.commit).collect()
    }
}
