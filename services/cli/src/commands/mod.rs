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
pub use bench::BenchCommand;
pub use dead_letters::DeadLettersCommand;
use hedgerow_settings::Environment;
pub use trail::TrailCommand;

use crate::app::{App, grounds};
use crate::args::{Args, Command, TaskCommand};

pub async fn dispatch(Args { command, mut options }: Args) -> Result<ExitCode> {
    let (json, mut environment) = (options.json, Environment::from_process());
    match command {
        Command::Task(TaskCommand::Check { file }) => return task_check::check(&file, json),
        Command::Init { repo } => return init::init(&environment?, &repo, json).await,
        Command::Vet { task } => return vet::vet(&grounds(environment?, options)?, task).await,
        Command::Doctor { repo } => {
            let app = async { App::open(environment?, options).await };
            return doctor::doctor(app.await, repo, json).await;
        }
        Command::Bench(command) => return bench::bench(command, options).await,
        Command::Completions { shell } => return completions::print(shell),
        Command::Demo { .. } => environment = Ok(demo::isolate(environment?, &mut options)?),
        _ => {}
    }
    let app = Arc::new(App::open(environment?, options).await?);
    let outcome = with_log(&app, command).await;
    app.log.close().await;
    outcome
}

async fn with_log(app: &Arc<App>, command: Command) -> Result<ExitCode> {
    match command {
        Command::Demo { folder } => return demo::demo(app, folder).await,
        Command::Run { repo, watch, listen, concurrency } => {
            let repo = app.repo(&repo)?;
            let work = run::run(app, &repo, watch, concurrency.get());
            return if watch { serve::beside(app, listen, work).await } else { work.await };
        }
        Command::Audit { repo } => return audit::audit(app, &app.repo(&repo)?).await,
        Command::Checks { repo } => checks::checks(app, &app.repo(&repo)?).await?,
        Command::Worker { role, concurrency } => {
            worker::worker(app, role, concurrency.get()).await?
        }
        Command::Repo(command) => repo::repo(app, command).await?,
        Command::Pause { repo } => decisions::pause(app, repo, true).await?,
        Command::Resume { repo } => decisions::pause(app, repo, false).await?,
        Command::Retry { task: Some(task), add_tokens, .. } => {
            decisions::retry(app, &task, add_tokens).await?
        }
        Command::Retry { task: None, repo, add_tokens, .. } => {
            decisions::retry_all(app, repo, add_tokens).await?
        }
        Command::Cancel { task } => decisions::cancel(app, &task).await?,
        Command::Status { repo, paging } => inspect::status(app, repo, paging).await?,
        Command::Show { task } => inspect::show(app, &task).await?,
        Command::Why { task } => inspect::why(app, &task).await?,
        Command::Trail(command) => return trail::trail(app, command).await,
        Command::DeadLetters(command) => dead_letters::dead_letters(app, command).await?,
        Command::Serve { listen } => serve::serve(app, listen).await?,
        Command::Health => health::health(app).await?,
        Command::Stats { since, by } => stats::stats(app, since, by).await?,
        Command::Lessons(command) => lessons::lessons(app, command).await?,
        Command::Bench(_)
        | Command::Completions { .. }
        | Command::Init { .. }
        | Command::Task(_)
        | Command::Vet { .. }
        | Command::Doctor { .. } => {
            unreachable!("these need no log, and are dispatched before it is opened")
        }
    }
    Ok(ExitCode::SUCCESS)
}
