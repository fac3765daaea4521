//! `export`, `import` and `release`: a history on its way to another log.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, bail};
use hedgerow_domain::{Command, Stream, Task, plural};
use hedgerow_formats::strip_control;
use hedgerow_store::archive::{ArchiveError, ExportReport, ImportReport};
use hedgerow_store::{AppendRequest, TaskFilter};
use serde_json::json;

use crate::app::{CliContext, person};
use crate::exit::usage;
use crate::logging::tell;
use crate::lookup;
use crate::show::{confirm, quoted};

const MOST_LISTED: usize = 10;

pub async fn export(app: &CliContext, task: Option<String>) -> Result<()> {
    let id = match task {
        Some(text) => Some(lookup::task(app, &text).await?.id),
        None => None,
    };
    if std::io::stdout().is_terminal() {
        return Err(usage("an export is for a file or a pipe: hedgerow export > history.jsonl"));
    }
    let ExportReport { events, blobs } =
        match app.store().export(id.as_ref(), BufWriter::new(std::io::stdout())).await {
            Err(ArchiveError::Io(error)) => return Err(error).context("cannot write the export"),
            written => written?,
        };
    tell(format!("Exported {} and {}.", plural(events, "event"), plural(blobs, "blob")));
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
    let imported = app.store().import(input, &person()).await;
    let imported = imported.with_context(|| format!("nothing was imported from {name}"))?;
    confirm(app, &imported, strip_control(&account(app, &imported).await?))
}

async fn account(app: &CliContext, imported: &ImportReport) -> Result<String> {
    let ImportReport { events, blobs, known_events, held, left_out } = imported;
    let mut text = format!("Imported {} and {}.", plural(*events, "event"), plural(*blobs, "blob"));
    if *known_events > 0 {
        text += &format!(" The log had {} of the export already.", plural(*known_events, "event"));
    }
    for stream in left_out {
        text += &format!("\nLeft out {stream}, of which this log keeps its own account.");
    }
    if !held.is_empty() {
        text += "\nNo work starts on what was imported until:";
    }
    for stream in held.iter().take(MOST_LISTED) {
        let what = match stream {
            Stream::Task(id) => quoted(app.store().task(id).await?.name()),
            Stream::Repo(repo) => format!("--repo {}", quoted(repo.as_str())),
            _ => continue,
        };
        text += &format!("\n  hedgerow release {what}");
    }
    if held.len() > MOST_LISTED {
        text += &format!("\n  and {} more, which --json lists", held.len() - MOST_LISTED);
    }
    Ok(text)
}

pub async fn release_task(app: &CliContext, text: &str) -> Result<()> {
    let (task, held) = (lookup::task(app, text).await?, app.store().held_imports().await?);
    let (name, repo) = (task.name(), &task.identity.repo);
    let place = quoted(repo.as_str());
    if held.contains(&Stream::Repo(repo.clone())) {
        bail!("{name} is held with its whole repository: hedgerow release --repo {place}");
    }
    let stream = Stream::Task(task.id.clone());
    if !held.contains(&stream) {
        let message = format!("No import holds {name}.");
        return confirm(app, &json!({ "released": [] }), message);
    }
    release(app, &task, true).await?;
    let mut message = format!("Released {name}.");
    if !app.store().repo(repo).await?.tended {
        message += &format!(" Its repository is not tended here: hedgerow repo add {place}");
    }
    confirm(app, &json!({ "released": [stream] }), strip_control(&message))
}

pub async fn release_repo(app: &CliContext, text: &str) -> Result<()> {
    let held = app.store().held_imports().await?;
    let as_recorded = hedgerow_domain::RepoId::new(text);
    let mut repo = as_recorded.clone();
    let mut tasks =
        app.store().tasks(TaskFilter { repo: Some(&repo), ..Default::default() }).await?;
    // The recorded address need not be one that this machine could open.
    if tasks.is_empty() && !held.contains(&Stream::Repo(as_recorded)) {
        repo = app.known_repo(text).await?;
        tasks = app.store().tasks(TaskFilter { repo: Some(&repo), ..Default::default() }).await?;
    }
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
    let message = match released.is_empty() {
        true => format!("No import holds {repo} or a task of it."),
        false => format!("Released {repo}."),
    };
    confirm(app, &json!({ "released": released }), strip_control(&message))
}

/// A task that came without its repository's history has yet to take its slot there.
async fn release(app: &CliContext, task: &Task, is_held: bool) -> Result<()> {
    let repo = app.store().repo(&task.identity.repo).await?;
    let reseat = repo.restore_slot(task).map(|command| Command::Repo(repo.id.clone(), command));
    let release = is_held.then(|| Command::ReleaseImport(Stream::Task(task.id.clone())));
    app.log.execute(AppendRequest::new(&person(), release.into_iter().chain(reseat))).await?;
    Ok(())
}
