//! Withdraws the objections to what people pushed to a task's branch. They are still listed.

use std::path::Path;

use crate::{Gate, GateReport, Violation};

/// The violations that people's commits caused.
#[derive(Debug, Default)]
pub(crate) struct PeoplesViolations(pub Vec<Violation>);

impl PeoplesViolations {
    /// Whether a person skipped this test, or its file.
    pub(crate) fn skip(&self, id: &str) -> bool {
        self.0.iter().filter(|it| it.gate == Gate::SkippedTests).any(|skip| {
            let file = Path::new(&skip.path).file_stem().and_then(|stem| stem.to_str());
            let name = skip.what.split('`').nth(1);
            file.into_iter().chain(name).any(|part| id.contains(part))
        })
    }
}

impl GateReport {
    /// `theirs` is the report on people's edits alone. Lines are not compared, because hedgerow's
    /// edits move them. `own` has a report for each of hedgerow's commits: what one of those did is
    /// not a person's, even if they have since edited, moved or squashed it.
    pub fn leave_to_people(&mut self, mut theirs: Self, own: &[Self]) {
        for made in own.iter().flat_map(|report| &report.found) {
            let is_same = |it: &Violation| (it.gate, &it.what) == (made.gate, &made.what);
            if let Some(at) = theirs.found.iter().position(is_same) {
                theirs.found.remove(at);
            }
        }
        for Violation { gate, path, what, .. } in &theirs.found {
            let is_same = |it: &Violation| (&it.gate, &it.path, &it.what) == (gate, path, what);
            if let Some(at) = self.found.iter().position(is_same) {
                self.by_people.0.push(self.found.remove(at));
            }
        }
    }
}
