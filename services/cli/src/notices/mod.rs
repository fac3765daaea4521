//! Tells a webhook when a task needs a person.
//!
//! Sending is no job of the task's, so an outage of the webhook holds up no work. The log records
//! each notice after it is accepted, so one that was not sent is still due after a restart.

mod message;
mod webhook;

use std::time::Duration;

use hedgerow_domain::{Command, Stream, TaskCommand, TaskId};
use hedgerow_runtime::EventLog;
use hedgerow_store::{AppendRequest, JobScope};
use hedgerow_views::inbox::{self, InboxView};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::webhook::{NoticeWebhook, SEND_TIMEOUT, WebhookRefusal};
use crate::context::CliContext;
use crate::error::Result;
use crate::logging::warn;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(300);
const LOCK_TERM: Duration = SEND_TIMEOUT.saturating_mul(3);
/// How long the last notices may take once the work is finished, and once a signal has stopped it.
const AFTER_FINISHING: Duration = Duration::from_secs(30);
const AFTER_SIGNAL: Duration = Duration::from_secs(2);

/// Sends the notices of the repositories in `scope` until `work` ends, and then those still due.
/// `work` gives `None` if a signal stopped it.
pub async fn send_during<T>(
    app: &CliContext,
    scope: JobScope,
    work: impl Future<Output = Result<Option<T>>>,
) -> Result<Option<T>> {
    let Some(settings) = &app.worker_context.environment.notify else { return work.await };
    let webhook = NoticeWebhook::new(settings)?;
    let sender = NoticeSender { log: app.log.clone(), scope, webhook };
    let has_ended = CancellationToken::new();
    let sending = AbortOnDropHandle::new(tokio::spawn(sender.run(has_ended.clone())));
    let outcome = work.await;
    has_ended.cancel();
    let limit = if matches!(outcome, Ok(Some(_))) { AFTER_FINISHING } else { AFTER_SIGNAL };
    if timeout(limit, sending).await.is_err() {
        warn("some notices may not have been sent; they are tried again while hedgerow runs");
    }
    outcome
}

struct NoticeSender {
    log: EventLog,
    scope: JobScope,
    webhook: NoticeWebhook,
}

impl NoticeSender {
    async fn run(self, has_ended: CancellationToken) {
        let (mut sent_up_to, mut delay) = (None, POLL_INTERVAL);
        loop {
            let is_last = has_ended.is_cancelled();
            delay = match self.send_due(&mut sent_up_to).await {
                Ok(()) => POLL_INTERVAL,
                Err(error) => {
                    warn(format!(
                        "a notice was not sent, and is tried again while hedgerow runs: {error:#}"
                    ));
                    (delay * 2).min(MAX_RETRY_DELAY)
                }
            };
            if is_last {
                return;
            }
            has_ended.run_until_cancelled(tokio::time::sleep(delay)).await;
        }
    }

    /// `sent_up_to` is the store's change token when nothing was last due, which saves reading the
    /// tasks while nothing changes.
    async fn send_due(&self, sent_up_to: &mut Option<u64>) -> anyhow::Result<()> {
        let store = self.log.store();
        // The workers already report an outage of the database.
        let token = store.change_token().await.ok();
        if token.is_none() || token == *sent_up_to {
            return Ok(());
        }
        let (mut is_complete, mut refusal) = (true, None);
        for id in self.due_tasks().await? {
            let lock = format!("notice:{id}");
            if !store.try_lock(&lock, LOCK_TERM).await? {
                is_complete = false;
                continue;
            }
            let sent = self.send(&id).await;
            store.unlock(&lock).await?;
            match sent {
                // A refusal may be of this notice alone, which must not hold back the others.
                Err(error) if error.is::<WebhookRefusal>() => refusal = Some(error),
                sent => sent?,
            }
        }
        *sent_up_to = token.filter(|_| is_complete && refusal.is_none());
        refusal.map_or(Ok(()), Err)
    }

    /// Leaves out what hedgerow does not maintain: removed repositories, and unreleased imports.
    async fn due_tasks(&self) -> anyhow::Result<Vec<TaskId>> {
        let store = self.log.store();
        let (halted, imported) = (store.halted_repos().await?, store.held_imports().await?);
        let entries = inbox::entries(store, self.scope.only_repo()).await?;
        let due = entries.into_iter().map(|entry| entry.task).filter(|task| {
            task.needs_notice().is_some()
                && self.scope.includes(&task.identity.repo)
                && !imported.contains(&Stream::Task(task.id.clone()))
                && !halted.iter().any(|repo| repo.id == task.identity.repo && !repo.tended)
        });
        Ok(due.map(|task| task.id).collect())
    }

    async fn send(&self, id: &TaskId) -> anyhow::Result<()> {
        // Read it again under the lock: another process may have sent the notice since.
        let task = self.log.store().task(id).await?;
        let Some(need) = task.needs_notice() else { return Ok(()) };
        self.webhook.post(need, &InboxView::of(self.log.store(), &task).await?).await?;
        let record = Command::task(id, TaskCommand::RecordNotice(need));
        self.log.execute(AppendRequest::new("hedgerow", [record])).await?;
        Ok(())
    }
}
