//! The benchmarks that take whole tasks through real git.

use std::process::ExitCode;

use anyhow::Result;

use crate::args::Options;

#[derive(clap::Subcommand)]
pub enum TaskBench {}

pub async fn run(command: TaskBench, _: Options) -> Result<ExitCode> {
    match command {}
}
