//! `init`: a `hedgerow.toml` that shows what was detected, and changes nothing until it is edited.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Context;
use hedgerow_detectors::{BuiltinDetector, linters_in};
use hedgerow_forge::{RepoAddress, WebUrls};
use hedgerow_formats::{BACKLOG_DIR, strip_control};
use hedgerow_plan::{BuildUnit, ConfiguredCommands, ROOT};
use hedgerow_project::plan_of_checkout;
use hedgerow_settings::{Environment, REPO_FILE};
use hedgerow_sources::all_sources;
use hedgerow_views::next_steps::quoted;
use serde_json::json;

use crate::error::{CommandError, Result};
use crate::output::{print, print_json, toml_list};

pub async fn init(environment: &Environment, repo: &str, json: bool) -> Result<()> {
    let address = RepoAddress::parse(repo, &WebUrls::of(environment))?;
    let root = address.local_path().filter(|root| root.join(".git").exists()).ok_or_else(|| {
        CommandError::usage("init needs a local checkout")
            .hint(format!("First clone {repo}, then run init in the clone."))
    })?;
    let (plan, _) = plan_of_checkout(root, &ConfiguredCommands::default()).await;
    let units: Vec<_> = plan.units.iter().filter(|unit| unit.fallback_for.is_empty()).collect();
    let checks: Vec<_> = units.iter().flat_map(|unit| lines(unit)).collect();
    let sources = all_sources().iter().map(|source| source.name().as_str()).collect();
    let detectors = [linters_in(root), vec![BuiltinDetector::NAME], sources].concat();

    let path = root.join(REPO_FILE);
    // Hand-written checks share one environment, so suggest only one unit's.
    let main = units.first().map(|unit| lines(unit)).unwrap_or_default();
    create(&path, &settings(&main, &detectors))?;
    if json {
        return print_json(&json!({ "path": path, "checks": checks, "detectors": detectors }));
    }
    print(format!("Wrote {}.", path.display()))?;
    print(match checks.as_slice() {
        [] => "No checks were detected. Name yours there, or no change is ever tested.".to_owned(),
        checks => {
            format!("Every change must pass: {}", strip_control(&checks.join("; ")))
        }
    })?;
    let repo = quoted(repo);
    print(format!("\nCommit it, with any tasks of your own in {BACKLOG_DIR}/. Then:"))?;
    print(format!("  hedgerow checks {repo}\n  hedgerow doctor {repo}\n  hedgerow run {repo}"))
}

fn create(path: &Path, text: &str) -> Result<()> {
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(CommandError::usage(
            format!("{} is already there, and is left as it is", path.display()),
        )),
        file => Ok(file
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?),
    }
}

/// Each check as a shell line for the repository's root.
fn lines(unit: &BuildUnit) -> Vec<String> {
    let steps = unit.checks.iter().map(|check| &check.step);
    let line = steps.map(|step| match step.dir.as_str() {
        ROOT => step.command.clone(),
        dir => format!("cd {} && {}", quoted(dir), step.command),
    });
    line.collect()
}

fn settings(checks: &[String], detectors: &[&str]) -> String {
    let (note, checks) = match checks {
        [] => ("None were detected, so name yours", toml_list(&["make test"])),
        checks => ("These were detected", toml_list(checks)),
    };
    let detectors = toml_list(detectors);
    format!(include_str!("init.toml"), note = note, checks = checks, detectors = detectors)
}
