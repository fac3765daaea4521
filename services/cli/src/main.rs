//! The one program. It links the workers together, and speaks to people and their scripts:
//! results on standard output, progress and logs on standard error.

mod app;
mod args;
mod commands;
mod crew;
mod data_folder;
mod exit;
mod help;
mod logging;
mod lookup;
mod rerun_folder;
mod show;

use std::process::ExitCode;

use crate::args::CliCommand;

fn main() -> ExitCode {
    let _removal = rerun_folder::RerunFolderGuard;
    run()
}

/// Returns once the runtime's threads have ended.
#[tokio::main]
async fn run() -> ExitCode {
    let args = help::parse();
    show::heed_no_color();
    let is_quiet =
        args.command.shows_live_progress() || matches!(args.command, CliCommand::Bench(_));
    logging::start(args.options.log_format, is_quiet);
    commands::dispatch(args).await.unwrap_or_else(|error| exit::report(&error))
}
