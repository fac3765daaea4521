//! Build slots: checkouts with a warm build cache, each locked by one job at a time.

mod disk;
mod environment;
mod setup_cache;
mod setup_key;
mod shared_downloads;
mod slot_dir;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hedgerow_domain::{CommitId, WaitCause};
use hedgerow_git::{NotFetched, Workspace};
use hedgerow_plan::{BuildPlan, ROOT};
use hedgerow_project::{
    CheckResult, HostTools, Project, ProjectError, ProjectFolders, RunningServices, TestSuites,
};
use hedgerow_proxy::Egress;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_sandbox::{Confinement, EnvPolicy, Runner, Sandbox, SandboxNetwork};
use hedgerow_settings::Settings;

pub use self::environment::{CheckoutSpec, PreparedProject, UntrackedFiles};
use self::setup_cache::SetupCache;
use self::slot_dir::SlotDir;
pub use self::slot_dir::remove_abandoned_workspaces;
use crate::caches::{BUILD_SLOTS, READ_ONLY_SLOTS};
use crate::worker_context::MIRROR_FOLDER;
use crate::{DetectedPlan, JobError, JobFuture, RepoContext, Result, WorkerContext};

/// A checkout and its build cache, locked for one job.
///
/// Build tools detect changes by path and time, so two jobs must never share a cache. The next job
/// reuses the slot, and cleans up after a job that was killed.
pub struct BuildSlot<'a> {
    /// A checker's has the files of an earlier job until it is first opened or prepared.
    pub workspace: Workspace,
    /// Runs the commands of agents and detectors. Setup and checks get a new sandbox each time.
    pub project: Project,
    pub plan: Arc<BuildPlan>,
    /// The tests that an agent can run in `project`, once a checker has opened the workspace.
    pub test_suites: TestSuites,
    /// `None` until the first checkout.
    unfetched: Option<Vec<String>>,
    pub context: &'a RepoContext,
    pub(crate) host: HostTools,
    pub progress: ProgressSink<'a>,
    setup_cache: SetupCache,
    /// The paths in the checkout that setup made.
    setup_outputs: Vec<PathBuf>,
    /// What is checked out. `None` once a command may have changed it.
    untouched: Option<CheckoutSpec>,
    /// The units whose setup has failed on the default branch in this job.
    failed: BTreeMap<usize, CheckResult>,
    /// Whether setup has run since the checkout was written, and so may have changed tracked files.
    pub has_run_setup: bool,
    services: Option<RunningServices>,
    /// The last field, so that the lock is released after everything else is dropped.
    slot_dir: SlotDir,
}

/// Where progress is reported: to a claimed job, or to a callback for a command that has no job.
#[derive(Clone, Copy)]
pub enum ProgressSink<'a> {
    /// With a job, the build plan, baseline and hosts are also recorded as events.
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

/// `None` if the settings turn the sandbox off. Fails if the machine cannot provide one, so that no
/// command runs unconfined by accident.
pub fn sandbox_for(settings: &Settings) -> Result<Option<Sandbox>> {
    let probed = settings.sandbox.enabled.then(Sandbox::probe).transpose();
    let refusal = |error| {
        JobExit::wait(WaitCause::Settings, error).with_hint(
            "Run hedgerow in a Linux container, or pass --no-sandbox to run commands unconfined.",
        )
    };
    Ok(probed.map_err(refusal)?)
}

impl RepoContext {
    /// A checkout to read. Nothing is installed.
    pub async fn read_only_slot(&self, commit: &CommitId) -> Result<BuildSlot<'_>> {
        let nothing = (BuildPlan::default(), HostTools::default());
        let mut slot = self.take_slot(nothing, ProgressSink::NONE).await?;
        Box::pin(slot.check_out(&CheckoutSpec::of(commit))).await?;
        Ok(slot)
    }

    /// A checkout with the project's linters and their dependencies installed. A failed setup is
    /// only logged: a linter that needs it reports its own error.
    pub async fn slot_for_detectors<'a>(
        &'a self,
        plan: &DetectedPlan,
        commit: &CommitId,
        progress: ProgressSink<'a>,
    ) -> Result<BuildSlot<'a>> {
        let mut slot = self.take_slot(plan.for_slot(), progress).await?;
        if let Some(failure) =
            slot.open(&CheckoutSpec::of(commit), &slot.units_for_detectors()).await?
        {
            tracing::warn!("{}", failure.summary());
        }
        Ok(slot)
    }

    /// Checks nothing out, because a job whose results are all cached needs no files.
    pub(crate) fn take_slot<'a>(
        &'a self,
        (plan, host): (BuildPlan, HostTools),
        progress: ProgressSink<'a>,
    ) -> JobFuture<'a, BuildSlot<'a>> {
        Box::pin(async move {
            // Read-only jobs have their own pool, so that they do not take a warm cache from a job that
            // builds.
            let pool = if plan.units.is_empty() { READ_ONLY_SLOTS } else { BUILD_SLOTS };
            let (builds, home) =
                (self.builds.clone(), self.worker_context.environment.home.clone());
            let (slot_dir, setup_cache) = on_disk((*self.builds).as_ref(), move || {
                let slot_dir = SlotDir::take(builds, pool, &home)?;
                let setup_cache = SetupCache::open(&slot_dir)?;
                setup_cache.take_out(&setup_cache.setup_outputs())?;
                Ok((slot_dir, setup_cache))
            })
            .await?;
            let workspace = Workspace::unwritten(&self.mirror, slot_dir.folders().checkout);
            let plan = Arc::new(plan);
            let egress = self.egress(&plan).await?;
            setup_cache.record.iter().for_each(|record| egress.restore(&record.learned));
            let project = self.project(&slot_dir, (&plan, &host), egress, None)?;
            project.link_interpreters().map_err(|error| disk_error(slot_dir.dir(), &error))?;
            Ok(BuildSlot {
                workspace,
                project,
                plan,
                test_suites: TestSuites::default(),
                unfetched: None,
                context: self,
                host,
                progress,
                setup_cache,
                setup_outputs: Vec::new(),
                untouched: None,
                failed: BTreeMap::new(),
                has_run_setup: false,
                services: None,
                slot_dir,
            })
        })
    }

    /// A project in a new sandbox, with its own `/tmp` and loopback. The slot's first is for the
    /// agent, and is `earlier` for the others.
    fn project(
        &self,
        slot_dir: &SlotDir,
        (plan, host): (&Arc<BuildPlan>, &HostTools),
        egress: Arc<Egress>,
        earlier: Option<&Runner>,
    ) -> Result<Project> {
        let folders: ProjectFolders = slot_dir.folders();
        let agents = earlier.is_none().then(|| slot_dir.agent_dir());
        let write = folders.writable().into_iter().chain(agents).collect();
        let (read, one_mount) = (vec![folders.programs.clone()], Some(slot_dir.live().to_owned()));
        let own = Confinement { write, read, one_mount, ..Confinement::default() };
        let runner = self.runner_after(earlier, own)?;
        let timeout = self.settings.limits.command_timeout;
        Ok(Project::new((runner, egress), folders, plan.clone(), host.clone(), timeout))
    }

    /// A runner that may access `own`, the mirror, and whatever the operator's settings allow.
    pub fn runner(&self, own: Confinement) -> Result<Runner> {
        let runner = self.runner_after(None, own)?;
        require_sandbox(&runner).map(|()| runner)
    }

    fn runner_after(&self, earlier: Option<&Runner>, mut own: Confinement) -> Result<Runner> {
        // The workspace's own `.git` borrows the mirror's objects.
        own.read.push(self.dir.join(MIRROR_FOLDER));
        self.worker_context.runner_after(earlier, &self.settings, own)
    }
}

impl WorkerContext {
    /// A runner that may access `own`, plus whatever the operator's sandbox settings allow.
    pub fn runner(&self, all: &Settings, own: Confinement) -> Result<Runner> {
        let runner = self.runner_after(None, all, own)?;
        require_sandbox(&runner).map(|()| runner)
    }

    /// `earlier` is a runner of the same job, with the same settings.
    fn runner_after(
        &self,
        earlier: Option<&Runner>,
        all: &Settings,
        own: Confinement,
    ) -> Result<Runner> {
        let (settings, environment) = (all.sandbox.clone(), &self.environment);
        let runner =
            earlier.cloned().unwrap_or_else(|| Runner::new(EnvPolicy { env: settings.env }));
        let Some(sandbox) = sandbox_for(all)? else { return Ok(runner) };
        let mut hidden = environment.secret_files();
        hidden.extend([environment.home.clone(), self.operator.path().to_owned()]);
        hidden.extend(all.git.signing_key_file.clone());
        hidden.extend(self.trial.iter().flat_map(|trial| trial.hidden.clone()));
        hidden.retain(|path| path.exists());
        let network = match settings.network {
            hedgerow_settings::NetworkMode::Private => SandboxNetwork::Private,
            hedgerow_settings::NetworkMode::Shared => SandboxNetwork::Shared,
        };
        let read = [own.read, settings.read].concat();
        let [memory_bytes, disk_bytes] =
            [settings.memory, settings.disk].map(|size| size.map(|it| it.as_u64()));
        let confinement = Confinement { read, hidden, network, memory_bytes, disk_bytes, ..own };
        let confined = runner.confined(&sandbox, confinement);
        Ok(confined.map_err(|error| JobExit::wait(WaitCause::Settings, error))?)
    }
}

impl BuildSlot<'_> {
    /// The units that run or only install a linter, and the first unit at the root. A detector that
    /// no check names runs in that one.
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

    /// A sentence for each part of the commit that could not be fetched. If nothing has been checked
    /// out yet, `commit` is.
    pub async fn unfetched(&mut self, commit: &CommitId) -> Result<Vec<String>> {
        if self.unfetched.is_none() {
            Box::pin(self.check_out(&CheckoutSpec::of(commit))).await?;
        }
        Ok(self.unfetched.clone().unwrap_or_default())
    }

    /// Leaves exactly the files of `spec` in the checkout.
    async fn check_out(&mut self, spec: &CheckoutSpec) -> Result<()> {
        let mirror = self.context.mirror.holding(self.slot_dir.weak_lock());
        let remote = self.context.forge.remote().await?;
        let (dir, record) = (self.slot_dir.folders().checkout, self.slot_dir.dir().join("index"));
        let (workspace, empty) =
            mirror.checkout_with_submodules(dir, record, &spec.head, &remote).await?;
        if spec.content != spec.head {
            workspace.restore(&mirror.tree_of(&spec.content).await?).await?;
        }
        let sentence = |NotFetched { path, reason }| {
            format!("`{}` was not fetched: {}.", path.display(), reason.trim_end_matches('.'))
        };
        self.unfetched = Some(empty.into_iter().map(sentence).collect());
        (self.workspace, self.untouched) = (workspace, Some(spec.clone()));
        Ok(())
    }

    /// Call this before running commands in a slot that was not opened.
    pub fn require_sandbox(&self) -> Result<()> {
        require_sandbox(self.project.runner())
    }

    pub async fn record_hosts(&self) -> Result<()> {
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

/// Call this before a runner's first command, so that a job waits if the machine cannot make the
/// sandbox. As a command's failure, that would count against the task.
fn require_sandbox(runner: &Runner) -> Result<()> {
    Ok(runner.make_sandbox().map_err(|error| JobExit::wait(WaitCause::Settings, error))?)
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

/// Runs file operations on a blocking thread. Copying an environment could otherwise delay the
/// heartbeat until the lease expires.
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
