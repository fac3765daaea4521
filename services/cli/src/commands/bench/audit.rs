//! `bench audit`: how long the built-in detectors take, at first and after a small commit.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hedgerow_auditor::{AuditPlan, plan_audit};
use hedgerow_domain::plural;
use hedgerow_sandbox::{CommandSpec, RunError, Runner, TrustLevel};
use hedgerow_settings::Environment;
use serde::Serialize;

use super::peak_rss_mb;
use crate::app::CliContext;
use crate::args::GlobalOptions;
use crate::exit::usage;
use crate::logging::tell;
use crate::show::{print, print_json};

const SETTINGS: &str = "[audit]\ndetectors = [\"builtin\"]\n";
const PATIENCE: Duration = Duration::from_secs(60 * 60);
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
    /// The part of the first audit that went on copying the history.
    first_fetch_s: f64,
    second_s: f64,
    second_parsed_files: usize,
    peak_rss_mb: Option<u64>,
    lizard_s: Option<f64>,
}

pub async fn audit(path: &Path, options: GlobalOptions) -> Result<ExitCode> {
    let scratch = tempfile::Builder::new()
        .prefix("hedgerow-bench-")
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()?;
    let (clone, config) = (scratch.path().join("clone"), scratch.path().join("config.toml"));
    let copy = git(scratch.path()).args(["clone", "--quiet", "--"]).arg(std::path::absolute(path)?);
    run(copy.arg(&clone)).await.map_err(|error| {
        usage(format!(
            "cannot clone {}; name the root of a git repository. {error}",
            path.display()
        ))
    })?;
    std::fs::write(&config, SETTINGS)?;
    let environment = Environment::from_map([("HEDGEROW_HOME", scratch.path().join("home"))])?;
    let app =
        CliContext::open(environment, GlobalOptions { config: Some(config), ..options }).await?;
    let figures = measure(&app, &clone).await;
    app.log.close().await;
    if app.json { print_json(&figures?) } else { print(describe(&figures?)) }?;
    Ok(ExitCode::SUCCESS)
}

async fn measure(app: &CliContext, clone: &Path) -> Result<AuditFigures> {
    tell("auditing…");
    let (first, first_fetch_s, first_s) = timed(app, clone).await?;
    let edited = first.sources.first().context("there is no code in it that builtin reads")?;
    writeln!(std::fs::File::options().append(true).open(clone.join(edited))?)?;
    run(git(clone).args(["commit", "--quiet", "--all", "--message=Add a line"])).await?;
    tell("auditing again, after a small commit…");
    let (second, _, second_s) = timed(app, clone).await?;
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
        findings: first.outcome.findings,
        skipped: first.skipped.len(),
        first_s,
        first_fetch_s,
        second_s,
        second_parsed_files: second.parsed,
        peak_rss_mb,
        lizard_s: lizard(clone, &first.sources, cores).await?,
    })
}

/// An audit, with the seconds until its fetch had ended and until it had.
async fn timed(app: &CliContext, clone: &Path) -> Result<(AuditPlan, f64, f64)> {
    let (repo, started) = (app.repo(&clone.to_string_lossy())?, Instant::now());
    let context = app.worker_context.open(&repo, app.store()).await?;
    let fetched = started.elapsed().as_secs_f64();
    let survey = plan_audit(&context, &repo, &|_| ()).await?;
    Ok((survey, fetched, started.elapsed().as_secs_f64()))
}

/// It gets only the files that `builtin` judged, and is not asked to look for duplicates.
async fn lizard(clone: &Path, files: &[String], cores: usize) -> Result<Option<f64>> {
    let list = clone.with_file_name("files.txt");
    std::fs::write(&list, files.iter().map(|file| format!("./{file}\n")).collect::<String>())?;
    let lizard = program("lizard", clone).args(["--warnings_only", "--ignore_warnings=-1"]);
    let lizard = lizard.arg(format!("--working_threads={cores}")).arg("--input_file").arg(list);
    tell("running lizard, if it is installed…");
    let started = Instant::now();
    match run(lizard).await {
        Err(error) if matches!(error.downcast_ref(), Some(RunError::NotFound { .. })) => Ok(None),
        outcome => outcome.context("lizard failed").map(|()| Some(started.elapsed().as_secs_f64())),
    }
}

fn program(name: &str, dir: &Path) -> CommandSpec {
    CommandSpec::program(name).dir(dir).trust(TrustLevel::Host).timeout(PATIENCE)
}

fn git(dir: &Path) -> CommandSpec {
    GIT_SETTINGS.iter().fold(program("git", dir), |git, setting| git.args(["-c", setting]))
}

async fn run(command: CommandSpec) -> Result<()> {
    let output = Runner::default().run(command).await?;
    ensure!(output.success(), "{}", output.text().trim());
    Ok(())
}

fn describe(figures: &AuditFigures) -> String {
    let AuditFigures { first_s, first_fetch_s, second_s, lizard_s, skipped, .. } = *figures;
    let beside = |seconds: f64| {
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
        format!("first audit   {first_s:.2} s ({first_fetch_s:.2} s to fetch){}", beside(first_s)),
        format!(
            "second audit  {second_s:.2} s ({} parsed){}",
            plural(figures.second_parsed_files, "file"),
            beside(second_s)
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
