//! Which of ruff's reports count. Its default rules grow with its version, and take in matters of
//! taste such as the order of imports, so a project is held only to those that it chose.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use hedgerow_smells::is_product_code;
use hedgerow_syntax::{Language, parse, walk};
use serde_json::Value;

use super::linter::{Lint, Source};
use crate::{Finding, Severity, files};

pub(super) const UNUSED_IMPORT: &str = "F401";
/// With the probable bugs, what is asked of a project that chose no rules.
const UNDISPUTED: &[&str] = &[UNUSED_IMPORT, "F811", "W605"];
/// What a project that extends the defaults has accepted, whichever ruff it uses.
const OLD_DEFAULTS: [&str; 4] = ["E4", "E7", "E9", "F"];
/// How a line tells another checker that it is meant.
const WAIVERS: [&str; 3] = ["type: ignore", "pyright: ignore", "pylint: disable"];
/// The selector for every rule.
const ALL: &str = "ALL";

pub(super) fn sift(dir: &Path, sources: &mut Vec<Source<()>>) {
    let mut folders = HashMap::<PathBuf, _>::new();
    for source in sources.iter_mut() {
        let mut chosen = Vec::new();
        for folder in Path::new(&source.path).ancestors().skip(1) {
            let own = folders.entry(dir.join(folder)).or_insert_with_key(|it| selectors(it));
            chosen.extend_from_slice(own);
        }
        sift_file(source, &chosen);
    }
    sources.retain(|source| !source.lints.is_empty());
}

fn sift_file(source: &mut Source<()>, chosen: &[String]) {
    // Tests and examples go wrong on purpose, and import fixtures that look unused.
    let is_product = is_product_code(Path::new(&source.path));
    let text = String::from_utf8_lossy(&source.bytes);
    let lines: Vec<_> = text.lines().collect();
    let is_undisputed = |lint: &Lint<()>| {
        let line = lines.get(lint.start.0.saturating_sub(1)).unwrap_or(&"");
        (lint.severity == Severity::Error || UNDISPUTED.contains(&&*lint.rule))
            && is_product
            && !WAIVERS.iter().any(|waiver| line.contains(waiver))
    };
    let is_import = |lint: &Lint<()>| lint.rule == UNUSED_IMPORT;
    let tried = if source.lints.iter().any(is_import) { tried_lines(&text) } else { Vec::new() };
    let counts = |lint: &Lint<()>| {
        let is_probe = is_import(lint) && tried.iter().any(|it| it.contains(&lint.start.0));
        let is_chosen = chosen.iter().any(|selector| selects(selector, &lint.rule));
        lint.rule == Finding::SKIPPED || !is_probe && (is_chosen || is_undisputed(lint))
    };
    // Ruff fixes a rule throughout a file, and so would change the lines that were spared too.
    let spared = source.lints.extract_if(.., |lint| !counts(lint));
    let unsafe_rules: HashSet<_> =
        spared.filter(|lint| lint.fix.is_some()).map(|lint| lint.rule).collect();
    for lint in source.lints.iter_mut().filter(|lint| unsafe_rules.contains(&lint.rule)) {
        lint.fix = None;
    }
}

/// The bodies of `try` statements. An import in one may be there only to see whether it fails,
/// which ruff allows for under `except ImportError`, but not under a wider `except`.
fn tried_lines(source: &str) -> Vec<RangeInclusive<usize>> {
    let Some(tree) = parse(Language::Python, source) else { return Vec::new() };
    let statements = walk(tree.root_node()).filter(|node| node.kind() == "try_statement");
    let bodies = statements.filter_map(|statement| statement.child_by_field_name("body"));
    bodies.map(|body| body.start_position().row + 1..=body.end_position().row + 1).collect()
}

/// What the settings in a folder ask for, of all that ruff reports.
fn selectors(folder: &Path) -> Vec<String> {
    let read = |name| files::toml(&folder.join(name));
    let settings =
        [read("ruff.toml"), read(".ruff.toml"), read("pyproject.toml")["tool"]["ruff"].clone()];
    let mut selectors = Vec::new();
    for table in settings.iter().flat_map(|table| [table, &table["lint"]]) {
        if !table["select"].is_null() || !table["extend"].is_null() {
            selectors.push(ALL);
        } else if let Some(added) = table["extend-select"].as_array() {
            selectors.extend(added.iter().filter_map(Value::as_str).chain(OLD_DEFAULTS));
        }
    }
    selectors.into_iter().map(str::to_owned).collect()
}

/// `E` takes in `E711` but not `EM101`. `PL` alone stands for several sets of letters.
fn selects(selector: &str, rule: &str) -> bool {
    let letters = |code: &str| code.chars().take_while(char::is_ascii_alphabetic).count();
    selector == ALL
        || rule.starts_with(selector) && (selector == "PL" || letters(selector) == letters(rule))
}
