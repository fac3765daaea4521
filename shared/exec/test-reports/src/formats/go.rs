//! The events of `go test -json`. An id is the package and the test, with a space between.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::{MAX_SHARED_MESSAGES, UNFINISHED, failure, result, start_of};
use crate::{TestOutcome, TestResult};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct GoEvent {
    action: String,
    package: String,
    test: String,
    output: String,
    elapsed: Option<f64>,
    import_path: String,
    failed_build: String,
}

pub fn parse(text: &str) -> Option<Vec<TestResult>> {
    let mut results = Vec::new();
    let mut outputs = BTreeMap::<String, String>::new();
    let mut running = BTreeMap::new();
    let mut failed_packages = Vec::new();
    let mut explained = HashSet::new();
    let mut has_events = false;
    for event in text.lines().filter_map(event) {
        has_events = true;
        let id = format!("{} {}", event.package, event.test).trim_end().to_owned();
        let outcome = match event.action.as_str() {
            "pass" => TestOutcome::Passed,
            "fail" => TestOutcome::Failed,
            "skip" => TestOutcome::Skipped,
            "run" => {
                running.insert(id, event.package);
                continue;
            }
            "output" | "build-output" => {
                let line = event.output.trim_start();
                if !["=== ", "--- ", "# "].iter().any(|it| line.starts_with(it)) {
                    let key = if id.is_empty() { event.import_path } else { id };
                    outputs.entry(key).or_default().push_str(line);
                }
                continue;
            }
            _ => continue,
        };
        running.remove(&id);
        let message = outputs.remove(&id);
        if !event.test.is_empty() {
            explained.extend((outcome == TestOutcome::Failed).then_some(event.package));
            results.push(result(id, outcome, event.elapsed, message));
        } else if outcome == TestOutcome::Failed {
            let errors = (outputs.get(&event.failed_build))
                .filter(|_| failed_packages.len() < MAX_SHARED_MESSAGES)
                .map_or("", |it| start_of(it));
            failed_packages.push(failure(id, format!("{errors}{}", message.unwrap_or_default())));
        } else {
            // Benchmarks start, but report no end.
            running.retain(|_, package| *package != id);
        }
    }
    for (id, package) in running {
        let message = format!("{UNFINISHED}\n{}", outputs.remove(&id).unwrap_or_default());
        results.push(failure(id, message));
        explained.insert(package);
    }
    results.extend(failed_packages.into_iter().filter(|it| !explained.contains(&it.id)));
    has_events.then_some(results)
}

fn event(line: &str) -> Option<GoEvent> {
    // Older versions report a package that does not build in plain text.
    if let Some((package, _)) = line.strip_prefix("FAIL\t").and_then(|it| it.split_once(" [")) {
        return Some(GoEvent {
            action: "fail".into(),
            package: package.into(),
            ..GoEvent::default()
        });
    }
    serde_json::from_str(line).ok().filter(|it: &GoEvent| !it.action.is_empty())
}
