//! Merges the results of several reports into one run.

use std::collections::BTreeMap;
use std::path::Path;

use crate::{TestOutcome, TestResult, TestRun};

const MAX_ID_CHARS: usize = 1_000;
const MAX_MESSAGE_CHARS: usize = 2_000;

/// Sorted by id. Where an id repeats, a failure wins over a pass, and a pass over a skip.
pub fn merge(results: impl Iterator<Item = TestResult>, checkout: &Path) -> TestRun {
    let root = format!("{}/", checkout.display());
    let mut by_id = BTreeMap::<String, TestResult>::new();
    for result in results {
        let id = plain_id(&result.id, &root);
        let id = if id.is_empty() { ".".to_owned() } else { id };
        if by_id.get(&id).is_some_and(|it| rank(it.outcome) >= rank(result.outcome)) {
            continue;
        }
        let message = (result.message.filter(|_| result.outcome == TestOutcome::Failed))
            .map(|it| normalize(&it, &root, MAX_MESSAGE_CHARS))
            .filter(|it| !it.is_empty());
        by_id.insert(id.clone(), TestResult { id, message, ..result });
    }
    TestRun { tests: by_id.into_values().collect() }
}

/// `root` is the checkout's path, with a final slash.
pub fn plain_id(id: &str, root: &str) -> String {
    normalize(id, root, MAX_ID_CHARS).replace('\n', "\\n")
}

fn rank(outcome: TestOutcome) -> u8 {
    match outcome {
        TestOutcome::Skipped => 0,
        TestOutcome::Passed => 1,
        TestOutcome::Failed => 2,
    }
}

/// Drops the checkout's path, colours and control characters, and shortens the rest.
fn normalize(text: &str, root: &str, max_chars: usize) -> String {
    let text = text.replace(&format!("file://{root}"), "").replace(root, "");
    let plain = console::strip_ansi_codes(&text);
    let mut chars = plain.trim().chars().filter(|it| !it.is_control() || matches!(it, '\n' | '\t'));
    let mut kept: String = chars.by_ref().take(max_chars).collect();
    kept.extend(chars.next().map(|_| '…'));
    kept
}
