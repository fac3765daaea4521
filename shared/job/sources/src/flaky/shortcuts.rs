//! Ways of making a flaky test pass that leave its cause in place. The gates already refuse a skipped
//! or deleted test, and a removed assertion.

use hedgerow_formats::{code_span, pattern};

use crate::SourceProof;
use crate::workarounds::line_changes::LineChanges;

pub(super) fn judge(lines: &LineChanges, proof: &mut SourceProof) {
    let sleeps = pattern!(r"(?i)\bu?sleep\w*\(|setTimeout\(|waitForTimeout|time\.After\(");
    let retries = pattern!(concat!(
        r"(?i)\bretr(y|ies)|rerun|\bflaky\b|\battempts?\b|\btries\b|tenacity|backoff",
        r"|(except|suppress)[ (]+AssertionError|catch_unwind",
    ));
    let slack = pattern!(r"(?i)(assert|expect).*(approx|almost|close|delta|epsilon|\bor\b|\|\|)");
    for (sign, what) in [(sleeps, "a sleep"), (retries, "a retry"), (slack, "a weaker assertion")] {
        let found = lines.gained(sign).into_iter();
        proof
            .failures
            .extend(found.map(|it| format!("The cause must go, but the change adds {what}: {it}")));
    }
    for path in lines.paths() {
        // A longer wait is a new sleep in the place of an old one.
        if !lines.added(path, sleeps).is_empty() && lines.gained(sleeps).is_empty() {
            proof.failures.push(format!(
                "The cause must go, but the change alters a sleep in {}",
                code_span(path)
            ));
        }
        if !lines.removed(path, pattern!(r"assert|expect\(|(?i:timeout)")).is_empty() {
            let path = code_span(path);
            proof.gaps.push(format!(
                "An assertion or a time limit in {path} is changed, and may check less"
            ));
        }
    }
}
