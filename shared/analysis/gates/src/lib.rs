//! The gates: fixed rules that judge a change by its files alone. This crate must not read a
//! repository or call a model, so the same change always gets the same result.
//!
//! To add a gate:
//! 1. In `gate.rs`, add a `Gate` variant and its wording, and list it in `Gate::ALL`.
//! 2. Write a function that returns its `Violation`s, and call it from [`judge`].
//! 3. Document its `Allow:` phrase in the manual. A test checks that each phrase is there.

mod additions;
mod change;
mod checks;
mod gate;
mod outgoing;
mod people;
mod report;
mod secrets;
mod suite;
mod suppressions;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use change::{ChangedFile, FileContent, MAX_FILE_BYTES};
use gate::Gate;
pub use outgoing::OutgoingChange;
pub use report::GateReport;
use report::Violation;
pub use suite::{DeclaredTest, SuiteChange, TestFate, running_tests};

/// What an `Allow:` line can say, one phrase for each gate.
pub fn allow_phrases() -> Vec<&'static str> {
    Gate::ALL.map(Gate::phrase).into()
}

/// Whether this is what an `Allow:` line says to turn off one of the gates.
pub fn is_allow_phrase(phrase: &str) -> bool {
    Gate::named(phrase).is_some()
}

/// Whether one of the task's `Allow:` lines has this phrase, which need not be a gate's.
pub fn allows(task: &str, phrase: &str) -> bool {
    Gate::items_allowed_by(task).iter().any(|item| item == phrase)
}

/// The inputs to the gates that come from the task and the settings.
pub struct GatePolicy<'a> {
    /// What people with write access wrote of the task. Only that can have `Allow:` lines.
    pub trusted_task: Option<&'a str>,
    /// The most lines that a change may add and remove.
    pub changed_lines: usize,
    pub is_build_product: fn(&Path) -> bool,
}

/// Runs every gate on a change.
pub fn judge(files: &[ChangedFile], policy: &GatePolicy<'_>) -> GateReport {
    let edits: Vec<_> = files.iter().map(change::FileEdit::of).collect();
    let (mut violations, suite) = suite::violations(&edits);
    violations.extend(suppressions::violations(&edits));
    violations.extend(checks::violations(&edits));
    violations.extend(additions::violations(&edits, policy));
    let mut report = GateReport::new(violations, policy.trusted_task.map(Gate::allowed_by));
    report.suite = suite;
    report
}
