//! What is untidy in source code, judged from its syntax alone.
//!
//! Each file is boiled down to a [`FileAnalysis`], which depends only on its language and bytes and so
//! can be cached. [`smells`] then compares the readings. This crate opens no file and knows no git.

mod detector;
mod duplicates;
mod excuses;
mod functions;
mod kinds;
mod limits;
mod notes;
mod outline;
mod reading;
#[cfg(test)]
mod tests;
mod todos;
mod tokens;
mod unwraps;

use serde::{Deserialize, Serialize};

pub use detector::BuiltinDetector;
pub use limits::LinterLimits;
pub use reading::{
    ANALYSIS_VERSION, FileAnalysis, MAX_FILE_BYTES, analyze, enclosing_function, is_product_code,
};
pub use todos::due_date;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SmellRule {
    LongFunction,
    DeepNesting,
    DuplicateBlock,
    Unwrap,
    /// Of any age: only history can tell which are stale.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Smell {
    pub rule: SmellRule,
    pub line: u32,
    pub last: u32,
    /// A long function's statements, or a deep one's levels.
    size: u32,
    /// The named function that it is in, or nothing.
    pub scope: String,
    pub message: String,
    /// How much mending it is worth, where an ordinary lint is 10 and what is best left alone is 0.
    pub weight: u32,
    /// With the rule and the file, this names it however the file is laid out.
    pub identity: String,
    /// The file and line that a duplicate repeats.
    pub original: Option<(String, u32)>,
}

/// Each file's smells in order of line, for files given as a path and its reading.
pub fn smells(files: &[(&str, &FileAnalysis)], limits: &LinterLimits) -> Vec<Vec<Smell>> {
    let mut all = duplicates::find(files);
    for (smells, (path, reading)) in all.iter_mut().zip(files) {
        smells.extend(reading.outline().into_iter().flat_map(|outline| outline.smells.clone()));
        smells.iter_mut().filter(|smell| limits.allow(path, smell)).for_each(|it| it.weight = 0);
        smells.sort_by_key(|smell| smell.line);
    }
    all
}
