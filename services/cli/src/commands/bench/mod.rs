//! `bench`: measurements of this machine, none of which leaves anything behind.

mod audit;
mod checks;
mod growth;
mod handoff;
mod hollow;
mod proxy;
mod scratch;
mod tasks;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use scratch::ScratchDeployment;

use crate::args::GlobalOptions;

#[derive(clap::Subcommand)]
pub enum BenchSubcommand {
    /// Time the built-in detectors on a copy of a git repository, beside lizard if it is installed
    Audit { path: PathBuf },
    /// Time the setup and checks of a first and a second task on a git repository
    Checks { path: PathBuf },
    /// Time an install command in a clone of a git repository, with the proxy and without
    Proxy {
        path: PathBuf,
        /// A shell line, which runs without a sandbox
        command: String,
        /// How many times each way
        #[arg(long, value_name = "N", default_value = "5")]
        runs: NonZeroUsize,
    },
    /// Time the passing of empty jobs between workers
    Handoff {
        /// How many tasks, of eight hand-offs each
        #[arg(long, value_name = "N", default_value = "500")]
        tasks: NonZeroUsize,
    },
    /// Time hand-offs, `show`, `status` and `rebuild` on a large log, and on a tenth of it
    Log {
        #[arg(long, value_name = "N", default_value = "1000000", value_parser = clap::value_parser!(u32).range(10..))]
        events: u32,
    },
    #[command(flatten)]
    Tasks(tasks::TaskBench),
}

pub async fn bench(command: BenchSubcommand, options: GlobalOptions) -> Result<ExitCode> {
    let json = options.json;
    match command {
        BenchSubcommand::Audit { path } => audit::audit(&path, options).await,
        BenchSubcommand::Checks { path } => checks::checks(&path, options).await,
        BenchSubcommand::Proxy { path, command, runs } => {
            proxy::proxy(&path, &command, runs.get(), json).await
        }
        BenchSubcommand::Handoff { tasks } => {
            ScratchDeployment::lend(async |scratch| {
                handoff::handoff(scratch, tasks.get(), json).await
            })
            .await
        }
        BenchSubcommand::Log { events } => {
            ScratchDeployment::lend(async |scratch| {
                growth::growth(scratch, events as usize, json).await
            })
            .await
        }
        BenchSubcommand::Tasks(command) => tasks::run(command, options).await,
    }
}

/// Of this process, without the programs that it starts. Only Linux tells.
fn peak_rss_mb() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(peak.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

fn percentile_ms(samples: &mut [Duration], percent: usize) -> f64 {
    samples.sort();
    let sample = samples.get(samples.len() * percent / 100).or(samples.last());
    sample.map_or(0.0, |sample| (sample.as_secs_f64() * 1e5).round() / 100.0)
}
