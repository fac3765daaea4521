//! Reads commit messages: whether one describes a bug fix, and which issues it names.

use hedgerow_formats::{closing_references, pattern};
use hedgerow_git::PastCommit;

const OTHER_WORK: &str = concat!(
    r"(?i)^\W*(?:feat|revert|release|bump|refactor|chore|docs?|perf|style",
    r"|convert|rename|deprecate)\b",
);
/// Some projects start every subject so, whatever the issue asked for.
const ISSUE_PREFIX: &str = r"(?i)^(?:fix|close|resolve)\w* #[0-9]+ ?[:-] *";
const FIX_WORDS: &str = concat!(
    r"(?i)\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bugs?|regression|crash\w*|panic\w*|overflow\w*",
    r"|incorrect\w*|wrong\w*|broken|correct(?:s|ed|ly)?|prevent\w*|repair\w*)\b",
);
/// A body discusses many things, so only these count there.
const FIX_WORDS_IN_BODY: &str = r"(?i)\b(?:fix(?:e[sd])?|bugs?|regression)\b";
/// A subject that starts so is a feature, even if the body closes an issue.
const ADDITION: &str = r"(?i)^\W*(?:add|implement|introduce|support|allow|new)(?:s|ed|ing)?\b";

/// What the people who made a change wrote about it, without git's and the forges' own subjects.
/// `merged` are the commits that a merge brought in, newest first.
pub(crate) fn description(commit: &PastCommit, merged: &[PastCommit]) -> String {
    let own = match commit.parents.len() > 1 && commit.message.starts_with("Merge ") {
        true => commit.message.split_once('\n').map_or("", |(_, body)| body),
        false => &commit.message,
    };
    let mut parts = vec![own.trim()];
    for commit in merged.iter().rev().filter(|it| it.parents.len() == 1) {
        // A pull request of one commit usually has that commit's subject as its title.
        parts.retain(|part| !commit.message.starts_with(part));
        parts.push(&commit.message);
    }
    parts.join("\n\n").replace("\r\n", "\n").trim().to_owned()
}

/// Only a first guess, which saves running the tests of every commit.
pub(crate) fn sounds_like_a_fix(description: &str) -> bool {
    let subject = description.lines().next().unwrap_or_default();
    let subject = pattern!(ISSUE_PREFIX).replace(subject, "");
    let body_says_so = pattern!(FIX_WORDS_IN_BODY).is_match(description)
        || !closing_references(description).is_empty();
    !pattern!(OTHER_WORK).is_match(&subject)
        && (pattern!(FIX_WORDS).is_match(&subject)
            || body_says_so && !pattern!(ADDITION).is_match(&subject))
}

/// The numbers of this repository's issues that the text closes.
pub(crate) fn closed_issues(text: &str) -> Vec<u64> {
    closing_references(text).iter().filter_map(|it| it.strip_prefix('#')?.parse().ok()).collect()
}

/// The numbers in a subject, such as a squash's `(#12)`. Each is an issue or a pull request.
pub(crate) fn numbers_in_subject(message: &str) -> Vec<u64> {
    let subject = message.lines().next().unwrap_or_default();
    let found = pattern!(r"\B#([0-9]+)\b").captures_iter(subject);
    found.filter_map(|it| it[1].parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_is_told_from_other_work_by_its_message() {
        for (message, is_fix) in [
            ("fix(parser): keep empty fields", true),
            ("Handle empty input\n\nCloses #4", true),
            ("Don't panic on a lone surrogate", true),
            ("Add a --quiet flag\n\nFixes #4", false),
            ("feat: fix widths automatically", false),
            ("Revert \"Fix the parser\"", false),
            ("Fix #4: Add a --quiet flag", false),
            ("Use a prefix tree\n\nIt cannot overflow.", false),
        ] {
            assert_eq!(sounds_like_a_fix(message), is_fix, "{message}");
        }
    }
}
