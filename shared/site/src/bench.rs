//! A workspace with a warm build cache, held by one job at a time.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hedgerow_domain::WaitCause;
use hedgerow_git::{Commit, Tree, Workspace};
use hedgerow_runtime::Stop;
use hedgerow_sandbox::{Confinement, Network, Policy, Runner, Sandbox};
use hedgerow_settings::Settings;
use hedgerow_toolchain::{CheckReport, CheckResult, Failure, Project, Recipe, Services};

use crate::grounds::MIRROR_FOLDER;
use crate::passes::Passes;
use crate::{Result, Site};

/// Build tools tell what is fresh by path and time, so two jobs must never share a cache.
/// Each folder is reused by the next job, which also clears up after one that was killed.
pub struct Bench {
    pub workspace: Workspace,
    pub project: Project,
    passes: Passes,
    service_lines: Vec<String>,
    services: Mutex<Option<Services>>,
    _lock: File,
}

/// `None` if the settings turn it off. Where it can't be had, no command runs.
pub fn sandbox_for(settings: &Settings) -> Result<Option<Sandbox>> {
    let probed = settings.sandbox.enabled.then(Sandbox::probe).transpose();
    let refusal = |error| {
        let advice =
            "Run hedgerow in a Linux container, or pass --no-sandbox to run commands unconfined";
        Stop::wait(WaitCause::Settings, format!("{error}. {advice}"))
    };
    Ok(probed.map_err(refusal)?)
}

impl Site {
    pub async fn bench(&self, commit: &Commit) -> Result<Bench> {
        let benches = self.dir.join("benches");
        let (dir, lock) = free_folder(&benches).map_err(|error| {
            Stop::crash(format!("cannot make a workspace in {}: {error}", benches.display()))
        })?;
        let remote = self.forge.remote().await?;
        let (workspace, empty) = self
            .mirror
            .checkout_with_submodules(dir.join("tree"), dir.join("index"), commit, &remote)
            .await?;
        for submodule in empty {
            tracing::warn!("{} was not fetched: {}", submodule.path.display(), submodule.reason);
        }
        let settings = self.settings.clone();
        let cache = dir.join("cache");
        let runner = self.runner(vec![workspace.dir().to_owned(), cache.clone()], Vec::new())?;
        let recipe = Recipe {
            setup: settings.setup,
            format: settings.format,
            checks: settings.checks,
            timeout: settings.limits.command_timeout,
        };
        let project = Project::new(runner, workspace.dir(), cache, recipe);
        let (service_lines, services) = (settings.services, Mutex::default());
        let passes = Passes::of(self, project.checks());
        Ok(Bench { workspace, project, passes, service_lines, services, _lock: lock })
    }

    pub(crate) fn runner(&self, write: Vec<PathBuf>, read: Vec<PathBuf>) -> Result<Runner> {
        let (settings, environment) = (self.settings.sandbox.clone(), &self.grounds.environment);
        let runner =
            Runner::new(Policy { env: settings.env, setup_secrets: settings.setup_secrets });
        let Some(sandbox) = sandbox_for(&self.settings)? else { return Ok(runner) };
        let mut hidden = environment.secret_files();
        hidden.extend([environment.home.clone(), self.grounds.operator.path().to_owned()]);
        hidden.extend(self.settings.git.signing_key_file.clone());
        hidden.retain(|path| path.exists());
        let network = match settings.network {
            hedgerow_settings::Network::Private => Network::Private,
            hedgerow_settings::Network::Shared => Network::Shared,
        };
        // The workspace's own `.git` borrows the mirror's objects.
        let read = [read, settings.read, vec![self.dir.join(MIRROR_FOLDER)]].concat();
        let confined = runner.confined(&sandbox, Confinement { write, read, hidden, network });
        Ok(confined.map_err(|error| Stop::wait(WaitCause::Settings, error))?)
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

    /// Starts the repository's services afresh, and returns the one that failed if one did.
    pub async fn serve(&self) -> Result<Option<CheckResult>> {
        self.services().take();
        let started = self.project.start_services(&self.service_lines).await;
        failed_command(started.map(|services| *self.services() = Some(services)))
    }

    pub async fn check(&self) -> Result<CheckReport> {
        if let Some(failure) = self.serve().await? {
            return Ok(CheckReport { results: vec![failure] });
        }
        let mut report = self.project.check().await?;
        // A service that has died is the likelier cause.
        if let Some(services) = self.services().as_mut().filter(|_| !report.passed()) {
            report.results.extend(failed_command(services.ensure_running())?);
        }
        Ok(report)
    }

    /// As `check`, unless these commands have passed on `tree`, which the workspace holds.
    pub async fn check_once(&self, tree: &Tree) -> Result<CheckReport> {
        if let Some(report) = self.passes.recall(tree) {
            return Ok(report);
        }
        let report = self.check().await?;
        self.passes.remember(tree, &report);
        Ok(report)
    }

    fn services(&self) -> MutexGuard<'_, Option<Services>> {
        self.services.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn failed_command(outcome: std::result::Result<(), Failure>) -> Result<Option<CheckResult>> {
    match outcome {
        Ok(()) => Ok(None),
        Err(Failure::Command(failed)) => Ok(Some(failed)),
        Err(Failure::Service(ended)) => {
            let exit = format!("{}; a service must keep running in the foreground", ended.exit);
            Ok(Some(CheckResult { passed: false, exit, ..ended }))
        }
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
            Ok(()) => {
                let folder = benches.join(number.to_string());
                return std::fs::create_dir_all(folder.join("cache")).map(|()| (folder, lock));
            }
            Err(TryLockError::WouldBlock) => number += 1,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}
