//! What the code's authors say is as it should be.
//!
//! An excused smell is still reported, with no weight. If it vanished, adding a comment would pass
//! for mending it.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::{Deserialize, Serialize};

use crate::builtin::SmellRule::{self, DeepNesting, DuplicateBlock, LongFunction, Todo, Unwrap};

const ALL: &[SmellRule] = &[LongFunction, DeepNesting, DuplicateBlock, Unwrap, Todo];
const FORM: &[SmellRule] = &[LongFunction, DeepNesting, DuplicateBlock];
const SHAPE: &[SmellRule] = &[LongFunction, DeepNesting];

/// Patterns for a comment, a docstring or an attribute, each with the rules that it answers.
const SIGNS: &[(&str, &[SmellRule])] = &[
    // A linter is told to look away from everything, or from this very fault.
    (r"(\bnoqa|\bnolint(:all)?|eslint-disable(-next-line|-line)?)\s*($|\*/|--|//|#)", ALL),
    (r"too.many.(lines|statements)|\bPLR0915\b|\bfunlen\b|max-(statements|lines)", SHAPE),
    (
        r"excessive_nesting|too-many-(nested|branches)|\bPLR(1702|0912)\b|\bnestif\b|max-depth",
        SHAPE,
    ),
    (r"\bC901\b|cognitive_?complexity|\b(gocyclo|gocognit|cyclop)\b", SHAPE),
    (r"eslint-disable.*\bcomplexity\b", SHAPE),
    (r"nolint.*\bdupl\b|disable=.*duplicate-code|jscpd:ignore", &[DuplicateBlock]),
    (r"(allow|expect)\([^)]*unwrap_used", &[Unwrap]),
    // It is written for speed, which a call might cost.
    (r"^#\[inline|^//go:nosplit|\bhot (path|loop)|\b(inlined|unrolled)\b", FORM),
    (r"\bfor (better )?(performance|speed|efficiency)|\bperformance.(critical|sensitive)", FORM),
    (r"\b(avoid|reduc|sav)\w* (\w+ ){0,2}allocat|\b(optimi[sz]ed for|optimi[sz]ation:)", FORM),
    // It follows other code, and must stay comparable with it.
    (r"\b(adapted|ported|copied|duplicated|borrowed|vendored|forked) from\b|\bmirrors the\b", ALL),
    (r"\bbased on:? (the )?(https?:|\S+ (package|library|implementation))", ALL),
    (r"\b(keep|kept)\b.{0,30}\bin sync\b", FORM),
    // It is on its way out.
    (r"@deprecated\b|^#\[deprecated|^// (?-i:Deprecated):|\.\. deprecated::", ALL),
    // It is said to be meant.
    (r"\b(intentional|deliberate)(ly)? (\w+ )?(duplicat|repeat|cop[iy]|long|nest|inlin)", FORM),
    (
        r"\b(duplicat|repeat|cop[iy]|long|nest|inlin)\w* .{0,20}(intentional|deliberate|on purpose)",
        FORM,
    ),
    (r"\bduplicated\b.{0,60}\bbecause\b", &[DuplicateBlock]),
    (r"\b(do not|don't) (refactor|split|extract|deduplicate|simplify)", FORM),
    (
        r"\b(ok|okay|safe|fine) (because|since|to unwrap)|\b(cannot|can't|never) fail|infallible",
        &[Unwrap],
    ),
];

static PATTERNS: LazyLock<Option<RegexSet>> = LazyLock::new(|| {
    let mut patterns = RegexSetBuilder::new(SIGNS.iter().map(|(pattern, _)| pattern));
    patterns.unicode(false).case_insensitive(true).build().ok()
});

/// Rules that are not to be pressed from one line to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SmellSuppression {
    rules: Vec<SmellRule>,
    first: u32,
    last: u32,
}

impl SmellSuppression {
    /// `reach` gives the lines that the note is about. It is asked only if the note excuses them.
    pub(super) fn in_note(note: &str, reach: impl FnOnce() -> (u32, u32)) -> Option<Self> {
        let note = note.trim_end().as_bytes();
        let patterns = PATTERNS.as_ref().filter(|patterns| patterns.is_match(note))?;
        let rules =
            patterns.matches(note).into_iter().flat_map(|at| SIGNS[at].1).copied().collect();
        let (first, last) = reach();
        Some(Self { rules, first, last })
    }

    /// Code that jumps to a label cannot move into a helper as it stands.
    pub(super) fn for_label(line: u32) -> Self {
        Self { rules: FORM.to_vec(), first: line, last: line }
    }
}

/// Whether a note, wherever it stands, speaks to a linter of the whole file.
pub(super) fn is_file_wide(note: &str) -> bool {
    let words = note.trim_start_matches(['#', '/', '*', ' ']);
    words.starts_with("ruff:")
        || words.starts_with("flake8:")
        || words.strip_prefix("eslint-disable").is_some_and(|rest| !rest.starts_with('-'))
}

pub(super) fn cover(
    excuses: &[SmellSuppression],
    rule: SmellRule,
    (first, last): (u32, u32),
) -> bool {
    excuses.iter().any(|it| it.first <= last && first <= it.last && it.rules.contains(&rule))
}
