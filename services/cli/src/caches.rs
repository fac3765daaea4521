//! Keeps this machine's caches within `fleet.max_cache`, while workers run and for `prune`.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use hedgerow_context::{CacheCleaner, CacheReport};
use indicatif::HumanBytes;

use crate::context::CliContext;
use crate::error::Result;
use crate::rerun_folder;

const DEFAULT_MAX_BYTES: u64 = 50 << 30;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A pause is at least this many times as long as the pass before it.
const PAUSE_RATIO: u32 = 20;

/// Who asks for a pass over the caches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CleaningMode {
    /// A worker, which skips its pass if another process is making one.
    Background,
    Prune,
    DryRun,
}

/// `None` if the pass was skipped, or the data folder has no caches yet.
pub async fn clean(app: &CliContext, mode: CleaningMode) -> Result<Option<CacheReport>> {
    if mode != CleaningMode::DryRun {
        app.store().forget_ended_polls().await?;
    }
    let mut removed = app.store().halted_repos().await?;
    removed.retain(|repo| !repo.tended);
    let removed = Vec::from_iter(removed.into_iter().map(|repo| repo.id));
    let home = app.worker_context.environment.home.clone();
    let chosen = app.settings.fleet.max_cache.map(|size| size.as_u64());
    let pass = move || {
        let cleaner = match CacheCleaner::open(&home, &removed) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        if mode == CleaningMode::Background && cleaner.is_taken() {
            return Ok(None);
        }
        if mode != CleaningMode::DryRun {
            rerun_folder::remove_abandoned(&home)?;
        }
        let limit = |used| chosen.unwrap_or_else(|| default_limit(&home, used));
        cleaner.clean(limit, mode == CleaningMode::DryRun).map(Some)
    };
    let report = tokio::task::spawn_blocking(pass).await.unwrap_or_else(|it| Err(it.into()));
    let home = app.worker_context.environment.home.display();
    Ok(report.with_context(|| format!("cannot clean the caches in {home}"))?)
}

/// Half of the room that the caches have, so that they shrink when something else fills the disk.
fn default_limit(home: &Path, used: u64) -> u64 {
    rustix::fs::statvfs(home.join("repos")).map_or(DEFAULT_MAX_BYTES, |disk| {
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        (used.saturating_add(free) / 2).min(DEFAULT_MAX_BYTES)
    })
}

/// Never returns. A lasting problem is logged once.
pub async fn keep_cleaning(app: &CliContext) {
    let interval = app.settings.fleet.poll.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    let (mut pause, mut logged) = (interval, Vec::new());
    loop {
        tokio::time::sleep(pause).await;
        let started = Instant::now();
        clean_and_log(app, &mut logged).await;
        pause = interval.max((started.elapsed() * PAUSE_RATIO).min(10 * LONGEST_PAUSE));
    }
}

/// `logged` are the problems that the pass before had.
pub async fn clean_and_log(app: &CliContext, logged: &mut Vec<String>) {
    let problems = match clean(app, CleaningMode::Background).await {
        Ok(None) => return,
        Ok(Some(report)) => {
            if report.freed_bytes > 0 {
                tracing::info!("{}", summary(&report, false));
            }
            report.failures
        }
        // The dispatcher already logs database outages.
        Err(error) if error.downcast_ref::<hedgerow_store::StoreError>().is_some() => return,
        Err(error) => vec![error.to_string()],
    };
    for problem in problems.iter().filter(|problem| !logged.contains(problem)) {
        tracing::warn!("{problem}");
    }
    *logged = problems;
}

pub fn summary(report: &CacheReport, is_dry_run: bool) -> String {
    let (freed, uses) = if is_dry_run { ("Would free", "would use") } else { ("Freed", "use") };
    let mut text = format!("{freed} {} of this machine's caches", HumanBytes(report.freed_bytes));
    if report.removed_repos > 0 {
        text += &format!(", with all those of {}", removed(report.removed_repos));
    }
    let (bytes, limit) = (HumanBytes(report.bytes), HumanBytes(report.max_bytes));
    text += &format!(". They {uses} {bytes}, and may use {limit} (fleet.max_cache).");
    if report.bytes > report.max_bytes {
        text += " What remains is in use, or a mirror that was used in the last hour.";
    }
    if report.removed_repos_in_use > 0 {
        text += &format!(" Jobs still use those of {}.", removed(report.removed_repos_in_use));
    }
    text
}

fn removed(count: u64) -> String {
    format!("{count} removed {}", if count == 1 { "repository" } else { "repositories" })
}
