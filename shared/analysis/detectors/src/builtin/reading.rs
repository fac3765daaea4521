//! Which files are worth reading, and what is kept of each.

use std::path::Path;

use hedgerow_syntax::{Language, is_test_path, parse};
use serde::{Deserialize, Serialize};

use crate::builtin::outline::{self, FileSummary};

/// A syntax tree takes some thirty times its file's size, on every core at once.
pub const MAX_FILE_BYTES: usize = 512 * 1024;
/// No person writes lines this long on average.
const MINIFIED_LINE_BYTES: usize = 250;
/// Build output, and code that repeats itself or cuts corners on purpose.
const SIDE_FOLDERS: &str = "dist example examples sample samples demo demos doc docs bench \
    benches benchmark benchmarks fuzz migrations mocks __mocks__";
const TEST_AIDS: &str = "testutil testutils test_utils test-utils testhelpers testkit testsuite";

/// Changes whenever the code that makes readings does, so that no cache outlives it.
pub const ANALYSIS_VERSION: u64 = crate::builtin::tokens::hash(
    concat!(
        env!("CARGO_PKG_VERSION"),
        include_str!("duplicates.rs"),
        include_str!("excuses.rs"),
        include_str!("functions.rs"),
        include_str!("kinds.rs"),
        include_str!("notes.rs"),
        include_str!("outline.rs"),
        include_str!("reading.rs"),
        include_str!("todos.rs"),
        include_str!("tokens.rs"),
        include_str!("unwraps.rs"),
    )
    .as_bytes(),
);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FileAnalysis {
    Read(FileSummary),
    /// Generated or minified.
    MachineMade,
    TooLarge,
    Unparsable,
}

impl FileAnalysis {
    pub(super) fn outline(&self) -> Option<&FileSummary> {
        match self {
            Self::Read(outline) => Some(outline),
            _ => None,
        }
    }
}

/// Whether a path, from the repository's root, is in a known language and is neither a test, a
/// sample nor a bundle.
pub fn is_product_code(path: &Path) -> bool {
    let is_in = |list: &str, name: &str| list.split_whitespace().any(|entry| entry == name);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut folders = path.parent().into_iter().flatten().map(|name| name.to_string_lossy());
    Language::of(path).is_some()
        && !is_test_path(path)
        && !is_in(TEST_AIDS, &stem)
        && ![".min", "-min", ".bundle"].iter().any(|ending| stem.ends_with(ending))
        && path != Path::new("build.rs")
        && !folders.any(|folder| {
            is_in(SIDE_FOLDERS, &folder) || is_in(TEST_AIDS, &folder) || folder.ends_with("-tests")
        })
}

/// Only the extension of `path` matters.
pub fn analyze(path: &str, bytes: &[u8]) -> FileAnalysis {
    let Some(language) = Language::of(path) else { return FileAnalysis::Unparsable };
    if bytes.len() > MAX_FILE_BYTES {
        return FileAnalysis::TooLarge;
    }
    let source = String::from_utf8_lossy(bytes);
    if source.len() > MINIFIED_LINE_BYTES * (source.lines().count() + 4) {
        return FileAnalysis::MachineMade;
    }
    match parse(language, &*source).filter(|tree| !tree.root_node().has_error()) {
        Some(tree) => FileAnalysis::Read(outline::of(language, &tree, &source)),
        None => FileAnalysis::Unparsable,
    }
}

/// The innermost named function around a line.
pub fn enclosing_function(path: &str, bytes: &[u8], line: u32) -> Option<String> {
    let FileAnalysis::Read(outline) = analyze(path, bytes) else { return None };
    let around = outline.functions.into_iter().rfind(|it| (it.first..=it.last).contains(&line));
    around.map(|function| function.name).filter(|name| !name.is_empty())
}
