//! What an audit asks of a source, and what it gets back.

use hedgerow_detectors::Finding;
use hedgerow_domain::{BlobId, LeftFinding, WorkKind};

use crate::SourceHistory;

const FINGERPRINT_CHARS: usize = 16;

/// What a source needs to know so that it pays for no experiment whose result cannot be used.
#[derive(Clone, Debug, Default)]
pub struct DiscoveryRequest {
    /// How many more tasks this audit may propose. At least one.
    pub room: usize,
    /// Whether the gardener has a model.
    pub has_model: bool,
    pub history: SourceHistory,
}

/// What a source found in one audit.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// A phrase that follows "looked for": "newer releases of 14 dependencies". Empty if the source
    /// does not apply to the repository.
    pub looked_for: String,
    /// The best first. The audit drops those that it has no room or no model for, and says so.
    pub tasks: Vec<SourceTask>,
    /// Shown by `hedgerow audit` and the dashboard, and never on the forge.
    pub left: Vec<LeftFinding>,
}

impl Discovery {
    pub fn of(looked_for: impl Into<String>) -> Self {
        Self { looked_for: looked_for.into(), ..Self::default() }
    }

    /// Records something that gets no task. Both are plain text, and `why` is a clause with no full
    /// stop: `leave("attrs 25.1.0", "it is less than a week old")`.
    pub fn leave(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.left.push(LeftFinding { what: what.into(), why: why.into() });
    }
}

/// A task that a source proposes.
#[derive(Clone, Debug, Default)]
pub struct SourceTask {
    /// For the branch, such as `upgrade-attrs`. The audit makes it valid and unique.
    pub name: String,
    /// One line, in the imperative.
    pub title: String,
    /// Markdown with no heading of its own: what was found, and why it is worth doing. A model
    /// reads it, so it has the failures and release notes. Others' text must be fenced.
    pub reason: String,
    /// Markdown, one line each.
    pub criteria: Vec<String>,
    pub kind: WorkKind,
    /// The files to reserve, besides those of the findings.
    pub files: Vec<String>,
    /// Never empty. `rule` is the unit that is muted and ranked. The audit sets `fixable`.
    pub findings: Vec<Finding>,
    pub needs_model: bool,
    /// Whether it goes before every other task, as a fix for a known vulnerability does.
    pub is_urgent: bool,
}

/// A fingerprint for a finding. The parts should survive edits elsewhere, so no line numbers.
pub fn fingerprint(parts: &[&str]) -> String {
    BlobId::of(parts.join("\0").as_bytes()).as_str()[..FINGERPRINT_CHARS].to_owned()
}
