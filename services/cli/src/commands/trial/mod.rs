//! `trial`: the real gardener and reviewer on a repository's past bug fixes.
//!
//! Each task gets a scratch repository that ends before the fix, and its own mirror and builds. The
//! user's event log is never opened, and no auditor runs.

mod summary;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use hedgerow_bus::LocalBus;
use hedgerow_context::{RepoContext, TrialRules, WorkerContext, sandbox_for};
use hedgerow_domain::{Command, CommitId, RepoCommand, RepoId, Role, Task, WaitCause, plural};
use hedgerow_forge::{RepoAddress, WebUrls};
use hedgerow_formats::{one_line, task_name};
use hedgerow_runtime::EventLog;
use hedgerow_settings::{EngineName, Environment, ModelRole, Settings};
use hedgerow_store::{JobScope, Store, StoreLocation};
use hedgerow_trial::{
    AttemptOutcome, FixAttempt, FixPicker, PastFix, PickedFixes, SpendingCap, TrialTotals,
};
use tokio_util::sync::CancellationToken;

use self::summary::TrialSummary;
use super::idle_watcher::IdleWatcher;
use crate::args::{GlobalOptions, TrialArgs};
use crate::context::{CliContext, user_name, worker_context};
use crate::decisions::DecisionRecorder;
use crate::error::{CommandError, INTERRUPTED, Result};
use crate::logging::{notify, warn};
use crate::{data_folder, rerun_folder, workers};

const UNSHALLOW: &str = "This is a shallow clone. Run `git fetch --unshallow` there.";
const MAX_NAMED_REASONS: usize = 5;

/// What all of a trial's tasks share.
struct TrialRun {
    /// The user's environment and settings, with a scratch data folder.
    scratch: Arc<WorkerContext>,
    log: EventLog,
    address: RepoAddress,
    /// Where the fixes can be found on this machine.
    hidden: Vec<PathBuf>,
    stopped: CancellationToken,
}

pub async fn trial(arguments: TrialArgs, options: &GlobalOptions) -> Result<ExitCode> {
    let user = worker_context(Environment::from_process()?, options)?;
    let address = RepoAddress::parse(&arguments.repo, &WebUrls::of(&user.environment))?;
    let (stopped, signal) = (CancellationToken::new(), workers::stop_signal()?);
    let guard = stopped.clone().drop_guard();
    tokio::spawn(async move {
        signal.await;
        drop(guard);
    });

    let kept = arguments.keep.as_deref().map(empty_folder).transpose()?;
    let mut environment = user.environment.clone();
    data_folder::prepare(&environment.home, false)?;
    let mut hidden = Vec::from_iter(kept.iter().cloned().chain([environment.home.clone()]));
    if let Some(repository) = address.local_path() {
        let folders = hedgerow_git::folders_of(repository).await?;
        restart_if_on_path(&folders)?;
        hidden.extend(folders);
    }
    environment.home = rerun_folder::make(&environment.home)
        .with_context(|| format!("cannot write to {}", user.environment.home.display()))?;
    let log_folder = kept.as_ref().unwrap_or(&environment.home);
    data_folder::prepare(log_folder, true)?;
    let location = StoreLocation::Sqlite(log_folder.join(data_folder::DATABASE));
    let store = Store::open(&location, environment.redactor()).await?;
    let log = EventLog::new(store, Arc::new(LocalBus::default()));
    let scratch = Arc::new(WorkerContext::new(environment, user.operator));

    let run = TrialRun { scratch, log, address, hidden, stopped };
    let outcome = run.all(&arguments, kept, options.json).await;
    run.log.close().await;
    if run.stopped.is_cancelled() {
        notify("Interrupted.");
        return Ok(ExitCode::from(INTERRUPTED));
    }
    outcome
}

fn empty_folder(folder: &Path) -> Result<PathBuf> {
    let is_free = folder.read_dir().map_or(!folder.exists(), |mut it| it.next().is_none());
    match is_free {
        true => Ok(std::path::absolute(folder)?),
        false => Err(CommandError::usage(format!("{} is not an empty folder", folder.display()))
            .hint("Name a new folder with --keep.")),
    }
}

/// A virtual environment in the checkout may contain the fixed code, so it is hidden with the rest.
/// Its programs must then leave `PATH`, which a process with threads cannot change safely.
fn restart_if_on_path(folders: &[PathBuf]) -> Result<()> {
    let is_inside = |entry: &PathBuf| {
        let real = entry.canonicalize();
        real.is_ok_and(|real| folders.iter().any(|folder| real.starts_with(folder)))
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let (inside, others): (Vec<_>, Vec<_>) =
        std::env::split_paths(&path).partition(|entry| entry.is_absolute() && is_inside(entry));
    if inside.is_empty() {
        return Ok(());
    }
    let mut again = std::process::Command::new(std::env::current_exe()?);
    again.args(std::env::args_os().skip(1)).env("PATH", std::env::join_paths(others)?);
    Err(again.env_remove("VIRTUAL_ENV").exec().into())
}

impl TrialRun {
    async fn all(
        &self,
        arguments: &TrialArgs,
        kept: Option<PathBuf>,
        json: bool,
    ) -> Result<ExitCode> {
        let picking = async {
            let mut source = self.scratch.open_to_read(&self.address, self.log.store()).await?;
            if !arguments.dry_run {
                require_models(&source)?;
            }
            let picked = self.pick(&mut source, arguments).await?;
            Ok::<_, CommandError>((source, picked))
        };
        let Some(picked) = self.stopped.run_until_cancelled(Box::pin(picking)).await else {
            return Ok(ExitCode::from(INTERRUPTED));
        };
        let (mut source, picked) = picked?;
        let mut summary = TrialSummary::new(&self.address, &source.settings, picked);
        if arguments.dry_run {
            summary.print_plan(json)?;
            return Ok(ExitCode::SUCCESS);
        }
        notify(format!("\n{}", summary.plan()));
        if !summary.is_confined {
            warn("the settings let commands out of the sandbox, so the model may find the fixes");
        }

        // What was paid for is reported, whatever ends the trial.
        let (fixes, cap) = (&summary.picked.fixes, summary.cap);
        let ended = self.try_each(&mut source, fixes, cap, &mut summary.attempts).await;
        summary.print_results(json, kept.as_deref())?;
        ended?;
        let is_whole = TrialTotals::of(&summary.attempts).unfinished == 0;
        Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn pick(&self, source: &mut RepoContext, arguments: &TrialArgs) -> Result<PickedFixes> {
        sandbox_for(&source.settings)?;
        let (tip, is_shallow) = (source.refs.tip.clone(), source.mirror.is_shallow());
        let advice = |otherwise| if is_shallow { UNSHALLOW } else { otherwise };
        let mut named: Vec<CommitId> = Vec::new();
        for name in &arguments.commit {
            match source.mirror.find_commit(name).await? {
                Some(commit) if named.contains(&commit) => {}
                Some(commit) if source.mirror.is_ancestor(&commit, &tip).await? => {
                    named.push(commit);
                }
                _ => {
                    let branch = &source.refs.default_branch;
                    return Err(CommandError::usage(format!(
                        "`{name}` is not a commit of {branch}"
                    ))
                    .hint(advice("Name a fix that has been merged, by its hash.")));
                }
            }
        }
        let mut picker = FixPicker { context: source, progress: &|line: String| notify(line) };
        let (wanted, picked) = match named.is_empty() {
            true => (arguments.commits.get(), picker.latest(&tip, arguments.commits.get()).await?),
            false => (named.len(), picker.named(&named).await?),
        };
        let found = picked.fixes.len();
        if found == 0 || found < named.len() {
            let reasons = picked.unusable.iter().take(MAX_NAMED_REASONS);
            let reasons = reasons.map(|it| format!("\n  {}: {}", it.commit.short(), it.reason));
            let problem = match named.is_empty() {
                true => "found no bug fix with a test that fails before it and passes after it",
                false => "not every commit can be tried",
            };
            let hint = advice(
                "`hedgerow doctor REPO` shows whether the tests run. --commit names a fix whatever \
                 its message says.",
            );
            let reasons: String = reasons.collect();
            return Err(CommandError::failure(format!("{problem}{reasons}")).hint(hint));
        }
        if found < wanted {
            warn(format!("found only {found} of {wanted} fixes. {}", advice("")).trim_end());
        }
        Ok(picked)
    }

    async fn try_each(
        &self,
        source: &mut RepoContext,
        fixes: &[PastFix],
        cap: SpendingCap,
        attempts: &mut Vec<FixAttempt>,
    ) -> Result<()> {
        for (number, fix) in (1..).zip(fixes) {
            let spent = TrialTotals::of(attempts).spent;
            let Some(settings) = cap.next_settings(&source.settings, spent) else {
                let left = plural(fixes.len() - attempts.len(), "task");
                return Err(CommandError::failure(format!(
                    "the budget is spent, with {left} to go"
                ))
                .hint("Raise it in `[budget]`, and name the other fixes with --commit."));
            };
            let title = one_line(&fix.title, 70);
            notify(format!("\nFix {number} of {}: {}  {title}", fixes.len(), fix.commit.short()));
            let Some(task) = Box::pin(self.work_on(source, fix, number, settings)).await? else {
                return Ok(());
            };
            let mut attempt = FixAttempt::read(self.log.store(), &task).await?;
            let scoring = Box::pin(attempt.score(source, fix, &task));
            let scored = self.stopped.run_until_cancelled(scoring).await;
            notify(format!("  {}", summary::outcome_of(&attempt)));
            let is_unfinished = attempt.outcome == AttemptOutcome::Unfinished;
            attempts.push(attempt);
            scored.transpose()?;
            if self.stopped.is_cancelled() {
                return Ok(());
            }
            // The next task would wait too, unless the cause is in this one's commit.
            let own_causes = [WaitCause::BaseFailing, WaitCause::Setup];
            if let Some(wait) = task.wait.filter(|it| !own_causes.contains(&it.cause))
                && is_unfinished
            {
                return Err(CommandError::failure(format!("the trial stopped. {}", wait.reason)));
            }
        }
        Ok(())
    }

    /// Runs one task until it can go no further. `None` if a signal came before it was filed.
    async fn work_on(
        &self,
        source: &RepoContext,
        fix: &PastFix,
        number: usize,
        settings: Settings,
    ) -> Result<Option<Task>> {
        let WorkerContext { environment, operator, .. } = &*self.scratch;
        // The folder's name, which the model may see, must not name the fix.
        let mut environment = environment.clone();
        environment.home = environment.home.join(number.to_string());
        let dir = environment.home.join("remote").join(task_name(self.address.key()));
        let repo = RepoId::new(dir.to_string_lossy());
        let rules = TrialRules::new(settings.clone(), self.hidden.clone());
        let worker_context = WorkerContext::new(environment, operator.clone()).in_trial(rules);
        let (log, worker_context) = (self.log.clone(), Arc::new(worker_context));
        let app = CliContext { log, worker_context, settings, json: false };

        let filing = async {
            let (remote, branch) = (source.forge.remote().await?, &source.refs.default_branch);
            source.mirror.copy_history((&remote, &fix.parent), &dir, branch).await?;
            DecisionRecorder { app: &app, by: &user_name() }
                .file(&repo, fix.task_text.as_bytes())
                .await
        };
        let Some(filed) = self.stopped.run_until_cancelled(filing).await else { return Ok(None) };
        let (task, _) = filed?;
        // This also makes a job that polls and audits, which no worker here takes.
        app.decide(Command::Repo(repo.clone(), RepoCommand::Add)).await?;

        let (health, outage_wait) = (workers::health(&app), app.settings.fleet.outage_wait);
        let mut watcher = IdleWatcher::start(
            &app,
            JobScope::Repo(repo.clone()),
            Arc::clone(&health),
            outage_wait,
        )
        .await?;
        watcher.absent_role = Some(Role::Auditor);
        let until_idle = async {
            let idle = watcher.wait_until_idle(|_| true);
            self.stopped.run_until_cancelled(idle).await.transpose()
        };
        let roles = [(Role::Gardener, 1), (Role::Reviewer, 1)];
        workers::run_until(&app, &roles, JobScope::Repo(repo.clone()), health, until_idle).await?;
        watcher.problems.iter().for_each(warn);
        app.decide(Command::Repo(repo, RepoCommand::Remove)).await?;

        // Only the commits are needed from here on, and a build cache can be large.
        let builds = app.worker_context.environment.home.join("repos");
        if !self.stopped.is_cancelled() {
            let _ = tokio::task::spawn_blocking(move || hedgerow_git::remove_all(&builds)).await;
        }
        Ok(Some(app.store().task(&task.id).await?))
    }
}

/// Fails before the slow search, rather than after it.
fn require_models(source: &RepoContext) -> Result<()> {
    for (role, name) in [(ModelRole::Gardener, "gardener"), (ModelRole::Reviewer, "reviewer")] {
        if source.settings.engine(role).0 == EngineName::Agent && source.model(role)?.is_none() {
            let missing = RepoContext::no_model(&format!("A trial needs a model for the {name}."));
            return Err(CommandError::usage(missing).hint("--dry-run lists the fixes without one."));
        }
    }
    Ok(())
}
