//! What a change's author says about it: for the pull request, the commit and the review threads.

use hedgerow_agent::AgentAnswer;
use hedgerow_context::RepoContext;
use hedgerow_domain::{Change, Task, ThreadRef, ThreadReply};
use hedgerow_formats::{one_line, shorten, strip_control};
use serde::{Deserialize, Serialize};

const MAX_SUMMARY_CHARS: usize = 4000;
const MAX_TITLE_CHARS: usize = 200;
const MAX_REPLY_CHARS: usize = 2000;

/// Its text is redacted and shortened, but not escaped.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ChangeDescription {
    /// The whole change as it now stands.
    pub summary: String,
    pub title: Option<String>,
    /// This commit alone.
    pub commit_message: Option<String>,
    pub replies: Vec<ThreadReply>,
}

impl ChangeDescription {
    pub(crate) fn new(context: &RepoContext, summary: &str) -> Self {
        let summary = strip_control(summary);
        let summary = shorten(&context.store.redactor().redact(summary.trim()), MAX_SUMMARY_CHARS);
        Self { summary, ..Self::default() }
    }

    pub(crate) fn of(change: &Change) -> Self {
        let Change { summary, title, commit_message, replies, .. } = change.clone();
        Self { summary, title, commit_message, replies }
    }

    /// An agent that finishes again, as after a failed check, need not repeat what still holds.
    pub(crate) fn update(&mut self, context: &RepoContext, task: &Task, answer: &AgentAnswer) {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        self.summary = Self::new(context, &answer.text).summary;
        if let Some(title) = given(&answer.title) {
            self.title = Some(one_line(&title, MAX_TITLE_CHARS));
        }
        if let Some(message) = given(&answer.commit) {
            self.commit_message = Some(Self::new(context, &message).summary);
        }
        for (number, thread) in open_threads(task) {
            let mut replies = answer.replies.iter().filter(|it| !it.text.trim().is_empty());
            if let Some(reply) = replies.rfind(|reply| reply.thread == number) {
                let text = shorten(reply.text.trim(), MAX_REPLY_CHARS);
                self.replies.retain(|earlier| earlier.thread != thread.id);
                self.replies.push(ThreadReply { thread: thread.id.clone(), text });
            }
        }
    }

    pub(crate) fn unanswered<'t>(&self, task: &'t Task) -> Vec<(usize, &'t ThreadRef)> {
        let mut threads = open_threads(task);
        threads.retain(|(_, thread)| self.replies.iter().all(|it| it.thread != thread.id));
        threads
    }
}

/// The threads that await a reply, with the numbers that their requests' text gives them.
pub(crate) fn open_threads(task: &Task) -> Vec<(usize, &ThreadRef)> {
    (1..).zip(task.open_requests().into_iter().flat_map(|request| &request.threads)).collect()
}
