//! A linter's finding, and how findings are matched from one run to the next.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Untidy.
    Warning,
    /// Probably a bug.
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub detector: String,
    /// As the linter spells it: `clippy::len_zero`, `unused_mut`, `F401`.
    pub rule: String,
    /// From the repository's root.
    pub path: String,
    pub line: u32,
    pub message: String,
    pub severity: Severity,
    /// Whether the linter has a safe fix of its own.
    pub fixable: bool,
    /// The same after lines move or the file is reformatted, and unique within a run.
    pub fingerprint: String,
}

/// The findings of `now` that are among `wanted`, with their code unchanged. To judge a change,
/// use [`unresolved`], which also knows a finding whose code was only reworded.
pub fn still_present(wanted: &[Finding], now: &[Finding]) -> Vec<Finding> {
    now.iter().filter(|finding| among(wanted, finding)).cloned().collect()
}

/// The findings of `after` that `before` does not account for. One whose code was edited or moved
/// is paired with the one that it was, by ever looser likeness, so only a surplus is new.
pub fn introduced(before: &[Finding], after: &[Finding]) -> Vec<Finding> {
    let likenesses: [fn(&Finding, &Finding) -> bool; 4] = [
        |old, new| old.fingerprint == new.fingerprint,
        |old, new| old.path == new.path && old.message == new.message,
        |old, new| old.path == new.path,
        |old, new| old.message == new.message,
    ];
    let (mut before, mut after): (Vec<_>, Vec<_>) =
        (before.iter().collect(), after.iter().collect());
    for alike in likenesses {
        after.retain(|new| {
            let pair = before.iter().position(|old| old.rule == new.rule && alike(old, new));
            pair.map(|at| before.remove(at)).is_none()
        });
    }
    after.into_iter().cloned().collect()
}

/// What stands against a change that was to remove `wanted`: those findings, however their code
/// was reworded, and any new ones.
pub fn unresolved(wanted: &[Finding], before: &[Finding], after: &[Finding]) -> Vec<Finding> {
    let others: Vec<_> = before.iter().filter(|finding| !among(wanted, finding)).cloned().collect();
    introduced(&others, after)
}

fn among(findings: &[Finding], finding: &Finding) -> bool {
    findings.iter().any(|other| other.fingerprint == finding.fingerprint)
}
