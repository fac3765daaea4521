//! `run`: every role in one process, until no job can progress.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use hedgerow_context::sandbox_for;
use hedgerow_domain::{
    Audit, AuditCommand, Command, Repo, RepoCommand, RepoId, Role, Status, Stream, WaitCause,
};
use hedgerow_runtime::HealthProblem;
use hedgerow_store::{JobScope, JobView};
use hedgerow_views::next_steps;

use super::idle_watcher::{IdleWatcher, POLL_INTERVAL, is_sync};
use super::status::views;
use super::watched_repos::WatchedRepos;
use super::{organisation, repo};
use crate::context::CliContext;
use crate::error::{CommandError, INTERRUPTED, NEEDS_ATTENTION, Result};
use crate::logging::notify;
use crate::output::{print, print_json, tasks};
use crate::{notices, workers};

const OPENED_AT_ONCE: usize = 8;
const NEED_ATTENTION: [Status; 3] = [Status::Escalated, Status::Waiting, Status::Invalid];

/// What the command line names. Nothing stands for all that was added.
#[derive(Default)]
pub struct RunTargets {
    addresses: BTreeSet<RepoId>,
    organisations: BTreeSet<RepoId>,
}

impl RunTargets {
    pub fn parse(app: &CliContext, texts: &[String]) -> Result<Self> {
        let mut targets = Self::default();
        for text in texts {
            match app.organisation(text)? {
                Some(organisation) => targets.organisations.insert(organisation),
                None => targets.addresses.insert(app.repo(text)?),
            };
        }
        if texts.is_empty() && lacks_sandbox(app) {
            return Err(CommandError::usage(
                "--no-sandbox applies only to repositories that are named",
            )
            .hint("Name those that you trust: hedgerow run REPO... --no-sandbox"));
        }
        Ok(targets)
    }
}

fn lacks_sandbox(app: &CliContext) -> bool {
    app.worker_context.operator.arguments().iter().any(|flag| flag == "--no-sandbox")
}

impl From<RepoId> for RunTargets {
    fn from(address: RepoId) -> Self {
        Self { addresses: [address].into(), ..Self::default() }
    }
}

/// What a run takes from the repositories' settings.
struct RunSettings {
    outage_wait: Duration,
    may_have_standing_issue: bool,
}

pub async fn run(
    app: &CliContext,
    targets: RunTargets,
    watch: bool,
    concurrency: usize,
) -> Result<ExitCode> {
    let (store, health) = (app.store(), workers::health(app));
    // Even the first fetch needs free space.
    let mut shortage = health.problem(Role::Auditor);
    if let Some(trouble) = &shortage {
        if !watch {
            return Err(CommandError::failure(trouble));
        }
        notify(trouble.to_string());
    }
    while shortage.is_some() {
        tokio::time::sleep(10 * POLL_INTERVAL).await;
        shortage = health.problem(Role::Auditor);
    }
    let audits_before = store.audits().await?;
    let (chosen, settings) = add(app, &targets, watch).await?;
    let watched = chosen.repos().filter(|_| watch).map(|named| {
        WatchedRepos::new(named.into_owned(), targets.organisations, lacks_sandbox(app))
    });
    if let Some(watched) = &watched {
        watched.refresh(store).await?;
    }
    let scope = watched.as_ref().map_or_else(|| chosen.clone(), WatchedRepos::scope);
    // Wake every waiting job: this run may have the key or setting that it was waiting for.
    for job in store.jobs(&scope).await? {
        match watch {
            true => app.log.make_due(&job.stream).await?,
            false => app.log.wake(&job.stream).await?,
        }
    }

    let mut watcher =
        IdleWatcher::start(app, scope.clone(), Arc::clone(&health), settings.outage_wait).await?;
    watcher.is_watching = watch;
    let is_chosen_sync = |job: &JobView| match &job.stream {
        Stream::Repo(id) | Stream::Organisation(id) => chosen.includes(id),
        _ => false,
    };
    let until_idle = async {
        // With no names, a restart of a long run must not audit everything ahead of its schedule.
        if !watch || chosen.repos().is_some() {
            // Poll first, so that an audit knows of merges and hand-written tasks.
            watcher.wait_until_idle(is_chosen_sync).await?;
            let repos = repos_in(app, &chosen).await?;
            for repo in repos.iter().filter(|repo| is_worth_auditing(repo, &chosen)) {
                let after = audits_before.get(&repo.id).map_or(0, |audit: &Audit| audit.count);
                app.decide(Command::Audit(repo.id.clone(), AuditCommand::Request { after }))
                    .await?;
            }
            watcher.wait_until_idle(|job| !is_sync(job)).await?;
            if settings.may_have_standing_issue {
                // A poll writes that issue, which should say where the work ended.
                for repo in repos {
                    app.log.wake(&Stream::Repo(repo.id)).await?;
                }
                watcher.wait_until_idle(is_chosen_sync).await?;
                watcher.wait_until_idle(|job| !is_sync(job)).await?;
            }
        }
        if !watch {
            return Ok(());
        }
        watcher.keep_watching().await
    };
    let until_idle = async {
        let Some(watched) = &watched else { return until_idle.await };
        tokio::select! {
            outcome = until_idle => outcome,
            never = watched.keep_current(store) => match never {},
        }
    };
    let roles = [
        (Role::Auditor, 2),
        (Role::Gardener, concurrency),
        (Role::Reviewer, concurrency),
        (Role::Cleanup, 1),
    ];
    let work = workers::run_until(app, &roles, scope.clone(), Arc::clone(&health), until_idle);
    let finished = notices::send_during(app, scope.clone(), work).await?.is_some();
    let problems = std::mem::take(&mut watcher.problems);
    drop(watcher);

    let scope = scope.repos().map_or(JobScope::Everything, |it| JobScope::Repos(it.into_owned()));
    let status = report(app, &scope, &problems).await?;
    Ok(match (finished, watch) {
        (true, _) => status,
        (false, true) => ExitCode::SUCCESS,
        (false, false) => {
            notify("Interrupted. The next run continues from here.");
            ExitCode::from(INTERRUPTED)
        }
    })
}

/// Adds what the command line names, and returns those repositories. If one of them cannot be
/// opened, none is added.
async fn add(
    app: &CliContext,
    targets: &RunTargets,
    watch: bool,
) -> Result<(JobScope, RunSettings)> {
    let (store, mut repos) = (app.store(), BTreeSet::new());
    for address in &targets.addresses {
        repos.insert(repo::identify(app, address).await?);
    }
    let settings = match repos.first() {
        Some(only) if repos.len() == 1 && targets.organisations.is_empty() => {
            open_only(app, only).await?
        }
        _ => open_new(app, &repos).await?,
    };
    for id in &targets.organisations {
        notify(organisation::add(app, id, None, false).await?.text);
    }
    for repo in &repos {
        app.decide(Command::Repo(repo.clone(), RepoCommand::Add)).await?;
    }
    if repos.is_empty() && targets.organisations.is_empty() {
        let is_empty = repos_in(app, &JobScope::Everything).await?.is_empty()
            && store.organisations().await?.is_empty();
        if is_empty && !watch {
            return Err(CommandError::usage("no repository has been added yet")
                .hint("Name one: hedgerow run REPO"));
        }
        return Ok((JobScope::Everything, settings));
    }
    let is_named = |repo: &Repo| targets.organisations.iter().any(|it| it.covers(repo.address()));
    let maintained = repos_in(app, &JobScope::Everything).await?.into_iter();
    repos.extend(maintained.filter(is_named).map(|repo| repo.id));
    Ok((JobScope::Repos(repos.into_iter().collect()), settings))
}

async fn open_only(app: &CliContext, repo: &RepoId) -> Result<RunSettings> {
    let was_read_before = app.store().repo(repo).await?.default_branch.is_some();
    let settings = match app.worker_context.open(repo, app.store()).await {
        Ok(context) => sandbox_for(&context.settings).map(|_| context.settings)?,
        // An address that has never worked is more likely wrong than down.
        Err(error) if was_read_before && error.0.wait_cause() == Some(WaitCause::Outage) => {
            app.settings.clone()
        }
        Err(error) => return Err(error.into()),
    };
    Ok(RunSettings {
        outage_wait: settings.fleet.outage_wait,
        may_have_standing_issue: settings.issues.standing,
    })
}

/// Opens only those that were never read, to catch a typo. Trouble with any other must not keep the
/// rest from starting.
async fn open_new(app: &CliContext, repos: &BTreeSet<RepoId>) -> Result<RunSettings> {
    sandbox_for(&app.settings)?;
    let open = async |repo: &RepoId| {
        if app.store().repo(repo).await?.default_branch.is_none() {
            app.worker_context.open(repo, app.store()).await?;
        }
        Ok::<_, CommandError>(())
    };
    stream::iter(repos).map(open).buffer_unordered(OPENED_AT_ONCE).try_collect::<()>().await?;
    Ok(RunSettings { outage_wait: app.settings.fleet.outage_wait, may_have_standing_issue: true })
}

async fn repos_in(app: &CliContext, scope: &JobScope) -> Result<Vec<Repo>> {
    let mut repos = app.store().repos().await?;
    repos.retain(|repo| repo.tended && scope.includes(&repo.id));
    Ok(repos)
}

fn is_worth_auditing(repo: &Repo, chosen: &JobScope) -> bool {
    let is_readable = repo.trouble.as_ref().is_none_or(|trouble| trouble.cause.is_none());
    is_readable && (!repo.paused || chosen.only_repo().is_some())
}

async fn report(
    app: &CliContext,
    scope: &JobScope,
    problems: &[HealthProblem],
) -> Result<ExitCode> {
    let (store, flags) = (app.store(), app.worker_context.operator.arguments());
    let repos = repos_in(app, scope).await?;
    let mut views = views(app, scope.only_repo()).await?;
    let mut has_trouble = !problems.is_empty() || repos.iter().any(|repo| repo.trouble.is_some());
    let mut next = Vec::new();
    if let Some(only) = scope.only_repo() {
        next = next_steps::after_run(store, only, flags).await?;
    } else {
        let ids = BTreeSet::from_iter(repos.iter().map(|repo| &repo.id));
        views.retain(|view| ids.contains(&view.repo));
        let waiting = views
            .iter()
            .filter(|view| view.state == Status::Ready || NEED_ATTENTION.contains(&view.state));
        let waiting = BTreeSet::from_iter(waiting.map(|view| &view.repo));
        next.extend(next_steps::after_run_on_many(store, &repos, &waiting, flags).await?);
        for organisation in store.organisations().await? {
            if let Some(trouble) = organisation.trouble.filter(|_| scope.includes(&organisation.id))
            {
                next.push(format!("\n{} was not listed. {}", organisation.id, trouble.reason));
                has_trouble = true;
            }
        }
    }
    next.extend(problems.iter().map(|trouble| format!("\n{trouble}")));
    if app.json {
        print_json(&views)?;
        next.iter().for_each(notify);
    } else {
        tasks::table(&views)?;
        next.iter().try_for_each(print)?;
    }
    Ok(if views.iter().any(|view| NEED_ATTENTION.contains(&view.state)) {
        ExitCode::from(NEEDS_ATTENTION)
    } else if has_trouble {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
