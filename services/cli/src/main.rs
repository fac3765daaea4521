//! The `hedgerow` program. It parses the command line, links the workers together, and prints:
//! results on standard output, progress and logs on standard error.
//!
//! It decides nothing about a task's lifecycle. `args.rs` lists the steps to add a command.

mod args;
mod caches;
mod commands;
mod context;
mod data_folder;
mod decisions;
mod error;
mod help;
mod logging;
mod notices;
mod output;
mod rerun_folder;
mod trace_export;
mod workers;

use std::process::ExitCode;

use crate::args::{CliCommand, LogCommand, StandaloneCommand};
use crate::error::CommandError;

fn main() -> ExitCode {
    let _guard = rerun_folder::RerunFolderGuard;
    run()
}

/// Returns once the runtime's threads have ended.
#[tokio::main]
async fn run() -> ExitCode {
    let cli = help::parse();
    output::honour_no_color();
    let is_quiet = match cli.command {
        CliCommand::WithLog(LogCommand::Run { .. })
        | CliCommand::Standalone(StandaloneCommand::Demo { .. }) => !logging::DISPLAY.is_hidden(),
        CliCommand::Standalone(StandaloneCommand::Bench(_) | StandaloneCommand::Trial(_)) => true,
        _ => false,
    };
    logging::start(cli.options.log_format, is_quiet);
    commands::dispatch(cli).await.unwrap_or_else(CommandError::report)
}
