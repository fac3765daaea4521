//! Commits each case of a sample project on a branch, and runs `hedgerow prove` on it.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::TcpListener;

use serde::Deserialize;

use super::case::{CaseEdit, ChangeKind, CorpusCase, remarks};
use crate::harness::*;

const TOOLS: [&str; 3] = ["PYTHON_TOOLS", "NODE_MODULES", "GO_CACHE"];

/// A file in `projects/`.
#[derive(Deserialize)]
struct CorpusProject {
    /// The operator's settings.
    #[serde(default)]
    settings: BTreeMap<String, String>,
    files: BTreeMap<String, String>,
    /// Edits that several cases share.
    edits: BTreeMap<String, Vec<CaseEdit>>,
    #[serde(flatten)]
    cases: BTreeMap<ChangeKind, BTreeMap<String, CorpusCase>>,
}

/// Runs the cases whose names contain one of the comma-separated `names`, and reports every
/// mismatch together. They share a repository and a data folder, and so the baseline.
pub fn assert_cases(project: &str, kinds: &[ChangeKind], names: &str) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/scenarios/evidence/projects");
    let text = std::fs::read_to_string(format!("{folder}/{project}.toml")).unwrap();
    let sample: CorpusProject = toml::from_str(&text).unwrap();
    let env = sample.install();
    let mut report = Vec::new();
    for kind in kinds {
        for (name, case) in &sample.cases[kind] {
            if !names.split(',').any(|part| name.contains(part)) {
                continue;
            }
            let output = sample.prove(&env, name, case);
            let mismatches = case.mismatches(*kind, &output, &env.repo);
            let evidence = serde_json::from_str(&output.stdout).unwrap_or(Value::Null);
            let mut lines = vec![format!("{project}, {kind:?}, {name}: {}", evidence["grade"])];
            lines.extend(mismatches.iter().map(|it| format!("  WRONG: {it}")));
            lines.extend(remarks(&evidence).map(|it| format!("  {}, {}: {}", it.0, it.1, it.2)));
            println!("{}", lines.join("\n"));
            if !mismatches.is_empty() {
                report.push(lines.join("\n"));
            }
        }
    }
    assert!(report.is_empty(), "{} cases are wrong:\n{}", report.len(), report.join("\n"));
}

impl CorpusProject {
    fn install(&self) -> TestEnv {
        let tools = json!(TOOLS.map(tool_folder)).to_string();
        let mut env = TestEnv::empty(Deployment::Embedded).set("sandbox.read", &tools);
        for (key, value) in &self.settings {
            env = env.set(key, value);
        }
        self.files.iter().for_each(|(path, text)| env.repo.write(path, fill_in(text)));
        env.repo.commit(&[]);
        env
    }

    fn prove(&self, env: &TestEnv, name: &str, case: &CorpusCase) -> CliOutput {
        let (repo, base) = (&env.repo, format!("before-{name}"));
        repo.git(&["checkout", "-b", &base, Repo::TRUNK]);
        if !case.base.is_empty() {
            self.apply(repo, &case.base);
            repo.commit(&[]);
        }
        repo.git(&["checkout", "-b", name]);
        self.apply(repo, &case.edits);
        repo.commit(&[]);
        env.cli(&["prove", "--base", &base, "--head", name, "--json"])
    }

    fn apply(&self, repo: &Repo, edits: &[CaseEdit]) {
        let read = |path| std::fs::read_to_string(repo.dir.join(path)).unwrap_or_default();
        for edit in edits {
            match edit {
                CaseEdit::Named(name) => self.apply(repo, &self.edits[name]),
                CaseEdit::Replace(path, old, new) => {
                    let text = read(path);
                    assert_eq!(text.matches(old).count(), 1, "{old:?} in {path}");
                    repo.write(path, text.replace(old, new));
                }
                CaseEdit::Append(path, text) => repo.write(path, read(path) + &fill_in(text)),
                CaseEdit::Move { from, to } => {
                    repo.write(to, read(from));
                    std::fs::remove_file(repo.dir.join(from)).unwrap();
                }
                CaseEdit::Delete { delete } => std::fs::remove_file(repo.dir.join(delete)).unwrap(),
            }
        }
    }
}

/// Replaces `@NAME@` with the folder of a tool that `tests/run` provides, and `@COUNTER@` with the
/// port of a new counter.
fn fill_in(text: &str) -> String {
    let names = TOOLS.into_iter().chain(["COUNTER"]);
    let used = names.filter(|name| text.contains(&format!("@{name}@")));
    used.fold(text.to_owned(), |text, name| {
        let value = match name {
            "COUNTER" => start_counter().to_string(),
            _ => tool_folder(name),
        };
        text.replace(&format!("@{name}@"), &value)
    })
}

fn tool_folder(name: &str) -> String {
    std::env::var(format!("HEDGEROW_TEST_{name}")).expect("tests/run sets it")
}

/// A local server that tells each connection its number, from 0, so that a test is flaky to order.
fn start_counter() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for (number, mut stream) in listener.incoming().flatten().enumerate() {
            write!(stream, "{number}").unwrap();
        }
    });
    port
}
