//! Why a handler returns early. A failure stays a value until it is recorded or printed.

use std::time::Duration;

use hedgerow_domain::{AttemptFailure, Refusal, WaitCause};
use hedgerow_formats::{Redactor, one_line, strip_control};
use hedgerow_store::StoreError;

const MAX_REASON_CHARS: usize = 800;

/// Why a handler stopped before it could finish its job.
#[derive(Clone, Debug)]
pub enum JobExit {
    /// Something else ended the job: it reached a limit, lost its lease, or its task changed.
    Over,
    Failed(JobFailure),
}

/// A failed attempt at a job: what kind of failure, what happened, and what to do about it.
#[derive(Clone, Debug)]
pub struct JobFailure {
    pub(crate) kind: FailureKind,
    message: String,
    hint: Option<String>,
    /// The delay that a server asked for.
    pub(crate) retry_after: Option<Duration>,
}

/// Decides what happens to the job next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// Retried, and escalated if it keeps happening. So is a timeout.
    Crashed,
    TimedOut,
    /// Retried at once, and counted towards no limit.
    HandedBack,
    /// Retried until the cause clears, and counted towards no limit.
    Waiting(WaitCause),
    /// Escalated at once.
    NeedsPerson,
}

impl JobFailure {
    pub(crate) fn new(kind: FailureKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), hint: None, retry_after: None }
    }

    /// A stable name for programs to match on. A wait's code is its cause's name in the event log.
    pub fn code(&self) -> &'static str {
        match self.kind {
            FailureKind::Crashed => "crashed",
            FailureKind::TimedOut => "timed_out",
            FailureKind::HandedBack => "handed_back",
            FailureKind::NeedsPerson => "needs_person",
            FailureKind::Waiting(cause) => match cause {
                WaitCause::Outage => "outage",
                WaitCause::Access => "access",
                WaitCause::Settings => "settings",
                WaitCause::NoModel => "no_model",
                WaitCause::DayBudget => "day_budget",
                WaitCause::BaseFailing => "base_failing",
                WaitCause::DirtyCheckout => "dirty_checkout",
                WaitCause::CleanupPull => "cleanup_pull",
                WaitCause::Setup => "setup",
                WaitCause::Machine => "machine",
                WaitCause::Rewound => "rewound",
                WaitCause::Stopped => "stopped",
            },
        }
    }

    /// The message and then the hint, as sentences on one line.
    pub fn reason(&self) -> String {
        match &self.hint {
            Some(hint) => sentence(&format!("{}{} {hint}", self.message, full_stop(&self.message))),
            None => sentence(&self.message),
        }
    }

    /// The failure as the event log keeps it. A repeated wait is recognised by its reason, so the
    /// reason is redacted here: one that quotes a secret would otherwise never match the stored one.
    pub(crate) fn to_record(&self, redactor: &Redactor) -> AttemptFailure {
        let reason = redactor.redact(&strip_control(&self.reason())).into_owned();
        match self.kind {
            FailureKind::Crashed => AttemptFailure::Crashed { reason },
            FailureKind::TimedOut => AttemptFailure::TimedOut { reason },
            FailureKind::HandedBack => AttemptFailure::HandedBack { reason },
            FailureKind::NeedsPerson => AttemptFailure::NeedsPerson { reason },
            FailureKind::Waiting(cause) => {
                AttemptFailure::Waiting { cause, reason, checkpoint: None }
            }
        }
    }
}

/// Reasons are shown next to each other in tables and comments, so each gets a capital letter and a
/// full stop.
fn sentence(reason: &str) -> String {
    let line = one_line(reason, MAX_REASON_CHARS);
    let first_word = line.split([' ', ',', ':']).next().unwrap_or_default();
    let is_name = !first_word.chars().all(|letter| letter.is_ascii_lowercase())
        || ["git", "hedgerow", "cargo", "clippy", "ruff"].contains(&first_word);
    let (first, rest) = line.split_at(usize::from(!is_name && !first_word.is_empty()));
    format!("{}{rest}{}", first.to_uppercase(), full_stop(&line))
}

fn full_stop(text: &str) -> &'static str {
    if text.ends_with(['.', '!', '?', '…']) { "" } else { "." }
}

impl JobExit {
    pub(crate) fn failed(kind: FailureKind, message: impl ToString) -> Self {
        Self::Failed(JobFailure::new(kind, message))
    }

    /// An unexpected error. The job is retried, and escalated if it keeps happening.
    pub fn crash(message: impl ToString) -> Self {
        Self::failed(FailureKind::Crashed, message)
    }

    /// A retry would not help, so the task needs a person.
    pub fn escalate(message: impl ToString) -> Self {
        Self::failed(FailureKind::NeedsPerson, message)
    }

    /// The job is retried until `cause` clears.
    pub fn wait(cause: WaitCause, message: impl ToString) -> Self {
        Self::failed(FailureKind::Waiting(cause), message)
    }

    /// A wait for a server, for at least `retry_after` if it asked for a delay.
    pub fn outage(message: impl ToString, retry_after: Option<Duration>) -> Self {
        let kind = FailureKind::Waiting(WaitCause::Outage);
        Self::Failed(JobFailure { retry_after, ..JobFailure::new(kind, message) })
    }

    /// Adds what the user can do about it.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        if let Self::Failed(failure) = &mut self {
            failure.hint = Some(hint.into());
        }
        self
    }

    pub fn wait_cause(&self) -> Option<WaitCause> {
        match self {
            Self::Failed(JobFailure { kind: FailureKind::Waiting(cause), .. }) => Some(*cause),
            Self::Failed(_) | Self::Over => None,
        }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::Over => "The task has moved on.".to_owned(),
            Self::Failed(failure) => failure.reason(),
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
        let (redactor, cause) = (Redactor::default(), WaitCause::Access);
        redactor.add("sk-0123456789");
        let message = "The key sk-0123456789 is \x1b[31mwrong.";
        let record = JobFailure::new(FailureKind::Waiting(cause), message).to_record(&redactor);
        let reason = "The key [redacted] is wrong.".to_owned();
        assert_eq!(record, AttemptFailure::Waiting { cause, reason, checkpoint: None });
    }

    #[test]
    fn a_reason_becomes_a_sentence_and_names_keep_their_case() {
        assert_eq!(sentence("the remote\nis down"), "The remote is down.");
        assert_eq!(sentence("hedgerow.toml: no such key."), "hedgerow.toml: no such key.");
        assert_eq!(sentence("git failed"), "git failed.");
        assert_eq!(sentence("élan"), "élan.");
    }

    #[test]
    fn a_hint_follows_the_message_as_its_own_sentence() {
        for message in ["no sandbox", "No sandbox."] {
            let exit = JobExit::wait(WaitCause::Settings, message).with_hint("Use a container");
            assert_eq!(exit.reason(), "No sandbox. Use a container.");
        }
    }
}
