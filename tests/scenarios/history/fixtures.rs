//! Histories that earlier versions wrote, which every later one must read to the same states.

use std::path::{Path, PathBuf};

use super::every_version;
use crate::harness::*;

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures")
}

/// The task's JSON at each version that changed it.
pub fn states(env: &TestEnv) -> Vec<Value> {
    let mut states: Vec<_> = every_version(env).into_iter().map(|(view, _)| view).collect();
    states.dedup_by(|next, last| next["task"] == last["task"]);
    states
}

/// Whether `now` has every field of `frozen`, unchanged. It may have more.
fn includes(now: &Value, frozen: &Value) -> bool {
    match frozen.as_object() {
        Some(fields) => fields.iter().all(|(key, value)| includes(&now[key], value)),
        None => now == frozen,
    }
}

fn opened(fixture: &Path) -> TestEnv {
    let env = TestEnv::empty(Deployment::Embedded);
    if fixture.extension().unwrap() == "db" {
        std::fs::create_dir(env.path("home")).unwrap();
        std::fs::copy(fixture, env.path("home/hedgerow.db")).unwrap();
    } else {
        env.cli(&["import", fixture.to_str().unwrap()]).exits(0);
    }
    env
}

#[test]
fn every_fixture_opens_verifies_and_replays_to_its_frozen_states() {
    let files = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let is_fixture =
        |path: &PathBuf| path.extension().is_some_and(|it| it == "jsonl" || it == "db");
    let fixtures: Vec<_> = files.filter(is_fixture).collect();
    assert!(fixtures.len() >= 12, "a fixture is never removed");
    for fixture in fixtures {
        let env = opened(&fixture);
        env.cli(&["verify"]).exits(0);
        let versions = every_version(&env);
        let frozen = std::fs::read_to_string(fixture.with_extension("states")).unwrap();
        let frozen: Vec<Value> = frozen.lines().map(|line| line.parse().unwrap()).collect();
        let mut ahead = frozen.iter().peekable();
        let mut expected = &Value::Null;
        for (now, _) in &versions {
            expected = ahead.next_if(|next| next["after"] == now["after"]).unwrap_or(expected);
            assert!(includes(&now["task"], &expected["task"]), "{fixture:?}:\n{now}\n{expected}");
        }
        assert_eq!(ahead.next(), None, "{fixture:?} ends early");

        let name = expected["task"]["name"].as_str().unwrap();
        assert_eq!(env.task(name)["state"], expected["task"]["state"], "{fixture:?}");
        env.cli(&["log", name, "--full"]).exits(0);
        env.cli(&["rebuild"]).exits(0);
    }
}

#[test]
fn a_rerun_says_that_it_skips_an_external_agents_turns() {
    let env = opened(&folder().join("engine-program.jsonl"));
    let printed = env.cli(&["replay", "fix-add", "--rerun"]).exits(0).stdout;
    assert_mentions(printed, "an external agent made them");
}
