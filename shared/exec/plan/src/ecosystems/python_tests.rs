//! Finds a Python project's tests, and the commands that run them all.

use std::collections::BTreeSet;

use hedgerow_formats::{file_name, pattern};

use crate::file_names::is_own;
use crate::repo::{RepoTree, ancestors, join, parent};
use crate::text::{option_args, quote};

const MAX_FILES_READ: usize = 40;

pub(super) fn files<'r>(repo: &'r RepoTree, dir: &str) -> impl Iterator<Item = &'r str> + use<'r> {
    let all: Vec<&'r str> = repo.below(dir).collect();
    all.into_iter().filter(|file| file.ends_with(".py") && is_own(file))
}

pub(super) fn test_files<'r>(
    repo: &'r RepoTree,
    dir: &str,
) -> impl Iterator<Item = &'r str> + use<'r> {
    files(repo, dir).filter(|file| discovery_option(file).is_some())
}

pub(super) fn exist(repo: &RepoTree, dir: &str) -> bool {
    test_files(repo, dir).next().is_some()
        || files(repo, dir).any(|it| it.starts_with("tests/") || it.starts_with("test/"))
}

/// Whether there are tests that unittest would silently skip, or fail to import.
pub(super) fn need_pytest(repo: &RepoTree, dir: &str) -> bool {
    let signs = pattern!(r"(?m)^((async )?def test|import pytest|from pytest|class Test[^(\n]*$)");
    files(repo, dir).any(|file| file_name(file) == "conftest.py")
        || test_files(repo, dir)
            .take(MAX_FILES_READ)
            .any(|file| signs.is_match(&repo.text(dir, file)))
}

pub(super) fn use_unittest(repo: &RepoTree, dir: &str) -> bool {
    test_files(repo, dir).take(MAX_FILES_READ).any(|file| repo.text(dir, file).contains("unittest"))
}

/// pytest runs every kind of test, but is not worth a download where nothing else needs one.
pub(super) fn commands(repo: &RepoTree, dir: &str, with_pytest: bool) -> Vec<String> {
    let settings = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "requirements.txt"];
    if repo.text(dir, "manage.py").contains("django")
        && !settings.iter().any(|it| repo.text(dir, it).contains("pytest"))
    {
        return vec!["python3 manage.py test".to_owned()];
    }
    if with_pytest { vec![pytest(repo, dir)] } else { unittest(repo, dir) }
}

/// pytest ignores `tests.py` unless it is named. If that is the whole suite, no test would run.
fn pytest(repo: &RepoTree, dir: &str) -> String {
    let is_collected =
        |file: &str| file_name(file).starts_with("test_") || file.ends_with("_test.py");
    let mut named = Vec::new();
    if !files(repo, dir).any(is_collected) {
        let suites =
            files(repo, dir).filter(|file| ["test.py", "tests.py"].contains(&file_name(file)));
        let suites =
            suites.take(MAX_FILES_READ).filter(|file| repo.text(dir, file).contains("def test"));
        named.extend(suites.map(|file| format!("./{file}")));
    }
    format!("python3 -m pytest -q{}", option_args("", &named))
}

/// Discovery descends only into packages, so each other folder of tests needs its own command.
fn unittest(repo: &RepoTree, dir: &str) -> Vec<String> {
    let mut searches = BTreeSet::new();
    for file in files(repo, dir) {
        let Some(option) = discovery_option(file) else { continue };
        let start =
            ancestors(parent(file)).find(|folder| !repo.has(&join(dir, folder), "__init__.py"));
        let start = start.filter(|it| *it != crate::ROOT).map(|it| format!(" -s {}", quote(it)));
        searches.insert(format!("{}{option}", start.unwrap_or_default()));
    }
    if searches.is_empty() {
        searches.insert(String::new());
    }
    searches
        .into_iter()
        .take(MAX_FILES_READ)
        .map(|search| format!("python3 -m unittest discover{search}"))
        .collect()
}

/// For a file of tests, the option that makes discovery match its name.
fn discovery_option(file: &str) -> Option<&'static str> {
    let name = file_name(file);
    name.starts_with("test")
        .then_some("")
        .or(name.ends_with("_test.py").then_some(" -p '*_test.py'"))
}
