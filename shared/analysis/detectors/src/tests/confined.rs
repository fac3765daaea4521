//! The linters in the sandbox, at every level that this machine gives.

use hedgerow_plan::ConfiguredCommands;
use hedgerow_project::testing::{Fixture, check, confined, set_up};
use hedgerow_sandbox::SandboxLevel;

use super::{linter, places};

const LEVELS: [SandboxLevel; 3] =
    [SandboxLevel::Full, SandboxLevel::Namespaces, SandboxLevel::Landlock];

#[tokio::test]
async fn cargo_and_clippy_work_and_the_checks_compile_nothing_after_setup() {
    for level in LEVELS {
        let fixture = Fixture::new(&[
            ("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n[lib]\ndoctest = false"),
            ("src/lib.rs", "pub fn a() -> u8 { return 1; }\n#[test]\nfn it_works() {}"),
        ]);
        let project = confined(&fixture, level, ConfiguredCommands::default()).await;
        set_up(&project).await;
        let report = check(&project).await;
        assert!(report.passed() && report.counts().passed == 1, "{report}");
        assert!(!report.results[0].output.contains("Compiling"), "{}", report.results[0].output);
        let findings = linter("clippy").find(&project).await.unwrap();
        assert_eq!(places(&findings), ["src/lib.rs:1 clippy::needless_return"]);
    }
}

#[tokio::test]
async fn python_and_ruff_work() {
    for level in LEVELS {
        let test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";
        let fixture = Fixture::new(&[("test_a.py", test), ("a.py", "import os\n")]);
        let project = confined(&fixture, level, ConfiguredCommands::default()).await;
        set_up(&project).await;
        let report = check(&project).await;
        assert!(report.passed() && report.counts().passed == 1, "{report}");
        let findings = linter("ruff").find(&project).await.unwrap();
        assert_eq!(places(&findings), ["a.py:1 F401"]);
    }
}
