//! Fires timers, offers expired jobs again and empties the outbox. Every process runs one, so
//! none is special.

use std::error::Error;
use std::time::Duration;

use hedgerow_domain::Role;
use hedgerow_store::JobScope;

use crate::EventLog;

const TICK: Duration = Duration::from_millis(500);

pub(crate) async fn dispatch(log: &EventLog, own_roles: &[Role], scope: &JobScope) {
    // On a bus of its own, announcing another process's job would only postpone it.
    let roles = if log.bus().is_shared() { &Role::ALL } else { own_roles };
    let mut failing = false;
    loop {
        match sweep(log, roles, scope).await {
            Err(error) if !failing => {
                failing = true;
                tracing::warn!(
                    "{}; trying again",
                    log.store().redactor().redact(&error.to_string())
                );
            }
            Ok(()) if failing => {
                failing = false;
                tracing::info!("dispatching again");
            }
            Err(_) | Ok(()) => {}
        }
        tokio::time::sleep(TICK).await;
    }
}

async fn sweep(
    log: &EventLog,
    roles: &[Role],
    scope: &JobScope,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let unsent = log.store().unsent().await?;
    if !unsent.is_empty() {
        log.bus().publish(&unsent).await?;
        log.store().mark_sent(&unsent).await?;
    }
    for role in log.store().roles_overdue(scope).await? {
        // Any notice leads to the most pressing job, so a backlog never makes its queue grow.
        if roles.contains(&role) && log.bus().depth(role).await?.waiting == 0 {
            log.bus().publish(&log.store().announce_due(role, scope).await?).await?;
        }
    }
    Ok(())
}
