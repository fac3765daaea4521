//! What a repository's stream records about its build plan and its tests.

use serde::{Deserialize, Serialize};

use crate::{BlobId, CommitId, RequestedHosts};

/// Beyond this, the oldest are dropped.
const MAX_FLAKY_TESTS: usize = 200;

/// What is known about a repository's build: its plan, its baseline and its flaky tests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildRecord {
    /// The latest plan, as JSON.
    pub plan: Option<BlobId>,
    pub inferred: Option<InferredPlan>,
    pub baseline: Option<BaselineSummary>,
    /// Tests that have both passed and failed on one tree.
    pub flaky: Vec<String>,
    /// The hosts requested by the latest audit that used the network.
    #[serde(default, skip_serializing_if = "RequestedHosts::is_empty")]
    pub hosts: RequestedHosts,
}

/// The commands that a model proposed because the detected plan ran no test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InferredPlan {
    /// A hash of the detected plan. The model is asked again only when the hash changes.
    pub detected: String,
    /// Commands that install dependencies.
    pub setup: Vec<String>,
    /// Commands that must pass. Empty if none of the model's commands ran a test.
    pub checks: Vec<String>,
}

/// The results of the checks on one commit of the default branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaselineSummary {
    /// The commit that was checked.
    pub commit: CommitId,
    /// How many tests passed.
    pub passed: usize,
    /// How many tests failed.
    pub failed: usize,
    /// How many tests were skipped.
    pub skipped: usize,
    /// The names of the first few tests that failed.
    pub failing: Vec<String>,
    /// One sentence for each check that failed or was left out.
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
        tests.truncate(MAX_FLAKY_TESTS);
        tests
    }

    pub(crate) fn add_flaky(&mut self, tests: Vec<String>) {
        self.flaky.extend(tests);
        self.flaky.drain(..self.flaky.len().saturating_sub(MAX_FLAKY_TESTS));
    }
}
