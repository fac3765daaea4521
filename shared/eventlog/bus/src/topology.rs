//! The exchange and queues on RabbitMQ, and how an event is routed among them.

use hedgerow_domain::{EventMessage, Role};
use lapin::options::{
    ExchangeDeclareOptions, ExchangeDeleteOptions, QueueBindOptions, QueueDeclareOptions,
    QueueDeleteOptions,
};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, ExchangeKind};

/// RabbitMQ 4 drops a message after 20 deliveries by default. But valid messages are redelivered
/// whenever a busy worker returns them, or dead letters are listed.
const DELIVERY_LIMIT: i32 = 1_000_000;

/// The exchange and queues of one namespace. The namespace is the prefix of all their names.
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

    /// Runs on every new connection, so that a broker that lost its data gets its queues back.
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

/// For example `task.pushed.gardener`. The last part lets a role's queue receive only the events
/// that open a job for that role.
pub(crate) fn routing_key(message: &EventMessage) -> String {
    let role = message.role.map_or("none", Role::as_str);
    format!("{}.{}.{role}", message.stream.kind(), message.event_type)
}

pub(crate) async fn length(channel: &Channel, queue: String) -> lapin::Result<u32> {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    Ok(channel.queue_declare(queue.into(), passive, FieldTable::default()).await?.message_count())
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
