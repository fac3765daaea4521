//! `repo`: the repositories that a fleet maintains.

use hedgerow_auditor::identify_repo;
use hedgerow_domain::{Command, MembershipCommand, RepoCommand, RepoFilter, RepoId, Stream};
use hedgerow_views::{organisations, repos};
use serde_json::json;

use super::organisation;
use crate::args::{RepoFilterArgs, RepoSubcommand};
use crate::context::{CliContext, user_name};
use crate::decisions::DecisionRecorder;
use crate::error::{CommandError, Result};
use crate::output::{confirm, print, print_json};

pub async fn repo(app: &CliContext, command: RepoSubcommand) -> Result<()> {
    match command {
        RepoSubcommand::Add { repo, filter, dry_run } => {
            let RepoFilterArgs { include, exclude, topic, exclude_topic, forks } = filter;
            let filter = RepoFilter {
                include,
                exclude,
                topics: topic,
                exclude_topics: exclude_topic,
                forks,
            };
            let filter = Some(filter).filter(|filter| *filter != RepoFilter::default());
            match app.organisation(&repo)? {
                Some(id) => {
                    let added = organisation::add(app, &id, filter, dry_run).await?;
                    confirm(app, &added.json, added.text)
                }
                None if filter.is_some() || dry_run => Err(CommandError::usage(
                    "filters and --dry-run are for an organisation, such as 'github:acme/*'",
                )),
                None => add(app, &app.repo(&repo)?).await,
            }
        }
        RepoSubcommand::List { organisation: text, left_out } => {
            let only = match text {
                Some(text) => Some(organisation::followed(app, &text).await?),
                None => None,
            };
            match left_out {
                true => organisation::list_left_out(app, only.as_ref()).await,
                false => list(app, only.as_ref()).await,
            }
        }
        RepoSubcommand::Sync { repo, audit } if app.organisation(&repo)?.is_some() => {
            organisation::sync(app, &repo, audit).await
        }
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
        RepoSubcommand::Remove { repo } => match app.organisation(&repo)? {
            Some(id) => organisation::remove(app, &id).await,
            None => remove(app, &maintained(app, &repo).await?).await,
        },
    }
}

/// The log's id for the repository at `address`. It records the address, if that is a new one.
pub(super) async fn identify(app: &CliContext, address: &RepoId) -> Result<RepoId> {
    let (repo, locate) = identify_repo(&app.worker_context, app.store(), address).await?;
    if let Some(locate) = locate {
        app.decide(locate).await?;
    }
    Ok(repo)
}

async fn add(app: &CliContext, address: &RepoId) -> Result<()> {
    let repo = identify(app, address).await?;
    // Open it first, so that a typo is reported here and not in a worker's log.
    app.worker_context.open(&repo, app.store()).await?;
    let keep = RepoCommand::Membership(MembershipCommand::Keep);
    app.decide(Command::Repo(repo.clone(), keep)).await?;
    confirm(app, &json!({ "repo": repo, "tended": true }), format!("Maintaining {address}."))
}

async fn remove(app: &CliContext, repo: &RepoId) -> Result<()> {
    app.decide(Command::Repo(repo.clone(), RepoCommand::Remove)).await?;
    let message = format!(
        "Stopped maintaining {}. Its history, branches and pull requests are kept.",
        app.store().repo(repo).await?.address()
    );
    confirm(app, &json!({ "repo": repo, "tended": false }), message)
}

async fn maintained(app: &CliContext, text: &str) -> Result<RepoId> {
    let repo = app.known_repo(text).await?;
    if !app.store().repo(&repo).await?.tended {
        return Err(CommandError::failure(format!("{repo} is not maintained"))
            .hint("Add it with `hedgerow repo add`."));
    }
    Ok(repo)
}

async fn list(app: &CliContext, only: Option<&RepoId>) -> Result<()> {
    let all_paused = app.store().fleet().await?.paused;
    let mut rows = Vec::new();
    let mut repos = repos::maintained(app.store()).await?;
    repos.retain(|repo| only.is_none_or(|organisation| organisation.covers(&repo.address)));
    for repo in repos {
        let paused = repo.paused || all_paused;
        if !app.json {
            let branch = repo.default_branch.as_deref().unwrap_or("not read yet");
            print(format!("{}  ({branch}{})", repo.address, if paused { ", paused" } else { "" }))?;
            repo.trouble.iter().try_for_each(|trouble| print(format!("  {trouble}")))?;
        }
        rows.push(json!({
            "repo": repo.repo,
            "address": repo.address,
            "added_by": repo.added_by,
            "default_branch": repo.default_branch,
            "paused": paused,
            "last_audit": repo.last_audit,
            "trouble": repo.trouble,
        }));
    }
    if app.json {
        return print_json(&rows);
    }
    let mut followed = organisations::followed(app.store()).await?;
    followed.retain(|view| only.is_none_or(|only| *only == view.organisation));
    if rows.is_empty() && followed.is_empty() {
        return print("No repository has been added yet. Add one with `hedgerow repo add REPO`.");
    }
    for view in followed {
        print(format!("\nFollowing {}: {}", view.organisation, view.summary()))?;
        view.trouble.iter().try_for_each(|trouble| print(format!("  {trouble}")))?;
    }
    Ok(())
}
