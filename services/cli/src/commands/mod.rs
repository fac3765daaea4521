//! One module for each family of commands.

mod audit;
mod decisions;
mod demo;
mod inspect;
mod repo;
mod run;
mod task_check;

use std::process::ExitCode;

use anyhow::Result;
use hedgerow_settings::Environment;
use hedgerow_store::Scope;

use crate::app::App;
use crate::args::{Args, Command, TaskCommand};
use crate::crew;

pub async fn dispatch(Args { command, options }: Args) -> Result<ExitCode> {
    let environment = match &command {
        Command::Task(TaskCommand::Check { file }) => return task_check::check(file, options.json),
        Command::Demo { .. } => demo::environment()?,
        _ => Environment::from_process()?,
    };
    let app = App::open(environment, options).await?;
    let outcome = with_log(&app, command).await;
    app.log.close().await;
    outcome
}

async fn with_log(app: &App, command: Command) -> Result<ExitCode> {
    match command {
        Command::Demo { folder } => return demo::demo(app, folder).await,
        Command::Run { repo, watch, concurrency } => {
            return run::run(app, &app.repo(&repo)?, watch, concurrency.get()).await;
        }
        Command::Audit { repo } => return audit::audit(app, &app.repo(&repo)?).await,
        Command::Worker { role, concurrency } => {
            tracing::info!("the {role} is at work, with room for {concurrency} at once");
            let roles = [(role, concurrency.get())];
            crew::work::<()>(app, &roles, Scope::Everything, std::future::pending()).await?;
        }
        Command::Repo(command) => repo::repo(app, command).await?,
        Command::Pause { repo } => decisions::pause(app, repo, true).await?,
        Command::Resume { repo } => decisions::pause(app, repo, false).await?,
        Command::Retry { task, add_tokens } => decisions::retry(app, &task, add_tokens).await?,
        Command::Cancel { task } => decisions::cancel(app, &task).await?,
        Command::Status { repo } => inspect::status(app, repo).await?,
        Command::Show { task } => inspect::show(app, &task).await?,
        Command::Why { task } => inspect::why(app, &task).await?,
        Command::Log { task } => inspect::log(app, &task).await?,
        Command::Blob { hash } => inspect::blob(app, &hash).await?,
        Command::Replay { task, to } => inspect::replay(app, &task, to).await?,
        Command::Task(TaskCommand::Check { file }) => return task_check::check(&file, app.json),
    }
    Ok(ExitCode::SUCCESS)
}
