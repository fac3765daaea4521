//! A repository, a scripted model and a hedgerow, set up so that a scenario takes ten lines.

mod env;
mod outcomes;
mod process;
mod repo;
mod script;

use std::time::{Duration, Instant};

pub use env::{Deployment, TestEnv};
pub use hedgerow_testkit::model::{Answer, ModelRequest};
pub use outcomes::*;
pub use process::{CliOutput, Process};
pub use repo::Repo;
pub use script::*;
pub use serde_json::{Value, json};

/// Runs each scenario in one process on SQLite, and as four workers on PostgreSQL and RabbitMQ.
/// The modules' names may be given, as only `tests/run all` runs one named `again_*`.
macro_rules! in_both_sizes {
    ($($scenario:ident),* $(,)?) => {
        in_both_sizes!(embedded, fleet: $($scenario),*);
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
/// The longest between two looks.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Waits for `look` to find something. Its last complaint explains a failure.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        let looked = Instant::now();
        match look() {
            Ok(found) => return found,
            Err(complaint) if start.elapsed() > TIMEOUT => panic!("gave up waiting: {complaint}"),
            // Most looks start a program, which must not take the cores from what is awaited.
            Err(_) => std::thread::sleep(
                (10 * looked.elapsed()).clamp(MAX_POLL_INTERVAL / 10, MAX_POLL_INTERVAL),
            ),
        }
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| holds().then_some(()).ok_or_else(|| what.to_owned()));
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{words:?} is missing from:\n{text}");
}

pub fn comments(task: &Value) -> Vec<&str> {
    let comments = task["pr"]["comments"].as_array().into_iter().flatten();
    comments.map(|comment| comment.as_str().unwrap()).collect()
}
