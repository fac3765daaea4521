//! The gates that judge a change by its files alone: what each establishes, or objects to.
//! It reads no repository and asks no model, so the same change always gets the same answer.

mod additions;
mod change;
mod checks;
mod gate;
mod judgement;
mod outgoing;
mod secrets;
mod suite;
mod suppressions;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use change::{ChangedFile, FileContent, MAX_FILE_BYTES};
use gate::Gate;
pub use judgement::GateReport;
use judgement::Violation;
pub use outgoing::OutgoingChange;

/// Whether one of the task's `Allow:` lines has this phrase, which need not be a gate's.
pub fn allows(task: &str, phrase: &str) -> bool {
    Gate::items_allowed_by(task).iter().any(|item| item == phrase)
}

pub struct GatePolicy<'a> {
    /// The task's text, if a person wrote it. No other can allow anything.
    pub trusted_task: Option<&'a str>,
    pub changed_lines: usize,
    pub is_build_product: fn(&Path) -> bool,
}

pub fn judge(files: &[ChangedFile], policy: &GatePolicy<'_>) -> GateReport {
    let edits: Vec<_> = files.iter().map(change::FileEdit::of).collect();
    let mut objections = suite::objections(&edits);
    objections.extend(suppressions::objections(&edits));
    objections.extend(checks::objections(&edits));
    objections.extend(additions::objections(&edits, policy));
    GateReport::new(objections, policy.trusted_task.map(Gate::allowed_by))
}
