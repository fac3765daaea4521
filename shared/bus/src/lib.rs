//! Carries notices of events from writers to workers. Delivery may be doubled, late or lost:
//! the log holds the truth, and announces again whatever nobody claimed.

mod local;
mod rabbit;
#[cfg(test)]
mod tests;
mod topology;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use hedgerow_domain::{Notice, Role};
pub use local::LocalBus;
pub use rabbit::RabbitBus;

#[derive(Debug, thiserror::Error)]
#[error("the message broker is unavailable: {0}")]
pub struct BusError(String);

#[async_trait]
pub trait Bus: Send + Sync {
    /// Returns once the bus has taken responsibility for all of them.
    async fn publish(&self, notices: &[Notice]) -> Result<(), BusError>;

    /// Joins the consumers of a role's queue. Each notice goes to one of them.
    async fn subscribe(&self, role: Role) -> Result<Box<dyn Subscription>, BusError>;

    /// Whether other processes hear what this one publishes.
    fn is_shared(&self) -> bool;
}

/// Holds one unacknowledged notice at most. Dropping it hands that notice back.
#[async_trait]
pub trait Subscription: Send {
    /// After an error, subscribe again.
    async fn next(&mut self) -> Result<Delivery, BusError>;
}

pub struct Delivery {
    pub notice: Notice,
    acknowledgement: BoxFuture<'static, ()>,
}

impl Delivery {
    /// If this fails the notice comes again, which is harmless.
    pub async fn acknowledge(self) {
        self.acknowledgement.await;
    }
}
