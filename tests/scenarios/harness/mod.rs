//! A repository, a scripted model and a hedgerow, set up so that a scenario takes ten lines.

mod env;
mod process;
mod project;
mod repo;
mod script;
mod usage;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, Instant};

pub use env::{Deployment, TestEnv};
pub use hedgerow_testkit::model::{Answer, ModelRequest};
pub use hedgerow_testkit::{http_client, runtime};
pub use process::{CliOutput, Process};
pub use project::*;
pub use repo::Repo;
pub use script::*;
pub use serde_json::{Value, json};
pub use usage::{cpu_time, own_cpu_time, resident_megabytes};

/// Runs each scenario in one process on SQLite, and as four workers on PostgreSQL and RabbitMQ.
/// The two module names may be given: only `tests/run all` runs a module named `again_*`.
macro_rules! in_both_deployments {
    ($($scenario:ident),* $(,)?) => {
        in_both_deployments!(embedded, fleet: $($scenario),*);
    };
    ($embedded:ident, $fleet:ident: $($scenario:ident),* $(,)?) => {
        mod $embedded {
            $(#[test]
            fn $scenario() {
                super::$scenario(crate::harness::Deployment::Embedded);
            })*
        }
        mod $fleet {
            $(#[test]
            fn $scenario() {
                super::$scenario(crate::harness::Deployment::Fleet);
            })*
        }
    };
}

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_hedgerow");

/// Only a broken scenario waits this long. The slowest compiles Go's standard library, which takes
/// minutes on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(450);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Calls `poll` until it returns `Ok`. After [`TIMEOUT`], panics with its last error.
#[track_caller]
pub fn eventually<T>(mut poll: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        let polled = Instant::now();
        match poll() {
            Ok(found) => return found,
            Err(error) if start.elapsed() > TIMEOUT => panic!("gave up waiting: {error}"),
            // Most polls start a program, so back off to leave CPU time for the work being awaited.
            Err(_) => std::thread::sleep(
                (10 * polled.elapsed()).clamp(MAX_POLL_INTERVAL / 10, MAX_POLL_INTERVAL),
            ),
        }
    }
}

/// Waits until `condition` is true. `what` describes it, for the failure message.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(|| condition().then_some(()).ok_or_else(|| what.to_owned()));
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "{expected:?} is missing from:\n{text}");
}

/// The value of `HEDGEROW_TEST_NAME`.
pub fn test_variable<T: FromStr>(name: &str, default: T) -> T {
    let name = format!("HEDGEROW_TEST_{name}");
    let Ok(text) = std::env::var(&name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text:?}"))
}

/// The comments on the pull request of a task from `show --json`.
pub fn comments(task: &Value) -> Vec<&str> {
    let comments = task["pr"]["comments"].as_array().into_iter().flatten();
    comments.map(|comment| comment.as_str().unwrap()).collect()
}

/// Writes an executable file, and the folders above it.
pub fn write_script(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}
