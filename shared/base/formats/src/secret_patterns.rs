//! The patterns that recognise a secret. The secrets gate and the redactor both use them.
//!
//! The text may be raw, JSON or a diff, so a match never includes a quote or part of an escape.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Only token formats that an issuer documents: guessing at passwords would match every fixture.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(concat!(
        r"(?:AKIA|ASIA)[A-Z2-7]{16}\b|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,}",
        r"|gl(?:pat|dt|rt|ptt)-[\w-]{20,}|(?:xox[abprs]|xapp)-[0-9][A-Za-z0-9-]{20,}",
        r"|sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{40,}|sk-[A-Za-z0-9]{48,}",
        r"|[sr]k_live_[A-Za-z0-9]{24,}|AIza[\w-]{35}|GOCSPX-[\w-]{28}|npm_[A-Za-z0-9]{36,}",
        r"|pypi-AgE[\w-]{50,}|hf_[A-Za-z]{34,}|rubygems_[0-9a-f]{48}|dckr_pat_[\w-]{27,}",
        r"|do[opr]_v1_[0-9a-f]{64}|SG\.[\w-]{22}\.[\w-]{43}|AGE-SECRET-KEY-1[A-Z0-9]{58}",
    ))
});
static SAMPLE_TOKEN: LazyLock<Regex> = LazyLock::new(|| byte_pattern("EXAMPLE|(?i:x{8})|0{8}"));
/// A JSON escape, a percent-encoded byte or a colour code, none of which is part of a word.
static ENDS_IN_ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(r"(?:\\[nrtbf]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}|\[[0-9;]*m)$")
});
/// A match that follows this many characters of base64 is part of that data, not a token.
const ENCODED_RUN: usize = 40;

static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(concat!(
        r#"://[[:graph:]&&[^/:"'`\\<>\[\]]]*:([[:graph:]&&[^/"'`\\<>\[\]{}]]{5,})"#,
        r"@([\w\[${][\w.:-]*)",
    ))
});
/// A variable, a format string, a port, or a word that only says "password".
static NO_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(concat!(
        r"^(?:\$[(\w].*|%\w+%|%\(.*|[*.xX]+|[A-Z_]+|[0-9]+[?#,;)|].*",
        r"|(?i:(?:my|your)?[_-]?(?:pass(?:wd|word)?|secret|token)|guest|admin|changeme|postgres",
        r"|mysql|redis|rabbitmq|hedgerow|x-oauth-basic))$",
    ))
});
static SAMPLE_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern("(?i)example|sample|dummy|fake|test|changeme|placeholder|your|hunter2|x{4}")
});
static LOCAL_HOST: LazyLock<Regex> = LazyLock::new(|| byte_pattern(r"^(?:[^.]*$|127\.)"));
const STRONG_PASSWORD: usize = 8;
/// A password for a service on the same machine or network is usually a development default.
const STRONG_LOCAL_PASSWORD: usize = 14;

static KEY_HEADER: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern("-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"));
static KEY_FOOTER: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"^(?:\\[nrt]|[^A-Za-z]){0,24}-----END"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| byte_pattern("[A-Za-z0-9+/]{4,}={0,2}"));
const KEY_LINE: usize = 40;
/// The bytes allowed between two lines of a key, for its headers, line numbers or quotes.
const MAX_KEY_GAP: usize = 200;

/// A secret that was found in a text: its byte range and its kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretMatch {
    pub range: Range<usize>,
    pub kind: SecretKind,
}

/// How a secret was recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretKind {
    /// A value that the redactor was given.
    Known,
    Token,
    /// One line of a private key. Replacing lines one by one preserves a file's line numbers.
    KeyLine,
    /// A password in a URL.
    Password,
    /// A password in a URL that is more likely a fixture than a credential.
    WeakPassword,
}

impl SecretMatch {
    /// Whether this is a weak password such as `devpass`, which is not masked. Agents write these,
    /// and a masked one cannot be restored if no other file contains it. One with a digit may be
    /// real, so it is masked although the gate allows it.
    pub(crate) fn is_plain_fixture(&self, bytes: &[u8]) -> bool {
        let password = &bytes[self.range.clone()];
        self.kind == SecretKind::WeakPassword
            && password.len() < 2 * STRONG_PASSWORD
            && !password.iter().any(u8::is_ascii_digit)
    }
}

/// Whether `password` is a variable, or a dummy word such as `changeme`.
pub fn is_stock_password(password: &str) -> bool {
    NO_PASSWORD.is_match(password.as_bytes())
}

pub(crate) fn byte_pattern(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).build().expect("the crate's own patterns are valid")
}

/// Every secret that matches a pattern, in no particular order.
pub(crate) fn find_by_pattern(bytes: &[u8]) -> Vec<SecretMatch> {
    let tokens = TOKEN.find_iter(bytes).filter(|token| {
        begins_a_word(&bytes[..token.start()]) && !SAMPLE_TOKEN.is_match(token.as_bytes())
    });
    let tokens = tokens.map(|token| SecretMatch { range: token.range(), kind: SecretKind::Token });
    let passwords = URL_LOGIN.captures_iter(bytes).filter_map(|login| {
        let password = login.get(1)?;
        let kind = password_kind(password.as_bytes(), &login[2])?;
        Some(SecretMatch { range: password.range(), kind })
    });
    let lines = KEY_HEADER.find_iter(bytes).flat_map(|header| key_lines(bytes, header.end()));
    let lines = lines.map(|range| SecretMatch { range, kind: SecretKind::KeyLine });
    tokens.chain(passwords).chain(lines).collect()
}

fn begins_a_word(before: &[u8]) -> bool {
    let near = &before[before.len().saturating_sub(ENCODED_RUN)..];
    let is_encoded = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_+/".contains(byte);
    match near.last() {
        Some(last) if last.is_ascii_alphanumeric() => ENDS_IN_ESCAPE.is_match(near),
        _ => {
            let is_mixed = near.iter().filter(|byte| byte.is_ascii_uppercase()).count() > 5;
            !(near.len() == ENCODED_RUN && near.iter().all(is_encoded) && is_mixed)
        }
    }
}

fn password_kind(password: &[u8], host: &[u8]) -> Option<SecretKind> {
    // `docker://image:tag@sha256:…` names an image.
    if NO_PASSWORD.is_match(password) || host.starts_with(b"sha256:") {
        return None;
    }
    let least = if LOCAL_HOST.is_match(host) { STRONG_LOCAL_PASSWORD } else { STRONG_PASSWORD };
    let has = |class: fn(&u8) -> bool| password.iter().any(class);
    let is_varied = has(u8::is_ascii_alphabetic) && has(u8::is_ascii_digit);
    let is_strong = password.len() >= if is_varied { least } else { 2 * least };
    Some(match is_strong && !SAMPLE_PASSWORD.is_match(password) {
        true => SecretKind::Password,
        false => SecretKind::WeakPassword,
    })
}

/// The lines of the key whose header ends at `start`. The key may be cut short.
fn key_lines(bytes: &[u8], start: usize) -> Vec<Range<usize>> {
    let (mut lines, mut end) = (Vec::new(), start);
    for run in base64_runs(bytes, start) {
        let gap = &bytes[end..run.start];
        if gap.len() > MAX_KEY_GAP || gap.windows(5).any(|five| five == b"-----") {
            break;
        }
        let line = &bytes[run.clone()];
        let has = |class: fn(&u8) -> bool| line.iter().any(class);
        let is_whole =
            line.len() >= KEY_LINE && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
        let is_last = || has(u8::is_ascii_alphabetic) && KEY_FOOTER.is_match(&bytes[run.end..]);
        if is_whole || !lines.is_empty() && is_last() {
            end = run.end;
            lines.push(run);
        }
    }
    if lines.first().is_some_and(|first| SAMPLE_TOKEN.is_match(&bytes[first.clone()])) {
        lines.clear();
    }
    lines
}

/// The runs of base64 after `from`, excluding the letter of an escape such as `\n` and the `+` of a
/// diff.
pub(crate) fn base64_runs(bytes: &[u8], from: usize) -> impl Iterator<Item = Range<usize>> {
    BASE64.find_iter(&bytes[from..]).map(move |run| {
        let (mut start, end) = (from + run.start(), from + run.end());
        if bytes[..start].ends_with(b"\\") {
            start = end.min(start + if bytes[start] == b'u' { 5 } else { 1 });
        }
        start + bytes[start..end].iter().take_while(|byte| **byte == b'+').count()..end
    })
}
