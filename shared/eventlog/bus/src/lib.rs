//! Carries notices of events from writers to workers. Delivery may be doubled, late or lost:
//! the log holds the truth, and announces again whatever nobody claimed.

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

#[derive(Debug, thiserror::Error)]
#[error("the message broker is unavailable: {0}")]
pub struct BusError(String);

#[async_trait]
pub trait Bus: Send + Sync {
    /// Returns once the bus has taken responsibility for all of them.
    async fn publish(&self, notices: &[EventMessage]) -> Result<(), BusError>;

    /// Joins the consumers of a role's queue, to hold `room` unacknowledged notices at most.
    /// Each notice goes to one consumer.
    async fn subscribe(&self, role: Role, room: usize) -> Result<Box<dyn Subscription>, BusError>;

    async fn depth(&self, role: Role) -> Result<QueueDepth, BusError>;

    /// Whether other processes hear what this one publishes.
    fn is_shared(&self) -> bool;

    /// The oldest of each role. They stay where they are.
    async fn dead_letters(&self) -> Result<Vec<DeadLetter>, BusError> {
        Ok(Vec::new())
    }

    /// Returns how many went back to the role's queue.
    async fn resend_dead_letters(&self, _: Role) -> Result<u32, BusError> {
        Ok(0)
    }

    /// Returns how many there were.
    async fn drop_dead_letters(&self, _: Role) -> Result<u32, BusError> {
        Ok(0)
    }
}

/// Dropping it hands back the notices that were not acknowledged.
#[async_trait]
pub trait Subscription: Send {
    /// Waits for one notice, and adds those that have already arrived, up to `most` in all.
    /// After an error, subscribe again.
    async fn next(&mut self, most: usize) -> Result<Vec<EventMessage>, BusError>;

    /// For all that `next` has returned. If this fails they come again, which is harmless.
    async fn acknowledge(&mut self);
}

/// The messages of one role.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct QueueDepth {
    /// Not yet with any consumer.
    pub waiting: u32,
    pub dead: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeadLetter {
    pub role: Role,
    /// The broker's word: `rejected` for a message that is not an event.
    pub reason: String,
    /// Its start, as text. Anyone who can reach the broker may have written it.
    pub body: String,
}
