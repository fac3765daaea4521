//! The gates that run before a push, because a push cannot be undone: secrets and size.

use hedgerow_formats::Redactor;

use crate::secrets::SecretScan;
use crate::{Gate, GatePolicy, GateReport, Violation, additions};

/// Checks a change before it is pushed, one file at a time, so that it is never all in memory.
pub struct OutgoingChange {
    scan: SecretScan,
    found: Vec<Violation>,
}

impl OutgoingChange {
    /// The secrets that `redactor` knows are refused whatever the task allows.
    pub fn new(redactor: Redactor) -> Self {
        Self { scan: SecretScan::new(redactor), found: Vec::new() }
    }

    /// Adds content that the remote already has. Add all of it before any new content.
    pub fn add_existing(&mut self, content: &[u8]) {
        self.scan.add_existing(content);
    }

    pub fn add_name(&mut self, path: &str) {
        self.found.extend(self.scan.secret_in_name(path));
    }

    /// Adds text that hedgerow wrote, such as a commit message, where placeholders are expected.
    pub fn add_text(&mut self, name: &str, content: &[u8]) {
        self.found.extend(self.scan.secrets(name, content));
    }

    pub fn add_file(&mut self, path: &str, content: &[u8]) {
        self.add_text(path, content);
        self.found.extend(self.scan.placeholders(path, content));
    }

    /// `lines` has each file's path and its number of added plus removed lines.
    pub fn judge(mut self, lines: &[(String, usize)], policy: &GatePolicy<'_>) -> GateReport {
        let lines = lines.iter().map(|(path, lines)| (path.as_str(), *lines));
        self.found.extend(additions::size(lines, policy.changed_lines));
        GateReport::new(self.found, policy.trusted_task.map(Gate::allowed_by))
    }
}
