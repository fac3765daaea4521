//! `bench audit`: how long the built-in detectors take, on a first audit and after a small commit.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hedgerow_domain::plural;
use hedgerow_sandbox::{CommandSpec, RunError, Runner, TrustLevel};
use hedgerow_settings::Environment;
use serde::Serialize;

use crate::host::Instance;
use crate::support::peak_rss_mb;
use crate::{AuditCounts, BenchHost, BenchUsageError};

const SETTINGS: &str = "[audit]\ndetectors = [\"builtin\"]\n";
const TIMEOUT: Duration = Duration::from_secs(60 * 60);
const GIT_SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "commit.gpgsign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "user.name=hedgerow",
    "user.email=hedgerow@localhost",
];

#[derive(Serialize)]
struct AuditFigures {
    files: usize,
    lines: usize,
    cores: usize,
    findings: u32,
    skipped: usize,
    first_s: f64,
    /// The part of `first_s` that was spent fetching the history.
    first_fetch_s: f64,
    second_s: f64,
    second_parsed_files: usize,
    peak_rss_mb: Option<u64>,
    lizard_s: Option<f64>,
}

pub async fn run(host: &BenchHost, path: &Path) -> Result<()> {
    let scratch = tempfile::Builder::new()
        .prefix("hedgerow-bench-")
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()?;
    let (clone, config) = (scratch.path().join("clone"), scratch.path().join("config.toml"));
    let copy = git(scratch.path()).args(["clone", "--quiet", "--"]).arg(std::path::absolute(path)?);
    run_program(copy.arg(&clone)).await.map_err(|error| {
        BenchUsageError(format!(
            "cannot clone {}; name the root of a git repository. {error}",
            path.display()
        ))
    })?;
    std::fs::write(&config, SETTINGS)?;
    let environment = Environment::from_map([("HEDGEROW_HOME", scratch.path().join("home"))])?;
    let instance = host.open(environment, Some(config)).await?;
    let figures = measure(host, &instance, &clone).await;
    instance.log.close().await;
    let figures = figures?;
    host.report(&figures, describe(&figures))
}

async fn measure(host: &BenchHost, instance: &Instance, clone: &Path) -> Result<AuditFigures> {
    host.progress("auditing…");
    let (first, first_fetch_s, first_s) = timed(host, instance, clone).await?;
    let edited = first
        .sources
        .first()
        .context("the repository has no code that the built-in detectors support")?;
    writeln!(std::fs::File::options().append(true).open(clone.join(edited))?)?;
    run_program(git(clone).args(["commit", "--quiet", "--all", "--message=Add a line"])).await?;
    host.progress("auditing again, after a small commit…");
    let (second, _, second_s) = timed(host, instance, clone).await?;
    let peak_rss_mb = peak_rss_mb();

    let mut lines = 0;
    for path in &first.sources {
        lines += std::fs::read(clone.join(path))?.iter().filter(|byte| **byte == b'\n').count();
    }
    let cores = std::thread::available_parallelism()?.get();
    Ok(AuditFigures {
        files: first.sources.len(),
        lines,
        cores,
        findings: first.findings,
        skipped: first.skipped,
        first_s,
        first_fetch_s,
        second_s,
        second_parsed_files: second.parsed,
        peak_rss_mb,
        lizard_s: lizard(host, clone, &first.sources, cores).await?,
    })
}

/// Runs an audit. Also returns the seconds until its fetch ended, and until it finished.
async fn timed(
    host: &BenchHost,
    instance: &Instance,
    clone: &Path,
) -> Result<(AuditCounts, f64, f64)> {
    let started = Instant::now();
    let context = instance.open_repo(clone).await?;
    let fetched = started.elapsed().as_secs_f64();
    let counts = (host.audit)(&context).await?;
    Ok((counts, fetched, started.elapsed().as_secs_f64()))
}

/// Times lizard on the same files, without its duplicate detection. `None` if it is not installed.
async fn lizard(
    host: &BenchHost,
    clone: &Path,
    files: &[String],
    cores: usize,
) -> Result<Option<f64>> {
    let list = clone.with_file_name("files.txt");
    std::fs::write(&list, files.iter().map(|file| format!("./{file}\n")).collect::<String>())?;
    let lizard = program("lizard", clone).args(["--warnings_only", "--ignore_warnings=-1"]);
    let lizard = lizard.arg(format!("--working_threads={cores}")).arg("--input_file").arg(list);
    host.progress("running lizard, if it is installed…");
    let started = Instant::now();
    match run_program(lizard).await {
        Err(error) if matches!(error.downcast_ref(), Some(RunError::NotFound { .. })) => Ok(None),
        outcome => outcome.context("lizard failed").map(|()| Some(started.elapsed().as_secs_f64())),
    }
}

fn program(name: &str, dir: &Path) -> CommandSpec {
    CommandSpec::program(name).dir(dir).trust(TrustLevel::Host).timeout(TIMEOUT)
}

fn git(dir: &Path) -> CommandSpec {
    GIT_SETTINGS.iter().fold(program("git", dir), |git, setting| git.args(["-c", setting]))
}

async fn run_program(command: CommandSpec) -> Result<()> {
    let output = Runner::default().run(command).await?;
    ensure!(output.success(), "{}", output.text().trim());
    Ok(())
}

fn describe(figures: &AuditFigures) -> String {
    let AuditFigures { first_s, first_fetch_s, second_s, lizard_s, skipped, .. } = *figures;
    let versus_lizard = |seconds: f64| {
        lizard_s.map_or(String::new(), |it| format!(", {:.1} times lizard's speed", it / seconds))
    };
    [
        format!(
            "{} in {}, on {}: {}; {skipped} skipped",
            plural(figures.lines, "line"),
            plural(figures.files, "file"),
            plural(figures.cores, "core"),
            plural(figures.findings, "finding")
        ),
        format!(
            "first audit   {first_s:.2} s ({first_fetch_s:.2} s to fetch){}",
            versus_lizard(first_s)
        ),
        format!(
            "second audit  {second_s:.2} s ({} parsed){}",
            plural(figures.second_parsed_files, "file"),
            versus_lizard(second_s)
        ),
        match lizard_s {
            Some(seconds) => format!("lizard        {seconds:.2} s"),
            None => "lizard        not on PATH; `pipx install lizard` adds it".to_owned(),
        },
        match figures.peak_rss_mb {
            Some(megabytes) => format!("peak memory   {megabytes} MB"),
            None => "peak memory   not known on this system".to_owned(),
        },
    ]
    .join("\n")
}
