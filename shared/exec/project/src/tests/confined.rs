//! Setup and services in the sandbox.

use hedgerow_plan::ConfiguredCommands;
use hedgerow_sandbox::SandboxLevel;

use crate::ProjectError;
use crate::testing::{Fixture, check, confined, lines, set_up};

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
