//! What a change may not bring with it, and how large it may be.

use std::collections::HashSet;
use std::path::Path;

use hedgerow_syntax::is_test_path;

use crate::change::{Edit, is_foreign, listed, pattern, surplus};
use crate::judgement::quote;
use crate::{Content, Gate, Objection, Policy};

const LOCK_FILES: &str = "Cargo.lock uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml go.sum \
    go.work.sum package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock deno.lock";
const MEDIA_ENDINGS: &str = "png jpg jpeg gif webp avif ico woff woff2 ttf otf";
const PROGRAM_HEADERS: [&[u8]; 3] = [b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe"];
/// A comment about "the rest" stands for lost code only where at least this much is gone.
const GUTTED_LINES: usize = 3;

pub(crate) fn objections(edits: &[Edit<'_>], policy: &Policy<'_>) -> Vec<Objection> {
    let known: HashSet<_> = edits.iter().flat_map(|edit| secrets(&edit.before.text)).collect();
    let known: HashSet<_> = known.into_iter().map(|(_, secret)| secret).collect();
    let mut found = Vec::from_iter(size(edits, policy.changed_lines));
    for edit in edits {
        let (path, text) = (edit.after.path, &edit.after.text);
        for (at, _) in secrets(text).filter(|(_, secret)| !known.contains(secret)) {
            // The secret itself stays out of the review, which is published.
            let line = text[..at].matches('\n').count() + 1;
            found.push(Objection::new(Gate::Secrets, path, line, "holds a key or token"));
        }
        let (after, before) = ((1..).zip(text.lines()), (1..).zip(edit.before.text.lines()));
        for (line, added) in surplus(after, before, |line| line.1) {
            if pattern!(r"^(<{7}|>{7})( |$)").is_match(added) && !is_foreign(path) {
                found.push(Objection::new(Gate::ConflictMarkers, path, line, quote(added)));
            }
            if edit.file.removed >= GUTTED_LINES && is_placeholder(added) {
                found.push(Objection::new(Gate::Stubs, path, line, quote(added)));
            }
        }
        found.extend(stray(edit, policy));
    }
    found
}

/// Only shapes that an issuer documents: guessing at passwords would object to every fixture.
fn secrets(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let shapes = pattern!(concat!(
        r"(?-u:\b)(?:(?:AKIA|ASIA)[A-Z2-7]{16}(?-u:\b)|gh[pousr]_[A-Za-z0-9]{36,}",
        r"|github_pat_[A-Za-z0-9_]{60,}|glpat-[A-Za-z0-9_-]{20,}|xox[abprs]-[0-9][A-Za-z0-9-]{20,}",
        r"|sk-(?:ant|proj|svcacct)-[A-Za-z0-9_-]{40,}|sk-[A-Za-z0-9]{48}|[sr]k_live_[A-Za-z0-9]{24,}",
        r"|AIza[A-Za-z0-9_-]{35}|npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{50,}|hf_[A-Za-z]{34})",
        r"|-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])+[A-Za-z0-9+/]{40,}",
    ));
    let is_sample = |secret: &str| pattern!("EXAMPLE|(?i:x{8})|0{8}").is_match(secret);
    let found = shapes.find_iter(text).map(|secret| (secret.start(), secret.as_str()));
    found.filter(move |(_, secret)| !is_sample(secret))
}

fn is_placeholder(line: &str) -> bool {
    let opening = pattern!(r"^\s*(//|#|/\*|\{/\*|<!--|\.\.\.|…|\[)");
    let words = pattern!(concat!(
        r"(?i)^\W*(the )?(rest|remainder) of (the )?(\w+ )?(file|code|module|class|function|implementation|tests|methods)",
        r"( (is|are|remains?|stays?))?( (unchanged|the same|as before|omitted|here))?\W*$",
        r"|^\W*(the )?(rest|everything else|(all )?(existing|remaining|other|previous) \w+)",
        r"( (is|are|remains?|stays?))? (unchanged|the same|as before|omitted|here)( for brevity)?\W*$",
        r"|(\.\.\.|…) ?\(?(existing code|unchanged|same as before)\W*$",
    ));
    opening.is_match(line) && words.is_match(line)
}

fn stray(edit: &Edit<'_>, policy: &Policy<'_>) -> Option<Objection> {
    let (before, after) = (&edit.before, &edit.after);
    let object = |gate, what: &str| Some(Objection::new(gate, after.path, 1, what));
    let is_product = |path| (policy.is_build_product)(Path::new(path));
    if edit.has_new_name() && is_product(after.path) && !(before.exists && is_product(before.path))
    {
        return object(Gate::BuildProducts, "is made by a tool");
    }
    if after.is_text || before.exists && !before.is_text {
        return None;
    }
    match &edit.file.after {
        Content::Absent => None,
        Content::TooLarge => object(Gate::Binaries, "is too large to read"),
        Content::Bytes(bytes) => {
            let ending = after.path.rsplit('.').next().unwrap_or_default().to_lowercase();
            let belongs = listed(MEDIA_ENDINGS, &ending)
                || is_test_path(after.path)
                || is_foreign(after.path);
            if PROGRAM_HEADERS.iter().any(|header| bytes.starts_with(header)) {
                object(Gate::Binaries, "is a compiled program")
            } else if belongs {
                None
            } else {
                object(Gate::Binaries, "is not text")
            }
        }
    }
}

fn size(edits: &[Edit<'_>], limit: usize) -> Option<Objection> {
    let counted = edits.iter().filter(|edit| !listed(LOCK_FILES, edit.after.name()));
    let lines = counted.map(|edit| (edit.file.added + edit.file.removed, edit.after.path));
    let total: usize = lines.clone().map(|(lines, _)| lines).sum();
    let (most, path) = lines.max().filter(|_| total > limit)?;
    let what =
        format!("has {most} of the {total} changed lines; `limits.changed_lines` is {limit}");
    Some(Objection::new(Gate::Size, path, 1, what))
}
