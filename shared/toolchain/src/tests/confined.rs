//! The same tools in the sandbox, at every level that this machine gives.

use hedgerow_plan::ConfiguredCommands;
use hedgerow_sandbox::{Confinement, Runner, Sandbox, SandboxLevel};

use super::{Fixture, check, lines, linter, places, set_up};
use crate::{Project, ProjectError};

const LEVELS: [SandboxLevel; 3] =
    [SandboxLevel::Full, SandboxLevel::Namespaces, SandboxLevel::Landlock];

async fn confined(fixture: &Fixture, level: SandboxLevel, settings: ConfiguredCommands) -> Project {
    let (write, sandbox) = (fixture.folders().writable(), Sandbox::probe().unwrap().at_most(level));
    let runner = Runner::default().confined(&sandbox, Confinement { write, ..Default::default() });
    fixture.planned(runner.unwrap(), settings).await
}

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

#[tokio::test]
async fn a_link_planted_in_the_cache_does_not_lead_setup_outside() {
    let fixture = Fixture::new(&[("Cargo.toml", ""), ("../outside", "mine")]);
    let setup = Some(lines(&["ln -sf ../../outside $CARGO_HOME/config.toml"]));
    let settings = ConfiguredCommands { setup, ..ConfiguredCommands::default() };
    let project = confined(&fixture, SandboxLevel::Landlock, settings).await;
    set_up(&project).await;
    assert_eq!(fixture.read("../cache/cargo/config.toml"), "mine");
    set_up(&project).await;
    assert_eq!(fixture.read("../outside"), "mine");
}

#[tokio::test]
async fn services_run_beside_the_checks_until_they_are_dropped() {
    let fixture = Fixture::new(&[]);
    let checks = Some(vec!["until [ -e up ]; do sleep 0.01; done; ! flock -n lock true".into()]);
    let project = confined(
        &fixture,
        SandboxLevel::Full,
        ConfiguredCommands { checks, ..ConfiguredCommands::default() },
    )
    .await;
    let lines = lines(&["flock lock sh -c 'touch up; sleep 600'"]);
    let mut services = project.start_services(&lines).await.unwrap();
    assert!(check(&project).await.passed());
    services.ensure_running().unwrap();
    drop(services);
    let freed = project.runner().run(project.command("flock -w 60 lock true")).await;
    assert!(freed.unwrap().success());
}

#[tokio::test]
async fn a_service_that_ends_is_reported_with_its_output() {
    let fixture = Fixture::new(&[]);
    let project = confined(&fixture, SandboxLevel::Full, ConfiguredCommands::default()).await;
    let failure = match project.start_services(&["echo no room; exit 3".to_owned()]).await {
        Err(failure) => failure,
        Ok(mut services) => loop {
            match services.ensure_running() {
                Err(failure) => break failure,
                Ok(()) => tokio::time::sleep(std::time::Duration::from_millis(10)).await,
            }
        },
    };
    assert!(matches!(failure, ProjectError::Service(_)));
    let text = failure.to_string();
    assert!(text.contains("exit code 3") && text.ends_with("\nno room"), "{text}");
}
