//! A person's decisions: `pause`, `resume`, `retry` and `cancel`.

use std::time::Duration;

use anyhow::{Result, bail};
use hedgerow_auditor::reread;
use hedgerow_domain::{
    Command, FleetCommand, RepoCommand, Role, Status, Stream, Task, TaskCommand,
};
use hedgerow_forge::Address;
use hedgerow_store::{Request, Scope, TaskFilter};
use serde_json::json;

use crate::app::{App, person};
use crate::exit::usage;
use crate::logging::tell;
use crate::show::view::TaskView;
use crate::show::{advice, confirm};
use crate::{crew, lookup};

/// How long `cancel` stays to close the pull request itself.
const CLOSING_PATIENCE: Duration = Duration::from_secs(60);

pub async fn pause(app: &App, repo: Option<String>, paused: bool) -> Result<()> {
    let repo = match repo {
        Some(text) => Some(app.known_repo(&text).await?),
        None => None,
    };
    // A folder has been seen to exist. Any other address may be a slip, which would stop nothing.
    if let Some(repo) = &repo
        && Address::from_canonical(repo.as_str()).local_path().is_none()
        && app.store().repos().await?.iter().all(|known| known.id != *repo)
    {
        return Err(usage(format!(
            "{repo} is not known here; `hedgerow repo list` shows those that are"
        )));
    }
    app.decide(match (repo.clone(), paused) {
        (Some(repo), true) => Command::Repo(repo, RepoCommand::Pause),
        (Some(repo), false) => Command::Repo(repo, RepoCommand::Resume),
        (None, true) => Command::Fleet(FleetCommand::Pause),
        (None, false) => Command::Fleet(FleetCommand::Resume),
    })
    .await?;

    let what = repo.as_ref().map_or("everything".to_owned(), ToString::to_string);
    let mut message = match paused {
        true => format!("Paused {what}. Work under way stops within five seconds."),
        false => format!("Resumed {what}."),
    };
    if !paused && repo.is_some() && app.store().fleet().await?.paused {
        message += " Everything is still paused, until `hedgerow resume`.";
    }
    if !paused && repo.is_none() {
        for still in app.store().repos().await?.iter().filter(|repo| repo.paused) {
            message += &format!("\n{} has a pause of its own, which stays.", still.id);
        }
    }
    confirm(app, &json!({ "repo": repo, "paused": paused }), message)
}

pub async fn retry(app: &App, text: &str, add_tokens: u64) -> Result<()> {
    let task = lookup::task(app, text).await?;
    if task.status() == Status::Waiting && add_tokens == 0 {
        app.log.nudge(&Stream::Task(task.id.clone())).await?;
    } else {
        refuse_if_replaced(app, &task).await?;
        let mut commands = Vec::new();
        // What the person has just mended must count, and no auditor may have looked since.
        let limits = match app.grounds.open(&task.identity.repo, app.store()).await {
            Ok(site) => {
                let (default_branch, limits) = (site.refs.default_branch.clone(), site.limits());
                // In a fleet the auditor's settings rule, and this shell's may be others.
                if !app.log.bus().is_shared() {
                    let read = RepoCommand::Read { default_branch, limits };
                    app.decide(Command::Repo(site.repo.clone(), read)).await?;
                }
                commands.extend(reread(&site, &task).await?);
                app.store().repo(&site.repo).await?.limits
            }
            Err(snag) => {
                tell(format!("Going by the task and settings as they were last read. {snag}"));
                app.store().repo(&task.identity.repo).await?.limits
            }
        };
        commands.push(Command::task(&task.id, TaskCommand::Retry { limits, add_tokens }));
        app.log.execute(Request::new(&person(), commands)).await?;
    }
    let mut message = format!("{} will be tried again.", task.name());
    if !app.log.bus().is_shared() {
        message += &format!(
            " Unless hedgerow is running already: {}",
            advice::run_command(&task.identity.repo)
        );
    }
    report(app, &task, message).await
}

async fn refuse_if_replaced(app: &App, task: &Task) -> Result<()> {
    let filter = TaskFilter { repo: Some(&task.identity.repo), ..TaskFilter::default() };
    let tasks = app.store().tasks(filter).await?;
    match tasks.iter().flatten().rfind(|other| other.identity.path == task.identity.path) {
        Some(latest) if latest.id != task.id && task.is_over() => {
            bail!("the file of {} now belongs to the task {}", task.name(), latest.name())
        }
        _ => Ok(()),
    }
}

pub async fn cancel(app: &App, text: &str) -> Result<()> {
    let task = lookup::task(app, text).await?;
    app.decide(Command::task(&task.id, TaskCommand::Cancel { by: person() })).await?;
    let scope = Scope::Stream(Stream::Task(task.id.clone()));
    if !app.log.bus().is_shared() {
        // With no fleet behind it, this may be the only process there is.
        let closed = async {
            while app
                .store()
                .jobs(&scope)
                .await?
                .iter()
                .any(|job| job.rest.is_none() && !job.paused)
            {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Ok(())
        };
        let in_time =
            async { tokio::time::timeout(CLOSING_PATIENCE, closed).await.unwrap_or(Ok(())) };
        crew::work(app, &[(Role::Reviewer, 1)], scope.clone(), in_time).await?;
    }
    let pull_request = match (&task.head, app.store().jobs(&scope).await?.is_empty()) {
        (None, _) => String::new(),
        (Some(_), true) => {
            format!(" Its pull request is closed; the branch {} is kept.", task.branch())
        }
        (Some(_), false) => " A worker will close its pull request.".to_owned(),
    };
    report(app, &task, format!("Cancelled {}.{pull_request}", task.name())).await
}

async fn report(app: &App, task: &Task, message: String) -> Result<()> {
    let now = app.store().task(&task.id).await?;
    confirm(app, &TaskView::whole(app.store(), &now).await?, message)
}
