//! The minimum Python version that a project supports.

use std::path::Path;

use hedgerow_syntax::{Language, parse, walk};
use pep440_rs::{Operator, VersionSpecifier};
use serde_json::Value;

use super::uses::string_in;
use crate::files::up_to_root;
use crate::{files, text_of};

const CLASSIFIER: &str = "Programming Language :: Python ::";
const OLDEST_TARGET: PythonVersion = PythonVersion(3, 7);
/// Rules that ask for newer syntax or libraries.
const MODERNIZING: [&str; 4] = ["UP", "FURB", "PTH", "FA"];
/// The linters whose fixes suit any Python: Pyflakes, pycodestyle and isort.
const FOR_ANY_VERSION: [&str; 4] = ["F", "E", "W", "I"];
/// It reports Python 2's builtins, such as `unicode`.
const UNDEFINED_NAME: &str = "F821";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PythonVersion(u64, u64);

impl PythonVersion {
    /// The lowest version declared in the nearest folder that declares any.
    pub(super) fn minimum(root: &Path, folder: &Path) -> Option<Self> {
        up_to_root(root, folder).find_map(|folder| {
            let texts = [pyproject(folder), setup_cfg(folder), setup_py(folder)].concat();
            texts.iter().filter_map(|text| Self::declared_by(text)).min()
        })
    }

    /// The nearest value of ruff's `--target-version`.
    pub(super) fn target(self) -> String {
        let Self(major, minor) = self.max(OLDEST_TARGET);
        format!("py{major}{minor}")
    }

    /// Whether a rule applies to this version, which may be older than any that ruff knows.
    pub(super) fn can_follow(self, rule: &str) -> bool {
        (self >= OLDEST_TARGET || !MODERNIZING.contains(&linter_of(rule)))
            && (self.0 >= 3 || rule != UNDEFINED_NAME)
    }

    pub(super) fn can_take_fix(self, rule: &str) -> bool {
        self >= OLDEST_TARGET || FOR_ANY_VERSION.contains(&linter_of(rule))
    }

    /// Parses a classifier, or a PEP 440 or Poetry range.
    fn declared_by(text: &str) -> Option<Self> {
        if let Some(version) = text.trim().strip_prefix(CLASSIFIER) {
            // A bare "3" gives no minimum version.
            let (major, minor) = version.trim().split_once('.')?;
            return Some(Self(major.parse().ok()?, minor.parse().ok()?));
        }
        let bounds = |range: &str| range.split(',').filter_map(Self::lower_bound).max();
        text.split('|').filter_map(bounds).min()
    }

    fn lower_bound(clause: &str) -> Option<Self> {
        // Poetry also has `^3.8`, `~3.8` and `3.8.*`, and may put a space for a comma.
        let clause = clause.trim().replace(".*", "");
        let clause = clause.split(" <").next()?.trim_start_matches(['^', '~', '=', ' ']);
        let operator = if clause.starts_with(|c: char| c.is_ascii_digit()) { ">=" } else { "" };
        let specifier: VersionSpecifier = format!("{operator}{clause}").parse().ok()?;
        let release = specifier.version().release();
        matches!(specifier.operator(), Operator::GreaterThan | Operator::GreaterThanEqual)
            .then_some(Self(*release.first()?, release.get(1).copied().unwrap_or(0)))
    }
}

fn linter_of(rule: &str) -> &str {
    rule.trim_end_matches(|c: char| c.is_ascii_digit())
}

fn pyproject(folder: &Path) -> Vec<String> {
    let file = files::toml(&folder.join("pyproject.toml"));
    let (project, poetry) = (&file["project"], &file["tool"]["poetry"]);
    let ranges = [&project["requires-python"], &poetry["dependencies"]["python"]];
    let classifiers = [project, poetry].map(|table| table["classifiers"].as_array());
    let values = classifiers.into_iter().flatten().flatten().chain(ranges);
    values.filter_map(Value::as_str).map(str::to_owned).collect()
}

fn setup_cfg(folder: &Path) -> Vec<String> {
    let file = files::ini(&folder.join("setup.cfg"));
    let keys = ["python-requires", "classifiers", "classifier"];
    let values =
        ["options", "metadata"].map(|table| keys.map(|key| files::ini_lines(&file, table, key)));
    values.into_iter().flatten().flatten().map(str::to_owned).collect()
}

/// The classifiers in `setup.py`, and the strings that it gives as `python_requires`, directly or
/// through a variable.
fn setup_py(folder: &Path) -> Vec<String> {
    let source = files::text(&folder.join("setup.py"));
    let Some(tree) = parse(Language::Python, &source) else { return Vec::new() };
    let bindings = walk(tree.root_node()).filter_map(|node| {
        let (name, value) = match node.kind() {
            "keyword_argument" => ("name", "value"),
            "pair" => ("key", "value"),
            "assignment" => ("left", "right"),
            _ => return None,
        };
        let name = node.child_by_field_name(name)?;
        let name = string_in(name, &source).unwrap_or_else(|| text_of(name, &source));
        Some((name, node.child_by_field_name(value)?))
    });
    let bindings: Vec<_> = bindings.collect();
    let values_of = |name| bindings.iter().filter(move |it| it.0 == name).map(|it| it.1);
    let ranges = values_of("python_requires")
        .flat_map(|value| values_of(text_of(value, &source)).chain([value]))
        .flat_map(walk)
        .filter_map(|node| string_in(node, &source));
    let strings = walk(tree.root_node()).filter_map(|node| string_in(node, &source));
    let classifiers = strings.flat_map(str::lines).filter(|line| line.contains(CLASSIFIER));
    ranges.chain(classifiers).map(str::to_owned).collect()
}
