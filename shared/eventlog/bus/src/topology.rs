//! The exchange and queues on RabbitMQ, and how an event is routed among them.

use hedgerow_domain::{EventMessage, Role};
use lapin::options::{
    ExchangeDeclareOptions, ExchangeDeleteOptions, QueueBindOptions, QueueDeclareOptions,
    QueueDeleteOptions,
};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, ExchangeKind};

/// RabbitMQ 4 gives up on a message after 20 deliveries, but a full worker that hands its notices
/// back, or a listing of dead letters, says nothing against them.
const DELIVERY_LIMIT: i32 = 1_000_000;

/// The word that every name begins with.
pub(crate) struct Topology(pub String);

impl Topology {
    pub(crate) fn exchange(&self) -> String {
        format!("{}.events", self.0)
    }

    pub(crate) fn queue(&self, role: Role) -> String {
        format!("{}.{role}", self.0)
    }

    pub(crate) fn dead_letter_queue(&self, role: Role) -> String {
        format!("{}.{role}.dead", self.0)
    }

    /// Run on every connection, so that a wiped broker is furnished again.
    pub(crate) async fn declare(&self, channel: &Channel) -> lapin::Result<()> {
        let (exchange, none) = (self.exchange(), FieldTable::default);
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        channel
            .exchange_declare(exchange.as_str().into(), ExchangeKind::Topic, durable, none())
            .await?;
        for role in Role::ALL {
            let (queue, dead) = (self.queue(role), self.dead_letter_queue(role));
            declare_quorum_queue(channel, &dead, &[]).await?;
            let dead_lettering = [
                ("x-dead-letter-exchange", ""),
                ("x-dead-letter-routing-key", dead.as_str()),
                ("x-dead-letter-strategy", "at-least-once"),
                ("x-overflow", "reject-publish"),
            ];
            declare_quorum_queue(channel, &queue, &dead_lettering).await?;
            let (key, options) = (format!("*.*.{role}"), QueueBindOptions::default());
            channel
                .queue_bind(queue.into(), exchange.as_str().into(), key.into(), options, none())
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn delete(&self, channel: &Channel) -> lapin::Result<()> {
        for role in Role::ALL {
            for queue in [self.queue(role), self.dead_letter_queue(role)] {
                channel.queue_delete(queue.into(), QueueDeleteOptions::default()).await?;
            }
        }
        channel.exchange_delete(self.exchange().into(), ExchangeDeleteOptions::default()).await
    }
}

/// As in `task.pushed.gardener`. The last word lets a role's queue take only what gives it work.
pub(crate) fn routing_key(notice: &EventMessage) -> String {
    let role = notice.role.map_or("none", Role::as_str);
    format!("{}.{}.{role}", notice.stream.kind(), notice.event_type)
}

pub(crate) async fn length(channel: &Channel, queue: String) -> lapin::Result<u32> {
    let look = QueueDeclareOptions { passive: true, ..Default::default() };
    Ok(channel.queue_declare(queue.into(), look, FieldTable::default()).await?.message_count())
}

async fn declare_quorum_queue(
    channel: &Channel,
    name: &str,
    settings: &[(&str, &str)],
) -> lapin::Result<()> {
    let mut arguments = FieldTable::default();
    for (key, value) in [("x-queue-type", "quorum")].iter().chain(settings) {
        arguments.insert((*key).into(), AMQPValue::LongString((*value).into()));
    }
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(DELIVERY_LIMIT));
    let options = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare(name.into(), options, arguments).await.map(drop)
}
