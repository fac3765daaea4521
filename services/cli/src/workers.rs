//! Runs the workers in this process. This is the only place that names their handlers.

use std::path::PathBuf;
use std::sync::Arc;

use hedgerow_auditor::Auditor;
use hedgerow_cleanup::Cleanup;
use hedgerow_context::WorkerContext;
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

use crate::caches;
use crate::context::CliContext;
use crate::error::Result;

/// The free disk and memory that the settings require of this machine.
pub fn resources(app: &CliContext) -> RequiredResources {
    let (fleet, default) = (&app.settings.fleet, Settings::default().fleet);
    let minimum = |bytes: u64, default: u64| MinFree { bytes, is_exact: bytes != default };
    let disk = minimum(fleet.min_free_disk.as_u64(), default.min_free_disk.as_u64());
    let home = &app.worker_context.environment.home;
    // A fleet's worker may not have made its data folder yet.
    let data = home.ancestors().find(|folder| folder.exists()).unwrap_or(home);
    let data = [data.to_owned(), home.join("repos")].map(|folder| (folder, disk));
    // Temporary folders are often small and little is written there, so their minimum is not exact.
    let temporary = [std::env::temp_dir(), PathBuf::from("/var/tmp")]
        .map(|folder| (folder, MinFree { is_exact: false, ..disk }));
    RequiredResources {
        folders: [data, temporary].concat(),
        memory: minimum(fleet.min_free_memory.as_u64(), default.min_free_memory.as_u64()),
    }
}

pub fn health(app: &CliContext) -> Arc<WorkerHealth> {
    Arc::new(WorkerHealth::new(resources(app)))
}

/// A line for each worker that cannot claim jobs, with the reason.
pub async fn problems(app: &CliContext) -> Result<Vec<String>> {
    let workers = app.store().workers().await?.into_iter();
    let line = |it: WorkerView| Some(format!("{} on {}: {}", it.name, it.host, it.trouble?));
    Ok(workers.filter_map(line).collect())
}

pub fn handler(role: Role, context: Arc<WorkerContext>) -> Arc<dyn JobHandler> {
    match role {
        Role::Auditor => Arc::new(Auditor::new(context)),
        Role::Gardener => Arc::new(Gardener(context)),
        Role::Reviewer => Arc::new(Reviewer(context)),
        Role::Cleanup => Arc::new(Cleanup(context)),
    }
}

/// Runs the roles until `until` returns, then shuts them down. `None` if a signal came first.
pub async fn run_until<T>(
    app: &CliContext,
    roles: &[(Role, usize)],
    scope: JobScope,
    health: Arc<WorkerHealth>,
    until: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let config = |&(role, concurrency): &(Role, usize)| RoleConfig {
        role,
        handler: handler(role, Arc::clone(&app.worker_context)),
        concurrency,
    };
    let timing = WorkerTiming {
        lease: app.settings.fleet.lease,
        poll: app.settings.fleet.poll,
        publishes_at_once: true,
    };
    let roles = roles.iter().map(config).collect();
    let pool = WorkerPool { log: app.log.clone(), roles, scope, timing, health };

    let shutdown = CancellationToken::new();
    let stopped = stop_signal()?;
    let foreground = async {
        let _stop_workers = shutdown.clone().drop_guard();
        tokio::select! {
            result = until => result.map(Some),
            () = stopped => Ok(None),
            () = caches::keep_cleaning(app) => Ok(None),
        }
    };
    let outcome = tokio::join!(pool.run(&shutdown), foreground).1;
    // A short run ends before its first pass.
    if matches!(outcome, Ok(Some(_))) {
        caches::clean_and_log(app, &mut Vec::new()).await;
    }
    outcome
}

/// Resolves on SIGINT or SIGTERM. Once this is called, those signals do not end the process.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()> + use<>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
