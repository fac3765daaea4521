//! Tells open pages that there is something new. With none open it does nothing, and any number
//! share one small query.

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

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The last reading, and when it was taken.
#[derive(Default)]
struct ChangeCounter(Mutex<Option<(Instant, Option<u64>)>>);

impl ChangeCounter {
    /// `None` while the database is away.
    async fn take(&self, store: &Store) -> Option<u64> {
        let mut last = self.0.lock().await;
        if last.is_none_or(|(at, _)| at.elapsed() >= LOOK_EVERY) {
            let at = Instant::now();
            *last = Some((at, store.change_token().await.ok()));
        }
        last.and_then(|(_, reading)| reading)
    }
}

pub fn routes() -> Routes {
    let pulse = Arc::new(ChangeCounter::default());
    let changes = move |State(server): ServerState| {
        let events = changes(server.store().clone(), Arc::clone(&pulse));
        std::future::ready(Sse::new(events).keep_alive(KeepAlive::default()))
    };
    Routes::new().route("/live", get(changes))
}

fn changes(
    store: Store,
    pulse: Arc<ChangeCounter>,
) -> impl Stream<Item = Result<Event, Infallible>> {
    stream::unfold((store, pulse, None), |(store, pulse, told)| async move {
        loop {
            if told.is_some() {
                tokio::time::sleep(LOOK_EVERY).await;
            }
            let reading = Some(pulse.take(&store).await);
            if reading != told {
                return Some((Ok(Event::default().data("changed")), (store, pulse, reading)));
            }
        }
    })
}
