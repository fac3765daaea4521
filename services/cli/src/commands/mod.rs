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
mod idle_watcher;
mod init;
mod lessons;
mod organisation;
mod prove;
mod repo;
mod run;
mod serve;
mod stats;
mod status;
mod task;
mod task_check;
mod trial;
mod vet;
mod watched_repos;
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
            with_open_log(&options, async |app| with_log(app, command).await).await
        }
    }
}

async fn with_open_log<T>(
    options: &GlobalOptions,
    command: impl AsyncFnOnce(&Arc<CliContext>) -> Result<T>,
) -> Result<T> {
    let app = Arc::new(CliContext::open(Environment::from_process()?, options).await?);
    let _traces = crate::trace_export::TraceExport::start();
    let outcome = command(&app).await;
    app.log.close().await;
    outcome
}

async fn standalone(command: StandaloneCommand, options: GlobalOptions) -> Result<ExitCode> {
    use StandaloneCommand::*;
    let (json, environment) = (options.json, Environment::from_process());
    match command {
        Demo { folder } => return demo::demo(environment?, options, folder).await,
        Init { repo } => init::init(&environment?, &repo, json).await?,
        Doctor { repo } => {
            let app = async { CliContext::open(environment?, &options).await };
            return doctor::doctor(app.await, repo, json).await;
        }
        Prove(arguments) => return prove::prove(arguments, &options).await,
        Trial(arguments) => return trial::trial(arguments, &options).await,
        Vet { task } => return vet::vet(&worker_context(environment?, &options)?, task).await,
        Task(TaskSubcommand::Add { repo, text }) => {
            with_open_log(&options, async |app| task::add(app, &repo, text).await).await?
        }
        Task(TaskSubcommand::Priority { task, priority }) => {
            with_open_log(&options, async |app| task::prioritise(app, &task, priority).await)
                .await?
        }
        Task(TaskSubcommand::Check { file }) => task_check::check(&file, json)?,
        Completions { shell } => completions::print(shell)?,
        Bench(command) => return bench::bench(command, &options).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn with_log(app: &Arc<CliContext>, command: LogCommand) -> Result<ExitCode> {
    use LogCommand::*;
    match command {
        Run { repos, watch, listen, concurrency } => {
            let targets = run::RunTargets::parse(app, &repos)?;
            let work = run::run(app, targets, watch, concurrency.get());
            return if watch { serve::serve_during(app, listen, work).await } else { work.await };
        }
        Status { repo, paging } => status::status(app, repo, paging).await?,
        Show { task } => status::show(app, &task).await?,
        Why { task } => status::why(app, &task).await?,
        Log(arguments) => log::log(app, arguments).await?,
        Retry { task: Some(task), add_tokens, note, .. } => {
            control::retry(app, &task, add_tokens, note.as_deref()).await?
        }
        Retry { task: None, repo, add_tokens, .. } => {
            control::retry_all(app, repo, add_tokens).await?
        }
        Allow { task } => control::allow(app, &task).await?,
        Cancel { task } => control::cancel(app, &task).await?,
        Audit { repo, explain } => {
            return audit::audit(app, &app.repo_at(&repo).await?, explain).await;
        }
        Checks { repo } => checks::checks(app, &app.repo_at(&repo).await?).await?,
        Worker { role, concurrency } => worker::worker(app, role, concurrency.get()).await?,
        Serve { listen } => serve::serve(app, listen).await?,
        Repo(command) => repo::repo(app, command).await?,
        Pause { repo } => control::pause(app, repo, true).await?,
        Resume { repo } => control::pause(app, repo, false).await?,
        Stats { since, by } => stats::stats(app, since, by).await?,
        Health => health::health(app).await?,
        DeadLetters(command) => dead_letters::dead_letters(app, command).await?,
        Lessons(command) => lessons::lessons(app, command).await?,
        Blob { hash } => blobs::blob(app, &hash).await?,
        Replay { task, to, rerun: false, .. } => replay::replay(app, &task, to).await?,
        Replay { task, to, clone, .. } => {
            return rerun::rerun(app, &task, to, clone).await;
        }
        Verify => return maintenance::verify(app).await,
        Rebuild => maintenance::rebuild(app).await?,
        Export { task } => transfer::export(app, task).await?,
        Import { file } => transfer::import(app, &file).await?,
        Release { task: Some(task), .. } => transfer::release_task(app, &task).await?,
        Release { repo, .. } => transfer::release_repo(app, &repo.unwrap_or_default()).await?,
        Prune { older_than, dry_run } => maintenance::prune(app, older_than, dry_run).await?,
    }
    Ok(ExitCode::SUCCESS)
}
