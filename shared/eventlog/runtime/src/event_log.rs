//! Appends events to the store, then publishes their messages on the bus.

use std::sync::Arc;
use std::time::Duration;

use hedgerow_bus::Bus;
use hedgerow_domain::{EventMessage, Stream};
use hedgerow_store::{AppendRequest, Appended, JobScope, Store, StoreError};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use crate::traces::{self, JobTrace};

/// Published messages are removed from the outbox in batches, which saves most appends a second
/// commit.
const BATCH_WINDOW: Duration = Duration::from_millis(250);
/// Messages that a closing process cannot publish in this time stay in the outbox for the next
/// dispatcher.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// The store together with the bus. Commands that are executed here wake the workers at once.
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
        let (publisher, requests) = mpsc::unbounded_channel();
        tokio::spawn(publish_all(store.clone(), Arc::clone(&bus), requests));
        Self { store, bus, publisher }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn bus(&self) -> &dyn Bus {
        &*self.bus
    }

    pub async fn execute(&self, request: AppendRequest) -> Result<Appended, StoreError> {
        self.execute_in(None, request).await
    }

    pub(crate) async fn execute_in(
        &self,
        job: Option<&JobTrace>,
        request: AppendRequest,
    ) -> Result<Appended, StoreError> {
        let appended = self.store.execute(&request).await?;
        traces::record(&appended, job);
        if !appended.messages.is_empty() {
            // If the publisher is gone, the outbox still has them.
            let _ = self.publisher.send(PublisherRequest::Publish(appended.messages.clone()));
        }
        Ok(appended)
    }

    /// Makes a delayed job due now, and a repository's poll a full one. This is only a hint, so it
    /// writes no event.
    pub async fn wake(&self, stream: &Stream) -> Result<(), StoreError> {
        if let Stream::Repo(repo) = stream {
            self.store.request_full_poll(repo).await?;
        }
        self.make_due(stream).await
    }

    /// Like [`Self::wake`], but a poll still does nothing if nothing has changed.
    pub async fn make_due(&self, stream: &Stream) -> Result<(), StoreError> {
        if self.store.wake(stream).await? {
            self.announce(stream).await?;
        }
        Ok(())
    }

    /// Announces a job that is due, so that it need not wait for the dispatcher.
    pub(crate) async fn announce(&self, stream: &Stream) -> Result<(), StoreError> {
        let jobs = self.store.jobs(&JobScope::Stream(stream.clone())).await?;
        let due = jobs.into_iter().filter(|job| job.due_in.is_zero());
        let messages = due.map(|job| EventMessage::job_due(job.stream, 0, job.role)).collect();
        let _ = self.publisher.send(PublisherRequest::Publish(messages));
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
    mut requests: mpsc::UnboundedReceiver<PublisherRequest>,
) {
    while let Some(first) = requests.recv().await {
        let window_ends = Instant::now() + BATCH_WINDOW;
        let (mut batch, mut sent, mut flushes) = (vec![first], Vec::new(), Vec::new());
        loop {
            let mut messages = Vec::new();
            for request in batch.drain(..) {
                match request {
                    PublisherRequest::Publish(more) => messages.extend(more),
                    PublisherRequest::Flush(done) => flushes.push(done),
                }
            }
            if !messages.is_empty() {
                match bus.publish(&messages).await {
                    Ok(()) => sent.append(&mut messages),
                    Err(error) => tracing::debug!("left in the outbox: {error}"),
                }
            }
            if !flushes.is_empty() || Instant::now() >= window_ends {
                break;
            }
            let more = timeout_at(window_ends, requests.recv_many(&mut batch, 1024)).await;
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
