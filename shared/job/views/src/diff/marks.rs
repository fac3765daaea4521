//! Marks a diff's lines with what the evidence says about them.

use hedgerow_domain::{EvidenceFacts, UndoOutcome};

use super::tokens::code_of;
use super::{DiffView, escape_invisible};
use crate::evidence::RowOutcome;

/// What the tests show about one changed line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineMark {
    pub outcome: RowOutcome,
    pub label: &'static str,
    pub meaning: &'static str,
}

const RUN: LineMark =
    LineMark { outcome: RowOutcome::Passed, label: "run", meaning: "A test runs this line" };
const NOT_RUN: LineMark =
    LineMark { outcome: RowOutcome::Failed, label: "not run", meaning: "No test runs this line" };
const UNNOTICED: LineMark = LineMark {
    outcome: RowOutcome::Gap,
    label: "unnoticed",
    meaning: "No test fails when this hunk is undone",
};
const UNKNOWN: LineMark = LineMark {
    outcome: RowOutcome::Neutral,
    label: "unknown",
    meaning: "Whether a test runs this line is not known",
};

impl DiffView {
    /// `facts` must be about the commit that the diff leads to. Removed code is marked on the line
    /// that now stands in its place.
    pub fn mark(&mut self, facts: &EvidenceFacts) {
        for file in &mut self.files {
            let is_here = |path: &str| escape_invisible(path) == file.path;
            let coverage = facts.lines.result().into_iter().flatten().find(|it| is_here(&it.path));
            let hunks = facts.hunks.result().into_iter().flatten();
            let unnoticed = Vec::from_iter(
                hunks.filter(|hunk| hunk.outcome == UndoOutcome::Unnoticed && is_here(&hunk.path)),
            );
            for line in file.lines.iter_mut().filter(|line| line.kind != "removed") {
                let Some(number) = line.number.and_then(|it| u32::try_from(it).ok()) else {
                    continue;
                };
                let is_unnoticed = !code_of(line).trim().is_empty()
                    && unnoticed.iter().any(|it| (it.first_line..=it.last_line).contains(&number));
                line.mark = match coverage {
                    Some(lines) if lines.not_run.contains(&number) => Some(NOT_RUN),
                    _ if is_unnoticed => Some(UNNOTICED),
                    Some(lines) if lines.run.contains(&number) => Some(RUN),
                    Some(lines) if lines.unknown.contains(&number) => Some(UNKNOWN),
                    _ => None,
                };
            }
        }
    }
}
