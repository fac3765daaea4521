//! Identifies a lint by its content and not its position: its rule, file, enclosing function and
//! code, and its index among the lints that share all of those.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use crate::linter::{LintedFile, Position};

const FINGERPRINT_BYTES: usize = 8;
/// What formatters add, remove or swap, besides white space.
const LAYOUT: &str = ",;'\"(){}\\";
const DEFINITION_KEYWORDS: &[&str] = &["fn", "def", "class"];
const MODIFIERS: &[&str] = &["async", "const", "unsafe"];

/// Generates one file's fingerprints, numbering identical lints in order.
#[derive(Default)]
pub(crate) struct Fingerprints {
    counts: HashMap<String, u32>,
}

impl Fingerprints {
    pub(crate) fn next(&mut self, identity: &[&str]) -> String {
        let identity = identity.join("\0");
        let hash = Sha256::new_with_prefix(&identity);
        let count = self.counts.entry(identity).or_default();
        *count += 1;
        hex::encode(&hash.chain_update(count.to_be_bytes()).finalize()[..FINGERPRINT_BYTES])
    }
}

/// A fingerprint for each of the file's lints.
pub(crate) fn all<Fix>(detector: &str, source: &LintedFile<Fix>) -> Vec<String> {
    let text = String::from_utf8_lossy(&source.bytes);
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let mut fingerprints = Fingerprints::default();
    let each = source.lints.iter().map(|lint| {
        let above = lines.iter().take(lint.start.0);
        let scope = above.rev().find_map(|line| defined_name(line)).unwrap_or_default();
        let code = code(&lines, lint.start, lint.end);
        fingerprints.next(&[detector, &lint.rule, &source.path, scope, &code])
    });
    each.collect()
}

pub(crate) fn is_layout(c: char) -> bool {
    c.is_whitespace() || LAYOUT.contains(c)
}

fn code(lines: &[&str], start: Position, end: Position) -> String {
    let spanned = (1..).zip(lines).take(end.0).skip(start.0.saturating_sub(1));
    spanned
        .flat_map(|(row, line)| (1..).zip(line.chars()).map(move |(column, c)| ((row, column), c)))
        .filter(|(at, c)| (start..end).contains(at) && !is_layout(*c))
        .map(|(_, c)| c)
        .collect()
}

fn defined_name(line: &str) -> Option<&str> {
    let mut words = line
        .split_whitespace()
        .skip_while(|word| word.starts_with("pub") || MODIFIERS.contains(word));
    words.next().filter(|word| DEFINITION_KEYWORDS.contains(word))?;
    words.next()?.split(|c: char| !c.is_alphanumeric() && c != '_').next()
}
