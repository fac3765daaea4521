//! `rebuild`, `verify` and `prune`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use hedgerow_domain::plural;
use hedgerow_formats::{one_line, strip_control};
use hedgerow_store::archive::{PruneReport, RebuildReport, VerifyReport};
use indicatif::HumanBytes;
use serde_json::json;

use crate::caches::{self, CleaningMode};
use crate::context::CliContext;
use crate::error::{CommandError, Result};
use crate::output::confirm;

const MAX_FAULT_CHARS: usize = 1000;

pub async fn rebuild(app: &CliContext) -> Result<()> {
    let start = Instant::now();
    let rebuilt = app.store().rebuild().await?;
    let seconds = start.elapsed().as_secs_f64();
    let rate = (rebuilt.events as f64 / seconds).round();

    let RebuildReport { events, streams, mended_streams, mended_jobs, ahead, unreadable } =
        &rebuilt;
    let mut text = format!(
        "Rebuilt {} from {} in {seconds:.2} s: {rate} events a second.\n",
        plural(*streams, "stream"),
        plural(*events, "event"),
    );
    text += &match (*mended_streams, *mended_jobs) {
        (0, 0) => "Every row was already correct.".to_owned(),
        (streams, jobs) => {
            format!("Fixed the rows of {} and {}.", plural(streams, "stream"), plural(jobs, "job"))
        }
    };
    for stream in ahead {
        text += &format!("\nThe row of {stream} referred to later events than the log has.");
    }
    for reason in unreadable {
        text += &format!("\nSkipped: {reason}");
    }
    let mut json = json!(rebuilt);
    (json["seconds"], json["events_per_s"]) = (seconds.into(), rate.into());
    confirm(app, &json, strip_control(&text))
}

pub async fn verify(app: &CliContext) -> Result<ExitCode> {
    let verified = app.store().verify().await?;
    let VerifyReport { events, streams, blobs, pruned_blobs, faults } = &verified;
    let mut text = format!(
        "Checked {} in {}, and {}",
        plural(*events, "event"),
        plural(*streams, "stream"),
        plural(*blobs, "blob")
    );
    if *pruned_blobs > 0 {
        text += &format!(" ({pruned_blobs} more pruned)");
    }
    text += if faults.is_empty() { ". Everything is intact." } else { ". The log is damaged:" };
    for fault in faults {
        text += &format!("\n  {}", one_line(&fault.to_string(), MAX_FAULT_CHARS));
    }
    confirm(app, &verified, text)?;
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub async fn prune(app: &CliContext, older_than: Option<Duration>, is_dry_run: bool) -> Result<()> {
    // The caches go first, because a full disk would keep the log from being written.
    let mode = if is_dry_run { CleaningMode::DryRun } else { CleaningMode::Prune };
    let cleaned = caches::clean(app, mode).await?;
    let mut text = cleaned.as_ref().map_or_else(
        || "This machine has no caches.".to_owned(),
        |report| caches::summary(report, is_dry_run),
    );
    let mut pruned = PruneReport::default();
    if let Some(older_than) = older_than {
        pruned = app.store().prune(older_than, is_dry_run).await?;
        let verb = if is_dry_run { "Would prune" } else { "Pruned" };
        let (blobs, bytes) = (plural(pruned.blobs, "blob"), HumanBytes(pruned.bytes));
        text = format!("{verb} {blobs}, {bytes}.\n{text}");
    }
    let mut json = json!(pruned);
    json["caches"] = json!(cleaned);
    confirm(app, &json, text)?;
    match cleaned.map(|report| report.failures.join("\n")).filter(|it| !it.is_empty()) {
        Some(failures) => Err(CommandError::failure(failures)),
        None => Ok(()),
    }
}
