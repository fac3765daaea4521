//! `worker`: one role of a fleet.

use anyhow::Result;
use hedgerow_domain::Role;
use hedgerow_store::{DelayReason, JobScope};

use crate::app::CliContext;
use crate::crew;

pub async fn worker(app: &CliContext, role: Role, concurrency: usize) -> Result<()> {
    hedgerow_context::sandbox_for(&app.settings)?;
    // Whatever they wait for, a key or a setting, this worker may be the one that has it.
    for job in app.store().jobs(&JobScope::Everything).await? {
        if job.role == role && job.delay_reason == Some(DelayReason::Poll) {
            app.log.wake(&job.stream).await?;
        }
    }
    tracing::info!("the {role} is at work, with room for {concurrency} at once");
    let roles = [(role, concurrency)];
    crew::work::<()>(app, &roles, JobScope::Everything, crew::health(app), std::future::pending())
        .await
        .map(drop)
}
