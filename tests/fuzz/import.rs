//! Imports each input as it is, and again with its checksums and hashes recomputed, so that damage
//! reaches the validation behind them.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use hedgerow_formats::Redactor;
use hedgerow_store::archive::ArchiveError;
use hedgerow_store::{Store, StoreLocation};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::FuzzTarget;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures");
const HASHED: [&str; 8] =
    ["previous_hash", "stream", "version", "type", "format", "at_ms", "actor", "cause"];

/// Each stream of each recorded history, and one history whole.
fn seeds() -> Vec<String> {
    let mut streams = BTreeMap::<_, String>::new();
    let paths = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "jsonl")) {
        for line in fs::read_to_string(&path).unwrap().lines() {
            let mut line: Value = serde_json::from_str(line).unwrap();
            let Some(event) = line.get_mut("event") else { continue };
            // Drop the hashes: they are recomputed, so mutating them would be wasted.
            event.as_object_mut().unwrap().retain(|key, _| !key.ends_with("hash"));
            let stream = streams.entry((path.clone(), event["stream"].to_string())).or_default();
            stream.push_str(&format!("{}\n", json!({ "event": event })));
        }
    }
    let whole = fs::read_to_string(format!("{FIXTURES}/linter-fix.jsonl")).unwrap();
    streams.into_values().chain([whole]).collect()
}

/// An export of the events and blobs among these lines, by the rules in `docs/reference/export-format.md`.
fn sealed(input: &[u8]) -> Vec<u8> {
    let mut lines = vec![json!({"hedgerow_export": {"version": 1}})];
    let (mut chains, mut events, mut blobs) = (HashMap::new(), 0, 0);
    for line in input.split(|byte| *byte == b'\n') {
        let mut line: Value = serde_json::from_slice(line).unwrap_or_default();
        if let Some(event) = line.get_mut("event").filter(|event| event.is_object()) {
            let (version, hash) =
                chains.entry(event["stream"].to_string()).or_insert((0, String::new()));
            *version += 1;
            (event["version"], event["previous_hash"]) = (json!(version), json!(hash));
            let mut columns = HASHED.map(|key| event[key].clone()).to_vec();
            columns.push(event["data"].to_string().into());
            *hash = hex::encode(Sha256::digest(Value::from(columns).to_string()));
            event["hash"] = json!(hash);
            events += 1;
            lines.push(json!({ "event": event }));
        } else if let Some(blob) = line.get("blob") {
            blobs += 1;
            lines.push(json!({ "blob": blob }));
        }
    }
    lines.push(json!({"end": {"events": events, "blobs": blobs}}));
    let (mut export, mut sum) = (Vec::new(), String::new());
    for line in lines {
        let members = &line.to_string()[1..];
        sum = hex::encode(&Sha256::digest(sum + members)[..8]);
        export.extend_from_slice(format!("{{\"sum\":\"{sum}\",{members}\n").as_bytes());
    }
    export
}

async fn empty_log() -> (Store, TempDir) {
    let folder = TempDir::new().unwrap();
    let location = StoreLocation::Sqlite(folder.path().join("log.db"));
    (Store::open(&location, Redactor::default()).await.unwrap(), folder)
}

/// Leaves `log` empty: a refused import adds nothing, and a successful one gets a new log.
async fn is_imported(log: &mut (Store, TempDir), export: &[u8]) -> bool {
    let store = &log.0;
    match store.import(export, "fuzz").await {
        Ok(_) => {}
        Err(ArchiveError::Refused { .. }) => return false,
        Err(other) => panic!("{other}"),
    }
    let rebuilt = store.rebuild().await.unwrap();
    assert_eq!((rebuilt.mended_streams, rebuilt.mended_jobs, rebuilt.unreadable), (0, 0, vec![]));
    store.close().await;
    *log = empty_log().await;
    true
}

pub(crate) fn import() -> FuzzTarget {
    let runtime = super::runtime();
    let mut log = runtime.block_on(empty_log());
    let words = &["fleet", "import:", "paused", "pruned", "hex", "\\u001b", "\\ud800"];
    FuzzTarget::new(seeds(), words, move |bytes| {
        runtime.block_on(async {
            is_imported(&mut log, bytes).await | is_imported(&mut log, &sealed(bytes)).await
        })
    })
}
