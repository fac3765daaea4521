//! `bench scale`: how throughput grows with the number of gardeners.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result};
use hedgerow_domain::{RepoCommand, Role, Stream, Task, plural};
use hedgerow_store::Store;
use serde::Serialize;

use crate::support::fleet::BenchFleet;
use crate::support::model::BenchModel;
use crate::support::process::machine_cpu_time;
use crate::support::repo::{BenchRepo, DEFAULT_FILES};
use crate::support::rounded;
use crate::support::scratch::ScratchDeployment;

/// The arguments of `bench scale`.
pub struct ScalePlan {
    pub gardeners: Vec<NonZeroUsize>,
    /// Tasks for each gardener, so that filling the pipeline takes the same share of every trial.
    pub each: usize,
    pub call: Duration,
}

#[derive(Serialize)]
struct ScaleFigures {
    servers: String,
    model: String,
    cores: usize,
    trials: Vec<ScaleTrial>,
}

#[derive(Serialize)]
struct ScaleTrial {
    gardeners: usize,
    tasks: usize,
    seconds: f64,
    tasks_per_minute: f64,
    /// Relative to the trial with the fewest gardeners.
    speedup: f64,
    /// The whole machine's CPU time, including the servers.
    cpu_ms_per_task: Option<f64>,
}

pub async fn run(scratch: &ScratchDeployment, mut plan: ScalePlan) -> Result<()> {
    let host = &scratch.host;
    plan.gardeners.sort();
    plan.gardeners.dedup();
    let model = BenchModel::chosen(&host.flags, plan.call);
    let mut fleet = BenchFleet::open(scratch, &model).await?;
    fleet.start_worker(Role::Auditor, 2).await?;
    // Every trial uses this reviewer, which has enough slots for the largest one.
    fleet
        .start_worker(Role::Reviewer, 2 * plan.gardeners.last().map_or(1, |most| most.get()))
        .await?;

    let mut trials = Vec::<ScaleTrial>::new();
    for gardeners in plan.gardeners.iter().map(|count| count.get()) {
        let tasks = gardeners.saturating_mul(plan.each);
        host.progress(format!("{} for {}…", plural(tasks, "task"), plural(gardeners, "gardener")));
        for _ in trials.last().map_or(0, |trial| trial.gardeners)..gardeners {
            fleet.start_worker(Role::Gardener, 1).await?;
        }
        let folder = scratch.folder().join(format!("project-{gardeners}"));
        let repo = BenchRepo::create(folder, DEFAULT_FILES).await?;
        let cpu_before = machine_cpu_time();
        let ready = fleet.work_through(&repo, tasks, |_| ()).await?;
        let cpu_ms_per_task = machine_cpu_time().zip(cpu_before).map(|(after, before)| {
            rounded(after.saturating_sub(before).as_secs_f64() * 1e3 / tasks as f64)
        });
        fleet.execute(&repo.id, RepoCommand::Remove).await?;

        let seconds = span(fleet.log.store(), &ready).await?;
        let tasks_per_minute = rounded(tasks as f64 * 60.0 / seconds);
        let first = trials.first().map_or(tasks_per_minute, |trial| trial.tasks_per_minute);
        let speedup = rounded(tasks_per_minute / first);
        trials.push(ScaleTrial {
            gardeners,
            tasks,
            seconds,
            tasks_per_minute,
            speedup,
            cpu_ms_per_task,
        });
    }
    let cores = std::thread::available_parallelism()?.get();
    let figures =
        ScaleFigures { servers: scratch.servers(), model: model.describe(), cores, trials };
    host.report(&figures, describe(&figures))
}

/// The seconds from the tasks' first event to their last.
async fn span(store: &Store, tasks: &[Task]) -> Result<f64> {
    let mut times = Vec::new();
    for task in tasks {
        let history = store.history(&Stream::Task(task.id.clone())).await?;
        times.extend(history.iter().map(|record| record.at));
    }
    let (first, last) = times.iter().min().zip(times.iter().max()).context("there is no event")?;
    Ok(last.duration_since(*first).as_secs_f64())
}

fn describe(ScaleFigures { servers, model, cores, trials }: &ScaleFigures) -> String {
    let mut lines = vec![
        format!("{servers}, on {}; {model}", plural(*cores, "core")),
        "gardeners  tasks  seconds  tasks a minute  speed-up  ms of CPU a task".to_owned(),
    ];
    lines.extend(trials.iter().map(
        |ScaleTrial { gardeners, tasks, seconds, tasks_per_minute, speedup, cpu_ms_per_task }| {
            let cpu = cpu_ms_per_task.map_or("-".to_owned(), |cpu| format!("{cpu:.0}"));
            format!(
                "{gardeners:9}  {tasks:5}  {seconds:7.1}  {tasks_per_minute:14.1}  {speedup:8.2}  {cpu:>16}"
            )
        },
    ));
    lines.join("\n")
}
