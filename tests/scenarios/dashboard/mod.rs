//! The dashboard in a real browser, and its API and metrics over HTTP.

mod api;
mod in_a_browser;

use crate::harness::*;

const TOKEN: &str = "a-token-for-the-dashboard";

/// Where the `run --watch` that was started last serves its dashboard.
fn watch_url(garden: &Garden) -> String {
    eventually(|| {
        let said = garden.processes.last().unwrap().stderr();
        let line = said.split_once("dashboard is at ").and_then(|(_, rest)| rest.split_once('\n'));
        line.map(|(url, _)| url.to_owned()).ok_or(said.clone())
    })
}
