//! `repo`: the repositories that a fleet maintains.

use hedgerow_domain::{Command, RepoCommand, RepoId, Stream};
use hedgerow_views::repos;
use serde_json::json;

use crate::args::RepoSubcommand;
use crate::context::{CliContext, user_name};
use crate::decisions::DecisionRecorder;
use crate::error::{CommandError, Result};
use crate::output::{confirm, print, print_json};

pub async fn repo(app: &CliContext, command: RepoSubcommand) -> Result<()> {
    match command {
        RepoSubcommand::Add { repo } => {
            let repo = app.repo(&repo)?;
            // Open it first, so that a typo is reported here and not in a worker's log.
            app.worker_context.open(&repo, app.store()).await?;
            app.decide(Command::Repo(repo.clone(), RepoCommand::Add)).await?;
            confirm(app, &json!({ "repo": repo, "tended": true }), format!("Maintaining {repo}."))
        }
        RepoSubcommand::List => list(app).await,
        RepoSubcommand::Sync { repo, audit } => {
            let repo = maintained(app, &repo).await?;
            let message = if audit {
                DecisionRecorder { app, by: &user_name() }.audit(&repo).await?
            } else {
                app.log.wake(&Stream::Repo(repo.clone())).await?;
                format!("The auditor will poll {repo} now.")
            };
            confirm(app, &json!({ "repo": repo, "tended": true }), message)
        }
        RepoSubcommand::Remove { repo } => {
            let repo = maintained(app, &repo).await?;
            app.decide(Command::Repo(repo.clone(), RepoCommand::Remove)).await?;
            let message = format!(
                "Stopped maintaining {repo}. Its history, branches and pull requests are kept."
            );
            confirm(app, &json!({ "repo": repo, "tended": false }), message)
        }
    }
}

async fn maintained(app: &CliContext, text: &str) -> Result<RepoId> {
    let repo = app.known_repo(text).await?;
    if !app.store().repo(&repo).await?.tended {
        return Err(CommandError::failure(format!("{repo} is not maintained"))
            .hint("Add it with `hedgerow repo add`."));
    }
    Ok(repo)
}

async fn list(app: &CliContext) -> Result<()> {
    let all_paused = app.store().fleet().await?.paused;
    let mut rows = Vec::new();
    for repo in repos::maintained(app.store()).await? {
        let paused = repo.paused || all_paused;
        if !app.json {
            let branch = repo.default_branch.as_deref().unwrap_or("not read yet");
            print(format!("{}  ({branch}{})", repo.repo, if paused { ", paused" } else { "" }))?;
            repo.trouble.iter().try_for_each(|trouble| print(format!("  {trouble}")))?;
        }
        rows.push(json!({
            "repo": repo.repo,
            "default_branch": repo.default_branch,
            "paused": paused,
            "last_audit": repo.last_audit,
            "trouble": repo.trouble,
        }));
    }
    match (app.json, rows.is_empty()) {
        (true, _) => print_json(&rows),
        (false, true) => {
            print("No repository has been added yet. Add one with `hedgerow repo add REPO`.")
        }
        (false, false) => Ok(()),
    }
}
