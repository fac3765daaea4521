//! `repo`: the repositories that a fleet tends.

use anyhow::{Result, bail};
use hedgerow_domain::{Command, RepoCommand as Change, RepoId, Stream};
use serde_json::json;

use super::decider::Decider;
use crate::app::{App, person};
use crate::args::RepoCommand;
use crate::show::{confirm, print, print_json};

pub async fn repo(app: &App, command: RepoCommand) -> Result<()> {
    match command {
        RepoCommand::Add { repo } => {
            let repo = app.repo(&repo)?;
            // A slip of the hand is reported here, and not in some worker's log.
            app.grounds.open(&repo, app.store()).await?;
            app.decide(Command::Repo(repo.clone(), Change::Add)).await?;
            confirm(app, &json!({ "repo": repo, "tended": true }), format!("Tending {repo}."))
        }
        RepoCommand::List => list(app).await,
        RepoCommand::Sync { repo, audit } => {
            let repo = tended(app, &repo).await?;
            let words = if audit {
                Decider { app, by: &person() }.audit(&repo).await?
            } else {
                app.log.nudge(&Stream::Repo(repo.clone())).await?;
                format!("The auditor will look at {repo} now.")
            };
            confirm(app, &json!({ "repo": repo, "tended": true }), words)
        }
        RepoCommand::Remove { repo } => {
            let repo = tended(app, &repo).await?;
            app.decide(Command::Repo(repo.clone(), Change::Remove)).await?;
            let message =
                format!("No longer tending {repo}. Its history, branches and pull requests stay.");
            confirm(app, &json!({ "repo": repo, "tended": false }), message)
        }
    }
}

async fn tended(app: &App, text: &str) -> Result<RepoId> {
    let repo = app.known_repo(text).await?;
    if !app.store().repo(&repo).await?.tended {
        bail!("{repo} is not tended; `hedgerow repo add` starts that");
    }
    Ok(repo)
}

async fn list(app: &App) -> Result<()> {
    let all_paused = app.store().fleet().await?.paused;
    let mut rows = Vec::new();
    for repo in app.store().repos().await?.into_iter().filter(|repo| repo.tended) {
        let audit = app.store().audit(&repo.id).await?;
        let failed_detector = audit.outcome.and_then(|outcome| outcome.failures.into_iter().next());
        let trouble = repo
            .stopped
            .or(repo.trouble.map(|trouble| trouble.reason))
            .or(audit.trouble)
            .or(failed_detector);
        let paused = repo.paused || all_paused;
        if !app.json {
            let branch = repo.default_branch.as_deref().unwrap_or("not read yet");
            print(format!("{}  ({branch}{})", repo.id, if paused { ", paused" } else { "" }))?;
            trouble.iter().try_for_each(|trouble| print(format!("  {trouble}")))?;
        }
        rows.push(json!({
            "repo": repo.id,
            "default_branch": repo.default_branch,
            "paused": paused,
            "last_audit": audit.requested_at,
            "trouble": trouble,
        }));
    }
    match (app.json, rows.is_empty()) {
        (true, _) => print_json(&rows),
        (false, true) => {
            print("No repository is tended yet. Add one with `hedgerow repo add REPO`.")
        }
        (false, false) => Ok(()),
    }
}
