//! One module for each family of commands.

mod audit;
mod bench;
mod checks;
mod completions;
mod dead_letters;
mod decider;
mod decisions;
mod demo;
mod doctor;
mod health;
mod init;
mod inspect;
mod lessons;
mod repo;
mod run;
mod serve;
mod stats;
mod task_check;
mod trail;
mod vet;
mod worker;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
pub use bench::BenchSubcommand;
pub use dead_letters::DeadLettersSubcommand;
use hedgerow_settings::Environment;
pub use trail::TrailCommand;

use crate::app::{CliContext, worker_context};
use crate::args::{Cli, CliCommand, TaskSubcommand};

pub async fn dispatch(Cli { command, mut options }: Cli) -> Result<ExitCode> {
    let (json, mut environment) = (options.json, Environment::from_process());
    match command {
        CliCommand::Task(TaskSubcommand::Check { file }) => return task_check::check(&file, json),
        CliCommand::Init { repo } => return init::init(&environment?, &repo, json).await,
        CliCommand::Vet { task } => {
            return vet::vet(&worker_context(environment?, options)?, task).await;
        }
        CliCommand::Doctor { repo } => {
            let app = async { CliContext::open(environment?, options).await };
            return doctor::doctor(app.await, repo, json).await;
        }
        CliCommand::Bench(command) => return bench::bench(command, options).await,
        CliCommand::Completions { shell } => return completions::print(shell),
        CliCommand::Demo { .. } => environment = Ok(demo::isolate(environment?, &mut options)?),
        _ => {}
    }
    let app = Arc::new(CliContext::open(environment?, options).await?);
    let outcome = with_log(&app, command).await;
    app.log.close().await;
    outcome
}

async fn with_log(app: &Arc<CliContext>, command: CliCommand) -> Result<ExitCode> {
    match command {
        CliCommand::Demo { folder } => return demo::demo(app, folder).await,
        CliCommand::Run { repo, watch, listen, concurrency } => {
            let repo = app.repo(&repo)?;
            let work = run::run(app, &repo, watch, concurrency.get());
            return if watch { serve::beside(app, listen, work).await } else { work.await };
        }
        CliCommand::Audit { repo } => return audit::audit(app, &app.repo(&repo)?).await,
        CliCommand::Checks { repo } => checks::checks(app, &app.repo(&repo)?).await?,
        CliCommand::Worker { role, concurrency } => {
            worker::worker(app, role, concurrency.get()).await?
        }
        CliCommand::Repo(command) => repo::repo(app, command).await?,
        CliCommand::Pause { repo } => decisions::pause(app, repo, true).await?,
        CliCommand::Resume { repo } => decisions::pause(app, repo, false).await?,
        CliCommand::Retry { task: Some(task), add_tokens, .. } => {
            decisions::retry(app, &task, add_tokens).await?
        }
        CliCommand::Retry { task: None, repo, add_tokens, .. } => {
            decisions::retry_all(app, repo, add_tokens).await?
        }
        CliCommand::Cancel { task } => decisions::cancel(app, &task).await?,
        CliCommand::Status { repo, paging } => inspect::status(app, repo, paging).await?,
        CliCommand::Show { task } => inspect::show(app, &task).await?,
        CliCommand::Why { task } => inspect::why(app, &task).await?,
        CliCommand::Trail(command) => return trail::trail(app, command).await,
        CliCommand::DeadLetters(command) => dead_letters::dead_letters(app, command).await?,
        CliCommand::Serve { listen } => serve::serve(app, listen).await?,
        CliCommand::Health => health::health(app).await?,
        CliCommand::Stats { since, by } => stats::stats(app, since, by).await?,
        CliCommand::Lessons(command) => lessons::lessons(app, command).await?,
        CliCommand::Bench(_)
        | CliCommand::Completions { .. }
        | CliCommand::Init { .. }
        | CliCommand::Task(_)
        | CliCommand::Vet { .. }
        | CliCommand::Doctor { .. } => {
            unreachable!("these need no log, and are dispatched before it is opened")
        }
    }
    Ok(ExitCode::SUCCESS)
}
