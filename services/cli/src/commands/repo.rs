//! `repo`: the repositories that a fleet tends.

use anyhow::{Result, bail};
use hedgerow_domain::{Command, RepoCommand as Change, RepoId, Stream};
use serde_json::json;

use super::decider::DecisionRecorder;
use crate::app::{CliContext, person};
use crate::args::RepoSubcommand;
use crate::show::{confirm, print, print_json};

pub async fn repo(app: &CliContext, command: RepoSubcommand) -> Result<()> {
    match command {
        RepoSubcommand::Add { repo } => {
            let repo = app.repo(&repo)?;
            // A slip of the hand is reported here, and not in some worker's log.
            app.worker_context.open(&repo, app.store()).await?;
            app.decide(Command::Repo(repo.clone(), Change::Add)).await?;
            confirm(app, &json!({ "repo": repo, "tended": true }), format!("Tending {repo}."))
        }
        RepoSubcommand::List => list(app).await,
        RepoSubcommand::Sync { repo, audit } => {
            let repo = tended(app, &repo).await?;
            let words = if audit {
                DecisionRecorder { app, by: &person() }.audit(&repo).await?
            } else {
                app.log.wake(&Stream::Repo(repo.clone())).await?;
                format!("The auditor will look at {repo} now.")
            };
            confirm(app, &json!({ "repo": repo, "tended": true }), words)
        }
        RepoSubcommand::Remove { repo } => {
            let repo = tended(app, &repo).await?;
            app.decide(Command::Repo(repo.clone(), Change::Remove)).await?;
            let message =
                format!("No longer tending {repo}. Its history, branches and pull requests stay.");
            confirm(app, &json!({ "repo": repo, "tended": false }), message)
        }
    }
}

async fn tended(app: &CliContext, text: &str) -> Result<RepoId> {
    let repo = app.known_repo(text).await?;
    if !app.store().repo(&repo).await?.tended {
        bail!("{repo} is not tended; `hedgerow repo add` starts that");
    }
    Ok(repo)
}

async fn list(app: &CliContext) -> Result<()> {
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
