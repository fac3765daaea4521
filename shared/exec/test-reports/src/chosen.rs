//! Tells the scripts that only the tests' results are wanted, and of which tests.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use crate::{TestOutcome, TestResult};

/// Exists when only the tests matter. It holds the checkout's path. The scripts hard-code both names.
const TESTS_ONLY_FILE: &str = "tests-only";
/// One id on each line. Without it, every test runs.
const CHOSEN_FILE: &str = "chosen";

/// The ids of the tests that a run was asked for.
pub struct ChosenTests(BTreeSet<String>);

impl ChosenTests {
    pub fn write(
        scratch: &Path,
        checkout: &Path,
        only: Option<&[String]>,
    ) -> io::Result<Option<Self>> {
        fs::write(scratch.join(TESTS_ONLY_FILE), checkout.as_os_str().as_encoded_bytes())?;
        let Some(only) = only else { return Ok(None) };
        let ids: BTreeSet<_> = only.iter().filter(|it| !it.is_empty()).cloned().collect();
        let lines: String = ids.iter().map(|it| format!("{it}\n")).collect();
        fs::write(scratch.join(CHOSEN_FILE), lines)?;
        Ok(Some(Self(ids)))
    }

    /// Jest and Vitest report the tests that were not chosen as skipped.
    pub fn left_out(&self, test: &TestResult) -> bool {
        let is_related = |id: &String| is_within(id, &test.id) || is_within(&test.id, id);
        test.outcome == TestOutcome::Skipped && !self.0.iter().any(is_related)
    }
}

/// Whether `id` is `group`, or a test in that file, class, program or package.
pub fn is_within(id: &str, group: &str) -> bool {
    let Some(rest) = id.strip_prefix(group) else { return false };
    // `a::b c` is not in the Cargo program `a`, nor `a/b c` in the Go package `a`.
    let is_in_file = group.contains('.') && rest.starts_with("::");
    let is_subtest = group.contains(' ') && rest.starts_with('/');
    rest.is_empty() || rest.starts_with([' ', '[', '@', '.']) || is_in_file || is_subtest
}
