use std::path::Path;

use super::Fixture;
use crate::{Failure, Recipe, is_build_product, linters_for, linters_in};

const TEST: &str = "import unittest, answer\nclass T(unittest.TestCase):\n    \
    def test_it(self):\n        self.assertEqual(answer.VALUE, 1)\n";

fn lines(lines: &[&str]) -> Vec<String> {
    lines.iter().map(ToString::to_string).collect()
}

#[tokio::test]
async fn checks_stop_at_the_first_failure_and_say_why() {
    let fixture = Fixture::new(&[("script.py", "")]);
    let checks = Some(lines(&["echo quiet", "echo broken; exit 3", "touch ran"]));
    let project = fixture.project(Recipe { checks, ..Recipe::default() });
    project.setup().await.unwrap();
    let report = project.check().await.unwrap();
    assert!(!report.passed());
    let expected = "`echo quiet` passed\n`echo broken; exit 3` failed (exit code 3):\nbroken";
    assert_eq!(report.to_string(), expected);
    assert!(!fixture.dir.join("ran").exists());
    assert!(!project.cache().join("venv").exists(), "with no manifest, there is no setup");
}

#[tokio::test]
async fn setup_and_format_run_with_a_private_home_and_report_failure() {
    let fixture = Fixture::new(&[]);
    let setup = Some(lines(&["touch ~/a $TMPDIR/b"]));
    let project = fixture.project(Recipe { setup, format: lines(&["false"]), ..Recipe::default() });
    project.setup().await.unwrap();
    assert!(project.cache().join("home/a").exists() && project.cache().join("tmp/b").exists());
    assert!(matches!(project.format().await, Err(Failure::Command(it)) if it.command == "false"));
}

#[tokio::test]
async fn plain_scripts_are_tested_as_they_now_are_wherever_the_tests_live() {
    for test in ["test_a.py", "tests/test_a.py", "my tests/unit/a_test.py", "pkg/test_a.py"] {
        let fixture =
            Fixture::new(&[("answer.py", "VALUE = 1"), ("pkg/__init__.py", ""), (test, TEST)]);
        let project = fixture.project(Recipe::default());
        project.setup().await.unwrap();
        assert!(project.check().await.unwrap().passed(), "{test}");
        fixture.write("answer.py", "VALUE = 2");
        assert!(project.check().await.unwrap().to_string().contains("2 != 1"), "{test}");
        assert!(!fixture.dir.join("__pycache__").exists());
    }
}

#[tokio::test]
async fn an_environment_is_kept_until_a_manifest_changes() {
    let fixture = Fixture::new(&[("a.py", ""), ("pyproject.toml", "[tool.a]")]);
    let project = fixture.project(Recipe::default());
    project.setup().await.unwrap();
    assert!(project.check().await.unwrap().passed(), "having no tests is not a failure");
    let witness = project.cache().join("venv/witness");
    std::fs::write(&witness, "").unwrap();
    project.setup().await.unwrap();
    assert!(witness.exists());
    fixture.write("pyproject.toml", "[tool.b]");
    project.setup().await.unwrap();
    assert!(!witness.exists());
}

#[test]
fn every_ecosystem_in_a_repository_is_checked() {
    let fixture = Fixture::new(&[
        ("Cargo.toml", ""),
        ("go.mod", ""),
        ("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}"),
        ("test_a.py", "import unittest\ndef test_a(): pass"),
    ]);
    let pytest = "python3 -m pytest -q || [ $? -eq 5 ]";
    assert_eq!(
        fixture.project(Recipe::default()).checks(),
        ["cargo test --workspace", "go test ./...", "npm test", pytest]
    );
    assert_eq!(linters_in(&fixture.dir), ["clippy", "ruff"]);
}

#[test]
fn a_suite_that_pytest_would_pass_over_is_named() {
    let checks = |files: &[_]| Fixture::new(files).project(Recipe::default()).checks().concat();
    let files =
        [("requirements.txt", "six"), ("tests.py", "def test_a(): pass"), ("test_b.py", "")];
    assert_eq!(checks(&files[..2]), "python3 -m pytest -q ./tests.py || [ $? -eq 5 ]");
    assert_eq!(checks(&files), "python3 -m pytest -q || [ $? -eq 5 ]");
}

#[test]
fn only_a_projects_own_files_call_for_a_linter() {
    let others = ["vendor/a/Cargo.toml", ".github/release.py", "vendor/a/b.py", "main.go"];
    assert_eq!(linters_for(&others), Vec::<&str>::new());
    assert_eq!(linters_for(&["tools/release.py"]), ["ruff"]);
}

#[test]
fn build_products_are_told_from_source_with_similar_names() {
    let products = "a/__pycache__/a.pyc target/debug/x crates/a/target/debug/a target/a-1.0.jar \
        target/wasm32-wasip1/release/a.wasm target/classes/A.class src/a.egg-info/PKG-INFO \
        .coverage web/node_modules/a/b.js Cargo.lock";
    for path in products.split(' ') {
        assert!(is_build_product(Path::new(path)), "{path}");
    }
    let sources = "src/target/mod.rs src/target/debug/mod.rs target/arm/cpu.c target/arm/debug/a.c \
        target/__init__.py .coveragerc target.py";
    for path in sources.split(' ') {
        assert!(!is_build_product(Path::new(path)), "{path}");
    }
}

#[tokio::test]
async fn what_an_install_writes_into_a_checkout_is_in_the_next_one_too() {
    let fixture = Fixture::new(&[("setup.py", ""), ("a.egg-info/PKG-INFO", "committed")]);
    let project = fixture.project(Recipe::default());
    // Real pip needs an index. `python3 -m` looks in the checkout first, and finds these.
    fixture.write("pip.py", "import sys\nif '-e' in sys.argv: open('version.py', 'w'); open('a.egg-info/PKG-INFO', 'w')");
    fixture.write(
        "venv.py",
        "import os, sys\nos.makedirs(sys.argv[1] + '/bin')\n\
         os.symlink(sys.executable, sys.argv[1] + '/bin/python3')",
    );
    project.setup().await.unwrap();
    project.setup().await.unwrap();
    std::fs::remove_file(fixture.dir.join("version.py")).unwrap();
    project.setup().await.unwrap();
    assert!(fixture.dir.join("version.py").exists());
    assert_eq!(fixture.read("a.egg-info/PKG-INFO"), "committed");
}

#[tokio::test]
async fn a_named_pipe_among_a_packages_metadata_does_not_hold_setup_up() {
    let fixture = Fixture::new(&[("a.py", ""), ("a.egg-info/PKG-INFO", "committed")]);
    let project = fixture.project(Recipe::default());
    let made = project.runner().run(project.command("mkfifo a.egg-info/pipe")).await;
    assert!(made.unwrap().success());
    project.setup().await.unwrap();
    assert!(project.cache().join("venv/bin/python3").exists());
}

#[test]
fn manifests_are_told_from_source_and_from_installed_packages() {
    for path in ["Cargo.lock", "a/Cargo.toml", "requirements/dev.txt", "go.sum", "package.json"] {
        assert!(crate::is_manifest(Path::new(path)), "{path}");
    }
    for path in ["src/main.rs", "notes.txt", "node_modules/a/package.json", ""] {
        assert!(!crate::is_manifest(Path::new(path)), "{path}");
    }
}
