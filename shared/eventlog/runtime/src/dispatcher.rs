//! Announces jobs that are due or whose lease has expired, and empties the outbox. Every process
//! runs a dispatcher, so there is no leader.

use std::error::Error;
use std::time::Duration;

use hedgerow_domain::Role;
use hedgerow_store::JobScope;

use crate::EventLog;

const TICK: Duration = Duration::from_millis(500);

pub(crate) async fn dispatch(log: &EventLog, own_roles: &[Role], scope: &JobScope) {
    // On a private bus, announcing another process's job would only postpone that job.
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
        // Any message makes a worker claim the most urgent job, so one queued message is enough.
        if roles.contains(&role) && log.bus().depth(role).await?.waiting == 0 {
            log.bus().publish(&log.store().announce_due(role, scope).await?).await?;
        }
    }
    Ok(())
}
