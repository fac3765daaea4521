//! The dashboard in a real browser, and its API and metrics over HTTP.

mod access;
mod api;
mod evidence;
mod in_a_browser;
mod inbox;

use crate::harness::*;

const TOKEN: &str = "a-token-for-the-dashboard";

/// Where the `run --watch` that was started last serves its dashboard.
fn watch_url(env: &TestEnv) -> String {
    env.processes.last().unwrap().wait_for_line("dashboard is at ")
}

/// The sign-in link that the most recent process printed.
fn link(env: &TestEnv) -> String {
    env.processes.last().unwrap().wait_for_line("signs you in, once: ")
}

fn generated_token(env: &TestEnv) -> String {
    std::fs::read_to_string(env.path("home/dashboard-token")).unwrap().trim().to_owned()
}
