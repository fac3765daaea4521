//! Server-sent events that tell open pages to refresh. All pages share one small polling query,
//! which does not run while no page is open.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::get;
use futures_util::{Stream, stream};
use hedgerow_store::Store;
use tokio::sync::Mutex;

use crate::{Routes, ServerState};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Caches the store's change counter, with the time at which it was read.
#[derive(Default)]
struct ChangeCounter(Mutex<Option<(Instant, Option<u64>)>>);

impl ChangeCounter {
    /// `None` while the database is unavailable.
    async fn read(&self, store: &Store) -> Option<u64> {
        let mut last = self.0.lock().await;
        if last.is_none_or(|(at, _)| at.elapsed() >= POLL_INTERVAL) {
            let at = Instant::now();
            *last = Some((at, store.change_token().await.ok()));
        }
        last.and_then(|(_, reading)| reading)
    }
}

pub fn routes() -> Routes {
    let counter = Arc::new(ChangeCounter::default());
    let changes = move |State(server): ServerState| {
        let events = changes(server.store().clone(), Arc::clone(&counter));
        std::future::ready(Sse::new(events).keep_alive(KeepAlive::default()))
    };
    Routes::new().route("/live", get(changes))
}

fn changes(
    store: Store,
    counter: Arc<ChangeCounter>,
) -> impl Stream<Item = Result<Event, Infallible>> {
    stream::unfold((store, counter, None), |(store, counter, last_sent)| async move {
        loop {
            if last_sent.is_some() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            let reading = Some(counter.read(&store).await);
            if reading != last_sent {
                return Some((Ok(Event::default().data("changed")), (store, counter, reading)));
            }
        }
    })
}
