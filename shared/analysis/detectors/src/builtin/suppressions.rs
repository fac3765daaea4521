//! Comments and attributes that say a smell is intended.
//!
//! A suppressed smell is still reported, with weight 0. If it vanished, adding a comment would
//! count as fixing it.

use std::sync::LazyLock;

use hedgerow_syntax::tree_sitter::Node;
use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::{Deserialize, Serialize};

use crate::builtin::SmellRule::{self, DeepNesting, DuplicateBlock, LongFunction, Todo, Unwrap};
use crate::builtin::summary::{first_line, last_line};
use crate::text_of;

const WHOLE_FILE: (u32, u32) = (1, u32::MAX);
/// The most comments and attributes to skip to reach the item below. Each step searches the tree.
const MAX_LEADING_COMMENTS: usize = 200;

const ALL: &[SmellRule] = &[LongFunction, DeepNesting, DuplicateBlock, Unwrap, Todo];
const STRUCTURE: &[SmellRule] = &[LongFunction, DeepNesting, DuplicateBlock];
const SIZE: &[SmellRule] = &[LongFunction, DeepNesting];

/// Patterns for a comment, a docstring or an attribute, each with the rules that it suppresses.
const SUPPRESSIONS: &[(&str, &[SmellRule])] = &[
    // A linter suppression, either for every rule or for this one.
    (r"(\bnoqa|\bnolint(:all)?|eslint-disable(-next-line|-line)?)\s*($|\*/|--|//|#)", ALL),
    (r"too.many.(lines|statements)|\bPLR0915\b|\bfunlen\b|max-(statements|lines)", SIZE),
    (r"excessive_nesting|too-many-(nested|branches)|\bPLR(1702|0912)\b|\bnestif\b|max-depth", SIZE),
    (r"\bC901\b|cognitive_?complexity|\b(gocyclo|gocognit|cyclop)\b", SIZE),
    (r"eslint-disable.*\bcomplexity\b", SIZE),
    (r"nolint.*\bdupl\b|disable=.*duplicate-code|jscpd:ignore", &[DuplicateBlock]),
    (r"(allow|expect)\([^)]*unwrap_used", &[Unwrap]),
    // The code is written for speed, which an extra call might cost.
    (r"^#\[inline|^//go:nosplit|\bhot (path|loop)|\b(inlined|unrolled)\b", STRUCTURE),
    (
        r"\bfor (better )?(performance|speed|efficiency)|\bperformance.(critical|sensitive)",
        STRUCTURE,
    ),
    (r"\b(avoid|reduc|sav)\w* (\w+ ){0,2}allocat|\b(optimi[sz]ed for|optimi[sz]ation:)", STRUCTURE),
    // The code mirrors other code, and must stay comparable with it.
    (r"\b(adapted|ported|copied|duplicated|borrowed|vendored|forked) from\b|\bmirrors the\b", ALL),
    (r"\bbased on:? (the )?(https?:|\S+ (package|library|implementation))", ALL),
    (r"\b(keep|kept)\b.{0,30}\bin sync\b", STRUCTURE),
    // The code is deprecated.
    (r"@deprecated\b|^#\[deprecated|^// (?-i:Deprecated):|\.\. deprecated::", ALL),
    // The comment says that it is intended.
    (
        r"\b(intentional|deliberate)(ly)? (\w+ )?(duplicat|repeat|cop[iy]|long|nest|inlin)",
        STRUCTURE,
    ),
    (
        r"\b(duplicat|repeat|cop[iy]|long|nest|inlin)\w* .{0,20}(intentional|deliberate|on purpose)",
        STRUCTURE,
    ),
    (r"\bduplicated\b.{0,60}\bbecause\b", &[DuplicateBlock]),
    (r"\b(do not|don't) (refactor|split|extract|deduplicate|simplify)", STRUCTURE),
    (
        r"\b(ok|okay|safe|fine) (because|since|to unwrap)|\b(cannot|can't|never) fail|infallible",
        &[Unwrap],
    ),
];

static PATTERNS: LazyLock<Option<RegexSet>> = LazyLock::new(|| {
    let mut patterns = RegexSetBuilder::new(SUPPRESSIONS.iter().map(|(pattern, _)| pattern));
    patterns.unicode(false).case_insensitive(true).build().ok()
});

/// Rules that are suppressed on a range of lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SmellSuppression {
    rules: Vec<SmellRule>,
    first: u32,
    last: u32,
}

impl SmellSuppression {
    /// `extent` gives the lines that the comment applies to. It is called only if a pattern matches.
    pub(super) fn in_comment(comment: &str, extent: impl FnOnce() -> (u32, u32)) -> Option<Self> {
        let comment = comment.trim_end().as_bytes();
        let patterns = PATTERNS.as_ref().filter(|patterns| patterns.is_match(comment))?;
        let rules = patterns
            .matches(comment)
            .into_iter()
            .flat_map(|at| SUPPRESSIONS[at].1)
            .copied()
            .collect();
        let (first, last) = extent();
        Some(Self { rules, first, last })
    }

    /// Code that jumps to a label cannot move into a helper as it stands.
    pub(super) fn for_label(line: u32) -> Self {
        Self { rules: STRUCTURE.to_vec(), first: line, last: line }
    }
}

/// Whether a comment is a linter directive that applies to the whole file, wherever it is.
fn is_file_wide(comment: &str) -> bool {
    let words = comment.trim_start_matches(['#', '/', '*', ' ']);
    words.starts_with("ruff:")
        || words.starts_with("flake8:")
        || words.strip_prefix("eslint-disable").is_some_and(|rest| !rest.starts_with('-'))
}

pub(super) fn cover(
    suppressions: &[SmellSuppression],
    rule: SmellRule,
    (first, last): (u32, u32),
) -> bool {
    suppressions.iter().any(|it| it.first <= last && first <= it.last && it.rules.contains(&rule))
}

/// A comment at the end of a line applies to that line. One at the top of a file, followed by a
/// blank line, applies to the whole file. Any other applies to the item after it.
pub(super) fn extent(comment: Node<'_>, source: &str, opens_file: bool) -> (u32, u32) {
    let words = text_of(comment, source);
    if is_file_wide(words) {
        return WHOLE_FILE;
    }
    if words.starts_with("#![") {
        return comment.parent().map_or(WHOLE_FILE, lines_of);
    }
    let before = source.get(..comment.start_byte()).unwrap_or_default();
    if !before.rsplit('\n').next().unwrap_or_default().trim().is_empty() {
        return lines_of(comment);
    }
    let mut above = comment;
    for _ in 0..MAX_LEADING_COMMENTS {
        let Some(next) = above.next_named_sibling() else { break };
        let has_blank_line = first_line(next) > last_line(above) + 1;
        if opens_file && (has_blank_line || next.kind() == "package_clause") {
            return WHOLE_FILE;
        }
        above = next;
        if !next.kind().ends_with("comment") && next.kind() != "attribute_item" {
            break;
        }
    }
    (first_line(comment), last_line(above))
}

pub(super) fn lines_of(node: Node<'_>) -> (u32, u32) {
    (first_line(node), last_line(node))
}
