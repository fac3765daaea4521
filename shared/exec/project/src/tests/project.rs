use std::path::Path;

use hedgerow_plan::ConfiguredCommands;
use hedgerow_sandbox::Runner;

use crate::testing::{Fixture, check, lines, set_up};
use crate::{ProjectError, is_build_product, is_scratch_file};

const TEST: &str = "import unittest, answer\nclass T(unittest.TestCase):\n    \
    def test_it(self):\n        self.assertEqual(answer.VALUE, 1)\n";

#[tokio::test]
async fn a_check_that_fails_says_why_and_needs_no_setup_without_a_manifest() {
    let fixture = Fixture::new(&[("script.py", "")]);
    let checks = Some(lines(&["echo quiet", "echo broken; exit 3"]));
    let settings = ConfiguredCommands { checks, ..ConfiguredCommands::default() };
    let project = fixture.planned(Runner::default(), settings).await;
    set_up(&project).await;
    let expected = "`echo quiet` passed\n`echo broken; exit 3` failed (exit code 3):\nbroken";
    assert_eq!(check(&project).await.to_string(), expected);
    assert!(!project.folders.environments().exists());
}

#[tokio::test]
async fn setup_and_format_run_with_a_private_home_and_report_failure() {
    let fixture = Fixture::new(&[]);
    let (setup, format) = (Some(lines(&["touch ~/a $TMPDIR/b"])), lines(&["false"]));
    let settings = ConfiguredCommands { setup, format, checks: Some(lines(&["true"])) };
    let project = fixture.planned(Runner::default(), settings).await;
    set_up(&project).await;
    assert!(
        project.folders.cache.join("home/a").exists() && project.folders.tmp.join("b").exists()
    );
    assert!(
        matches!(project.format().await, Err(ProjectError::Command(it)) if it.command == "false")
    );
}

#[tokio::test]
async fn plain_scripts_are_tested_as_they_now_are_wherever_the_tests_live() {
    for test in ["test_a.py", "tests/test_a.py", "my tests/unit/a_test.py", "pkg/test_a.py"] {
        let fixture =
            Fixture::new(&[("answer.py", "VALUE = 1"), ("pkg/__init__.py", ""), (test, TEST)]);
        let project = fixture.planned(Runner::default(), ConfiguredCommands::default()).await;
        set_up(&project).await;
        let report = check(&project).await;
        assert!(report.passed() && report.counts().passed == 1, "{test}: {report}");
        fixture.write("answer.py", "VALUE = 2");
        let summary = check(&project).await.summary();
        assert!(summary.contains("test_it fails") && summary.contains("2 != 1"), "{summary}");
        assert!(!fixture.dir.join("__pycache__").exists());
    }
}

#[test]
fn backups_and_an_agents_own_files_are_told_from_a_projects() {
    for path in ["a.py.bak", "src/a.rs.orig", "a.c~", ".aider.chat.history.md", ".aider.cache/x"] {
        assert!(is_scratch_file(Path::new(path)), "{path}");
    }
    for path in ["bak.py", "origin.rs", "tests/fixtures/merge.orig", "docs/aider.md"] {
        assert!(!is_scratch_file(Path::new(path)), "{path}");
    }
}

#[test]
fn build_products_are_told_from_source_with_similar_names() {
    let products = "a/__pycache__/a.pyc target/debug/x crates/a/target/debug/a target/a-1.0.jar \
        target/wasm32-wasip1/release/a.wasm target/classes/A.class src/a.egg-info/PKG-INFO \
        .coverage web/node_modules/a/b.js";
    for path in products.split(' ') {
        assert!(is_build_product(Path::new(path)), "{path}");
    }
    let sources = "src/target/mod.rs src/target/debug/mod.rs target/arm/cpu.c target/arm/debug/a.c \
        target/__init__.py .coveragerc target.py Cargo.lock";
    for path in sources.split(' ') {
        assert!(!is_build_product(Path::new(path)), "{path}");
    }
}
