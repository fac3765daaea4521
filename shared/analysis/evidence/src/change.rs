//! Sorts a change's files into tests and code, and splits the code into hunks.

use std::collections::BTreeMap;
use std::ops::Range;

use hedgerow_gates::ChangedFile;
use hedgerow_syntax::Language;

/// The new content of each file, or `None` to remove it.
pub type FileEdits = BTreeMap<String, Option<Vec<u8>>>;

/// What a changed file is to the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// Source code that hedgerow can parse. A Rust file may have tests in it too.
    Code,
    /// A test, or a helper, fixture or snapshot for tests.
    Test,
    /// It decides which tests run, or how.
    TestSettings,
    /// A manifest or lock file. It may have test settings in it too.
    Manifest,
    /// It cannot change what the program does: prose, licences, CI files.
    Documentation,
    /// Anything else, such as data, or source in another language.
    Other,
}

/// A run of changed lines of code. Lines are counted from 1, and the ranges exclude their end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub before: Range<u32>,
    /// Empty where code was only removed, and then it starts at the line that follows.
    pub after: Range<u32>,
    /// Whether the program is the same with and without it.
    pub is_inert: bool,
}

/// A changed file with the role [`FileRole::Code`].
#[derive(Clone, Debug)]
pub struct CodeFile {
    pub path: String,
    pub language: Language,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// Without the changes to its own tests.
    pub hunks: Vec<Hunk>,
}

/// The change with one part taken back.
#[derive(Clone, Debug)]
pub struct Undo {
    pub path: String,
    pub first_line: u32,
    pub last_line: u32,
    /// To apply to the head commit.
    pub edits: FileEdits,
}

/// A change, as the evidence sees it.
pub struct ChangeAnalysis {
    pub roles: BTreeMap<String, FileRole>,
    pub code: Vec<CodeFile>,
}

impl ChangeAnalysis {
    /// `test_commands` are the checks that may run tests. A script that one names is a setting.
    pub fn of(_files: &[ChangedFile], _test_commands: &[String]) -> Self {
        Self { roles: BTreeMap::new(), code: Vec::new() }
    }

    /// Whether nothing in the change, its tests included, can alter behaviour.
    pub fn is_inert(&self) -> bool {
        false
    }

    /// Edits to the head commit that put back the base's tests and test settings. Empty if the
    /// change leaves those alone.
    pub fn base_tests(&self) -> FileEdits {
        FileEdits::new()
    }

    /// Edits to the head commit that put back the base's code, and keep the new tests.
    pub fn base_code(&self) -> FileEdits {
        FileEdits::new()
    }

    /// The parts of the code change that should each matter to some test.
    pub fn undos(&self) -> Vec<Undo> {
        Vec::new()
    }
}
