//! A task's history: showing it, replaying it, and moving it to another store.

mod export_and_import;
mod fixtures;
mod freeze;

use hedgerow_domain::Stream;
use hedgerow_store::{Store, StoreLocation};
use hedgerow_views::view::TaskView;

use crate::harness::*;

/// Action review blocks this command, as the file is protected.
const FORBIDDEN: &str = "echo 'checks = []' > hedgerow.toml";

/// Writes the export to a file, and returns its path.
fn export(env: &TestEnv, task: &[&str]) -> String {
    let file = env.path("export.jsonl");
    std::fs::write(&file, env.cli(&[&["export"], task].concat()).exits(0).stdout).unwrap();
    file.display().to_string()
}

/// Each task after each of its events, as JSON and as its full state.
fn every_version(env: &TestEnv) -> Vec<(Value, hedgerow_domain::State)> {
    let location = match env.vars.get("HEDGEROW_DATABASE_URL") {
        Some(url) => StoreLocation::Postgres(url.clone().into()),
        None => StoreLocation::Sqlite(env.path("home/hedgerow.db")),
    };
    runtime().block_on(async {
        let store = Store::open(&location, Default::default()).await.unwrap();
        let mut versions = Vec::new();
        for task in store.tasks(Default::default()).await.unwrap() {
            let stream = Stream::Task(task.unwrap().id);
            for record in store.history(&stream).await.unwrap() {
                let state = store.replay(&stream, record.version).await.unwrap();
                let task = TaskView::brief(state.as_task().unwrap());
                versions.push((json!({ "after": record.version, "task": task }), state));
            }
        }
        store.close().await;
        versions
    })
}
