//! Finds the secrets that a change adds, and placeholders left in place of secrets.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use hedgerow_formats::{REDACTED, Redactor, SecretKind, decode, placeholders_in};
use regex::bytes::{Captures, Regex};

use crate::{Gate, Violation};

const STANDS_IN: &str = "holds a placeholder in place of a secret";

/// Takes all old content before any new content, so that a secret that only moves is not reported.
#[derive(Default)]
pub(crate) struct SecretScan {
    redactor: Redactor,
    /// The secrets and placeholders in the old content.
    old: HashSet<Vec<u8>>,
    /// The redacted form of each old line that contains a secret.
    redacted_lines: HashSet<Vec<u8>>,
}

impl SecretScan {
    pub(crate) fn new(redactor: Redactor) -> Self {
        Self { redactor, ..Self::default() }
    }

    pub(crate) fn add_existing(&mut self, content: &[u8]) {
        let content = readable(content);
        let secrets = self.redactor.find(&content);
        let ranges = secrets.iter().map(|secret| secret.range.clone());
        self.old.extend(ranges.chain(placeholders_in(&content)).map(|it| content[it].to_vec()));
        if !secrets.is_empty() {
            let redacted = self.redactor.redact_bytes(&content);
            let literal: HashSet<_> = with_redactions(&content).map(|(_, line)| line).collect();
            let lines = with_redactions(&redacted).filter(|(_, line)| !literal.contains(line));
            self.redacted_lines.extend(lines.map(|(_, line)| line.to_vec()));
        }
    }

    /// A violation never quotes the secret, because violations are published.
    pub(crate) fn secrets(&self, path: &str, content: &[u8]) -> Vec<Violation> {
        let content = readable(content);
        let (mut found, mut lines, mut last_key_line) =
            (Vec::new(), LineCounter::of(&content), None);
        for secret in self.redactor.find(&content) {
            if self.old.contains(&content[secret.range.clone()]) {
                continue;
            }
            let line = lines.number_at(secret.range.start);
            let (gate, what) = match secret.kind {
                SecretKind::Known => (Gate::OwnSecrets, "holds one"),
                SecretKind::Token => (Gate::Secrets, "holds a key or token"),
                SecretKind::Password => (Gate::Secrets, "holds a password in a URL"),
                SecretKind::KeyLine => match last_key_line.replace(line) {
                    Some(last) if line <= last + 1 => continue,
                    _ => (Gate::Secrets, "holds a private key"),
                },
                SecretKind::WeakPassword => continue,
            };
            found.push(Violation::new(gate, &self.redactor.redact(path), line, what));
        }
        found
    }

    /// Checks the name of a new file.
    pub(crate) fn secret_in_name(&self, path: &str) -> Option<Violation> {
        let found = self.secrets(path, path.as_bytes()).pop()?;
        Some(Violation { what: format!("{}, in its name", found.what), ..found })
    }

    pub(crate) fn placeholders(&self, path: &str, content: &[u8]) -> Vec<Violation> {
        let content = readable(content);
        let mut lines = LineCounter::of(&content);
        let new = placeholders_in(&content).filter(|it| !self.old.contains(&content[it.clone()]));
        let mut numbers: Vec<_> = new.map(|it| lines.number_at(it.start)).collect();
        if !self.redacted_lines.is_empty() {
            let redacted = with_redactions(&content);
            let redacted = redacted.filter(|(_, line)| self.redacted_lines.contains(*line));
            numbers.extend(redacted.map(|(number, _)| number));
        }
        numbers.into_iter().map(|line| Violation::new(Gate::Stubs, path, line, STANDS_IN)).collect()
    }
}

/// UTF-16 text is decoded. In a binary file, each run of wide characters is narrowed, as by
/// `strings -e l`.
fn readable(content: &[u8]) -> Cow<'_, [u8]> {
    static WIDE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)(?:[[:print:]\s]\x00){8,}").expect("a valid pattern"));
    if !content.iter().take(1024).any(|byte| *byte == 0) {
        return Cow::Borrowed(content);
    }
    let narrow = |run: &Captures| Vec::from_iter(run[0].iter().copied().step_by(2));
    decode(content).map_or_else(|_| WIDE.replace_all(content, narrow), |it| it.into_bytes().into())
}

fn with_redactions(content: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = (1..).zip(content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii));
    lines.filter(|(_, line)| line.windows(REDACTED.len()).any(|it| it == REDACTED.as_bytes()))
}

/// Converts increasing byte offsets to line numbers in one pass.
struct LineCounter<'a> {
    content: &'a [u8],
    at: usize,
    number: usize,
}

impl<'a> LineCounter<'a> {
    fn of(content: &'a [u8]) -> Self {
        Self { content, at: 0, number: 1 }
    }

    fn number_at(&mut self, at: usize) -> usize {
        self.number += self.content[self.at..at].iter().filter(|byte| **byte == b'\n').count();
        self.at = at;
        self.number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_in_utf16_is_found_with_or_without_a_byte_order_mark() {
        let text = format!("[login]\ntoken = ghp_{}", "a1B2c3D4e".repeat(4));
        for text in [format!("\u{feff}{text}"), text] {
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                let content = Vec::from_iter(text.encode_utf16().flat_map(to_bytes));
                let found = SecretScan::default().secrets("a.ini", &content);
                assert_eq!(Vec::from_iter(found.iter().map(|it| it.line)), [2], "{content:?}");
            }
        }
    }
}
