//! Chooses which diagnostics become findings: rules that the project selected, rules whose fix
//! cannot change behaviour, and probable bugs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hedgerow_syntax::{Language, parse};

use super::fixes::LineIndex;
use super::flake8;
use super::imports::{PythonImport, RemovalRisk};
use super::report::RuffEdit;
use super::uses::ModuleUses;
use crate::builtin::is_product_code;
use crate::linter::{Lint, LintedFile};
use crate::{Finding, Severity};

pub(super) const UNUSED_IMPORT: &str = "F401";
pub(super) const REDEFINITION: &str = "F811";
/// Its fix spells the same string in a valid way.
const INVALID_ESCAPE: &str = "W605";
/// Comments that suppress another checker on a line.
const SUPPRESSIONS: [&str; 5] =
    ["type: ignore", "pyright: ignore", "pylint: disable", "noqa", "NOQA"];

/// `selected` pairs each file with each rule that the project selected for it.
pub(super) fn filter_lints(
    root: &Path,
    source: &mut LintedFile<Vec<RuffEdit>>,
    selected: &HashSet<(PathBuf, String)>,
    uses: &ModuleUses,
) {
    let path = Path::new(&source.path);
    let text = String::from_utf8_lossy(&source.bytes);
    let (lines, tree) = (LineIndex::of(&text), parse(Language::Python, &*text));
    let ignored_codes = flake8::ignored_codes(root, &root.join(path));
    let import = |lint: &Lint<_>| {
        PythonImport::at(tree.as_ref()?.root_node(), &text, lines.offset(lint.start)?)
    };
    // Tests and examples contain mistakes on purpose.
    let is_eligible = |lint: &Lint<_>| {
        is_product_code(path)
            && !SUPPRESSIONS
                .iter()
                .any(|suppression| lines.line(lint.start.0).contains(suppression))
            && !ignored_codes.iter().any(|code| lint.rule.starts_with(code))
    };
    let is_selected = |lint: &Lint<_>| selected.contains(&(lint.file.clone(), lint.rule.clone()));
    // A probable bug is always a finding, but ruff's fix is used only if the rule was selected.
    let is_bug = |lint: &Lint<_>| lint.severity == Severity::Error && lint.rule != Finding::SKIPPED;
    let counts = |lint: &Lint<Vec<RuffEdit>>| {
        let counts_anywhere = match lint.rule.as_str() {
            Finding::SKIPPED => return true,
            UNUSED_IMPORT => match import(lint).map(|it| it.removal(path, &text, uses)) {
                None | Some(RemovalRisk::Harmful) => return false,
                Some(removal) => removal == RemovalRisk::Harmless,
            },
            // Ruff has a fix only where the same thing is imported twice.
            REDEFINITION => {
                lint.fix.is_some() && import(lint).is_some_and(|it| it.is_at_top_level())
            }
            rule => rule == INVALID_ESCAPE || is_bug(lint),
        };
        is_selected(lint) || counts_anywhere && is_eligible(lint)
    };
    let excluded: Vec<_> = source.lints.extract_if(.., |lint| !counts(lint)).collect();
    // The unused names of one import statement share a fix, which removes them all.
    for lint in &mut source.lints {
        if excluded.iter().any(|other| other.rule == lint.rule && other.fix == lint.fix)
            || is_bug(lint) && !is_selected(lint)
        {
            lint.fix = None;
        }
    }
}
