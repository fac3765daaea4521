//! The bus of a single process: a queue in memory for each role.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use hedgerow_domain::{EventMessage, Role};
use tokio::sync::Notify;

use crate::{Bus, BusError, QueueDepth, Subscription};

/// The [`Bus`] for a single process, used when no broker is configured.
#[derive(Default)]
pub struct LocalBus {
    /// Only roles that run in this process have a queue. Other processes find their jobs in the
    /// log.
    queues: Mutex<HashMap<Role, Arc<Queue>>>,
}

#[derive(Default)]
struct Queue {
    messages: Mutex<VecDeque<EventMessage>>,
    arrival: Notify,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl Bus for LocalBus {
    async fn publish(&self, messages: &[EventMessage]) -> Result<(), BusError> {
        let queues = lock(&self.queues);
        for message in messages {
            if let Some(queue) = message.role.and_then(|role| queues.get(&role)) {
                lock(&queue.messages).push_back(message.clone());
                queue.arrival.notify_one();
            }
        }
        Ok(())
    }

    async fn subscribe(&self, role: Role, _: usize) -> Result<Box<dyn Subscription>, BusError> {
        Ok(Box::new(Arc::clone(lock(&self.queues).entry(role).or_default())))
    }

    async fn depth(&self, role: Role) -> Result<QueueDepth, BusError> {
        let waiting = lock(&self.queues).get(&role).map_or(0, |queue| lock(&queue.messages).len());
        Ok(QueueDepth { waiting: u32::try_from(waiting).unwrap_or(u32::MAX), dead: 0 })
    }

    fn is_shared(&self) -> bool {
        false
    }
}

#[async_trait]
impl Subscription for Arc<Queue> {
    async fn next(&mut self, max: usize) -> Result<Vec<EventMessage>, BusError> {
        loop {
            let next: Vec<_> = {
                let mut messages = lock(&self.messages);
                let count = messages.len().min(max.max(1));
                messages.drain(..count).collect()
            };
            if !next.is_empty() {
                return Ok(next);
            }
            self.arrival.notified().await;
        }
    }

    async fn acknowledge(&mut self) {}
}
