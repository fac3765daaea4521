//! Which of ruff's reports count: those of the rules that the project chose, those whose fix
//! cannot change behaviour, and probable bugs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::builtin::is_product_code;
use hedgerow_syntax::{Language, parse};

use super::fixes::LineIndex;
use super::flake8;
use super::imports::{PythonImport, RemovalRisk};
use super::report::RuffEdit;
use super::uses::ModuleUses;
use crate::linter::{Lint, LintedFile};
use crate::{Finding, Severity};

pub(super) const UNUSED_IMPORT: &str = "F401";
pub(super) const REDEFINITION: &str = "F811";
/// Its fix spells the same string in a valid way.
const INVALID_ESCAPE: &str = "W605";
/// How a line tells another checker that it is meant.
const WAIVERS: [&str; 5] = ["type: ignore", "pyright: ignore", "pylint: disable", "noqa", "NOQA"];

/// `chosen` holds each file with each rule that the project chose for it.
pub(super) fn sift(
    root: &Path,
    source: &mut LintedFile<Vec<RuffEdit>>,
    chosen: &HashSet<(PathBuf, String)>,
    uses: &ModuleUses,
) {
    let path = Path::new(&source.path);
    let text = String::from_utf8_lossy(&source.bytes);
    let (lines, tree) = (LineIndex::of(&text), parse(Language::Python, &*text));
    let waived = flake8::waived(root, &root.join(path));
    let import = |lint: &Lint<_>| {
        PythonImport::at(tree.as_ref()?.root_node(), &text, lines.offset(lint.start)?)
    };
    // Tests and examples go wrong on purpose.
    let is_open = |lint: &Lint<_>| {
        is_product_code(path)
            && !WAIVERS.iter().any(|waiver| lines.line(lint.start.0).contains(waiver))
            && !waived.iter().any(|code| lint.rule.starts_with(code))
    };
    let is_chosen = |lint: &Lint<_>| chosen.contains(&(lint.file.clone(), lint.rule.clone()));
    // Code that fails when it runs is worth a task anywhere, but not the linter's unchosen fix.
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
        is_chosen(lint) || counts_anywhere && is_open(lint)
    };
    let spared: Vec<_> = source.lints.extract_if(.., |lint| !counts(lint)).collect();
    // The unused names of one import statement share a fix, which removes them all.
    for lint in &mut source.lints {
        if spared.iter().any(|other| other.rule == lint.rule && other.fix == lint.fix)
            || is_bug(lint) && !is_chosen(lint)
        {
            lint.fix = None;
        }
    }
}
