//! Withdraws the objections to what people pushed to a task's branch. They are still listed.

use crate::{Gate, GateReport, Violation};

/// The violations that people's commits caused.
#[derive(Debug, Default)]
pub(crate) struct PeoplesViolations(pub Vec<Violation>);

impl PeoplesViolations {
    /// A run shows that a test no longer runs, but not whose edit stopped it.
    pub(crate) fn may_stop_tests(&self) -> bool {
        self.0.iter().any(|it| matches!(it.gate, Gate::SkippedTests | Gate::LoosenedChecks))
    }
}

impl GateReport {
    /// `theirs` is the report on people's edits alone. Lines are not compared, because hedgerow's
    /// edits move them.
    pub fn leave_to_people(&mut self, theirs: &Self) {
        for Violation { gate, path, what, .. } in &theirs.found {
            let is_same = |it: &Violation| (&it.gate, &it.path, &it.what) == (gate, path, what);
            if let Some(at) = self.found.iter().position(is_same) {
                self.by_people.0.push(self.found.remove(at));
            }
        }
    }
}
