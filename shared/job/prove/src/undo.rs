//! Undoes each hunk in turn, to see whether a test notices.

use std::time::{Duration, Instant};

use hedgerow_context::Result;
use hedgerow_domain::{CommitId, UndoOutcome, UndoneHunk};
use hedgerow_evidence::{FileEdits, Undo};

use crate::coverage::ProbedChange;
use crate::experiments::{Experiments, VariantRun};

const LEAST_TIME: Duration = Duration::from_secs(30);

/// What is already known when the hunks are undone.
pub(crate) struct UndoInputs<'a> {
    /// The tests to try first.
    pub likely: &'a [String],
    pub flaky: &'a [String],
    pub probed: &'a ProbedChange,
    /// Whether a changed line is never run.
    pub has_gap: bool,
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
                let run = self.run_undone(&commit, known.likely).await?;
                match outcome_of(&run, known.likely) {
                    UndoOutcome::Unnoticed => unnoticed.push((hunks.len(), commit)),
                    found => outcome = found,
                }
            }
            hunks.push(UndoneHunk { path, first_line, last_line, outcome });
        }
        // The other tests take longer, so every hunk has had its quick try first.
        // Once there is a gap, more runs cannot change the grade, so they get less time.
        let short_deadline = deadline.min(Instant::now() + self.suite_time().max(LEAST_TIME));
        let mut has_gap = known.has_gap;
        for (index, commit) in unnoticed {
            let deadline = if has_gap { short_deadline } else { deadline };
            let hunk = &mut hunks[index];
            let lines = hunk.first_line..=hunk.last_line;
            let mut ids = known.probed.tests_of(&hunk.path, lines, self.passing());
            ids.retain(|id| !known.likely.contains(id) && !known.flaky.contains(id));
            if ids.is_empty() || Instant::now() < deadline {
                self.set_activity(format!("undoing {}:{}", hunk.path, hunk.first_line));
                let run = self.run_undone(&commit, &ids).await?;
                // Unlike the likely tests, these have not been seen to pass by themselves.
                let failed = Vec::from_iter(ids.iter().filter(|id| run.failed(id)).cloned());
                hunk.outcome = match failed.is_empty() {
                    true => outcome_of(&run, &ids),
                    false => match self.confirmed(failed, &commit, self.head).await?.is_empty() {
                        true => UndoOutcome::Unnoticed,
                        false => UndoOutcome::Noticed,
                    },
                };
                has_gap |= hunk.outcome == UndoOutcome::Unnoticed;
            }
        }
        Ok(hunks)
    }

    async fn run_undone(&mut self, commit: &CommitId, ids: &[String]) -> Result<VariantRun> {
        self.run(commit, ids, |run| ids.iter().any(|id| !run.results.passed(id))).await
    }
}

fn outcome_of(run: &VariantRun, ids: &[String]) -> UndoOutcome {
    if ids.iter().any(|id| run.failed(id)) {
        UndoOutcome::Noticed
    } else if run.interruption.is_some() {
        UndoOutcome::NotTried
    } else if run.failure.is_some() && ids.iter().any(|id| run.results.get(id).is_none()) {
        UndoOutcome::Needed
    } else {
        UndoOutcome::Unnoticed
    }
}
