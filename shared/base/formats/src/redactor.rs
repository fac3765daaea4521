//! Removes secrets, recognised by value or by pattern, from anything that is stored, logged, posted
//! or sent to a model.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use regex::bytes::{Regex, RegexBuilder};

use crate::placeholders::{PLACEHOLDER, placeholder_for};
use crate::secret_patterns::{SecretKind, SecretMatch, find_by_pattern};

/// Shorter values, such as `guest`, turn up in ordinary text too often to be replaced.
pub const MIN_SECRET_CHARS: usize = 8;
pub const REDACTED: &str = "[redacted]";

/// Finds and replaces secrets in text. Clones share the set of known secrets, so a token that is
/// added later is redacted by all of them.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Arc<RwLock<Vec<KnownSecret>>>,
    /// Secrets that only this clone knows, from [`Self::with`].
    extra: Arc<[Regex]>,
}

#[derive(Clone)]
struct KnownSecret {
    spellings: Regex,
    until: Option<Instant>,
}

impl Redactor {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a secret, with its JSON-escaped and percent-encoded forms. A secret of fewer than eight
    /// characters is ignored.
    pub fn add(&self, secret: impl AsRef<str>) {
        self.insert(secret.as_ref(), None);
    }

    /// Like [`Self::add`], but the secret may be forgotten after `life`. Each secret slows every
    /// search, and a worker creates tokens for as long as it runs.
    pub fn add_for(&self, secret: impl AsRef<str>, life: Duration) {
        self.insert(secret.as_ref(), Instant::now().checked_add(life));
    }

    /// A clone that also knows these secrets. They are not added to `self`.
    pub fn with(&self, secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let patterns = secrets.into_iter().filter_map(|secret| pattern_for(secret.as_ref()));
        let extra = self.extra.iter().cloned().chain(patterns.map(|it| compiled(&it))).collect();
        Self { secrets: self.secrets.clone(), extra }
    }

    fn insert(&self, secret: &str, until: Option<Instant>) {
        let Some(pattern) = pattern_for(secret) else { return };
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        secrets.retain(|known| known.until.is_none_or(|until| now < until));
        if !secrets.iter().any(|known| known.until.is_none() && known.spellings.as_str() == pattern)
        {
            secrets.push(KnownSecret { spellings: compiled(&pattern), until });
        }
    }

    /// For text that people read: each secret, and each placeholder, becomes `[redacted]`.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        as_text(text, self.redact_bytes(text.as_bytes()))
    }

    pub fn redact_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let placeholders = PLACEHOLDER.find_iter(bytes).map(|found| found.range());
        let found = self.find(bytes).into_iter().map(|secret| secret.range).chain(placeholders);
        replace(bytes, merged(found.collect()), |_| REDACTED.to_owned())
    }

    /// For text that may be written back to a file: each secret becomes a placeholder, which
    /// [`Placeholders`](crate::Placeholders) can restore.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        as_text(text, self.mask_bytes(text.as_bytes()))
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        replace(bytes, self.spans(bytes), placeholder_for)
    }

    /// Like [`Self::mask_bytes`], but a known secret becomes `[redacted]`, so that no part of its
    /// hash is stored.
    pub fn for_storage<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        replace(bytes, self.spans(bytes), |secret| match self.find_known(secret).is_empty() {
            true => placeholder_for(secret),
            false => REDACTED.to_owned(),
        })
    }

    /// The secrets in `bytes`, ordered by their start. They may overlap.
    pub fn find(&self, bytes: &[u8]) -> Vec<SecretMatch> {
        let mut found = self.find_known(bytes);
        found.extend(find_by_pattern(bytes));
        found.sort_by_key(|secret| secret.range.start);
        found
    }

    /// The ranges to mask. All are found in the original text, so that replacing one secret cannot
    /// expose part of another.
    pub(crate) fn spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let found = self.find(bytes).into_iter().filter(|secret| !secret.is_plain_fixture(bytes));
        merged(found.map(|secret| secret.range).collect())
    }

    fn find_known(&self, bytes: &[u8]) -> Vec<SecretMatch> {
        let secrets = self.secrets.read().unwrap_or_else(PoisonError::into_inner);
        let patterns = secrets.iter().map(|secret| &secret.spellings).chain(self.extra.iter());
        let matches = patterns.flat_map(|pattern| pattern.find_iter(bytes));
        matches.map(|found| SecretMatch { range: found.range(), kind: SecretKind::Known }).collect()
    }
}

/// `None` for a secret that is too short.
fn pattern_for(secret: &str) -> Option<String> {
    let secret = secret.trim();
    (secret.chars().count() >= MIN_SECRET_CHARS).then(|| secret.chars().map(spellings).collect())
}

fn compiled(pattern: &str) -> Regex {
    let regex = RegexBuilder::new(pattern).size_limit(usize::MAX).build();
    regex.expect("a pattern of escaped characters is valid")
}

/// Sorts the ranges, and joins those that overlap.
fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
    ranges
}

fn replace(
    bytes: &[u8],
    spans: Vec<Range<usize>>,
    replacement: impl Fn(&[u8]) -> String,
) -> Cow<'_, [u8]> {
    if spans.is_empty() {
        return Cow::Borrowed(bytes);
    }
    let (mut clean, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for span in spans {
        clean.extend_from_slice(&bytes[copied..span.start]);
        copied = span.end;
        clean.extend_from_slice(replacement(&bytes[span]).as_bytes());
    }
    clean.extend_from_slice(&bytes[copied..]);
    Cow::Owned(clean)
}

fn as_text<'a>(original: &'a str, replaced: Cow<'_, [u8]>) -> Cow<'a, str> {
    match replaced {
        Cow::Borrowed(_) => Cow::Borrowed(original),
        Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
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
