//! Runs PgQueuer, the peer of `bench handoff`, in the benchmark's own schema.

use std::io::ErrorKind;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use hedgerow_store::ScratchSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::handoff::HandoffFigures;

pub const REQUIREMENTS: &str =
    "it needs PostgreSQL, and `pip install pgqueuer asyncpg uvloop` for the python3 on PATH";
const SCRIPT: &str = include_str!("../peers/pgqueuer_handoffs.py");
/// The script's exit status if it lacks a package.
const NOT_INSTALLED: i32 = 3;

/// The work that the script is to do.
#[derive(Serialize)]
pub struct PeerPlan {
    pub tasks: usize,
    pub idle_tasks: usize,
    pub handoffs: usize,
    /// How many jobs it takes from the queue at once.
    pub batch: usize,
}

/// What the script measured, with PgQueuer's version.
#[derive(Deserialize, Serialize)]
pub struct PeerFigures {
    pub version: String,
    #[serde(flatten)]
    pub figures: HandoffFigures,
}

/// `None` if Python or a package is missing.
pub async fn measure(schema: &ScratchSchema, plan: PeerPlan) -> Result<Option<PeerFigures>> {
    let mut python = Command::new("python3");
    // Its variables could name the tables of a real queue, which the script would then drop.
    let names = std::env::vars_os().map(|(name, _)| name);
    for name in names.filter(|name| name.to_string_lossy().to_uppercase().contains("PGQUEUER")) {
        python.env_remove(name);
    }
    // `-c` imports from the working folder, so that is an empty one.
    let folder = tempfile::tempdir()?;
    python.args(["-c", SCRIPT]).current_dir(folder.path()).kill_on_drop(true);
    python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = match python.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        child => child.context("cannot run python3")?,
    };
    let mut plan = serde_json::to_value(plan)?;
    plan["url"] = schema.url().expose_secret().into();
    if let Some(mut input) = child.stdin.take() {
        // A script that has ended already says why in its exit status.
        let _ = input.write_all(plan.to_string().as_bytes()).await;
    }
    let output = child.wait_with_output().await?;
    if output.status.code() == Some(NOT_INSTALLED) {
        return Ok(None);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "PgQueuer failed: {}", stderr.trim());
    Ok(Some(serde_json::from_slice(&output.stdout).context("PgQueuer printed no figures")?))
}
