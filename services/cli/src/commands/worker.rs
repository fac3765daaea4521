//! `worker`: one role of a fleet.

use anyhow::Result;
use hedgerow_domain::Role;
use hedgerow_store::{Rest, Scope};

use crate::app::App;
use crate::crew;

pub async fn worker(app: &App, role: Role, concurrency: usize) -> Result<()> {
    hedgerow_site::sandbox_for(&app.settings)?;
    // Whatever they wait for, a key or a setting, this worker may be the one that has it.
    for job in app.store().jobs(&Scope::Everything).await? {
        if job.role == role && job.rest == Some(Rest::Poll) {
            app.log.nudge(&job.stream).await?;
        }
    }
    tracing::info!("the {role} is at work, with room for {concurrency} at once");
    let roles = [(role, concurrency)];
    crew::work::<()>(app, &roles, Scope::Everything, crew::health(app), std::future::pending())
        .await
        .map(drop)
}
