//! The gates that can't wait for the review, because a push can't be taken back: secrets and size.
//! Files come one at a time, so that a large change is never held whole.

use hedgerow_formats::Redactor;

use crate::secrets::SecretScan;
use crate::{Gate, GatePolicy, GateReport, Violation, additions};

pub struct OutgoingChange {
    scan: SecretScan,
    found: Vec<Violation>,
}

impl OutgoingChange {
    /// The secrets that `redactor` knows are refused whatever the task allows.
    pub fn new(redactor: Redactor) -> Self {
        Self { scan: SecretScan::new(redactor), found: Vec::new() }
    }

    /// Content that the remote has. Give all of it before any that is new.
    pub fn add_existing(&mut self, content: &[u8]) {
        self.scan.add_existing(content);
    }

    pub fn add_name(&mut self, path: &str) {
        self.found.extend(self.scan.secret_in_name(path));
    }

    /// For hedgerow's own text, such as a task file or a commit message, where a placeholder is right.
    pub fn add_text(&mut self, name: &str, content: &[u8]) {
        self.found.extend(self.scan.secrets(name, content));
    }

    pub fn add_file(&mut self, path: &str, content: &[u8]) {
        self.add_text(path, content);
        self.found.extend(self.scan.placeholders(path, content));
    }

    /// `lines`: how many are added and removed in each file.
    pub fn judge(mut self, lines: &[(String, usize)], policy: &GatePolicy<'_>) -> GateReport {
        let lines = lines.iter().map(|(path, lines)| (path.as_str(), *lines));
        self.found.extend(additions::size(lines, policy.changed_lines));
        GateReport::new(self.found, policy.trusted_task.map(Gate::allowed_by))
    }
}
