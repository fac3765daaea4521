//! The benchmarks that `hedgerow bench` runs. Each works on temporary data, which it removes.
//!
//! This crate does not know the workers or the terminal: the program supplies both in a
//! [`BenchHost`]. To add a benchmark, add a module, a variant of [`BenchSubcommand`] and an arm in
//! [`run`].

mod audit;
mod checks;
mod evidence;
mod handoff;
mod host;
mod log_growth;
mod memory;
mod pgqueuer;
mod proxy;
mod ready;
mod scale;
mod support;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use humantime::parse_duration;

pub use crate::host::{AuditCounts, BenchHost};
use crate::memory::MemoryPlan;
use crate::scale::ScalePlan;
use crate::support::repo::DEFAULT_FILES;
use crate::support::scratch::ScratchDeployment;

/// The subcommands of `hedgerow bench`.
#[derive(clap::Subcommand)]
pub enum BenchSubcommand {
    /// Time the built-in detectors on a copy of a repository, against lizard if it is installed
    Audit {
        /// The root of a git repository
        path: PathBuf,
    },
    /// Time the setup and checks of a first and a second task
    Checks {
        /// The root of a git repository
        path: PathBuf,
    },
    /// Time all the evidence for a change, against one run of the project's tests
    Evidence {
        /// The root of a git repository
        path: PathBuf,
        /// The commit that the change is to be merged into
        #[arg(long, value_name = "REF")]
        base: String,
        /// The change's last commit
        #[arg(long, value_name = "REF")]
        head: String,
    },
    /// Time an install command with empty caches, with the proxy and without
    Proxy {
        /// The git repository to clone and install
        path: PathBuf,
        /// A shell command, which runs without a sandbox
        command: String,
        /// How many times to run it each way
        #[arg(long, value_name = "N", default_value = "5")]
        runs: NonZeroUsize,
    },
    /// Time the hand-off of empty jobs between workers, against PgQueuer if it is installed
    Handoff {
        /// How many tasks to run, with eight hand-offs each
        #[arg(long, value_name = "N", default_value = "500")]
        tasks: NonZeroUsize,
        /// How many turns each of the two takes
        #[arg(long, value_name = "N", default_value = "5")]
        rounds: NonZeroUsize,
    },
    /// Time commands, pages, polls, merges and claims on a large log, and on a tenth of it
    Log {
        /// How many events the large log has
        #[arg(long, value_name = "N", default_value = "1000000")]
        #[arg(value_parser = clap::value_parser!(u32).range(10..))]
        events: u32,
    },
    /// Measure tasks per minute as the number of gardeners grows
    ///
    /// A script that sleeps and edits stands in for the model, unless --model names one.
    Scale {
        /// How many gardener processes each trial has
        #[arg(long, value_name = "N,…", value_delimiter = ',', default_value = "1,2,4,8")]
        gardeners: Vec<NonZeroUsize>,
        /// How many tasks to file for each gardener
        #[arg(long, value_name = "N", default_value = "12")]
        each: NonZeroUsize,
        /// How long the script takes for each call
        #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
        call: Duration,
    },
    /// Time a task from its file to ready, against a shell script that does the same work
    Ready {
        /// How many tasks each of the two does
        #[arg(long, value_name = "N", default_value = "30")]
        tasks: NonZeroUsize,
        /// How many files the repository has. Give a list to measure each size
        #[arg(long, value_name = "N,…", value_delimiter = ',', default_values_t = [DEFAULT_FILES])]
        files: Vec<usize>,
    },
    /// Measure the workers' memory and CPU use, idle and with many tasks in flight
    ///
    /// A script that sleeps and edits stands in for the model, unless --model names one.
    Memory {
        /// How many tasks one gardener, and then one reviewer, takes at once
        #[arg(long, value_name = "N", default_value = "32")]
        tasks: NonZeroUsize,
        /// How long the script takes for each call
        #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_duration)]
        call: Duration,
        /// How long to measure the idle workers
        #[arg(long, value_name = "TIME", default_value = "15s", value_parser = parse_duration)]
        idle: Duration,
    },
}

/// How a benchmark ended, if it did not fail.
pub enum BenchOutcome {
    Finished,
    /// A signal stopped it.
    Interrupted,
}

/// A mistake in a benchmark's arguments or environment, as opposed to a failure while it ran.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BenchUsageError(pub String);

/// Runs one benchmark, and prints its figures through `host`.
pub async fn run(command: BenchSubcommand, host: &BenchHost) -> Result<BenchOutcome> {
    let finished = |()| BenchOutcome::Finished;
    match command {
        BenchSubcommand::Audit { path } => audit::run(host, &path).await.map(finished),
        BenchSubcommand::Checks { path } => checks::run(host, &path).await.map(finished),
        BenchSubcommand::Evidence { path, base, head } => {
            evidence::run(host, &path, &base, &head).await
        }
        BenchSubcommand::Proxy { path, command, runs } => {
            proxy::run(host, &path, &command, runs.get()).await.map(finished)
        }
        BenchSubcommand::Handoff { tasks, rounds } => {
            let (tasks, rounds) = (tasks.get(), rounds.get());
            ScratchDeployment::with(host, async |it| handoff::run(it, tasks, rounds).await).await
        }
        BenchSubcommand::Log { events } => log_growth::run(host, events as usize).await,
        BenchSubcommand::Scale { gardeners, each, call } => {
            let plan = ScalePlan { gardeners, each: each.get(), call };
            ScratchDeployment::with(host, async |it| scale::run(it, plan).await).await
        }
        BenchSubcommand::Ready { tasks, files } => ready::run(host, tasks.get(), &files).await,
        BenchSubcommand::Memory { tasks, call, idle } => {
            let plan = MemoryPlan { tasks: tasks.get(), call, idle };
            ScratchDeployment::with(host, async |it| memory::run(it, plan).await).await
        }
    }
}
