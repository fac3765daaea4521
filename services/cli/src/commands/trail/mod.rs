//! Commands that read the audit trail, and that look after the log as a whole.

mod detail;
mod log;
mod recordings;
mod replay;
mod rerun;
mod transfer;
mod upkeep;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use crate::app::CliContext;
use crate::crew::stop_signal;
use crate::data_folder::close_standard_output;
use crate::exit::INTERRUPTED;

#[derive(clap::Subcommand)]
pub enum TrailCommand {
    /// Tell a task's story, event by event
    Log(log::LogArgs),
    /// Print a transcript, patch or output that an event names, as it is stored
    Blob {
        /// As `log` shows it. Its start will do
        hash: String,
    },
    /// Fold a task's state from its events alone, or run its recorded turns again
    Replay {
        task: String,
        /// Stop after this event
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
        to: Option<i64>,
        /// Run the recorded replies through today's tools and rules, in a scratch workspace.
        /// With --review-strictness, see what another strictness would block
        #[arg(long)]
        rerun: bool,
        /// Take the commits from this clone, not from the recorded address
        #[arg(long, value_name = "REPO", requires = "rerun")]
        clone: Option<String>,
    },
    /// Recreate the derived tables from the events
    Rebuild,
    /// Check the hashes of every event and blob
    Verify,
    /// Write one task or the whole log to standard output, as JSON Lines
    Export { task: Option<String> },
    /// Add an export to the log. Its work is held until `release`
    Import {
        /// `-` for standard input
        file: PathBuf,
    },
    /// Let work start on what was imported
    #[command(group = clap::ArgGroup::new("what").required(true))]
    Release {
        #[arg(group = "what")]
        task: Option<String>,
        /// A repository, with all its imported tasks
        #[arg(long, group = "what")]
        repo: Option<String>,
    },
    /// Drop the transcripts, diffs and output of tasks that ended long ago
    Prune {
        /// As in 90d or 12h
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Duration,
        /// Only say how much would go
        #[arg(long)]
        dry_run: bool,
    },
}

pub async fn trail(app: &CliContext, command: TrailCommand) -> Result<ExitCode> {
    if matches!(command, TrailCommand::Export { .. } | TrailCommand::Blob { .. }) {
        close_standard_output();
    }
    match command {
        TrailCommand::Log(arguments) => log::log(app, arguments).await?,
        TrailCommand::Blob { hash } => detail::blob(app, &hash).await?,
        TrailCommand::Replay { task, to, rerun: false, .. } => {
            replay::replay(app, &task, to).await?;
        }
        TrailCommand::Replay { task, to, clone, .. } => {
            // Were the signal left to end the process, the scratch workspace would stay behind.
            let stopped = stop_signal()?;
            return tokio::select! {
                status = rerun::rerun(app, &task, to, clone) => status,
                () = stopped => Ok(ExitCode::from(INTERRUPTED)),
            };
        }
        TrailCommand::Rebuild => upkeep::rebuild(app).await?,
        TrailCommand::Verify => return upkeep::verify(app).await,
        TrailCommand::Export { task } => transfer::export(app, task).await?,
        TrailCommand::Import { file } => transfer::import(app, &file).await?,
        TrailCommand::Release { task: Some(task), .. } => {
            transfer::release_task(app, &task).await?;
        }
        TrailCommand::Release { repo, .. } => {
            transfer::release_repo(app, &repo.unwrap_or_default()).await?;
        }
        TrailCommand::Prune { older_than, dry_run } => {
            upkeep::prune(app, older_than, dry_run).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
