//! The built-in rules, which need only a file's syntax.
//!
//! Each file is reduced to a [`FileAnalysis`], which depends only on its language and bytes, and so
//! can be cached. The analyses are then compared to find duplicates.
//!
//! To add a rule, add it to [`SmellRule`], call it from the tree walk in `summary.rs`, list its
//! file in [`ANALYSIS_VERSION`], and word its task in the auditor's `builtin_text.rs`.

mod analysis;
mod detector;
mod duplicates;
mod functions;
mod kinds;
mod limits;
mod summary;
mod suppressions;
#[cfg(test)]
mod tests;
mod todos;
mod tokens;
mod unwraps;

use serde::{Deserialize, Serialize};

pub use analysis::{ANALYSIS_VERSION, FileAnalysis, MAX_FILE_BYTES};
pub(crate) use analysis::{analyze, enclosing_function, is_product_code};
pub use detector::BuiltinDetector;
pub use limits::LinterLimits;
pub use todos::due_date;

/// The rules of the built-in detector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SmellRule {
    LongFunction,
    DeepNesting,
    DuplicateBlock,
    Unwrap,
    /// A TODO or FIXME of any age. The caller uses git history to tell which are stale.
    Todo,
}

impl SmellRule {
    pub fn named(name: &str) -> Option<Self> {
        [Self::LongFunction, Self::DeepNesting, Self::DuplicateBlock, Self::Unwrap, Self::Todo]
            .into_iter()
            .find(|rule| rule.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::LongFunction => "long-function",
            Self::DeepNesting => "deep-nesting",
            Self::DuplicateBlock => "duplicate-block",
            Self::Unwrap => "unwrap",
            Self::Todo => "todo",
        }
    }
}

/// One match of a built-in rule in a file. The detector turns it into a `Finding`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Smell {
    pub rule: SmellRule,
    pub line: u32,
    pub last: u32,
    /// A long function's statements, or a deep one's levels.
    size: u32,
    /// The name of the enclosing function, or empty.
    pub scope: String,
    pub message: String,
    /// The value of fixing it. An ordinary lint is 10, and 0 means that it is best left alone.
    pub weight: u32,
    /// With the rule and the path, this identifies the smell even after reformatting.
    pub identity: String,
    /// The file and line that a duplicate repeats.
    pub original: Option<(String, u32)>,
}

/// Each file's smells in line order. `files` pairs each path with its analysis.
fn smells(files: &[(&str, &FileAnalysis)], limits: &LinterLimits) -> Vec<Vec<Smell>> {
    let mut all = duplicates::find(files);
    for (smells, (path, analysis)) in all.iter_mut().zip(files) {
        smells.extend(analysis.summary().into_iter().flat_map(|summary| summary.smells.clone()));
        smells.iter_mut().filter(|smell| limits.allow(path, smell)).for_each(|it| it.weight = 0);
        smells.sort_by_key(|smell| smell.line);
    }
    all
}
