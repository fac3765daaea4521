//! `pause`, `resume`, `retry`, `allow` and `cancel`.

use std::sync::Arc;
use std::time::Duration;

use hedgerow_domain::{RepoId, Role, Stream, Task, plural};
use hedgerow_forge::RepoAddress;
use hedgerow_store::{JobScope, JobView};
use hedgerow_views::next_steps;
use hedgerow_views::view::TaskView;
use serde_json::json;

use crate::context::{CliContext, user_name};
use crate::decisions::DecisionRecorder;
use crate::error::{CommandError, Result};
use crate::logging::warn;
use crate::output::confirm;
use crate::workers;

/// How long `cancel` waits for its own worker to close the pull request.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(60);

async fn named_repo(app: &CliContext, repo: Option<String>) -> Result<Option<RepoId>> {
    let repo = match repo {
        Some(text) => Some(app.known_repo(&text).await?),
        None => None,
    };
    // A local path is known to exist. Any other address could be a typo, which would pause nothing.
    if let Some(repo) = &repo
        && RepoAddress::from_canonical(repo.as_str()).local_path().is_none()
        && app.store().repos().await?.iter().all(|known| known.id != *repo)
    {
        return Err(CommandError::usage(format!("{repo} is not known here"))
            .hint("`hedgerow repo list` shows the known repositories."));
    }
    Ok(repo)
}

pub async fn pause(app: &CliContext, repo: Option<String>, paused: bool) -> Result<()> {
    let repo = named_repo(app, repo).await?;
    let message = DecisionRecorder { app, by: &user_name() }.pause(repo.as_ref(), paused).await?;
    confirm(app, &json!({ "repo": repo, "paused": paused }), message)
}

pub async fn retry(
    app: &CliContext,
    text: &str,
    add_tokens: u64,
    note: Option<&str>,
) -> Result<()> {
    let task = app.task(text).await?;
    let message = DecisionRecorder { app, by: &user_name() }.retry(&task, add_tokens, note).await?;
    report_restart(app, &task, message).await
}

pub async fn allow(app: &CliContext, text: &str) -> Result<()> {
    let task = app.task(text).await?;
    let message = DecisionRecorder { app, by: &user_name() }.allow(&task).await?;
    report_restart(app, &task, message).await
}

pub async fn report_restart(app: &CliContext, task: &Task, mut message: String) -> Result<()> {
    if !app.log.bus().is_shared() {
        let repo = app.store().repo(&task.identity.repo).await?;
        message += &format!(
            " If hedgerow is not already running: {}",
            next_steps::run_command(repo.address(), app.worker_context.operator.arguments())
        );
    }
    report(app, task, message).await
}

pub async fn retry_all(app: &CliContext, repo: Option<String>, add_tokens: u64) -> Result<()> {
    let repos = match named_repo(app, repo).await? {
        Some(repo) => vec![repo],
        None => app.store().repos().await?.into_iter().map(|repo| repo.id).collect(),
    };
    let (mut retried, mut next) = (Vec::new(), String::new());
    for repo in &repos {
        let outcomes =
            DecisionRecorder { app, by: &user_name() }.retry_all(repo, add_tokens).await?;
        if !app.log.bus().is_shared() && outcomes.iter().any(|outcome| outcome.is_ok()) {
            let repo = app.store().repo(repo).await?;
            let run =
                next_steps::run_command(repo.address(), app.worker_context.operator.arguments());
            next += &format!("\nIf hedgerow is not already running: {run}");
        }
        for outcome in outcomes {
            match outcome {
                Ok(id) => retried.push(TaskView::brief(&app.store().task(&id).await?)),
                Err(refusal) => warn(refusal),
            }
        }
    }
    let message = format!("{} will be tried again.{next}", plural(retried.len(), "task"));
    confirm(app, &retried, message)
}

pub async fn cancel(app: &CliContext, text: &str) -> Result<()> {
    let task = app.task(text).await?;
    let message = DecisionRecorder { app, by: &user_name() }.cancel(&task).await?;
    let scope = JobScope::Stream(Stream::Task(task.id.clone()));
    if !app.log.bus().is_shared() {
        // There may be no other process, so run a reviewer to close the pull request.
        let closed = async {
            let is_active = |job: &JobView| job.delay_reason.is_none() && !job.paused;
            while app.store().jobs(&scope).await?.iter().any(is_active) {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Ok(())
        };
        let in_time = async { tokio::time::timeout(CLOSE_TIMEOUT, closed).await.unwrap_or(Ok(())) };
        // Skip the check for free space: closing needs almost none, and may free some.
        workers::run_until(app, &[(Role::Reviewer, 1)], scope.clone(), Arc::default(), in_time)
            .await?;
    }
    let pull_request = match (&task.head, app.store().jobs(&scope).await?.is_empty()) {
        (None, _) => String::new(),
        (Some(_), true) => {
            format!(" Its pull request is closed; the branch {} is kept.", task.branch())
        }
        (Some(_), false) => " A worker will close its pull request.".to_owned(),
    };
    report(app, &task, message + &pull_request).await
}

pub async fn report(app: &CliContext, task: &Task, message: String) -> Result<()> {
    let now = app.store().task(&task.id).await?;
    confirm(app, &TaskView::full(app.store(), &now).await?, message)
}
