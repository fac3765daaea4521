//! Undoes each hunk in turn, to see whether a test notices.

use std::time::Instant;

use hedgerow_context::Result;
use hedgerow_domain::{CommitId, UndoOutcome, UndoneHunk};
use hedgerow_evidence::{FileEdits, Undo};

use crate::coverage::ProbedChange;
use crate::experiments::{Experiments, VariantRun};

/// What is already known when the hunks are undone.
pub(crate) struct UndoInputs<'a> {
    /// The tests to try first.
    pub likely: &'a [String],
    pub flaky: &'a [String],
    pub probed: &'a ProbedChange,
    /// The edits that put the base's code back, if a test ran and failed with them.
    pub noticed: Option<&'a FileEdits>,
}

impl Experiments<'_, '_> {
    /// A hunk that no test runs is left out: it is already a gap.
    pub(crate) async fn undo_each(
        &mut self,
        undos: Vec<Undo>,
        known: &UndoInputs<'_>,
    ) -> Result<Vec<UndoneHunk>> {
        let deadline = Instant::now() + self.context().settings.limits.undo_time;
        let (mut hunks, mut unnoticed) = (Vec::new(), Vec::new());
        for Undo { path, first_line, last_line, edits } in undos {
            if known.probed.is_never_run(&path, first_line..=last_line) {
                continue;
            }
            let mut outcome = UndoOutcome::NotTried;
            if known.noticed == Some(&edits) {
                outcome = UndoOutcome::Noticed;
            } else if Instant::now() < deadline {
                self.set_activity(format!("undoing {path}:{first_line}"));
                let commit = self.variant(&edits).await?;
                match self.outcome(&commit, known.likely).await? {
                    UndoOutcome::Unnoticed => unnoticed.push((hunks.len(), commit)),
                    found => outcome = found,
                }
            }
            hunks.push(UndoneHunk { path, first_line, last_line, outcome });
        }
        // The other tests take longer, so every hunk has had its quick try first.
        for (index, commit) in unnoticed {
            let hunk = &mut hunks[index];
            let lines = hunk.first_line..=hunk.last_line;
            let mut ids = known.probed.tests_of(&hunk.path, lines, self.passing());
            ids.retain(|id| !known.likely.contains(id) && !known.flaky.contains(id));
            if ids.is_empty() || Instant::now() < deadline {
                self.set_activity(format!("undoing {}:{}", hunk.path, hunk.first_line));
                hunk.outcome = self.outcome(&commit, &ids).await?;
            }
        }
        Ok(hunks)
    }

    async fn outcome(&mut self, commit: &CommitId, ids: &[String]) -> Result<UndoOutcome> {
        let differs = |run: &VariantRun| ids.iter().any(|id| !run.results.passed(id));
        let run = self.run(commit, ids, differs).await?;
        Ok(if ids.iter().any(|id| run.failed(id)) {
            UndoOutcome::Noticed
        } else if run.interruption.is_some() {
            UndoOutcome::NotTried
        } else if differs(&run) && run.failure.is_some() {
            UndoOutcome::Needed
        } else if ids
            .iter()
            .any(|id| run.results.get(id).is_none() && self.on_base.get(id).is_none())
        {
            // The hunk makes a new test's cases, as a table in the code can.
            UndoOutcome::Needed
        } else {
            UndoOutcome::Unnoticed
        })
    }
}
