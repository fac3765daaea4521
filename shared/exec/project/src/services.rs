//! Programs that run beside the checks, such as a test database.

use std::time::Duration;

use hedgerow_sandbox::{CommandOutput, RunError};
use tokio::task::JoinSet;

use crate::{CheckResult, Project, ProjectError};

/// How long to watch for a service that exits at once. Checks wait for readiness themselves.
const STARTUP_WATCH: Duration = Duration::from_secs(1);

/// Running services. Dropping this kills them, with all that they started.
#[must_use = "the services stop when this is dropped"]
#[derive(Debug, Default)]
pub struct RunningServices {
    running: JoinSet<ProjectError>,
}

impl Project {
    /// Starts each shell line where the checks run, on the same network, and fails if one ends
    /// within a second. A service has to stay in the foreground.
    pub async fn start_services(&self, lines: &[String]) -> Result<RunningServices, ProjectError> {
        let mut services = RunningServices::default();
        for line in lines {
            let (runner, command) = (self.runner().clone(), self.command(line));
            let line = line.clone();
            let run = async move { ended(&line, runner.run(command.timeout(Duration::MAX)).await) };
            services.running.spawn(run);
        }
        match tokio::time::timeout(STARTUP_WATCH, services.running.join_next()).await {
            Ok(Some(Ok(failure))) => Err(failure),
            _ => Ok(services),
        }
    }
}

impl RunningServices {
    /// Unlike dropping, this waits until they have been killed.
    pub async fn stop(mut self) {
        self.running.shutdown().await;
    }

    /// Reports a service that has ended since it was started, which may be why a check failed.
    pub fn ensure_running(&mut self) -> Result<(), ProjectError> {
        self.running.try_join_next().and_then(Result::ok).map_or(Ok(()), Err)
    }
}

fn ended(line: &str, result: Result<CommandOutput, RunError>) -> ProjectError {
    result.map_or_else(ProjectError::Run, |output| {
        ProjectError::Service(CheckResult::new(line, &output).into())
    })
}
