//! Runs a check for its tests' results alone, and reads the probes that they reached.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use hedgerow_plan::{BuildUnit, Check};
use hedgerow_test_reports::ProbeHits;

use crate::{CheckResult, Project, ProjectError};

/// Which of a check's tests to run, and for how long at most.
#[derive(Clone, Copy, Debug)]
pub struct TestRequest<'a> {
    /// Test ids, or `None` for all. More may run, and an id that does not exist is ignored.
    pub only: Option<&'a [String]>,
    pub timeout: Duration,
    /// A seed from which to shuffle the tests, where the runner can.
    pub order: Option<u32>,
}

impl Project {
    /// Like [`Self::check`], but the linters in the command are skipped. Only the results of the
    /// tests mean anything, not the exit status.
    pub async fn run_tests(
        &self,
        unit: &BuildUnit,
        check: &Check,
        request: &TestRequest<'_>,
    ) -> Result<CheckResult, ProjectError> {
        self.run_check(unit, check, Some(request)).await
    }

    /// The file that probes append to.
    pub fn probe_hits_file(&self) -> PathBuf {
        self.folders.reports.join("probe-hits")
    }

    /// Reads that file, and removes it.
    pub fn take_probe_hits(&self) -> ProbeHits {
        let file = self.probe_hits_file();
        let hits = ProbeHits::read(&file, self.dir());
        // It is missing if no probe was reached.
        let _ = fs::remove_file(&file).or_else(|_| fs::remove_dir_all(&file));
        hits
    }
}
