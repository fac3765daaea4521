//! `bench checks`: how long setup and checks take for a first task, and for a second.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use hedgerow_context::{CheckPurpose, CheckoutSpec, ProgressSink, RepoContext, WatchedFiles};
use hedgerow_domain::{CommitId, plural};
use hedgerow_git::{CommitIdentity, TreeEdit};
use hedgerow_session::open_checker;
use hedgerow_settings::Environment;
use serde::Serialize;

use crate::BenchHost;
use crate::host::Instance;

const MAX_FILE_BYTES: usize = 1 << 20;
/// The line comment marker for each file extension.
const COMMENTS: [(&str, &str); 5] =
    [("py", "#"), ("rs", "//"), ("go", "//"), ("js", "//"), ("ts", "//")];

#[derive(Serialize)]
struct ChecksFigures {
    first: CheckCost,
    second: CheckCost,
    /// The second task's commit, checked once more.
    again: CheckCost,
}

#[derive(Default, Serialize)]
struct CheckCost {
    /// Everything but the checks and formatters: the plan, checkouts, installing and restoring.
    setup_s: f64,
    checks_s: f64,
    /// How many environments were installed. No other step can download.
    installs: usize,
    /// How many registry crates Cargo compiled during the checks.
    compiled_dependencies: usize,
    check_runs: usize,
    tests: usize,
    passed: bool,
}

pub async fn run(host: &BenchHost, path: &Path) -> Result<()> {
    let home = tempfile::Builder::new().prefix("hedgerow-bench-").tempdir()?;
    let environment = Environment::from_map([("HEDGEROW_HOME", home.path())])?;
    let instance = host.open(environment, None).await?;
    let figures = measure(host, &instance, path).await;
    instance.log.close().await;
    let figures = figures?;
    host.report(&figures, describe(&figures))
}

async fn measure(host: &BenchHost, instance: &Instance, path: &Path) -> Result<ChecksFigures> {
    let context = instance.open_repo(path).await?;
    let (first, second) = (change(&context, "First").await?, change(&context, "Second").await?);
    Ok(ChecksFigures {
        first: time_task(host, &context, &first, "a first task").await?,
        second: time_task(host, &context, &second, "a second task").await?,
        again: time_task(host, &context, &second, "the same commit again").await?,
    })
}

/// Makes a commit that adds a comment to one of the project's source files.
async fn change(context: &RepoContext, word: &str) -> Result<CommitId> {
    let (mirror, tip) = (&context.mirror, &context.refs.tip);
    let mut files = mirror.list_files(tip, "").await?;
    let is_main = |path: &PathBuf| path.ends_with("lib.rs") || path.ends_with("__init__.py");
    files.sort_by_key(|file| (!is_main(&file.path) || file.size == 0, file.path.iter().count()));
    let commented = files.into_iter().find_map(|file| {
        let (_, mark) =
            COMMENTS.iter().find(|(end, _)| file.path.extension() == Some(end.as_ref()))?;
        Some((file.path, mark))
    });
    let (path, mark) =
        commented.context("the repository has no Python, Rust, Go or JavaScript file to change")?;
    let old = mirror.read_file(tip, &path, MAX_FILE_BYTES).await?.unwrap_or_default();
    let contents = [format!("{mark} {word}.\n").into_bytes(), old].concat();
    let edits = [TreeEdit::Write { path, contents }];
    Ok(mirror.commit_files(tip, &edits, word, &CommitIdentity::default()).await?)
}

/// Times what the gardener does for a task, apart from making the change.
async fn time_task(
    host: &BenchHost,
    context: &RepoContext,
    commit: &CommitId,
    name: &str,
) -> Result<CheckCost> {
    host.progress(format!("{name}…"));
    let (notes, started) = (Mutex::new(Vec::new()), Instant::now());
    let note = |activity: String| {
        notes.lock().unwrap_or_else(PoisonError::into_inner).push((Instant::now(), activity));
    };
    let (tip, progress) = (&context.refs.tip, ProgressSink::Callback(&note));
    let mut checker = open_checker(context, tip, CheckPurpose::Audit, progress).await?;
    note(String::new());
    checker.open(&CheckoutSpec::of(tip)).await?;
    let report = checker.check(commit, &mut WatchedFiles::default()).await?;
    drop(checker);
    note(String::new());

    let mut task =
        CheckCost { tests: report.counts().ran(), passed: report.passed(), ..CheckCost::default() };
    let notes = notes.into_inner().unwrap_or_else(PoisonError::into_inner);
    for ((began, activity), (ended, _)) in notes.iter().zip(&notes[1..]) {
        task.installs += usize::from(activity.starts_with("installing"));
        if activity.starts_with("running") {
            task.check_runs += 1;
            task.checks_s += ended.duration_since(*began).as_secs_f64();
        }
    }
    task.setup_s = started.elapsed().as_secs_f64() - task.checks_s;
    // Cargo prints a crate's path, in parentheses, only for the project's own crates.
    let lines = report.results.iter().flat_map(|result| result.output.lines()).map(str::trim);
    let built =
        lines.filter(|line| line.starts_with("Compiling ") || line.starts_with("Checking "));
    task.compiled_dependencies = built.filter(|it| it.contains(" v") && !it.ends_with(')')).count();
    Ok(task)
}

fn describe(ChecksFigures { first, second, again }: &ChecksFigures) -> String {
    let row = |name: &str, task: &CheckCost| {
        format!(
            "{name:12} setup {:.2} s, {}; checks {:.2} s, {}, {} compiled; {}{}",
            task.setup_s,
            plural(task.installs, "install"),
            task.checks_s,
            plural(task.check_runs, "run"),
            plural(task.compiled_dependencies, "registry crate"),
            plural(task.tests, "test"),
            if task.passed { "" } else { "; FAILED" }
        )
    };
    let share = 100.0 * second.setup_s / first.setup_s;
    let ending = format!("The second task's setup took {share:.1}% of the first's.");
    [row("first task", first), row("second task", second), row("same commit", again), ending]
        .join("\n")
}
