//! A detector's finding, and how findings are matched from one run to the next.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const LINT_WEIGHT: u32 = 10;

/// How serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A matter of style or maintainability.
    Warning,
    /// Probably a bug.
    Error,
}

/// One problem that a detector found in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub detector: String,
    /// As the linter spells it: `clippy::len_zero`, `unused_mut`, `F401`.
    pub rule: String,
    /// From the repository's root.
    pub path: String,
    pub line: u32,
    /// Equal to `line` if the detector reports no range.
    #[serde(default)]
    pub last_line: u32,
    pub message: String,
    pub severity: Severity,
    /// Whether the linter has a safe fix of its own.
    pub fixable: bool,
    /// The same after lines move or the file is reformatted, and unique within a run.
    pub fingerprint: String,
    /// The value of fixing it, relative to other findings of its severity.
    #[serde(default)]
    pub weight: u32,
    /// The function that it is in, where the detector knows.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub scope: String,
    /// The file and line that a duplicate repeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<(String, u32)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<ModelProposal>,
    /// What a source of work needs to fix it, and to see that it is fixed.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

/// The task that a model proposes for one of its own findings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelProposal {
    pub title: String,
    /// The code that it is about.
    pub quote: String,
    pub criteria: Vec<String>,
}

impl Finding {
    /// The rule for a file that a detector could not read. An audit only counts these. For a
    /// change, one is a new finding, so breaking a file never counts as fixing it.
    pub const SKIPPED: &'static str = "skipped-file";

    /// A warning of ordinary weight, with no fix.
    pub fn new(
        detector: &str,
        rule: &str,
        (path, line): (&str, u32),
        message: String,
        fingerprint: String,
    ) -> Self {
        Self {
            detector: detector.to_owned(),
            rule: rule.to_owned(),
            path: path.to_owned(),
            line,
            last_line: line,
            message,
            severity: Severity::Warning,
            fixable: false,
            fingerprint,
            weight: LINT_WEIGHT,
            scope: String::new(),
            original: None,
            advice: None,
            data: Value::Null,
        }
    }

    #[must_use]
    pub fn with_data(self, data: &impl Serialize) -> Self {
        Self { data: serde_json::to_value(data).unwrap_or_default(), ..self }
    }

    /// `None` if the data has another shape.
    pub fn data_as<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.data).ok()
    }

    pub(crate) fn skip(detector: &str, path: &str, why: &str) -> Self {
        let fingerprint = format!("{detector} skipped {path}");
        Self::new(detector, Self::SKIPPED, (path, 1), why.to_owned(), fingerprint)
    }

    /// The files that a fix will change.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        [&self.path].into_iter().chain(self.original.iter().map(|(path, _)| path))
    }
}

/// The findings of `now` that have the fingerprint of one in `wanted`. To judge a change, use
/// [`unresolved`], which also recognises a finding whose code was edited.
pub fn still_present(wanted: &[Finding], now: &[Finding]) -> Vec<Finding> {
    now.iter().filter(|finding| among(wanted, finding)).cloned().collect()
}

/// The findings of `after` that are not in `before`. Edited or moved findings are paired up by
/// successively looser matches, so only those left over are new.
pub(crate) fn introduced(before: &[Finding], after: &[Finding]) -> Vec<Finding> {
    let matchers: [fn(&Finding, &Finding) -> bool; 4] = [
        |old, new| old.fingerprint == new.fingerprint,
        |old, new| old.path == new.path && old.message == new.message,
        |old, new| old.path == new.path,
        |old, new| old.message == new.message,
    ];
    let (mut before, mut after): (Vec<_>, Vec<_>) =
        (before.iter().collect(), after.iter().collect());
    for alike in matchers {
        after.retain(|new| {
            let pair = before.iter().position(|old| old.rule == new.rule && alike(old, new));
            pair.map(|at| before.remove(at)).is_none()
        });
    }
    after.into_iter().cloned().collect()
}

/// The findings that count against a change meant to fix `wanted`: any of those that remain, even
/// edited, and any new ones.
pub fn unresolved(wanted: &[Finding], before: &[Finding], after: &[Finding]) -> Vec<Finding> {
    let others: Vec<_> = before.iter().filter(|finding| !among(wanted, finding)).cloned().collect();
    introduced(&others, after)
}

fn among(findings: &[Finding], finding: &Finding) -> bool {
    findings.iter().any(|other| other.fingerprint == finding.fingerprint)
}
