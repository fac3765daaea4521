//! Sorts a change's files into tests and code, and splits the code into hunks.

mod diff;
mod doc_tests;
mod equivalents;
mod file;
mod hunks;
mod imports;
mod manifests;
mod meaning;
mod outline;
mod roles;
mod rust_tests;
mod source;
mod stubs;
mod test_edits;
#[cfg(test)]
mod tests;
mod undo_parts;
mod undos;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use hedgerow_gates::ChangedFile;
use hedgerow_syntax::Language;

use self::file::SortedFile;
use self::outline::{UnitKind, outline};
use self::source::{SourceText, words};
use crate::upgrades::needs_base_manifests;

/// After this long, diffs are coarser, no more hunks are found inert, and undos are not parsed.
const MAX_ANALYSIS_TIME: Duration = Duration::from_secs(30);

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
    /// It cannot change what the program does: prose and licences.
    Documentation,
    /// Anything else, such as data, examples, CI files, or source in another language.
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

/// What a change does to the tests in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestFileEdit {
    pub path: String,
    /// The same as `path`, unless the file was renamed.
    pub old_path: String,
    /// The base's lines. In source code, this leaves out blank lines, comments, doc tests, the
    /// outsides of wholly removed groups, and imports that give no name a new meaning.
    pub removed: Vec<u32>,
    /// The head's lines, chosen likewise.
    pub added: Vec<u32>,
    pub is_settings: bool,
    /// A line of a doc test was edited or removed.
    pub has_doc_test_edit: bool,
    /// A doc test has a line that the base's does not.
    pub has_new_doc_test: bool,
}

/// A change, as the evidence sees it.
pub struct ChangeAnalysis {
    /// A file that was renamed into another role is here under both names.
    pub roles: BTreeMap<String, FileRole>,
    pub code: Vec<CodeFile>,
    /// Files that a variant should put back, but that are too large to read.
    pub unreadable: Vec<String>,
    /// Those that can be read.
    files: Vec<SortedFile>,
    /// Whether the base's code needs the base's dependencies.
    needs_base_manifests: bool,
}

impl ChangeAnalysis {
    /// `test_commands` are the checks that may run tests. A script that one names is a setting.
    pub fn of(changed: &[ChangedFile], test_commands: &[String]) -> Self {
        let mut files = SortedFile::all(changed, test_commands);
        let roles = BTreeMap::from_iter(files.iter().map(|file| (file.path.clone(), file.role)));
        let too_large = files.extract_if(.., |file| file.is_too_large);
        let unreadable = too_large.filter(SortedFile::must_go_back).map(|it| it.path).collect();
        let deadline = deadline();
        let code = Vec::from_iter(files.iter_mut().filter_map(|file| file.read_code(deadline)));
        let manifests = changed.iter().filter(|it| roles[&it.path] == FileRole::Manifest);
        let old_code = Vec::from_iter(code.iter().filter_map(|file| file.before.as_deref()));
        let needs_base_manifests = needs_base_manifests(&Vec::from_iter(manifests), &old_code);
        Self { roles, code, unreadable, files, needs_base_manifests }
    }

    /// Whether nothing in the change, its tests included, can alter behaviour.
    pub fn is_inert(&self) -> bool {
        self.roles.keys().all(|path| self.is_inert_at(path))
    }

    /// The files that may alter behaviour, and whose lines and hunks are not followed. Manifests
    /// and test settings are among them only if they are programs, as `setup.py` is.
    pub fn unfollowed(&self) -> Vec<String> {
        let others = self.roles.iter().filter(|(path, role)| match role {
            FileRole::Other => true,
            FileRole::Manifest | FileRole::TestSettings => Language::of(path.as_str()).is_some(),
            FileRole::Code | FileRole::Test | FileRole::Documentation => false,
        });
        others.map(|(path, _)| path.clone()).filter(|path| !self.is_inert_at(path)).collect()
    }

    fn is_inert_at(&self, path: &str) -> bool {
        self.roles[path] == FileRole::Documentation
            || self.files.iter().find(|it| it.path == path).is_some_and(SortedFile::is_inert)
    }

    /// Edits to the head commit that put back the base's tests and test settings. Empty if the
    /// change leaves those alone.
    pub fn base_tests(&self) -> FileEdits {
        joined(self.files.iter().flat_map(SortedFile::base_tests))
    }

    /// Edits to the head commit that put back the base's code, and keep the new tests. They keep
    /// the new manifests too, which the tests may need, unless the base's code needs its own.
    pub fn base_code(&self) -> FileEdits {
        let manifests = self.files.iter().filter(|_| self.needs_base_manifests);
        let code = self.files.iter().flat_map(SortedFile::base_code);
        let mut edits = joined(code.chain(manifests.flat_map(SortedFile::base_manifest)));
        // Cargo refuses a manifest that lists a missing example or benchmark.
        for (path, content) in &mut edits {
            let is_target = self.roles.get(path) == Some(&FileRole::Other) && content.is_none();
            if is_target && self.files.iter().any(|file| file.lists_target(path)) {
                *content = Some(b"fn main() {}\n".to_vec());
            }
        }
        edits
    }

    /// The parts of the code change that should each matter to some test.
    pub fn undos(&self) -> Vec<Undo> {
        let deadline = deadline();
        self.files.iter().flat_map(|file| file.undos(deadline)).collect()
    }

    /// The files whose tests or test settings changed.
    pub fn test_edits(&self) -> Vec<TestFileEdit> {
        let deadline = deadline();
        self.files.iter().filter_map(|file| file.test_edit(deadline)).collect()
    }

    /// The plain names of the functions, classes and constants that the changed code no longer has.
    pub fn removed_functions(&self) -> BTreeSet<String> {
        let code = self.files.iter().filter(|file| file.role == FileRole::Code);
        let sources = code.filter_map(|file| file.sources.as_ref());
        // What is in a file with no tree is unknown, so nothing counts as removed from it.
        let sources = sources.filter(|[_, head]| head.root().is_some());
        let [base, head] = [0, 1].map(|side| {
            sources.clone().flat_map(|it| defined_names(&it[side])).collect::<BTreeSet<_>>()
        });
        &base - &head
    }
}

fn deadline() -> Instant {
    Instant::now() + MAX_ANALYSIS_TIME
}

/// One file may be restored under the name that another gives up, so content wins over removal.
fn joined(edits: impl Iterator<Item = (String, Option<Vec<u8>>)>) -> FileEdits {
    let (restored, removed): (Vec<_>, Vec<_>) = edits.partition(|(_, content)| content.is_some());
    let mut edits = FileEdits::from_iter(removed);
    edits.extend(restored);
    edits
}

fn defined_names(source: &SourceText) -> Vec<String> {
    let units = outline(source).into_iter().filter(|unit| {
        let is_scope = matches!(unit.node.kind(), "impl_item" | "mod_item");
        let is_type = unit.node.kind() == "type_spec" || unit.kind == UnitKind::Group && !is_scope;
        // A variable's name is too common to show that a test is about it.
        let is_constant = unit.kind == UnitKind::Named && !unit.name.contains(char::is_lowercase);
        !unit.is_test && (unit.kind == UnitKind::Function || is_type || is_constant)
    });
    units.filter_map(|unit| words(&unit.name).last().map(str::to_owned)).collect()
}
