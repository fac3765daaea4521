//! Placeholders for secrets, such as `[redacted:1f3a9c07]`, and restoring the secrets from them.
//!
//! A placeholder derives from its secret's hash, so any worker that has the original file can
//! restore it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use sha2::{Digest, Sha256};

use crate::Redactor;
use crate::secret_patterns::{base64_runs, byte_pattern};

pub(crate) static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"\[redacted:(?:[0-9a-f]{4}){1,2}\]"));
/// Git repeats the start of an earlier line in a hunk heading, and may cut it in the middle of a
/// secret.
static HUNK_HEADING: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?m)^(@@ -[0-9,]+ \+[0-9,]+ @@) .*$"));
/// A secret shorter than this may be guessable, so its placeholder reveals less of its hash.
const LONG_SECRET: usize = 20;

pub fn placeholder_for(secret: &[u8]) -> String {
    let length = if secret.len() < LONG_SECRET { 2 } else { 4 };
    let hash = Sha256::digest(secret);
    let name: String = hash[..length].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("[redacted:{name}]")
}

pub fn placeholders_in(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    PLACEHOLDER.find_iter(bytes).map(|found| found.range())
}

/// The secrets found in a set of files, indexed by placeholder so that they can be restored.
#[derive(Default)]
pub struct Placeholders {
    /// `None` if two secrets have the same placeholder.
    secrets: HashMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Placeholders {
    /// Adds the secrets in `content`, and returns whether there were any.
    pub fn add_secrets_from(&mut self, redactor: &Redactor, content: &[u8]) -> bool {
        let found = redactor.spans(content);
        for range in &found {
            let secret = &content[range.clone()];
            let entry = self.secrets.entry(placeholder_for(secret).into_bytes());
            entry.or_insert_with(|| Some(secret.to_vec())).take_if(|known| known != secret);
        }
        !found.is_empty()
    }

    pub fn secret_of(&self, placeholder: &[u8]) -> Option<&[u8]> {
        self.secrets.get(placeholder)?.as_deref()
    }

    /// Puts the secrets back. An unknown placeholder stays as it is.
    pub fn restore(&self, content: &[u8]) -> Vec<u8> {
        let secret = |found: &Captures| self.secret_of(&found[0]).unwrap_or(&found[0]).to_vec();
        PLACEHOLDER.replace_all(content, secret).into_owned()
    }

    /// Masks a diff of these files. A hunk can show lines of a private key without its `BEGIN`
    /// header.
    pub fn mask_diff(&self, redactor: &Redactor, diff: &[u8]) -> Vec<u8> {
        if self.secrets.is_empty() {
            return redactor.mask_bytes(diff).into_owned();
        }
        let diff = HUNK_HEADING.replace_all(diff, b"$1");
        self.mask_key_lines(&redactor.mask_bytes(&diff))
    }

    /// Masks lines of these files' private keys, which no pattern recognises without the header.
    pub fn mask_key_lines(&self, text: &[u8]) -> Vec<u8> {
        let (mut masked, mut copied) = (Vec::with_capacity(text.len()), 0);
        for run in base64_runs(text, 0).filter(|run| run.len() >= LONG_SECRET) {
            let placeholder = placeholder_for(&text[run.clone()]);
            if self.secret_of(placeholder.as_bytes()) == Some(&text[run.clone()]) {
                masked.extend_from_slice(&text[copied..run.start]);
                masked.extend_from_slice(placeholder.as_bytes());
                copied = run.end;
            }
        }
        masked.extend_from_slice(&text[copied..]);
        masked
    }
}
