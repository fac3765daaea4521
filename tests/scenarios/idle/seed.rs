//! An organisation in which every repository has five ready pull requests. hedgerow does the tasks
//! of one repository, and the others are copies of it, on the forge and in the log.

use std::collections::HashMap;

use hedgerow_domain::{RepoId, TaskId};
use hedgerow_testkit::forge::{Ci, TestForge};
use hedgerow_testkit::github::GitHub;
use sha2::{Digest, Sha256};

use super::installation::Installation;
use crate::harness::{Repo, Value, json, until};

pub const PULLS: usize = 5;

/// Stream, version, type, format, time, actor, cause and data, in the order of the event's hash.
type Row = (String, i64, String, i64, i64, String, Option<String>, String);

const READ: &str = "SELECT stream, e.version, type, e.format, at_ms, actor, cause, data
    FROM events e JOIN streams USING (stream) WHERE repo = $1 ORDER BY stream, e.version";
const INSERT: &str =
    "INSERT INTO events SELECT * FROM json_populate_recordset(NULL::events, $1::json)";

fn task_names() -> impl Iterator<Item = String> {
    (1..=PULLS).map(|number| format!("bed-{number}"))
}

pub fn first_repository(checkout: &Repo) -> GitHub {
    for name in task_names() {
        checkout.write(&format!("tasks/gardener-backlog/{name}.md"), format!("# Plant {name}\n"));
    }
    checkout.commit(&[("hedgerow.toml", "checks = []\naudit.detectors = []\n")]);
    GitHub::create(&checkout.dir)
}

/// Returns the copies, and leaves hedgerow stopped.
pub fn organisation(hedgerow: &mut Installation, first: &GitHub, size: usize) -> Vec<GitHub> {
    hedgerow.cli(&["repo", "add", "github:acme/*"]);
    hedgerow.start("fleet.poll = '1s'");
    until("the tasks are ready", || hedgerow.ready_tasks() == PULLS && hedgerow.is_at_rest());
    hedgerow.stop();
    first.pulls().iter().for_each(|pull| first.set_ci(&pull.head, "build", Ci::Success, "Passed"));

    let (runtime, database) = (&hedgerow.runtime, &hedgerow.database);
    let read = sqlx::query_as(READ).bind(first.address()).fetch_all(database);
    let history: Vec<Row> = runtime.block_on(read).unwrap();
    let copies = Vec::from_iter((1..size).map(|number| first.add_copy(&format!("plot-{number}"))));
    for copy in &copies {
        let insert = sqlx::query(INSERT).bind(history_for(copy, first, &history).to_string());
        runtime.block_on(insert.execute(database)).unwrap();
    }
    hedgerow.cli(&["rebuild"]);
    runtime.block_on(sqlx::query("VACUUM ANALYZE").execute(database)).unwrap();
    assert_eq!(hedgerow.ready_tasks(), PULLS * size);
    copies
}

/// The rows of `history`, with the copy's names and new hashes.
fn history_for(copy: &GitHub, first: &GitHub, history: &[Row]) -> Value {
    let address = copy.address();
    let mut renames = vec![
        [first.address(), address.clone()],
        ["/Acme/Garden/".to_owned(), format!("/{}/", address.trim_start_matches("github:"))],
        [first, copy].map(|repository| format!("\"forge_id\":{}", repository.id())),
    ];
    renames.extend(task_names().map(|name| {
        [first, copy].map(|it| TaskId::of(&RepoId::new(it.address()), &name).to_string())
    }));
    let rename = |text: &String| renames.iter().fold(text.clone(), |it, [a, b]| it.replace(a, b));
    let mut last_hashes = HashMap::<String, String>::new();
    let row = |(stream, version, kind, format, at, actor, cause, data): &Row| {
        let (stream, cause, data) = (rename(stream), cause.as_ref().map(rename), rename(data));
        let previous = last_hashes.remove(&stream).unwrap_or_default();
        let hashed = json!([previous, stream, version, kind, format, at, actor, cause, data]);
        let hash = hex::encode(Sha256::digest(hashed.to_string()));
        last_hashes.insert(stream.clone(), hash.clone());
        json!({
            "stream": stream, "version": version, "type": kind, "format": format, "at_ms": at,
            "actor": actor, "cause": cause, "data": data, "previous_hash": previous, "hash": hash,
        })
    };
    history.iter().map(row).collect()
}
