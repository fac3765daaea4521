//! The JSON report of Jest, which Vitest writes too.

use serde::Deserialize;

use super::{MAX_SHARED_NAME_BYTES, failure, id_in_file, result};
use crate::{TestOutcome, TestResult};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    duration: Option<f64>,
    failure_messages: Option<Vec<String>>,
}

pub fn parse(text: &str) -> Option<Vec<TestResult>> {
    let report: JestReport = serde_json::from_str(text).ok()?;
    let mut results = Vec::new();
    for file in report.test_results {
        if file.name.len() > MAX_SHARED_NAME_BYTES {
            return None;
        }
        // The file could not be loaded, or a hook failed.
        if file.status == "failed" && file.assertion_results.iter().all(|it| it.status != "failed")
        {
            let message = file.message.unwrap_or_default();
            results.push(failure(
                file.name.clone(),
                message.replace("● Test suite failed to run", ""),
            ));
        }
        for test in file.assertion_results {
            let outcome = match test.status.as_str() {
                "passed" => TestOutcome::Passed,
                "failed" => TestOutcome::Failed,
                _ => TestOutcome::Skipped,
            };
            let mut titles = test.ancestor_titles;
            titles.push(test.title);
            titles.retain(|it| !it.is_empty());
            let id = id_in_file(&file.name, &titles.join(" > "));
            let message = test.failure_messages.map(|it| it.join("\n"));
            results.push(result(id, outcome, test.duration.map(|it| it / 1000.0), message));
        }
    }
    Some(results)
}
