//! Runs the base's tests and test settings on the new code. A failure means that behaviour changed.

use std::collections::BTreeSet;

use hedgerow_context::Result;
use hedgerow_domain::{BaseTestRun, Measured, TestFailure};
use hedgerow_evidence::{FileEdits, TestComparison};
use hedgerow_formats::code_span;

use crate::experiments::Experiments;

impl Experiments<'_, '_> {
    /// `edits` put the base's tests back. Only the tests that the change may have altered run: the
    /// checks have run the others as they were.
    pub(crate) async fn base_tests(
        &mut self,
        edits: &FileEdits,
        tests: &TestComparison,
        retired: &[String],
    ) -> Result<Measured<BaseTestRun>> {
        let missing = tests.missing.iter().map(|test| &test.id);
        let altered: BTreeSet<_> = tests.old_edited.iter().chain(missing).collect();
        let chosen: BTreeSet<_> = altered.iter().copied().chain(&tests.old_affected).collect();
        let ids = Vec::from_iter(chosen.into_iter().filter(|id| !retired.contains(id)).cloned());
        if ids.is_empty() || edits.is_empty() {
            return Ok(Measured::Done(BaseTestRun::default()));
        }
        self.set_activity("running the base's tests on the new code");
        let commit = self.variant(edits).await?;
        let run = self.run(&commit, &ids, |_| true).await?;
        let failed = Vec::from_iter(ids.iter().filter(|id| run.failed(id)).cloned());
        let (base, mut failures) = (self.checker.base.clone(), Vec::new());
        for test in self.confirmed(failed, &commit, &base).await? {
            let message = run.results.get(&test).and_then(|result| result.message.as_deref());
            failures
                .push(TestFailure { message: self.excerpt(message.unwrap_or("no message")), test });
        }
        if let Some(cause) = run.interruption.clone().filter(|_| failures.is_empty()) {
            return Ok(Measured::Unknown(cause));
        }
        let unloaded = Vec::from_iter(ids.iter().filter(|id| run.results.get(id).is_none()));
        if let Some(message) = run.failure.as_ref().filter(|_| !unloaded.is_empty()) {
            // The tests that had to be edited are the ones that use what changed.
            let edited = Vec::from_iter(unloaded.iter().filter(|id| altered.contains(**id)));
            if edited.is_empty() && retired.is_empty() {
                return Ok(Measured::Unknown(format!("they do not load: {}", code_span(message))));
            }
            let failure =
                |id: &&&String| TestFailure { test: (**id).clone(), message: message.clone() };
            failures.extend(edited.iter().map(failure));
        }
        Ok(Measured::Done(BaseTestRun { rerun: ids.len() - unloaded.len(), failures }))
    }
}
