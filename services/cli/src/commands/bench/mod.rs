//! `bench`: measurements of this machine, none of which leaves anything behind.

mod audit;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::args::Options;

#[derive(clap::Subcommand)]
pub enum BenchCommand {
    /// Time the built-in detectors on a copy of a git repository, beside lizard if it is installed
    Audit { path: PathBuf },
}

pub async fn bench(command: BenchCommand, options: Options) -> Result<ExitCode> {
    match command {
        BenchCommand::Audit { path } => audit::audit(&path, options).await,
    }
}
