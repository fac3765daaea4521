//! `init`: a `hedgerow.toml` that shows what was detected, and changes nothing until it is edited.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use hedgerow_forge::{Address, Hosts};
use hedgerow_formats::BACKLOG_DIR;
use hedgerow_sandbox::Runner;
use hedgerow_settings::{Environment, REPO_FILE};
use hedgerow_toolchain::{Builtin, Project, Recipe, linters_in};
use serde_json::json;

use crate::exit::usage;
use crate::show::{print, print_json, quoted};

pub fn init(environment: &Environment, repo: &str, json: bool) -> Result<ExitCode> {
    let address = Address::parse(repo, &Hosts::of(environment))?;
    let root = address.local_path().filter(|root| root.join(".git").exists()).ok_or_else(|| {
        usage(format!("init writes into a checkout: clone {repo}, and run it in the clone"))
    })?;
    let cache = tempfile::tempdir()?;
    let project = Project::new(Runner::default(), root, cache.path(), Recipe::default());
    let detectors = [linters_in(root), vec![Builtin::NAME]].concat();

    let path = root.join(REPO_FILE);
    create(&path, &settings(project.checks(), &detectors))?;
    if json {
        print_json(&json!({ "path": path, "checks": project.checks(), "detectors": detectors }))?;
        return Ok(ExitCode::SUCCESS);
    }
    print(format!("Wrote {}.", path.display()))?;
    print(match project.checks() {
        [] => "No checks were detected. Name yours there, or no change is ever tested.".to_owned(),
        checks => {
            format!("Every change must pass: {}", hedgerow_formats::plain(&checks.join("; ")))
        }
    })?;
    let repo = quoted(repo);
    print(format!("\nCommit it, with any tasks of your own in {BACKLOG_DIR}/. Then:"))?;
    print(format!("  hedgerow doctor {repo}\n  hedgerow run {repo}"))?;
    Ok(ExitCode::SUCCESS)
}

fn create(path: &Path, text: &str) -> Result<()> {
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(usage(format!("{} is already there, and is left as it is", path.display())))
        }
        file => file
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display())),
    }
}

fn settings(checks: &[String], detectors: &[&str]) -> String {
    // A JSON list of strings is a TOML one too.
    let list = |items: serde_json::Value| items.to_string().replace("\",\"", "\", \"");
    let (advice, checks) = match checks {
        [] => ("None was detected, so name yours", json!(["make test"])),
        checks => ("These were detected", json!(checks)),
    };
    let (checks, detectors) = (list(checks), list(json!(detectors)));
    format!(include_str!("init.toml"), advice = advice, checks = checks, detectors = detectors)
}
