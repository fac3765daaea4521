//! Reads and records the requests that a stand-in gets.

use std::io::Write;
use std::path::Path;

use axum::http::request::Parts;
use serde_json::Value;

/// Empty if the request has none.
pub(crate) fn header<'a>(parts: &'a Parts, name: &str) -> &'a str {
    parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Appends `record` to `NAME.jsonl` in the folder that `variable` names, if it is set.
pub(crate) fn record_traffic(variable: &str, name: &str, record: impl FnOnce() -> Value) {
    let Some(folder) = std::env::var_os(variable).filter(|folder| !folder.is_empty()) else {
        return;
    };
    let append = || {
        std::fs::create_dir_all(&folder)?;
        let path = Path::new(&folder).join(format!("{name}.jsonl"));
        let mut file = std::fs::File::options().create(true).append(true).open(path)?;
        file.write_all(format!("{}\n", record()).as_bytes())
    };
    append().expect("the traffic can be recorded");
}
