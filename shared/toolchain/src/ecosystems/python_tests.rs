//! Finds a Python project's tests, and the commands that run them all.

use std::collections::BTreeSet;
use std::path::Path;

use super::quote;
use crate::files;

/// Both runners exit with 5 when they find no tests.
const OR_NO_TESTS: &str = "|| [ $? -eq 5 ]";

/// pytest passes over a `tests.py` unless it is named. Where that is the whole suite, the check
/// would prove nothing.
pub(super) fn pytest_check(dir: &Path) -> String {
    let stem = |file: &Path| file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let is_collected = |stem: String| stem.starts_with("test_") || stem.ends_with("_test");
    let mut named = BTreeSet::new();
    if !files::python_files(dir).any(|file| is_collected(stem(&file))) {
        let suites = files::python_files(dir).filter(|file| {
            ["test", "tests"].contains(&stem(file).as_str())
                && files::text(&dir.join(file)).contains("def test")
        });
        named.extend(suites.map(|file| format!(" {}", quote(&format!("./{}", file.display())))));
    }
    format!("python3 -m pytest -q{} {OR_NO_TESTS}", String::from_iter(named))
}

/// Whether there are tests that unittest would pass over in silence, or fail to import.
pub(super) fn need_pytest(dir: &Path) -> bool {
    let signs = ["def test", "async def test", "import pytest", "from pytest"];
    files::python_files(dir).any(|file| {
        let is_for_pytest = || {
            let text = files::text(&dir.join(&file));
            text.lines().any(|line| {
                signs.iter().any(|sign| line.starts_with(sign))
                    || line.starts_with("class Test") && !line.contains('(')
            })
        };
        file.ends_with("conftest.py") || pattern(&file).is_some() && is_for_pytest()
    })
}

pub(super) fn is_unittest(dir: &Path, file: &Path) -> bool {
    pattern(file).is_some() && files::text(&dir.join(file)).contains("unittest")
}

/// Discovery descends only into packages, so each other folder of tests needs its own command.
pub(super) fn unittest_checks(dir: &Path) -> Vec<String> {
    let mut searches = BTreeSet::new();
    for file in files::python_files(dir) {
        let Some(pattern) = pattern(&file) else { continue };
        let mut folders = file.ancestors().skip(1);
        let start = folders.find(|folder| !dir.join(folder).join("__init__.py").is_file());
        let start = match start.map(Path::to_string_lossy) {
            Some(start) if !start.is_empty() => format!(" -s {}", quote(&start)),
            _ => String::new(),
        };
        searches.insert(format!("{start}{pattern}"));
    }
    if searches.is_empty() {
        searches.insert(String::new());
    }
    let check = |search| format!("python3 -m unittest discover{search} {OR_NO_TESTS}");
    searches.into_iter().map(check).collect()
}

/// For a file of tests, the option that makes discovery match its name.
fn pattern(file: &Path) -> Option<&'static str> {
    let name = file.file_stem()?.to_str()?;
    name.starts_with("test").then_some("").or(name.ends_with("_test").then_some(" -p '*_test.py'"))
}
