//! One parser for each report format. Each returns `None` for a malformed report.

pub mod go;
pub mod jest;
pub mod junit;
pub mod libtest;
pub mod lines;

use crate::{TestOutcome, TestResult};

const UNFINISHED: &str = "The test program ended before this test finished.";

/// Text that is copied for each test is limited, so that a small report cannot fill the memory.
const MAX_SHARED_NAME_BYTES: usize = 500;
const MAX_SHARED_MESSAGES: usize = 100;

fn result(
    id: String,
    outcome: TestOutcome,
    seconds: Option<f64>,
    message: Option<String>,
) -> TestResult {
    let duration_ms = seconds.map(|it| (it * 1000.0).round() as u64);
    TestResult { id, outcome, duration_ms, message, failed_as_expected: false }
}

fn failure(id: String, message: String) -> TestResult {
    result(id, TestOutcome::Failed, None, Some(message))
}

/// `FILE::NAME`, or whichever of the two there is.
fn id_in_file(file: &str, name: &str) -> String {
    // The path of an installed package differs between environments.
    let file = file.rsplit_once("/site-packages/").map_or(file, |(_, it)| it);
    let separator = if file.is_empty() || name.is_empty() { "" } else { "::" };
    format!("{file}{separator}{name}")
}

/// The start of `text`, no shorter than the limit on a test's message.
fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(8_000)]
}

fn end_of(text: &str) -> &str {
    text[text.floor_char_boundary(text.len().saturating_sub(1_500))..].trim()
}
