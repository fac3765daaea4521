//! The format of hedgerow's hooks for Python, node:test, Mocha and Ruby: one JSON line per event.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{UNFINISHED, failure, id_in_file, result};
use crate::{TestOutcome, TestResult};

#[derive(Deserialize)]
struct HookEvent {
    file: Option<String>,
    name: String,
    /// Missing when the test starts.
    outcome: Option<TestOutcome>,
    seconds: Option<f64>,
    message: Option<String>,
    #[serde(default)]
    expected: bool,
}

pub fn parse(text: &str) -> Option<Vec<TestResult>> {
    let mut results = Vec::new();
    let mut running = BTreeSet::new();
    // A process that is killed may leave half a line.
    for line in text.lines().filter_map(|it| serde_json::from_str::<HookEvent>(it).ok()) {
        let id = id_in_file(&line.file.unwrap_or_default(), &line.name);
        if let Some(outcome) = line.outcome {
            running.remove(&id);
            let failed_as_expected = line.expected && outcome == TestOutcome::Skipped;
            let result = result(id, outcome, line.seconds, line.message);
            results.push(TestResult { failed_as_expected, ..result });
        } else {
            running.insert(id);
        }
    }
    results.extend(running.into_iter().map(|id| failure(id, UNFINISHED.to_owned())));
    (text.is_empty() || !results.is_empty()).then_some(results)
}
