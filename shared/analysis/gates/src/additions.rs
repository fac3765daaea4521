//! The gates on what a change adds (secrets, conflict markers, placeholders, binaries) and its
//! size.

use std::path::Path;

use hedgerow_formats::{LOCK_FILES, file_name, in_list, pattern};
use hedgerow_syntax::is_test_path;

use crate::change::{FileEdit, is_ungated, surplus};
use crate::report::quote;
use crate::secrets::SecretScan;
use crate::{FileContent, Gate, GatePolicy, Violation};

const MEDIA_ENDINGS: &str = "png jpg jpeg gif webp avif ico woff woff2 ttf otf";
const PROGRAM_HEADERS: [&[u8]; 3] = [b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe"];
/// A comment such as "rest unchanged" counts as a placeholder only if this many lines were removed.
const MIN_REMOVED_LINES: usize = 3;

pub(crate) fn violations(edits: &[FileEdit<'_>], policy: &GatePolicy<'_>) -> Vec<Violation> {
    let mut scan = SecretScan::default();
    edits.iter().for_each(|edit| scan.add_existing(edit.before.text.as_bytes()));
    let lines = edits.iter().map(|edit| (edit.after.path, edit.file.added + edit.file.removed));
    let mut found = Vec::from_iter(size(lines, policy.changed_lines));
    for edit in edits {
        let (path, text) = (edit.after.path, &edit.after.text);
        found.extend(scan.secrets(path, text.as_bytes()));
        let (after, before) = ((1..).zip(text.lines()), (1..).zip(edit.before.text.lines()));
        for (line, added) in surplus(after, before, |line| line.1) {
            if pattern!(r"^(<{7}|>{7})( |$)").is_match(added) && !is_ungated(path) {
                found.push(Violation::new(Gate::ConflictMarkers, path, line, quote(added)));
            }
            if edit.file.removed >= MIN_REMOVED_LINES && is_placeholder(added) {
                found.push(Violation::new(Gate::Stubs, path, line, quote(added)));
            }
        }
        found.extend(unwanted_file(edit, policy));
    }
    found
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

fn unwanted_file(edit: &FileEdit<'_>, policy: &GatePolicy<'_>) -> Option<Violation> {
    let (before, after) = (&edit.before, &edit.after);
    let violation = |gate, what: &str| Some(Violation::new(gate, after.path, 1, what));
    let is_product = |path| (policy.is_build_product)(Path::new(path));
    if edit.has_new_name() && is_product(after.path) && !(before.exists && is_product(before.path))
    {
        return violation(Gate::BuildProducts, "is made by a tool");
    }
    if after.is_text || before.exists && !before.is_text {
        return None;
    }
    match &edit.file.after {
        FileContent::Absent => None,
        FileContent::TooLarge => violation(Gate::Binaries, "is too large to read"),
        FileContent::Bytes(bytes) => {
            let ending = after.path.rsplit('.').next().unwrap_or_default().to_lowercase();
            let belongs = in_list(MEDIA_ENDINGS, &ending)
                || is_test_path(after.path)
                || is_ungated(after.path);
            if PROGRAM_HEADERS.iter().any(|header| bytes.starts_with(header)) {
                violation(Gate::Binaries, "is a compiled program")
            } else if belongs {
                None
            } else {
                violation(Gate::Binaries, "is not text")
            }
        }
    }
}

/// Each item of `files` is a path and its number of added plus removed lines.
pub(crate) fn size<'a>(
    files: impl Iterator<Item = (&'a str, usize)> + Clone,
    limit: usize,
) -> Option<Violation> {
    let is_lock_file = |path: &str| in_list(LOCK_FILES, file_name(path));
    let lines = files.filter(|(path, _)| !is_lock_file(path)).map(|(path, lines)| (lines, path));
    let total: usize = lines.clone().map(|(lines, _)| lines).sum();
    let (most, path) = lines.max().filter(|_| total > limit)?;
    let what =
        format!("has {most} of the {total} changed lines; `limits.changed_lines` is {limit}");
    Some(Violation::new(Gate::Size, path, 1, what))
}
