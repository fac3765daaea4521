//! What a repository's stream holds about its build plan and its tests.

use serde::{Deserialize, Serialize};

use crate::{BlobId, CommitId, RequestedHosts};

/// The oldest make way.
const MOST_FLAKY_TESTS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildRecord {
    /// The latest plan, as JSON.
    pub plan: Option<BlobId>,
    pub inferred: Option<InferredPlan>,
    pub baseline: Option<BaselineSummary>,
    /// Tests that have both passed and failed on one tree.
    pub flaky: Vec<String>,
    /// Those that the latest audit to use the network asked for.
    #[serde(default, skip_serializing_if = "RequestedHosts::is_empty")]
    pub hosts: RequestedHosts,
}

/// The commands that a model worked out, where the detected plan ran no test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InferredPlan {
    /// A hash of that detected plan. The model is asked again only when it changes.
    pub detected: String,
    pub setup: Vec<String>,
    /// Empty if none of the model's commands ran a test.
    pub checks: Vec<String>,
}

/// How the checks ended on a commit of the default branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaselineSummary {
    pub commit: CommitId,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// The first of the tests that failed.
    pub failing: Vec<String>,
    /// A sentence for each check that failed, or was left out.
    pub problems: Vec<String>,
}

impl BuildRecord {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn inferred_for(&self, detected: &str) -> Option<&InferredPlan> {
        self.inferred.as_ref().filter(|inferred| inferred.detected == detected)
    }

    pub(crate) fn new_flaky(&self, mut tests: Vec<String>) -> Vec<String> {
        tests.sort();
        tests.dedup();
        tests.retain(|test| !self.flaky.contains(test));
        tests.truncate(MOST_FLAKY_TESTS);
        tests
    }

    pub(crate) fn add_flaky(&mut self, tests: Vec<String>) {
        self.flaky.extend(tests);
        self.flaky.drain(..self.flaky.len().saturating_sub(MOST_FLAKY_TESTS));
    }
}
