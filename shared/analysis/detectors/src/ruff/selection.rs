//! The rules that a project selected. Ruff's defaults grow with its version, so a diagnostic alone
//! does not show that its rule was selected.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::invocation::RuffInvocation;
use super::report::RuffDiagnostic;
use crate::files;
use crate::files::up_to_root;

/// The rules that any project accepts by running ruff or extending its defaults.
const OLD_DEFAULTS: [&str; 4] = ["E4", "E7", "E9", "F"];
/// The selector for every rule.
const ALL: &str = "ALL";
/// In ruff's order of precedence.
const SETTINGS_FILES: [&str; 3] = [".ruff.toml", "ruff.toml", "pyproject.toml"];
/// Settings files may extend each other in a cycle.
const MAX_EXTENDED: usize = 16;

/// Rule selectors, such as `E4` or `ALL`.
pub(super) struct RuleSelection(Vec<String>);

impl RuleSelection {
    /// For the files in `folder`.
    pub(super) fn of(root: &Path, call: &RuffInvocation, folder: &Path) -> Self {
        let tables = settings(root, call, folder);
        let tables = || tables.iter().flat_map(|table| [table, &table["lint"]]);
        if call.has("--select") || tables().any(|table| !table["select"].is_null()) {
            return Self(vec![ALL.to_owned()]);
        }
        let lists = tables().filter_map(|table| table["extend-select"].as_array());
        let mut selectors: Vec<_> = lists.flatten().filter_map(Value::as_str).collect();
        selectors.extend(call.values("--extend-select").flat_map(|list| list.split(',')));
        if call.is_from_check() || !selectors.is_empty() {
            selectors.extend(OLD_DEFAULTS);
        }
        Self(selectors.into_iter().map(|selector| selector.trim().to_owned()).collect())
    }

    pub(super) fn includes(&self, report: &RuffDiagnostic) -> bool {
        self.0.iter().any(|it| selects(it, report.rule()) || report.name.as_ref() == Some(it))
    }
}

/// The tables that ruff reads: those on the command line, one file, and the files that it extends.
fn settings(root: &Path, call: &RuffInvocation, folder: &Path) -> Vec<Value> {
    let (mut tables, mut file) = (Vec::new(), None);
    for value in call.values("--config") {
        match toml::from_str(value) {
            Ok(table) => tables.push(table),
            Err(_) => file = Some(call.dir(root).join(value)),
        }
    }
    if file.is_none() && !call.has("--isolated") {
        let folders = up_to_root(root, folder);
        let mut candidates = folders.flat_map(|it| SETTINGS_FILES.map(|name| it.join(name)));
        file = candidates.find(|file| table_in(file).is_object());
    }
    let extended = |(file, table): &(PathBuf, Value)| {
        let next = file.parent()?.join(table["extend"].as_str()?);
        Some((next.clone(), table_in(&next)))
    };
    let chain = std::iter::successors(file.map(|it| (it.clone(), table_in(&it))), extended);
    tables.extend(chain.take(MAX_EXTENDED).map(|(_, table)| table));
    tables
}

fn table_in(file: &Path) -> Value {
    if file.ends_with("pyproject.toml") {
        files::toml(file)["tool"]["ruff"].clone()
    } else if file.is_file() {
        files::toml(file)
    } else {
        Value::Null
    }
}

/// `E` selects `E711` but not `EM101`. Only `PL` covers several prefixes.
fn selects(selector: &str, rule: &str) -> bool {
    let letters = |code: &str| code.chars().take_while(char::is_ascii_alphabetic).count();
    selector == ALL
        || rule.starts_with(selector) && (selector == "PL" || letters(selector) == letters(rule))
}
