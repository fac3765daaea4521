//! `bench memory`: each worker's memory use, and its CPU use while idle.

use std::time::{Duration, Instant};

use anyhow::Result;
use hedgerow_domain::{RepoCommand, Role};
use hedgerow_store::JobView;
use serde::Serialize;

use crate::support::fleet::BenchFleet;
use crate::support::model::BenchModel;
use crate::support::process::ProcessProbe;
use crate::support::repo::{BenchRepo, DEFAULT_FILES};
use crate::support::rounded;
use crate::support::scratch::ScratchDeployment;

/// Time for the repository's first poll and audit to finish.
const WARM_UP: Duration = Duration::from_secs(2);

/// The arguments of `bench memory`.
pub struct MemoryPlan {
    pub tasks: usize,
    pub call: Duration,
    pub idle: Duration,
}

#[derive(Serialize)]
struct MemoryFigures {
    servers: String,
    model: String,
    workers: Vec<WorkerMemory>,
}

#[derive(Serialize)]
struct WorkerMemory {
    role: Role,
    #[serde(skip)]
    process: ProcessProbe,
    idle_rss_mb: f64,
    /// The part of `idle_rss_mb` that is not shared with other workers on the machine.
    idle_private_mb: f64,
    /// As a percentage of one core.
    idle_cpu_percent: f64,
    most_in_flight: usize,
    peak_rss_mb: f64,
    /// The highest sample, including git, the sandboxes and their commands.
    with_children_mb: Option<f64>,
    /// Measured when the worker is idle again after the work.
    after_rss_mb: f64,
}

pub async fn run(scratch: &ScratchDeployment, plan: MemoryPlan) -> Result<()> {
    let host = &scratch.host;
    let model = BenchModel::chosen(&host.flags, plan.call);
    let repo = BenchRepo::create(scratch.folder().join("project"), DEFAULT_FILES).await?;
    let mut fleet = BenchFleet::open(scratch, &model).await?;
    let mut workers = Vec::new();
    for role in Role::ALL {
        let is_busy = matches!(role, Role::Gardener | Role::Reviewer);
        workers.push(WorkerMemory::new(
            role,
            fleet.start_worker(role, if is_busy { plan.tasks } else { 2 }).await?,
        ));
    }
    fleet.execute(&repo.id, RepoCommand::Add).await?;

    host.progress("watching the idle workers…");
    tokio::time::sleep(WARM_UP.min(plan.idle)).await;
    let before: Result<Vec<_>> = workers.iter().map(|worker| worker.process.cpu_time()).collect();
    let started = Instant::now();
    tokio::time::sleep(plan.idle).await;
    fleet.ensure_alive()?;
    for (worker, before) in workers.iter_mut().zip(before?) {
        let used = worker.process.cpu_time()?.saturating_sub(before);
        worker.idle_cpu_percent = rounded(100.0 * used.div_duration_f64(started.elapsed()));
        worker.idle_rss_mb = worker.process.resident_mb()?;
        worker.idle_private_mb = worker.process.private_mb()?;
    }

    host.progress(format!("working on {} at once…", plan.tasks));
    let watch = |jobs: &[JobView]| workers.iter_mut().for_each(|worker| worker.sample(jobs));
    fleet.work_through(&repo, plan.tasks, watch).await?;
    tokio::time::sleep(plan.idle).await;
    for worker in &mut workers {
        worker.peak_rss_mb = worker.process.peak_resident_mb()?;
        worker.after_rss_mb = worker.process.resident_mb()?;
    }
    let figures = MemoryFigures { servers: scratch.servers(), model: model.describe(), workers };
    host.report(&figures, describe(&figures))
}

impl WorkerMemory {
    fn new(role: Role, process: ProcessProbe) -> Self {
        Self {
            role,
            process,
            idle_rss_mb: 0.0,
            idle_private_mb: 0.0,
            idle_cpu_percent: 0.0,
            most_in_flight: 0,
            peak_rss_mb: 0.0,
            with_children_mb: None,
            after_rss_mb: 0.0,
        }
    }

    fn sample(&mut self, jobs: &[JobView]) {
        let claimed =
            jobs.iter().filter(|job| job.role == self.role && job.holder.is_some()).count();
        if claimed >= self.most_in_flight.max(1) {
            self.most_in_flight = claimed;
            let samples = self.with_children_mb.into_iter().chain(self.process.tree_mb());
            self.with_children_mb = samples.reduce(f64::max);
        }
    }
}

fn describe(MemoryFigures { servers, model, workers }: &MemoryFigures) -> String {
    let mut lines = vec![
        format!("{servers}; {model}"),
        "worker    idle MB  private  idle CPU  tasks at once  peak MB  with children  afterwards"
            .to_owned(),
    ];
    lines.extend(workers.iter().map(|worker| {
        format!(
            "{:8}  {:7.1}  {:7.1}  {:7.2}%  {:13}  {:7.1}  {:>13}  {:10.1}",
            worker.role.as_str(),
            worker.idle_rss_mb,
            worker.idle_private_mb,
            worker.idle_cpu_percent,
            worker.most_in_flight,
            worker.peak_rss_mb,
            worker.with_children_mb.map_or("-".to_owned(), |it| format!("{it:.1}")),
            worker.after_rss_mb,
        )
    }));
    lines.join("\n")
}
