//! Dispatches the parsed command line. Each command, or family of commands, has a module.

mod audit;
mod bench;
mod checks;
mod completions;
mod control;
mod dead_letters;
mod demo;
mod doctor;
mod health;
mod history;
mod init;
mod lessons;
mod repo;
mod run;
mod serve;
mod stats;
mod status;
mod task_check;
mod vet;
mod worker;

use std::process::ExitCode;
use std::sync::Arc;

use hedgerow_settings::Environment;

use self::history::{blobs, log, maintenance, replay, rerun, transfer};
use crate::args::{Cli, CliCommand, GlobalOptions, LogCommand, StandaloneCommand, TaskSubcommand};
use crate::context::{CliContext, worker_context};
use crate::error::Result;

pub async fn dispatch(Cli { command, options }: Cli) -> Result<ExitCode> {
    match command {
        CliCommand::Standalone(command) => standalone(command, options).await,
        CliCommand::WithLog(command) => {
            let app = Arc::new(CliContext::open(Environment::from_process()?, &options).await?);
            let outcome = with_log(&app, command).await;
            app.log.close().await;
            outcome
        }
    }
}

async fn standalone(command: StandaloneCommand, options: GlobalOptions) -> Result<ExitCode> {
    let (json, environment) = (options.json, Environment::from_process());
    match command {
        StandaloneCommand::Demo { folder } => demo::demo(environment?, options, folder).await,
        StandaloneCommand::Init { repo } => init::init(&environment?, &repo, json).await,
        StandaloneCommand::Doctor { repo } => {
            let app = async { CliContext::open(environment?, &options).await };
            doctor::doctor(app.await, repo, json).await
        }
        StandaloneCommand::Vet { task } => {
            vet::vet(&worker_context(environment?, &options)?, task).await
        }
        StandaloneCommand::Task(TaskSubcommand::Check { file }) => task_check::check(&file, json),
        StandaloneCommand::Completions { shell } => completions::print(shell),
        StandaloneCommand::Bench(command) => bench::bench(command, &options).await,
    }
}

async fn with_log(app: &Arc<CliContext>, command: LogCommand) -> Result<ExitCode> {
    match command {
        LogCommand::Run { repo, watch, listen, concurrency } => {
            let repo = app.repo(&repo)?;
            let work = run::run(app, &repo, watch, concurrency.get());
            return if watch { serve::serve_during(app, listen, work).await } else { work.await };
        }
        LogCommand::Status { repo, paging } => status::status(app, repo, paging).await?,
        LogCommand::Show { task } => status::show(app, &task).await?,
        LogCommand::Why { task } => status::why(app, &task).await?,
        LogCommand::Log(arguments) => log::log(app, arguments).await?,
        LogCommand::Retry { task: Some(task), add_tokens, .. } => {
            control::retry(app, &task, add_tokens).await?
        }
        LogCommand::Retry { task: None, repo, add_tokens, .. } => {
            control::retry_all(app, repo, add_tokens).await?
        }
        LogCommand::Cancel { task } => control::cancel(app, &task).await?,
        LogCommand::Audit { repo } => return audit::audit(app, &app.repo(&repo)?).await,
        LogCommand::Checks { repo } => checks::checks(app, &app.repo(&repo)?).await?,
        LogCommand::Worker { role, concurrency } => {
            worker::worker(app, role, concurrency.get()).await?
        }
        LogCommand::Serve { listen } => serve::serve(app, listen).await?,
        LogCommand::Repo(command) => repo::repo(app, command).await?,
        LogCommand::Pause { repo } => control::pause(app, repo, true).await?,
        LogCommand::Resume { repo } => control::pause(app, repo, false).await?,
        LogCommand::Stats { since, by } => stats::stats(app, since, by).await?,
        LogCommand::Health => health::health(app).await?,
        LogCommand::DeadLetters(command) => dead_letters::dead_letters(app, command).await?,
        LogCommand::Lessons(command) => lessons::lessons(app, command).await?,
        LogCommand::Blob { hash } => blobs::blob(app, &hash).await?,
        LogCommand::Replay { task, to, rerun: false, .. } => replay::replay(app, &task, to).await?,
        LogCommand::Replay { task, to, clone, .. } => {
            return rerun::rerun(app, &task, to, clone).await;
        }
        LogCommand::Verify => return maintenance::verify(app).await,
        LogCommand::Rebuild => maintenance::rebuild(app).await?,
        LogCommand::Export { task } => transfer::export(app, task).await?,
        LogCommand::Import { file } => transfer::import(app, &file).await?,
        LogCommand::Release { task: Some(task), .. } => transfer::release_task(app, &task).await?,
        LogCommand::Release { repo, .. } => {
            transfer::release_repo(app, &repo.unwrap_or_default()).await?
        }
        LogCommand::Prune { older_than, dry_run } => {
            maintenance::prune(app, older_than, dry_run).await?
        }
    }
    Ok(ExitCode::SUCCESS)
}
