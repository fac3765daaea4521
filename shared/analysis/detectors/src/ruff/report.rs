//! Ruff's JSON output.

use std::path::{Path, PathBuf};

use hedgerow_formats::in_list;
use serde::Deserialize;

use crate::linter::{Lint, Position};
use crate::{Finding, Severity};

/// E902 is for a file that is not UTF-8: ruff reads no other encoding, though Python does.
const CANNOT_READ: &str = "invalid-syntax syntax-error E999 E902";
/// Ruff also reads its own settings, `pyproject.toml`, notebooks and Markdown.
const CODE_EXTENSIONS: &str = "py pyi pyw";
/// The applicability of a safe fix. `Automatic` is its name before ruff 0.1.
const SAFE: &str = "safe Automatic";
/// The prefixes of the rules for code that fails when it runs.
const PROBABLE_BUGS: &[&str] = &["E9", "F50", "F52", "F6", "F7", "F82", "PLE"];

#[derive(Deserialize)]
pub(super) struct RuffDiagnostic {
    code: Option<String>,
    /// The rule's long name. Some rules have no code.
    pub name: Option<String>,
    pub filename: PathBuf,
    pub message: String,
    pub location: RuffLocation,
    end_location: RuffLocation,
    pub fix: Option<RuffFix>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(crate) struct RuffLocation {
    pub row: usize,
    pub column: usize,
}

#[derive(Clone, PartialEq, Deserialize)]
pub(super) struct RuffFix {
    applicability: Option<String>,
    #[serde(default)]
    edits: Vec<RuffEdit>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub(crate) struct RuffEdit {
    pub content: Option<String>,
    pub location: RuffLocation,
    pub end_location: RuffLocation,
}

impl RuffLocation {
    pub(super) fn position(self) -> Position {
        (self.row, self.column)
    }
}

impl RuffDiagnostic {
    pub(super) fn rule(&self) -> &str {
        let rule = self.code.as_deref().or(self.name.as_deref());
        rule.filter(|rule| !in_list(CANNOT_READ, rule)).unwrap_or(Finding::SKIPPED)
    }

    pub(super) fn folder(&self) -> &Path {
        self.filename.parent().unwrap_or(&self.filename)
    }

    /// A key that is equal when two runs report the same thing.
    pub(super) fn key(&self) -> (PathBuf, String, Position, String) {
        let at = self.location.position();
        (self.filename.clone(), self.rule().to_owned(), at, self.message.clone())
    }

    /// Whether it is about an existing Python file. A dangling link is not one, nor is a name that
    /// is not UTF-8, which ruff prints with replacement characters.
    pub(super) fn is_about_code(&self) -> bool {
        let extension = self.filename.extension();
        extension.is_none_or(|it| in_list(CODE_EXTENSIONS, &it.to_string_lossy()))
            && self.filename.is_file()
    }

    pub(super) fn lint(self) -> Lint<Vec<RuffEdit>> {
        let rule = self.rule().to_owned();
        let is_bug = PROBABLE_BUGS.iter().any(|start| rule.starts_with(start));
        let is_safe =
            |fix: &RuffFix| fix.applicability.as_ref().is_some_and(|it| in_list(SAFE, it));
        Lint {
            rule,
            file: self.filename,
            start: self.location.position(),
            end: self.end_location.position(),
            message: self.message,
            severity: if is_bug { Severity::Error } else { Severity::Warning },
            fix: self.fix.filter(is_safe).map(|fix| fix.edits).filter(|edits| !edits.is_empty()),
        }
    }
}
