//! One changed file: its role, and what each variant of the change makes of it.

use std::path::Path;
use std::time::Instant;

use hedgerow_formats::{file_name, in_list};
use hedgerow_gates::{ChangedFile, FileContent};
use hedgerow_syntax::{Language, is_test_path};

use super::diff::{LineChoice, LineEdit, SourceDiff, outermost_tests};
use super::doc_tests::{DocTestChange, is_within, with_doc_tests_of};
use super::equivalents::Strictness;
use super::hunks::{hunks, inert_edits};
use super::manifests::with_test_settings_of;
use super::meaning::SourceMeaning;
use super::outline::outline;
use super::roles::{RoleContext, RoleSubject};
use super::rust_tests::with_tests_of;
use super::source::SourceText;
use super::test_edits::{changed_lines, changed_statements};
use super::undos::undos;
use super::{CodeFile, FileEdits, FileRole, TestFileEdit, Undo};

pub(super) struct SortedFile {
    pub path: String,
    old_path: String,
    pub role: FileRole,
    pub is_too_large: bool,
    is_new: bool,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    /// The base's and the head's, if it is source code. A side that is absent is empty.
    pub sources: Option<[SourceText; 2]>,
    inert: Vec<LineEdit>,
    has_hunks: bool,
}

impl SortedFile {
    pub fn all(files: &[ChangedFile], test_commands: &[String]) -> Vec<Self> {
        let read: Vec<_> = files
            .iter()
            .map(|it| Self::new(&it.path, it.old_path.as_ref(), &it.before, &it.after))
            .collect();
        let subjects = files
            .iter()
            .zip(&read)
            .map(|(file, read)| RoleSubject { path: &file.path, source: read.versions().pop() });
        let context = RoleContext::new(&subjects.collect::<Vec<_>>(), test_commands);
        let role = |file: &Self, path: &str| context.role(path, &file.versions());
        let roles: Vec<_> =
            read.iter().map(|it| (role(it, &it.old_path), role(it, &it.path))).collect();
        drop(context);
        let mut sorted = Vec::new();
        for ((file, read), (old_role, role)) in files.iter().zip(read).zip(roles) {
            if old_role == role && Language::of(&read.old_path) == Language::of(&read.path) {
                sorted.push(Self { role, ..read });
            } else {
                let removed = Self::new(&read.old_path, None, &file.before, &FileContent::Absent);
                let added = Self::new(&read.path, None, &FileContent::Absent, &file.after);
                sorted.extend([Self { role: old_role, ..removed }, Self { role, ..added }]);
            }
        }
        sorted
    }

    fn new(
        path: &str,
        old_path: Option<&String>,
        before: &FileContent,
        after: &FileContent,
    ) -> Self {
        let is_too_large = [before, after].contains(&&FileContent::TooLarge);
        let is_new = *before == FileContent::Absent;
        let [before, after] = [before, after].map(|content| match content {
            FileContent::Bytes(bytes) => Some(bytes.clone()),
            FileContent::Absent | FileContent::TooLarge => None,
        });
        let sources = Language::of(path).map(|language| {
            [&before, &after]
                .map(|bytes| SourceText::new(language, bytes.clone().unwrap_or_default()))
        });
        Self {
            path: path.to_owned(),
            old_path: old_path.map_or(path, String::as_str).to_owned(),
            role: FileRole::Other,
            is_too_large,
            is_new,
            before,
            after,
            sources,
            inert: Vec::new(),
            has_hunks: false,
        }
    }

    fn versions(&self) -> Vec<&SourceText> {
        let sides = self.sources.iter().flatten().zip([&self.before, &self.after]);
        sides.filter(|(_, bytes)| bytes.is_some()).map(|(source, _)| source).collect()
    }

    fn code(&self) -> Option<&[SourceText; 2]> {
        self.sources.as_ref().filter(|_| self.role == FileRole::Code)
    }

    fn has_both_sides(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }

    fn contents(&self) -> [&[u8]; 2] {
        [&self.before, &self.after].map(|side| side.as_deref().unwrap_or_default())
    }

    pub fn read_code(&mut self, deadline: Instant) -> Option<CodeFile> {
        let [base, head] = self.code()?;
        let diff = SourceDiff::new(base, head, LineChoice::Code, deadline);
        let inert = inert_edits(&diff, &self.path, deadline);
        let (hunks, language) = (hunks(&diff, &inert), head.language);
        (self.inert, self.has_hunks) = (inert, !hunks.is_empty());
        let (path, before, after) = (self.path.clone(), self.before.clone(), self.after.clone());
        Some(CodeFile { path, language, before, after, hunks })
    }

    /// Whether a variant cannot be made without the base's version.
    pub fn must_go_back(&self) -> bool {
        match self.role {
            FileRole::Code | FileRole::Other => true,
            FileRole::Test | FileRole::TestSettings => !self.is_new,
            FileRole::Manifest | FileRole::Documentation => false,
        }
    }

    /// Whether it is source code whose meaning stays the same.
    pub fn is_inert(&self) -> bool {
        let Some([base, head]) = &self.sources else { return false };
        // Source that is read as data has no inert parts.
        let is_data = |folder: &str| {
            folder.ends_with("data") || in_list("fixtures snapshots golden templates", folder)
        };
        let mut folders = self.path.split('/').rev().skip(1).map(|it| it.trim_matches('_'));
        let is_data = self.role != FileRole::Code && folders.any(is_data);
        // If the content is the same, the file's mode changed.
        let is_edited =
            self.has_both_sides() && self.path == self.old_path && self.before != self.after;
        let meaning = |source| SourceMeaning::of(source, &self.path, Strictness::Behaviour);
        let docs = DocTestChange::of(base, head);
        is_edited
            && !(is_data || docs.has_edit || docs.has_new)
            && meaning(head).zip(meaning(base)).is_some_and(|(head, base)| head.follows_from(&base))
    }

    /// Edits that leave `content` under the base's name.
    fn restoring(&self, content: Option<Vec<u8>>) -> FileEdits {
        if self.path == self.old_path && content == self.after {
            return FileEdits::new();
        }
        let mut edits = FileEdits::from([(self.path.clone(), None)]);
        edits.insert(self.old_path.clone(), content);
        edits
    }

    fn base_test_settings(&self) -> Option<Vec<u8>> {
        let [before, after] = self.contents();
        with_test_settings_of(&self.path, after, before).filter(|_| self.role == FileRole::Manifest)
    }

    pub fn base_tests(&self) -> FileEdits {
        let content = match (self.role, self.code()) {
            // The `mod` line of such a file may be part of the code, which stays.
            (FileRole::Test, _)
                if self.is_new && self.path.ends_with(".rs") && !is_test_path(&self.path) =>
            {
                Some(Vec::new())
            }
            (FileRole::Test | FileRole::TestSettings, _) => {
                return self.restoring(self.before.clone());
            }
            (FileRole::Documentation, _) if DocTestChange::of_prose(self.contents()).has_edit => {
                return self.restoring(self.before.clone());
            }
            (_, Some([base, head])) if self.after.is_some() => {
                let joined = joined(head, base, |own, other| !is_within(other, own));
                Some(joined).filter(|joined| *joined != head.bytes)
            }
            _ => self.base_test_settings(),
        };
        content.map(|content| (self.path.clone(), Some(content))).into_iter().collect()
    }

    pub fn base_code(&self) -> FileEdits {
        match (self.role, self.code()) {
            (_, Some([base, head])) if self.has_both_sides() => {
                self.restoring(Some(match self.has_hunks {
                    true => joined(base, head, |own, other| own != other),
                    false => head.bytes.clone(),
                }))
            }
            (FileRole::Code | FileRole::Other, _) => self.restoring(self.before.clone()),
            _ => FileEdits::new(),
        }
    }

    /// The base's manifest, with the head's test settings.
    pub fn base_manifest(&self) -> FileEdits {
        if self.role != FileRole::Manifest {
            return FileEdits::new();
        }
        let [before, after] = self.contents();
        let joined =
            with_test_settings_of(&self.path, before, after).filter(|_| self.has_both_sides());
        self.restoring(joined.or_else(|| self.before.clone()))
    }

    /// Whether this is a `Cargo.toml` that names the Rust file at `path`.
    pub fn lists_target(&self, path: &str) -> bool {
        let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
        let text = || String::from_utf8_lossy(self.contents()[1]);
        let names = [format!("\"{stem}\""), format!("{stem}.rs\"")];
        file_name(&self.path) == "Cargo.toml"
            && path.ends_with(".rs")
            && names.iter().any(|it| text().contains(it))
    }

    pub fn undos(&self, deadline: Instant) -> Vec<Undo> {
        // Nothing loads a deleted file any more, so no test could notice its return.
        let Some([base, head]) = self.code().filter(|_| self.has_hunks && self.after.is_some())
        else {
            return Vec::new();
        };
        undos(
            &SourceDiff::new(base, head, LineChoice::Code, deadline),
            &self.path,
            &self.inert,
            deadline,
        )
    }

    pub fn test_edit(&self, deadline: Instant) -> Option<TestFileEdit> {
        let [before, after] = self.contents();
        let is_settings =
            self.role == FileRole::TestSettings || self.base_test_settings().is_some();
        let sources = self.sources.as_ref().filter(|_| self.role != FileRole::Manifest);
        let docs = match sources {
            Some([base, head]) => DocTestChange::of(base, head),
            None => DocTestChange::of_prose([before, after]),
        };
        let [removed, added] = match (self.role, sources) {
            (FileRole::Test | FileRole::TestSettings, Some([base, head])) => {
                changed_statements(&SourceDiff::new(base, head, LineChoice::All, deadline))
            }
            (FileRole::Code, Some([base, head])) => {
                if test_items(base) == test_items(head) && !docs.has_edit && !docs.has_new {
                    return None;
                }
                changed_statements(&SourceDiff::new(base, head, LineChoice::Tests, deadline))
            }
            (FileRole::Documentation, _) if docs.has_edit || docs.has_new => Default::default(),
            (role, _) if role == FileRole::Test || is_settings => {
                changed_lines(before, after, deadline)
            }
            _ => return None,
        };
        Some(TestFileEdit {
            path: self.path.clone(),
            old_path: self.old_path.clone(),
            removed,
            added,
            is_settings,
            has_doc_test_edit: docs.has_edit,
            has_new_doc_test: docs.has_new,
        })
    }
}

fn test_items(source: &SourceText) -> Vec<&[u8]> {
    outermost_tests(&outline(source)).map(|unit| &source.bytes[unit.range.clone()]).collect()
}

/// One version's code, with another's test items and the doc tests that are wanted.
fn joined(
    code: &SourceText,
    tests: &SourceText,
    wants_docs: impl Fn(&[String], &[String]) -> bool,
) -> Vec<u8> {
    if test_items(code) == test_items(tests) || tests.root().is_none() {
        return with_doc_tests_of(code, tests, wants_docs);
    }
    with_doc_tests_of(
        &SourceText::new(code.language, with_tests_of(code, tests)),
        tests,
        wants_docs,
    )
}
