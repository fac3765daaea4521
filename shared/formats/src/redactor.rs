//! Removes known secrets from anything that is stored, logged or posted.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use regex::bytes::{Regex, RegexBuilder};

/// Shorter values, such as `guest`, turn up in ordinary text too often to be replaced.
const MIN_SECRET_CHARS: usize = 8;
const REPLACEMENT: &str = "[redacted]";

/// A set of secrets. Clones share it, so a token that is minted later is known to all of them.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Arc<RwLock<Vec<Secret>>>,
}

struct Secret {
    spellings: Regex,
    until: Option<Instant>,
}

impl Redactor {
    pub fn new() -> Self {
        Self::default()
    }

    /// Learns a secret, with its JSON-escaped and percent-encoded forms.
    /// One of fewer than eight characters is ignored.
    pub fn add(&self, secret: impl AsRef<str>) {
        self.learn(secret.as_ref(), None);
    }

    /// As [`Self::add`], for one that may be forgotten after `life`. Each secret slows every
    /// search, and a worker mints tokens for as long as it runs.
    pub fn add_for(&self, secret: impl AsRef<str>, life: Duration) {
        self.learn(secret.as_ref(), Instant::now().checked_add(life));
    }

    fn learn(&self, secret: &str, until: Option<Instant>) {
        let secret = secret.trim();
        if secret.chars().count() < MIN_SECRET_CHARS {
            return;
        }
        let pattern: String = secret.chars().map(spellings).collect();
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        secrets.retain(|known| known.until.is_none_or(|until| now < until));
        if !secrets.iter().any(|known| known.until.is_none() && known.spellings.as_str() == pattern)
        {
            let regex = RegexBuilder::new(&pattern).size_limit(usize::MAX).build();
            let spellings = regex.expect("a pattern of escaped characters is valid");
            secrets.push(Secret { spellings, until });
        }
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.redact_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    pub fn redact_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let found = self.find(bytes);
        if found.is_empty() {
            return Cow::Borrowed(bytes);
        }
        let mut clean = Vec::with_capacity(bytes.len());
        let mut copied = 0;
        for range in found {
            if range.start >= copied {
                clean.extend_from_slice(&bytes[copied..range.start]);
                clean.extend_from_slice(REPLACEMENT.as_bytes());
            }
            copied = copied.max(range.end);
        }
        clean.extend_from_slice(&bytes[copied..]);
        Cow::Owned(clean)
    }

    /// Each secret is sought in the original, so that replacing one cannot expose part of another.
    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let secrets = self.secrets.read().unwrap_or_else(PoisonError::into_inner);
        let matches = secrets.iter().flat_map(|secret| secret.spellings.find_iter(bytes));
        let mut found: Vec<_> = matches.map(|found| found.range()).collect();
        found.sort_by_key(|range| range.start);
        found
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// A pattern for every way to write `c`. Encoders disagree on which characters they escape,
/// and JSON nested in JSON doubles its backslashes.
fn spellings(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.to_string();
    }
    let literal = c.to_string();
    let percent: String = literal.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let unicode: String = literal.encode_utf16().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let short = match c {
        '"' => r#"\\+"|"#,
        '\\' => r"\\{4}|\\{2}|",
        '/' => r"\\+/|",
        '\n' => r"\r\n|\\+n|",
        '\r' => r"\\+r|",
        '\t' => r"\\+t|",
        ' ' => r"\+|",
        _ => "",
    };
    format!("(?:(?i-u:{percent}|{unicode})|{short}{})", regex::escape(&literal))
}
