//! The store joined to the bus: what is committed is published straight afterwards.

use std::sync::Arc;
use std::time::Duration;

use hedgerow_bus::Bus;
use hedgerow_domain::{EventMessage, Stream};
use hedgerow_store::{AppendRequest, Appended, JobScope, Store, StoreError};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

/// Published notices leave the outbox in batches, which spares most appends a second commit.
const BATCH_WINDOW: Duration = Duration::from_millis(250);
/// What a closing program fails to publish in this time is swept up by the next worker.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct EventLog {
    store: Store,
    bus: Arc<dyn Bus>,
    publisher: mpsc::UnboundedSender<PublisherRequest>,
}

enum PublisherRequest {
    Publish(Vec<EventMessage>),
    Flush(oneshot::Sender<()>),
}

impl EventLog {
    pub fn new(store: Store, bus: Arc<dyn Bus>) -> Self {
        let (publisher, errands) = mpsc::unbounded_channel();
        tokio::spawn(publish_all(store.clone(), Arc::clone(&bus), errands));
        Self { store, bus, publisher }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn bus(&self) -> &dyn Bus {
        &*self.bus
    }

    pub async fn execute(&self, request: AppendRequest) -> Result<Appended, StoreError> {
        let appended = self.store.execute(&request).await?;
        if !appended.messages.is_empty() {
            // If the publisher is gone, the outbox still has them.
            let _ = self.publisher.send(PublisherRequest::Publish(appended.messages.clone()));
        }
        Ok(appended)
    }

    /// Has a resting job run now. It is only a hint, so it leaves no event.
    pub async fn wake(&self, stream: &Stream) -> Result<(), StoreError> {
        if self.store.wake(stream).await? {
            self.announce(stream).await?;
        }
        Ok(())
    }

    /// Spares a job that has just come due the wait for the next sweep.
    pub(crate) async fn announce(&self, stream: &Stream) -> Result<(), StoreError> {
        let jobs = self.store.jobs(&JobScope::Stream(stream.clone())).await?;
        let due = jobs.into_iter().filter(|job| job.due_in.is_zero());
        let notices = due.map(|job| EventMessage::job_due(job.stream, 0, job.role)).collect();
        let _ = self.publisher.send(PublisherRequest::Publish(notices));
        Ok(())
    }

    pub async fn close(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.publisher.send(PublisherRequest::Flush(done));
        let _ = timeout(FLUSH_TIMEOUT, flushed).await;
        self.store.close().await;
    }
}

async fn publish_all(
    store: Store,
    bus: Arc<dyn Bus>,
    mut errands: mpsc::UnboundedReceiver<PublisherRequest>,
) {
    while let Some(first) = errands.recv().await {
        let window_ends = Instant::now() + BATCH_WINDOW;
        let (mut batch, mut sent, mut flushes) = (vec![first], Vec::new(), Vec::new());
        loop {
            let mut notices = Vec::new();
            for errand in batch.drain(..) {
                match errand {
                    PublisherRequest::Publish(more) => notices.extend(more),
                    PublisherRequest::Flush(done) => flushes.push(done),
                }
            }
            if !notices.is_empty() {
                match bus.publish(&notices).await {
                    Ok(()) => sent.append(&mut notices),
                    Err(error) => tracing::debug!("left in the outbox: {error}"),
                }
            }
            if !flushes.is_empty() || Instant::now() >= window_ends {
                break;
            }
            let more = timeout_at(window_ends, errands.recv_many(&mut batch, 1024)).await;
            if more.unwrap_or(0) == 0 {
                break;
            }
        }
        if !sent.is_empty()
            && let Err(error) = store.mark_sent(&sent).await
        {
            tracing::debug!("published, but still in the outbox: {error}");
        }
        for done in flushes {
            let _ = done.send(());
        }
    }
}
