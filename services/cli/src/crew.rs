//! Puts the workers' handlers to work in this process.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use hedgerow_auditor::Auditor;
use hedgerow_cleanup::Cleanup;
use hedgerow_domain::Role;
use hedgerow_gardener::Gardener;
use hedgerow_reviewer::Reviewer;
use hedgerow_runtime::{
    JobHandler, MinFree, RequiredResources, RoleConfig, WorkerHealth, WorkerPool, WorkerTiming,
};
use hedgerow_settings::Settings;
use hedgerow_store::{JobScope, WorkerView};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::app::CliContext;

/// What the settings ask of this machine.
pub fn resources(app: &CliContext) -> RequiredResources {
    let (fleet, usual) = (&app.settings.fleet, Settings::default().fleet);
    let floor = |bytes: u64, usual: u64| MinFree { bytes, is_exact: bytes != usual };
    let disk = floor(fleet.min_free_disk.as_u64(), usual.min_free_disk.as_u64());
    let home = &app.worker_context.environment.home;
    // A fleet's worker may not have made its data folder yet.
    let data = home.ancestors().find(|folder| folder.exists()).unwrap_or(home);
    let data = [data.to_owned(), home.join("repos")].map(|folder| (folder, disk));
    // These are often small, and hold little.
    let temporary = [std::env::temp_dir(), PathBuf::from("/var/tmp")]
        .map(|folder| (folder, MinFree { is_exact: false, ..disk }));
    RequiredResources {
        folders: [data, temporary].concat(),
        memory: floor(fleet.min_free_memory.as_u64(), usual.min_free_memory.as_u64()),
    }
}

pub fn health(app: &CliContext) -> Arc<WorkerHealth> {
    Arc::new(WorkerHealth::new(resources(app)))
}

/// A line for each worker that claims no job.
pub async fn troubles(app: &CliContext) -> Result<Vec<String>> {
    let workers = app.store().workers().await?.into_iter();
    let line = |it: WorkerView| Some(format!("{} on {}: {}", it.name, it.host, it.trouble?));
    Ok(workers.filter_map(line).collect())
}

/// Runs the roles until `until` returns, and then stops them in good order.
/// `None`: a signal came first.
pub async fn work<T>(
    app: &CliContext,
    roles: &[(Role, usize)],
    scope: JobScope,
    health: Arc<WorkerHealth>,
    until: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let station = |&(role, concurrency): &(Role, usize)| {
        let worker_context = Arc::clone(&app.worker_context);
        let handler: Arc<dyn JobHandler> = match role {
            Role::Auditor => Arc::new(Auditor::new(worker_context)),
            Role::Gardener => Arc::new(Gardener(worker_context)),
            Role::Reviewer => Arc::new(Reviewer(worker_context)),
            Role::Cleanup => Arc::new(Cleanup(worker_context)),
        };
        RoleConfig { role, handler, concurrency }
    };
    let pace = WorkerTiming {
        lease: app.settings.fleet.lease,
        poll: app.settings.fleet.poll,
        publishes_at_once: true,
    };
    let stations = roles.iter().map(station).collect();
    let crew = WorkerPool { log: app.log.clone(), roles: stations, scope, timing: pace, health };

    let shutdown = CancellationToken::new();
    let stopped = stop_signal()?;
    let lead = async {
        let _stop_the_crew = shutdown.clone().drop_guard();
        tokio::select! {
            result = until => result.map(Some),
            () = stopped => Ok(None),
        }
    };
    tokio::join!(crew.run(&shutdown), lead).1
}

pub fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
