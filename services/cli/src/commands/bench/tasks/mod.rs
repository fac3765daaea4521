//! The benchmarks that take whole tasks through real git.

mod fleet;
mod memory;
mod model;
mod process;
mod project;
mod ready;
mod scale;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use humantime::parse_duration;

use super::ScratchDeployment;
use crate::args::GlobalOptions;

#[derive(clap::Subcommand)]
pub enum TaskBench {
    /// Count the tasks a minute that more and more gardeners get ready
    ///
    /// A script that sleeps and edits plays the model, unless --model names one.
    Scale {
        /// How many gardener processes, in each trial
        #[arg(long, value_name = "N,…", value_delimiter = ',', default_value = "1,2,4,8")]
        gardeners: Vec<NonZeroUsize>,
        /// How many tasks for each gardener
        #[arg(long, value_name = "N", default_value = "12")]
        each: NonZeroUsize,
        /// How long the script takes for each call
        #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
        call: Duration,
    },
    /// Time a task from its file to ready, beside a shell script that does the same work
    Ready {
        /// How many tasks each of the two does
        #[arg(long, value_name = "N", default_value = "30")]
        tasks: NonZeroUsize,
        /// How many files the repository has
        #[arg(long, value_name = "N", default_value_t = project::USUAL_FILES)]
        files: usize,
    },
    /// Measure the workers' memory and CPU use, idle and with many tasks in flight
    ///
    /// A script that sleeps and edits plays the model, unless --model names one.
    Memory {
        /// How many tasks one gardener, and then one reviewer, takes at once
        #[arg(long, value_name = "N", default_value = "32")]
        tasks: NonZeroUsize,
        /// How long the script takes for each call
        #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_duration)]
        call: Duration,
        /// How long the idle workers are watched
        #[arg(long, value_name = "TIME", default_value = "15s", value_parser = parse_duration)]
        idle: Duration,
    },
}

pub async fn run(command: TaskBench, options: GlobalOptions) -> Result<ExitCode> {
    match command {
        TaskBench::Scale { gardeners, each, call } => {
            let plan = scale::ScalePlan { gardeners, each: each.get(), call };
            ScratchDeployment::lend(async |scratch| scale::scale(scratch, plan, &options).await)
                .await
        }
        TaskBench::Ready { tasks, files } => ready::ready(tasks.get(), files, options).await,
        TaskBench::Memory { tasks, call, idle } => {
            let plan = memory::MemoryPlan { tasks: tasks.get(), call, idle };
            ScratchDeployment::lend(async |scratch| memory::memory(scratch, plan, &options).await)
                .await
        }
    }
}

fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
