//! A workspace with a warm build cache, held by one job at a time.

mod disk;
mod environment;
mod listing;
mod saved;
mod slot_dir;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hedgerow_domain::{CommitId, WaitCause};
use hedgerow_git::Workspace;
use hedgerow_plan::{BuildPlan, ROOT};
use hedgerow_project::{
    CheckResult, HostTools, Project, ProjectError, ProjectFolders, RunningServices,
};
use hedgerow_proxy::Egress;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_sandbox::{Confinement, EnvPolicy, Runner, Sandbox, SandboxNetwork};
use hedgerow_settings::Settings;

pub use self::environment::CheckoutSpec;
use self::listing::TrackedFiles;
use self::saved::SetupCache;
use self::slot_dir::SlotDir;
pub use self::slot_dir::remove_abandoned_workspaces;
use crate::worker_context::MIRROR_FOLDER;
use crate::{JobError, RepoContext, Result};

/// Build tools tell what is fresh by path and time, so two jobs must never share a cache.
/// Each folder is reused by the next job, which also clears up after one that was killed.
pub struct BuildSlot<'a> {
    pub workspace: Workspace,
    /// For agents and detectors. Setup and checks get a sandbox of their own each time.
    pub project: Project,
    pub plan: Arc<BuildPlan>,
    /// A sentence for each part of the commit that could not be fetched.
    pub unfetched: Vec<String>,
    pub context: &'a RepoContext,
    pub(crate) host: HostTools,
    pub progress: ProgressSink<'a>,
    saved: SetupCache,
    /// The paths in the checkout that setup made.
    left: Vec<PathBuf>,
    /// What the checkout holds, until a command has run there.
    untouched: Option<CheckoutSpec>,
    /// The units whose setup has failed on the default branch in this job.
    failed: BTreeMap<usize, CheckResult>,
    /// Whether setup has run since the checkout was written, and so may have changed tracked files.
    pub has_run_setup: bool,
    listings: Mutex<Vec<(CommitId, Arc<TrackedFiles>)>>,
    services: Option<RunningServices>,
    /// Last, so that it is given up after all else.
    slot_dir: SlotDir,
}

/// Who is told what is going on.
#[derive(Clone, Copy)]
pub enum ProgressSink<'a> {
    /// What is learnt about the repository then goes into the log too.
    Job(&'a ClaimedJob),
    Callback(&'a (dyn Fn(String) + Sync)),
}

impl ProgressSink<'_> {
    pub const NONE: Self = Self::Callback(&drop);

    pub fn set_activity(self, activity: impl Into<String>) {
        match self {
            Self::Job(job) => job.set_activity(activity),
            Self::Callback(listener) => listener(activity.into()),
        }
    }
}

/// `None` if the settings turn it off. Where it can't be had, no command runs.
pub fn sandbox_for(settings: &Settings) -> Result<Option<Sandbox>> {
    let probed = settings.sandbox.enabled.then(Sandbox::probe).transpose();
    let refusal = |error| {
        let advice =
            "Run hedgerow in a Linux container, or pass --no-sandbox to run commands unconfined";
        JobExit::wait(WaitCause::Settings, format!("{error}. {advice}"))
    };
    Ok(probed.map_err(refusal)?)
}

impl RepoContext {
    /// A checkout to read. Nothing is installed.
    pub async fn read_only_slot(&self, commit: &CommitId) -> Result<BuildSlot<'_>> {
        let nothing = (BuildPlan::default(), HostTools::default());
        self.take_slot(commit, nothing, ProgressSink::NONE).await
    }

    /// A checkout with the linters that the project's checks use, and all that those need. If one
    /// misses what setup failed to install, it says so itself.
    pub async fn slot_for_detectors<'a>(
        &'a self,
        commit: &CommitId,
        progress: ProgressSink<'a>,
    ) -> Result<BuildSlot<'a>> {
        let mut slot = self.take_slot(commit, self.plan().await?.for_slot(), progress).await?;
        if let Some(failure) =
            slot.open(&CheckoutSpec::of(commit), &slot.units_for_detectors()).await?
        {
            tracing::warn!("{}", failure.summary());
        }
        Ok(slot)
    }

    pub(crate) async fn take_slot<'a>(
        &'a self,
        commit: &CommitId,
        (plan, host): (BuildPlan, HostTools),
        progress: ProgressSink<'a>,
    ) -> Result<BuildSlot<'a>> {
        // A job that only reads must not take a warm cache from one that builds.
        let pool = if plan.units.is_empty() { "checkouts" } else { "benches" };
        let (builds, home) = (self.builds.clone(), self.worker_context.environment.home.clone());
        let (slot_dir, saved) = on_disk((*self.builds).as_ref(), move || {
            let slot_dir = SlotDir::take(builds, pool, &home)?;
            let saved = SetupCache::open(&slot_dir)?;
            saved.take_out(&saved.setup_outputs())?;
            Ok((slot_dir, saved))
        })
        .await?;
        let (workspace, unfetched) = self.check_out(&slot_dir, commit).await?;
        let plan = Arc::new(plan);
        let egress = self.egress(&plan).await?;
        saved.record.iter().for_each(|record| egress.restore(&record.learned));
        let project =
            self.project(&slot_dir, (&plan, &host), egress, Some(slot_dir.agent_dir()))?;
        project.link_interpreters().map_err(|error| disk_error(slot_dir.dir(), &error))?;
        Ok(BuildSlot {
            workspace,
            project,
            plan,
            unfetched,
            context: self,
            host,
            progress,
            saved,
            left: Vec::new(),
            untouched: Some(CheckoutSpec::of(commit)),
            failed: BTreeMap::new(),
            has_run_setup: false,
            listings: Mutex::default(),
            services: None,
            slot_dir,
        })
    }

    async fn check_out(
        &self,
        slot_dir: &SlotDir,
        commit: &CommitId,
    ) -> Result<(Workspace, Vec<String>)> {
        let (dir, record) = (slot_dir.folders().checkout, slot_dir.dir().join("index"));
        let remote = self.forge.remote().await?;
        let (workspace, empty) =
            self.mirror.checkout_with_submodules(dir, record, commit, &remote).await?;
        let unfetched = empty.iter().map(|part| {
            format!(
                "`{}` was not fetched: {}.",
                part.path.display(),
                part.reason.trim_end_matches('.')
            )
        });
        Ok((workspace, unfetched.collect()))
    }

    /// In a new sandbox, with a new `/tmp` and a new loopback.
    fn project(
        &self,
        slot_dir: &SlotDir,
        (plan, host): (&Arc<BuildPlan>, &HostTools),
        egress: Arc<Egress>,
        also_writable: Option<PathBuf>,
    ) -> Result<Project> {
        let folders: ProjectFolders = slot_dir.folders();
        let write = folders.writable().into_iter().chain(also_writable).collect();
        let (read, one_mount) = (vec![folders.programs.clone()], Some(slot_dir.live().to_owned()));
        let runner =
            self.runner(Confinement { write, read, one_mount, ..Confinement::default() })?;
        let timeout = self.settings.limits.command_timeout;
        Ok(Project::new((runner, egress), folders, plan.clone(), host.clone(), timeout))
    }

    /// Adds the operator's settings to what the job itself may reach.
    pub fn runner(&self, own: Confinement) -> Result<Runner> {
        let (settings, environment) =
            (self.settings.sandbox.clone(), &self.worker_context.environment);
        let runner = Runner::new(EnvPolicy { env: settings.env });
        let Some(sandbox) = sandbox_for(&self.settings)? else { return Ok(runner) };
        let mut hidden = environment.secret_files();
        hidden.extend([environment.home.clone(), self.worker_context.operator.path().to_owned()]);
        hidden.extend(self.settings.git.signing_key_file.clone());
        hidden.retain(|path| path.exists());
        let network = match settings.network {
            hedgerow_settings::NetworkMode::Private => SandboxNetwork::Private,
            hedgerow_settings::NetworkMode::Shared => SandboxNetwork::Shared,
        };
        // The workspace's own `.git` borrows the mirror's objects.
        let read = [own.read, settings.read, vec![self.dir.join(MIRROR_FOLDER)]].concat();
        let [memory_bytes, disk_bytes] =
            [settings.memory, settings.disk].map(|size| size.map(|it| it.as_u64()));
        let confinement = Confinement { read, hidden, network, memory_bytes, disk_bytes, ..own };
        let confined = runner.confined(&sandbox, confinement);
        Ok(confined.map_err(|error| JobExit::wait(WaitCause::Settings, error))?)
    }
}

impl BuildSlot<'_> {
    /// Those that run a linter or only install one, and the first at the root, where a detector runs
    /// that no check names.
    pub(crate) fn units_for_detectors(&self) -> Vec<usize> {
        let units = self.plan.units.iter().enumerate();
        let usable = units.filter(|(_, unit)| self.project.missing_program(unit).is_none());
        let first = usable.clone().find(|(_, unit)| unit.dir == ROOT).map(|(index, _)| index);
        let wanted = usable.filter(|(index, unit)| {
            Some(*index) == first
                || unit.checks.is_empty()
                || unit.fallback_for.is_empty()
                    && unit.checks.iter().any(|it| !it.linters.is_empty())
        });
        wanted.map(|(index, _)| index).collect()
    }

    pub(crate) async fn record_hosts(&self) -> Result<()> {
        crate::network::record_hosts(self.project.egress(), self.progress).await
    }

    /// An external agent's own folder, which no setup or check can read.
    pub fn agent_dir(&self) -> PathBuf {
        self.slot_dir.agent_dir()
    }

    /// Starts the repository's services for an agent, and returns the one that failed if one did.
    pub async fn start_services(&mut self) -> Result<Option<CheckResult>> {
        self.start_services_in(&self.project.clone()).await
    }

    pub(crate) async fn start_services_in(
        &mut self,
        project: &Project,
    ) -> Result<Option<CheckResult>> {
        self.stop_services().await;
        let started = project.start_services(&self.context.settings.services).await;
        failed_command(started.map(|services| self.services = Some(services)))
    }

    /// A service that has ended, which is the likelier cause of a failed check.
    pub(crate) fn ended_service(&mut self) -> Result<Option<CheckResult>> {
        self.services.as_mut().map_or(Ok(None), |it| failed_command(it.ensure_running()))
    }

    async fn stop_services(&mut self) {
        if let Some(services) = self.services.take() {
            services.stop().await;
        }
    }
}

pub(crate) fn failed_command(
    outcome: std::result::Result<(), ProjectError>,
) -> Result<Option<CheckResult>> {
    match outcome {
        Ok(()) => Ok(None),
        Err(ProjectError::Command(failed)) => Ok(Some(*failed)),
        Err(ProjectError::Service(ended)) => {
            let exit = format!("{}; a service must keep running in the foreground", ended.exit);
            Ok(Some(CheckResult { passed: false, exit, ..*ended }))
        }
        Err(other) => Err(other.into()),
    }
}

/// Copying an environment takes long enough to cost a lease, were it done on the runtime's threads.
async fn on_disk<T: Send + 'static>(
    place: &Path,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    done.map_err(|error| disk_error(place, &error))
}

pub(crate) fn disk_error(place: &Path, error: &io::Error) -> JobError {
    JobExit::crash(format!("cannot make a workspace in {}: {error}", place.display())).into()
}
