//! A workspace with a warm build cache, held by one job at a time.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use hedgerow_git::{Commit, Workspace};
use hedgerow_runtime::Stop;
use hedgerow_sandbox::{Policy, Runner};
use hedgerow_toolchain::{CheckReport, CheckResult, Failure, Project, Recipe};

use crate::{Result, Site};

/// Build tools tell what is fresh by path and time, so two jobs must never share a cache.
/// Each folder is reused by the next job, which also clears up after one that was killed.
pub struct Bench {
    pub workspace: Workspace,
    pub project: Project,
    _lock: File,
}

impl Site {
    pub async fn bench(&self, commit: &Commit) -> Result<Bench> {
        let benches = self.dir.join("benches");
        let (dir, lock) = free_folder(&benches).map_err(|error| {
            Stop::crash(format!("cannot make a workspace in {}: {error}", benches.display()))
        })?;
        let remote = self.forge.remote().await?;
        let (workspace, empty) =
            self.mirror.checkout_with_submodules(dir.join("tree"), commit, &remote).await?;
        for submodule in empty {
            tracing::warn!(
                "the submodule {} is empty: {}",
                submodule.path.display(),
                submodule.reason
            );
        }
        let settings = self.settings.clone();
        let policy =
            Policy { env: settings.sandbox.env, setup_secrets: settings.sandbox.setup_secrets };
        let recipe = Recipe {
            setup: settings.setup,
            format: settings.format,
            checks: settings.checks,
            timeout: settings.limits.command_timeout,
        };
        let project = Project::new(Runner::new(policy), workspace.dir(), dir.join("cache"), recipe);
        Ok(Bench { workspace, project, _lock: lock })
    }
}

impl Bench {
    /// Installs dependencies, and returns the command that failed if one did.
    pub async fn set_up(&self) -> Result<Option<CheckResult>> {
        failed_command(self.project.setup().await)
    }

    pub async fn format(&self) -> Result<Option<CheckResult>> {
        failed_command(self.project.format().await)
    }

    pub async fn check(&self) -> Result<CheckReport> {
        Ok(self.project.check().await?)
    }
}

fn failed_command(outcome: std::result::Result<(), Failure>) -> Result<Option<CheckResult>> {
    match outcome {
        Ok(()) => Ok(None),
        Err(Failure::Command(failed)) => Ok(Some(failed)),
        Err(other) => Err(other.into()),
    }
}

/// The lowest number is taken first, as its cache is the most likely to be warm.
fn free_folder(benches: &Path) -> io::Result<(PathBuf, File)> {
    std::fs::create_dir_all(benches)?;
    let mut number = 0_u32;
    loop {
        let lock = File::create(benches.join(format!("{number}.lock")))?;
        match lock.try_lock() {
            Ok(()) => return Ok((benches.join(number.to_string()), lock)),
            Err(TryLockError::WouldBlock) => number += 1,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}
