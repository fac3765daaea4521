//! Puts the workers' handlers to work in this process.

use std::sync::Arc;

use anyhow::Result;
use hedgerow_auditor::Auditor;
use hedgerow_cleanup::Cleanup;
use hedgerow_domain::Role;
use hedgerow_gardener::Gardener;
use hedgerow_reviewer::Reviewer;
use hedgerow_runtime::{Crew, Handler, Pace, Station};
use hedgerow_store::Scope;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::app::App;

/// Runs the roles until `until` returns, and then stops them in good order.
/// `None`: a signal came first.
pub async fn work<T>(
    app: &App,
    roles: &[(Role, usize)],
    scope: Scope,
    until: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let station = |&(role, concurrency): &(Role, usize)| {
        let grounds = Arc::clone(&app.grounds);
        let handler: Arc<dyn Handler> = match role {
            Role::Auditor => Arc::new(Auditor::new(grounds)),
            Role::Gardener => Arc::new(Gardener(grounds)),
            Role::Reviewer => Arc::new(Reviewer(grounds)),
            Role::Cleanup => Arc::new(Cleanup(grounds)),
        };
        Station { role, handler, concurrency }
    };
    let pace = Pace {
        lease: app.settings.fleet.lease,
        poll: app.settings.fleet.poll,
        publishes_at_once: true,
    };
    let crew =
        Crew { log: app.log.clone(), stations: roles.iter().map(station).collect(), scope, pace };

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
