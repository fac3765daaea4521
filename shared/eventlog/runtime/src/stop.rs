//! Why a handler returns early.

use std::time::Duration;

use hedgerow_domain::{AttemptFailure, BlobId, Refusal, WaitCause};
use hedgerow_formats::{Redactor, one_line, strip_control};
use hedgerow_store::StoreError;

const MAX_REASON_CHARS: usize = 800;

#[derive(Clone, Debug)]
pub enum JobExit {
    /// The job is over: it gave its result, or the stream moved on without it.
    Over,
    Failed {
        setback: AttemptFailure,
        retry_after: Option<Duration>,
    },
}

/// Reasons stand side by side in tables and comments, so each is made one sentence-like line.
fn sentence(reason: impl ToString) -> String {
    let line = one_line(&reason.to_string(), MAX_REASON_CHARS);
    let first_word = line.split([' ', ',', ':']).next().unwrap_or_default();
    let is_name = !first_word.chars().all(|letter| letter.is_ascii_lowercase())
        || ["git", "hedgerow", "cargo", "clippy", "ruff"].contains(&first_word);
    let (first, rest) = line.split_at(usize::from(!is_name && !first_word.is_empty()));
    let stop = if line.ends_with(['.', '!', '?', '…']) { "" } else { "." };
    format!("{}{rest}{stop}", first.to_uppercase())
}

/// With its reason as the log will keep it. A wait is told from the last by its reason, so one that
/// quotes a secret would otherwise seem new at every look.
pub(crate) fn redacted(mut setback: AttemptFailure, redactor: &Redactor) -> AttemptFailure {
    let (AttemptFailure::Crashed { reason }
    | AttemptFailure::TimedOut { reason }
    | AttemptFailure::HandedBack { reason }
    | AttemptFailure::Waiting { reason, .. }
    | AttemptFailure::NeedsPerson { reason }) = &mut setback;
    *reason = redactor.redact(&strip_control(reason)).into_owned();
    setback
}

impl From<AttemptFailure> for JobExit {
    fn from(setback: AttemptFailure) -> Self {
        Self::Failed { setback, retry_after: None }
    }
}

impl JobExit {
    /// Tried again, and escalated if it keeps happening.
    pub fn crash(reason: impl ToString) -> Self {
        AttemptFailure::Crashed { reason: sentence(reason) }.into()
    }

    pub(crate) fn timeout(reason: impl ToString) -> Self {
        AttemptFailure::TimedOut { reason: sentence(reason) }.into()
    }

    pub fn escalate(reason: impl ToString) -> Self {
        AttemptFailure::NeedsPerson { reason: sentence(reason) }.into()
    }

    pub fn wait(cause: WaitCause, reason: impl ToString) -> Self {
        AttemptFailure::Waiting { cause, reason: sentence(reason), checkpoint: None }.into()
    }

    pub fn outage(reason: impl ToString, retry_after: Option<Duration>) -> Self {
        let (cause, reason) = (WaitCause::Outage, sentence(reason));
        Self::Failed {
            setback: AttemptFailure::Waiting { cause, reason, checkpoint: None },
            retry_after,
        }
    }

    pub fn wait_cause(&self) -> Option<WaitCause> {
        match self {
            Self::Failed { setback: AttemptFailure::Waiting { cause, .. }, .. } => Some(*cause),
            _ => None,
        }
    }

    /// Keeps the work so far for whoever resumes after the wait.
    pub fn with_checkpoint(mut self, saved: BlobId) -> Self {
        if let Self::Failed { setback: AttemptFailure::Waiting { checkpoint, .. }, .. } = &mut self
        {
            *checkpoint = Some(saved);
        }
        self
    }

    pub fn reason(&self) -> &str {
        match self {
            Self::Over => "The task has moved on.",
            Self::Failed { setback, .. } => setback.reason(),
        }
    }
}

impl From<StoreError> for JobExit {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::LeaseLost | StoreError::Refused(Refusal::Stale) => Self::Over,
            StoreError::Unavailable(_) => Self::outage(error, None),
            StoreError::BlobTooLarge(_) => Self::escalate(error),
            _ => Self::crash(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_that_quotes_a_secret_equals_the_one_that_the_log_kept() {
        let redactor = Redactor::default();
        redactor.add("sk-0123456789");
        let wait = |reason: &str| AttemptFailure::Waiting {
            cause: WaitCause::Access,
            reason: reason.to_owned(),
            checkpoint: None,
        };
        let kept = redacted(wait("The key sk-0123456789 is \x1b[31mwrong."), &redactor);
        assert_eq!(kept, wait("The key [redacted] is wrong."));
    }

    #[test]
    fn a_reason_becomes_a_sentence_and_names_keep_their_case() {
        assert_eq!(sentence("the remote\nis down"), "The remote is down.");
        assert_eq!(sentence("hedgerow.toml: no such key."), "hedgerow.toml: no such key.");
        assert_eq!(sentence("git failed"), "git failed.");
        assert_eq!(sentence("élan"), "élan.");
    }
}
