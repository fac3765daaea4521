//! Warnings about the code that an action writes. These never block by themselves.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::in_table;
use crate::verdict::RuleFindings;

/// How much of a file is checked.
const MAX_INSPECTED_BYTES: usize = 256 * 1024;
const PROSE: &str = "md markdown rst txt adoc";
const PLACEHOLDERS: [&str; 11] = [
    "example",
    "test",
    "dummy",
    "fake",
    "changeme",
    "placeholder",
    "your",
    "xxx",
    "redacted",
    "sample",
    "***",
];

const SECRETS: [(&str, &str); 4] = [
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY"),
    (
        "an access token",
        r"\b(?:AKIA[0-9A-Z]{16}|gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{20}|xox[abprs]-[\w-]{10}|sk-[\w-]{20}|[sr]k_live_\w{10}|AIza[\w-]{30})\w*",
    ),
    (
        "a hard-coded secret",
        r#"(?i)(?:password|passwd|secret|api_?key|token|(?:access|secret|private)_?key)["']?(?:\s*:\s*&?\w+)?\s*(?::=|=|:)\s*["'][\w!@#%^&*+/=.-]{6,}["']"#,
    ),
    ("a password in a URL", r"://[\w.-]+:[\w!#%^&*+=.-]{4,}@[\w.-]+"),
];
const RISKY_CODE: [(&str, &str); 7] = [
    (
        "SQL built from strings; pass values as parameters",
        concat!(
            r#"(?i)(?:\bf["']+|format!\(\s*"|`|sprintf\(")\s*SQL[^\n]*(?:\{|%[sv])"#,
            r#"|["']\s*SQL(?:[^"\n]*"|[^'\n]*')\s*(?:\+\s*\w|%\s*[\w(]|\.format\()"#
        ),
    ),
    (
        "`eval` or `exec`, which runs text as code",
        r"(?m)(?:^|[^\w.])(?:eval|exec)\(\s*[^)\s]|\bnew Function\(",
    ),
    (
        "a command passed through a shell; pass a list of arguments",
        r"\bshell\s*=\s*True|\bos\.(?:system|popen)\(|\bexec(?:Sync)?\(\s*`[^`\n]*\$\{",
    ),
    (
        "loading of data that can run code",
        r"\b(?:pickle|marshal|dill)\.loads?\(|\byaml\.unsafe_load\(|\byaml\.load\([^,\n]*\)(?m:\r?$)",
    ),
    (
        "TLS certificates left unchecked",
        r"\bverify\s*=\s*False|rejectUnauthorized:\s*false|InsecureSkipVerify:\s*true|danger_accept_invalid_certs\(true|_create_unverified_context",
    ),
    ("text put into a page as HTML", r#"\.innerHTML\s*\+?=\s*[^\s"'=]|dangerouslySetInnerHTML"#),
    ("a download piped into a shell", r"\b(?:curl|wget)\s[^\n|]*\|\s*(?:sudo\s+)?(?:ba|z)?sh\b"),
];
const SQL: &str =
    r"(?:select\s[^\n]*\sfrom|insert\s+into|update\s+\S+\s+set|delete\s+from|drop\s+table)\s";

static SECRET_PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| SECRETS.map(|(_, p)| pattern(p)));
static RISKY_CODE_PATTERNS: LazyLock<[Regex; 7]> =
    LazyLock::new(|| RISKY_CODE.map(|(_, source)| pattern(&source.replace("SQL", SQL))));

/// Compiles a constant pattern. `\w` and `\b` are made ASCII-only, which compiles much faster.
pub(crate) fn pattern(source: &str) -> Regex {
    let ascii = source.replace(r"\w", "[[:word:]]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&ascii).expect("the crate's own patterns are valid")
}

/// A warning says where a secret is, and never quotes it.
pub(crate) fn inspect(path: &str, content: &str, findings: &mut RuleFindings) {
    let content = &content[..content.floor_char_boundary(MAX_INSPECTED_BYTES)];
    if !content.contains(|c: char| c.is_ascii_punctuation()) {
        return;
    }
    let mut warn = |what: &str, at: usize| {
        let line = content[..at].matches('\n').count() + 1;
        findings.warn(format!("Line {line} of the text for {path} has {what}."));
    };
    for ((what, _), pattern) in SECRETS.iter().zip(&*SECRET_PATTERNS) {
        if let Some(found) = pattern.find_iter(content).find(|found| !is_made_up(found.as_str())) {
            warn(what, found.start());
        }
    }
    if path.rsplit_once('.').is_some_and(|(_, extension)| in_table(PROSE, extension)) {
        return;
    }
    for ((what, _), pattern) in RISKY_CODE.iter().zip(&*RISKY_CODE_PATTERNS) {
        if let Some(found) = pattern.find_iter(content).find(|f| !is_comment(content, f.end())) {
            warn(what, found.end());
        }
    }
}

fn is_made_up(found: &str) -> bool {
    // In a URL, the host says nothing about the password.
    let secret = found.rsplit_once('@').filter(|_| found.starts_with("://")).map_or(found, |p| p.0);
    let value = secret.trim_end_matches(['"', '\'']).rsplit(['"', '\'']).next().unwrap_or(secret);
    let names_variable =
        value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let value = value.to_ascii_lowercase();
    names_variable || PLACEHOLDERS.iter().any(|word| value.contains(word))
}

fn is_comment(content: &str, at: usize) -> bool {
    let line = content[..at].rsplit('\n').next().unwrap_or_default().trim_start();
    ["#", "//", "* ", "/*"].iter().any(|opening| line.starts_with(opening))
}
