//! Delivers event messages from writers to workers, over RabbitMQ or within one process.
//!
//! A message may be duplicated, late or lost: the log is the source of truth, and unclaimed jobs
//! are announced again. This crate must not read the log or interpret an event.

mod address;
mod dead_letters;
mod local;
mod rabbit;
#[cfg(test)]
mod tests;
mod topology;

use async_trait::async_trait;
use hedgerow_domain::{EventMessage, Role};
pub use local::LocalBus;
pub use rabbit::RabbitBus;
use serde::Serialize;

/// A failure to reach or use the message broker.
#[derive(Debug, thiserror::Error)]
#[error("the message broker is unavailable: {0}")]
pub struct BusError(String);

/// A message transport with one queue for each role.
#[async_trait]
pub trait Bus: Send + Sync {
    /// Returns once the bus has confirmed every message.
    async fn publish(&self, messages: &[EventMessage]) -> Result<(), BusError>;

    /// Starts to consume a role's queue, with at most `prefetch` unacknowledged messages. Each
    /// message goes to one consumer.
    async fn subscribe(
        &self,
        role: Role,
        prefetch: usize,
    ) -> Result<Box<dyn Subscription>, BusError>;

    async fn depth(&self, role: Role) -> Result<QueueDepth, BusError>;

    /// Whether other processes receive what this one publishes.
    fn is_shared(&self) -> bool;

    /// Lists the oldest dead letters of each role, without removing them.
    async fn dead_letters(&self) -> Result<Vec<DeadLetter>, BusError> {
        Ok(Vec::new())
    }

    /// Moves the role's dead letters back to its queue, and returns how many it moved.
    async fn resend_dead_letters(&self, _: Role) -> Result<u32, BusError> {
        Ok(0)
    }

    /// Deletes the role's dead letters, and returns how many there were.
    async fn drop_dead_letters(&self, _: Role) -> Result<u32, BusError> {
        Ok(0)
    }
}

/// One consumer of a role's queue. Dropping it returns its unacknowledged messages to the queue.
#[async_trait]
pub trait Subscription: Send {
    /// Waits for one message, then adds any that have already arrived, up to `max` in all. After an
    /// error, subscribe again.
    async fn next(&mut self, max: usize) -> Result<Vec<EventMessage>, BusError>;

    /// Acknowledges everything that `next` has returned. If this fails, the messages are delivered
    /// again, which is harmless.
    async fn acknowledge(&mut self);
}

/// How many messages are in one role's queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct QueueDepth {
    /// Messages that no consumer has received yet.
    pub waiting: u32,
    pub dead: u32,
}

/// A message that the broker moved to a dead-letter queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeadLetter {
    pub role: Role,
    /// The broker's reason: `rejected` for a message that is not an event.
    pub reason: String,
    /// The start of the message. It is untrusted: anyone who can reach the broker may have written
    /// it.
    pub body: String,
}
