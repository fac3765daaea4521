//! `export`, `import` and `release`: moving history from one log to another.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, IsTerminal};
use std::path::Path;

use anyhow::Context;
use hedgerow_domain::{Command, RepoId, Stream, Task, plural};
use hedgerow_formats::strip_control;
use hedgerow_store::archive::{ArchiveError, ExportReport, ImportReport};
use hedgerow_store::{AppendRequest, TaskFilter};
use hedgerow_views::next_steps::quoted;
use serde_json::json;

use crate::context::{CliContext, user_name};
use crate::data_folder::make_stdout_private;
use crate::error::{CommandError, Result};
use crate::logging::notify;
use crate::output::confirm;

const MAX_LISTED: usize = 10;

pub async fn export(app: &CliContext, task: Option<String>) -> Result<()> {
    make_stdout_private();
    let id = match task {
        Some(text) => Some(app.task(&text).await?.id),
        None => None,
    };
    if std::io::stdout().is_terminal() {
        return Err(CommandError::usage("an export cannot be written to a terminal")
            .hint("Send it to a file or a pipe: hedgerow export > history.jsonl"));
    }
    let ExportReport { events, blobs } =
        match app.store().export(id.as_ref(), BufWriter::new(std::io::stdout())).await {
            Err(ArchiveError::Io(error)) => Err(error).context("cannot write the export")?,
            written => written?,
        };
    notify(format!("Exported {} and {}.", plural(events, "event"), plural(blobs, "blob")));
    Ok(())
}

pub async fn import(app: &CliContext, file: &Path) -> Result<()> {
    let (name, input): (_, Box<dyn BufRead>) = match file.to_str() {
        Some("-") => ("standard input".to_owned(), Box::new(BufReader::new(std::io::stdin()))),
        _ => {
            let name = file.display().to_string();
            let file = File::open(file).with_context(|| format!("cannot open {name}"))?;
            (name, Box::new(BufReader::new(file)))
        }
    };
    let imported = app.store().import(input, &user_name()).await;
    let imported = imported.with_context(|| format!("nothing was imported from {name}"))?;
    confirm(app, &imported, strip_control(&describe_import(app, &imported).await?))
}

async fn describe_import(app: &CliContext, imported: &ImportReport) -> Result<String> {
    let ImportReport { events, blobs, known_events, held, left_out } = imported;
    let mut text = format!("Imported {} and {}.", plural(*events, "event"), plural(*blobs, "blob"));
    if *known_events > 0 {
        text += &format!(" The log already had {} of the export.", plural(*known_events, "event"));
    }
    for stream in left_out {
        text += &format!("\nLeft out {stream}, because this log has its own history of it.");
    }
    if !held.is_empty() {
        text += "\nNo work starts on what was imported until:";
    }
    // Releasing an organisation releases its repositories, so those need no line of their own.
    let (mut held, others): (Vec<_>, Vec<_>) =
        held.iter().cloned().partition(|stream| matches!(stream, Stream::Organisation(_)));
    let mut covered = BTreeSet::new();
    for stream in &held {
        if let Stream::Organisation(organisation) = stream {
            covered.extend(repos_in(app, organisation).await?.into_iter().map(Stream::Repo));
        }
    }
    held.extend(others.into_iter().filter(|stream| !covered.contains(stream)));
    for stream in held.iter().take(MAX_LISTED) {
        let what = match stream {
            Stream::Task(id) => quoted(app.store().task(id).await?.name()),
            Stream::Repo(repo) | Stream::Organisation(repo) => {
                format!("--repo {}", quoted(repo.as_str()))
            }
            _ => continue,
        };
        text += &format!("\n  hedgerow release {what}");
    }
    if held.len() > MAX_LISTED {
        text += &format!("\n  and {} more, which --json lists", held.len() - MAX_LISTED);
    }
    Ok(text)
}

pub async fn release_task(app: &CliContext, text: &str) -> Result<()> {
    let (task, held) = (app.task(text).await?, app.store().held_imports().await?);
    let (name, repo) = (task.name(), &task.identity.repo);
    let place = quoted(repo.as_str());
    if held.contains(&Stream::Repo(repo.clone())) {
        return Err(CommandError::failure(format!(
            "{name} was imported with its whole repository"
        ))
        .hint(format!("Release that instead: hedgerow release --repo {place}")));
    }
    let stream = Stream::Task(task.id.clone());
    if !held.contains(&stream) {
        let message = format!("{name} is not waiting to be released.");
        return confirm(app, &json!({ "released": [] }), message);
    }
    release(app, &task, true).await?;
    let mut message = format!("Released {name}.");
    if !app.store().repo(repo).await?.tended {
        message += &format!(" Its repository is not maintained here: hedgerow repo add {place}");
    }
    confirm(app, &json!({ "released": [stream] }), strip_control(&message))
}

pub async fn release_repo(app: &CliContext, text: &str) -> Result<()> {
    let held = app.store().held_imports().await?;
    let mut released = Vec::new();
    let repo = match app.organisation(text)? {
        Some(organisation) => {
            for repo in repos_in(app, &organisation).await? {
                released.extend(release_all_of(app, &repo, &held).await?);
            }
            let listing = Stream::Organisation(organisation.clone());
            if held.contains(&listing) {
                app.decide(Command::ReleaseImport(listing.clone())).await?;
                released.push(listing);
            }
            organisation
        }
        None => {
            let mut repo = RepoId::new(text);
            let tasks = TaskFilter { repo: Some(&repo), ..Default::default() };
            // Parse the address only as a fallback: a recorded one need not be valid on this machine.
            if app.store().tasks(tasks).await?.is_empty()
                && !held.contains(&Stream::Repo(repo.clone()))
            {
                repo = app.known_repo(text).await?;
            }
            released = release_all_of(app, &repo, &held).await?;
            repo
        }
    };
    let message = match released.is_empty() {
        true => format!("Nothing in {repo} is waiting to be released."),
        false => format!("Released {repo}."),
    };
    confirm(app, &json!({ "released": released }), strip_control(&message))
}

async fn repos_in(app: &CliContext, organisation: &RepoId) -> Result<Vec<RepoId>> {
    let repos = app.store().repos().await?.into_iter();
    Ok(repos.filter(|repo| organisation.covers(repo.address())).map(|repo| repo.id).collect())
}

/// Returns the streams that it released.
async fn release_all_of(
    app: &CliContext,
    repo: &RepoId,
    held: &BTreeSet<Stream>,
) -> Result<Vec<Stream>> {
    let tasks = app.store().tasks(TaskFilter { repo: Some(repo), ..Default::default() }).await?;
    let (whole, mut released) = (Stream::Repo(repo.clone()), Vec::new());
    for task in tasks.iter().flatten() {
        let stream = Stream::Task(task.id.clone());
        if held.contains(&stream) || held.contains(&whole) {
            release(app, task, held.contains(&stream)).await?;
        }
        released.extend(held.get(&stream).cloned());
    }
    if held.contains(&whole) {
        app.decide(Command::ReleaseImport(whole.clone())).await?;
        released.push(whole);
    }
    Ok(released)
}

/// A task that was imported without its repository's history must also take its slot there.
async fn release(app: &CliContext, task: &Task, is_held: bool) -> Result<()> {
    let repo = app.store().repo(&task.identity.repo).await?;
    let reseat = repo.restore_slot(task).map(|command| Command::Repo(repo.id.clone(), command));
    let release = is_held.then(|| Command::ReleaseImport(Stream::Task(task.id.clone())));
    app.log.execute(AppendRequest::new(&user_name(), release.into_iter().chain(reseat))).await?;
    Ok(())
}
