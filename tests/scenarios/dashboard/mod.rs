//! The dashboard in a real browser, and its API and metrics over HTTP.

mod access;
mod api;
mod in_a_browser;

use crate::harness::*;

const TOKEN: &str = "a-token-for-the-dashboard";

/// The rest of the line on which the process says these words.
fn said_after(process: &Process, words: &str) -> String {
    eventually(|| {
        let said = process.stderr();
        let line = said.split_once(words).and_then(|(_, rest)| rest.split_once('\n'));
        line.map(|(rest, _)| rest.to_owned()).ok_or(said.clone())
    })
}

/// Where the `run --watch` that was started last serves its dashboard.
fn watch_url(env: &TestEnv) -> String {
    said_after(env.processes.last().unwrap(), "dashboard is at ")
}

/// The link that the process which was started last has printed.
fn link(env: &TestEnv) -> String {
    said_after(env.processes.last().unwrap(), "signs you in, once: ")
}

fn made_token(env: &TestEnv) -> String {
    std::fs::read_to_string(env.path("home/dashboard-token")).unwrap().trim().to_owned()
}
