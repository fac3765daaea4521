//! Chooses the files to analyse, and analyses one.

use std::path::Path;

use hedgerow_formats::in_list;
use hedgerow_syntax::{Language, is_test_path, parse};
use serde::{Deserialize, Serialize};

use crate::builtin::summary::{self, FileSummary};

/// A syntax tree takes some thirty times its file's size, on every core at once.
pub const MAX_FILE_BYTES: usize = 512 * 1024;
/// No person writes lines this long on average.
const MINIFIED_LINE_BYTES: usize = 250;
/// Folders of build output, and of code that repeats itself or cuts corners on purpose.
const NON_PRODUCT_FOLDERS: &str = "dist example examples sample samples demo demos doc docs bench \
    benches benchmark benchmarks fuzz migrations mocks __mocks__";
const TEST_HELPERS: &str = "testutil testutils test_utils test-utils testhelpers testkit testsuite";

/// A hash of the analysis code, which invalidates cached analyses whenever that code changes.
pub const ANALYSIS_VERSION: u64 = crate::builtin::tokens::hash(
    concat!(
        env!("CARGO_PKG_VERSION"),
        include_str!("duplicates.rs"),
        include_str!("suppressions.rs"),
        include_str!("functions.rs"),
        include_str!("kinds.rs"),
        include_str!("summary.rs"),
        include_str!("analysis.rs"),
        include_str!("todos.rs"),
        include_str!("tokens.rs"),
        include_str!("unwraps.rs"),
    )
    .as_bytes(),
);

/// The cacheable result of analysing one file, or why it was skipped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FileAnalysis {
    Read(FileSummary),
    /// Generated or minified.
    MachineMade,
    TooLarge,
    Unparsable,
}

impl FileAnalysis {
    pub(super) fn summary(&self) -> Option<&FileSummary> {
        match self {
            Self::Read(summary) => Some(summary),
            _ => None,
        }
    }
}

/// Whether a path, from the repository's root, is in a known language and is neither a test, a
/// sample nor a bundle.
pub(crate) fn is_product_code(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut folders = path.parent().into_iter().flatten().map(|name| name.to_string_lossy());
    Language::of(path).is_some()
        && !is_test_path(path)
        && !in_list(TEST_HELPERS, &stem)
        && ![".min", "-min", ".bundle"].iter().any(|ending| stem.ends_with(ending))
        && path != Path::new("build.rs")
        && !folders.any(|folder| {
            in_list(NON_PRODUCT_FOLDERS, &folder)
                || in_list(TEST_HELPERS, &folder)
                || folder.ends_with("-tests")
        })
}

/// Only the extension of `path` matters.
pub(crate) fn analyze(path: &str, bytes: &[u8]) -> FileAnalysis {
    let Some(language) = Language::of(path) else { return FileAnalysis::Unparsable };
    if bytes.len() > MAX_FILE_BYTES {
        return FileAnalysis::TooLarge;
    }
    let source = String::from_utf8_lossy(bytes);
    if source.len() > MINIFIED_LINE_BYTES * (source.lines().count() + 4) {
        return FileAnalysis::MachineMade;
    }
    match parse(language, &*source).filter(|tree| !tree.root_node().has_error()) {
        Some(tree) => FileAnalysis::Read(summary::of(language, &tree, &source)),
        None => FileAnalysis::Unparsable,
    }
}

/// The innermost named function around a line.
pub(crate) fn enclosing_function(path: &str, bytes: &[u8], line: u32) -> Option<String> {
    let FileAnalysis::Read(summary) = analyze(path, bytes) else { return None };
    let around = summary.functions.into_iter().rfind(|it| (it.first..=it.last).contains(&line));
    around.map(|function| function.name).filter(|name| !name.is_empty())
}
