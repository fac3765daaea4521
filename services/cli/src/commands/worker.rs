//! `worker`: one role of a fleet.

use hedgerow_domain::Role;
use hedgerow_store::{DelayReason, JobScope};

use crate::context::CliContext;
use crate::error::Result;
use crate::{notices, workers};

pub async fn worker(app: &CliContext, role: Role, concurrency: usize) -> Result<()> {
    hedgerow_context::sandbox_for(&app.settings)?;
    // Wake this role's waiting jobs: this worker may have the key or setting that they need.
    for job in app.store().jobs(&JobScope::Everything).await? {
        if job.role == role && job.delay_reason == Some(DelayReason::Poll) {
            app.log.make_due(&job.stream).await?;
        }
    }
    tracing::info!("the {role} is running, with up to {concurrency} jobs at once");
    let roles = [(role, concurrency)];
    let (health, forever) = (workers::health(app), std::future::pending::<Result<()>>());
    let work = workers::run_until(app, &roles, JobScope::Everything, health, forever);
    match role {
        Role::Auditor => notices::send_during(app, JobScope::Everything, work).await.map(drop),
        _ => work.await.map(drop),
    }
}
