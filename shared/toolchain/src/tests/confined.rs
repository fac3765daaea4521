//! The same tools in the sandbox, at every level that this machine gives.

use hedgerow_sandbox::{Confinement, Level, Runner, Sandbox};

use super::{Fixture, linter, places};
use crate::{Failure, Project, Recipe};

const LEVELS: [Level; 3] = [Level::Full, Level::Namespaces, Level::Landlock];

fn confined(fixture: &Fixture, level: Level, recipe: Recipe) -> Project {
    let cache = fixture.root.path().join("cache");
    std::fs::create_dir_all(&cache).unwrap();
    let write = vec![fixture.dir.clone(), cache.clone()];
    let sandbox = Sandbox::probe().unwrap().at_most(level);
    let runner = Runner::default().confined(&sandbox, Confinement { write, ..Default::default() });
    Project::new(runner.unwrap(), &fixture.dir, cache, recipe)
}

#[tokio::test]
async fn cargo_and_clippy_work_and_stay_warm() {
    for level in LEVELS {
        let fixture = Fixture::new(&[
            ("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n[lib]\ndoctest = false"),
            ("src/lib.rs", "pub fn a() -> u8 { return 1; }"),
        ]);
        for is_first in [true, false] {
            let project = confined(&fixture, level, Recipe::default());
            project.setup().await.unwrap();
            let report = project.check().await.unwrap();
            assert!(report.passed(), "{report}");
            assert_eq!(report.results[0].output.contains("Compiling"), is_first);
        }
        let project = confined(&fixture, level, Recipe::default());
        let findings = linter("clippy").find(&project).await.unwrap();
        assert_eq!(places(&findings), ["src/lib.rs:1 clippy::needless_return"]);
    }
}

#[tokio::test]
async fn python_and_ruff_work() {
    for level in LEVELS {
        let test = "import os, unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";
        let fixture = Fixture::new(&[("test_a.py", test), ("ruff.toml", "lint.select = ['F']")]);
        let project = confined(&fixture, level, Recipe::default());
        project.setup().await.unwrap();
        let report = project.check().await.unwrap();
        assert!(report.passed() && report.results[0].output.contains("Ran 1 test"), "{report}");
        let findings = linter("ruff").find(&project).await.unwrap();
        assert_eq!(places(&findings), ["test_a.py:1 F401"]);
    }
}

#[tokio::test]
async fn a_link_planted_in_the_cache_does_not_lead_setup_outside() {
    let fixture = Fixture::new(&[("Cargo.toml", ""), ("../outside", "mine")]);
    let setup = Some(vec!["ln -sf ../../outside $CARGO_HOME/config.toml".to_owned()]);
    let project = confined(&fixture, Level::Landlock, Recipe { setup, ..Recipe::default() });
    project.setup().await.unwrap();
    assert_eq!(fixture.read("../cache/cargo/config.toml"), "mine");
    project.setup().await.unwrap();
    assert_eq!(fixture.read("../outside"), "mine");
}

#[tokio::test]
async fn services_run_beside_the_checks_until_they_are_dropped() {
    let fixture = Fixture::new(&[]);
    let checks = Some(vec!["until [ -e up ]; do sleep 0.01; done; ! flock -n lock true".into()]);
    let project = confined(&fixture, Level::Full, Recipe { checks, ..Recipe::default() });
    let lines = ["flock lock sh -c 'touch up; sleep 600'".to_owned()];
    let mut services = project.start_services(&lines).await.unwrap();
    assert!(project.check().await.unwrap().passed());
    services.ensure_running().unwrap();
    drop(services);
    let freed = project.runner().run(project.command("flock -w 60 lock true")).await;
    assert!(freed.unwrap().success());
}

#[tokio::test]
async fn a_service_that_ends_is_reported_with_its_output() {
    let fixture = Fixture::new(&[]);
    let project = confined(&fixture, Level::Full, Recipe::default());
    let failure = match project.start_services(&["echo no room; exit 3".to_owned()]).await {
        Err(failure) => failure,
        Ok(mut services) => loop {
            match services.ensure_running() {
                Err(failure) => break failure,
                Ok(()) => tokio::time::sleep(std::time::Duration::from_millis(10)).await,
            }
        },
    };
    assert!(matches!(failure, Failure::Service(_)));
    let text = failure.to_string();
    assert!(text.contains("exit code 3") && text.ends_with("\nno room"), "{text}");
}
