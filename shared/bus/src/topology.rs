//! The exchange and queues on RabbitMQ, and how an event is routed among them.

use hedgerow_domain::{Notice, Role};
use lapin::options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, ExchangeKind};

pub(crate) const EXCHANGE: &str = "hedgerow.events";

pub(crate) fn queue(role: Role) -> String {
    format!("hedgerow.{role}")
}

pub(crate) fn dead_letter_queue(role: Role) -> String {
    format!("hedgerow.{role}.dead")
}

/// As in `task.pushed.gardener`. The last word lets a role's queue take only what gives it work.
pub(crate) fn routing_key(notice: &Notice) -> String {
    let role = notice.role.map_or("none", Role::as_str);
    format!("{}.{}.{role}", notice.stream.kind(), notice.event_type)
}

/// Run on every connection, so that a wiped broker is furnished again.
pub(crate) async fn declare(channel: &Channel) -> lapin::Result<()> {
    let exchange = ExchangeDeclareOptions { durable: true, ..Default::default() };
    channel
        .exchange_declare(EXCHANGE.into(), ExchangeKind::Topic, exchange, FieldTable::default())
        .await?;
    for role in Role::ALL {
        let dead = dead_letter_queue(role);
        declare_quorum_queue(channel, &dead, &[]).await?;
        let dead_lettering = [
            ("x-dead-letter-exchange", ""),
            ("x-dead-letter-routing-key", dead.as_str()),
            ("x-dead-letter-strategy", "at-least-once"),
            ("x-overflow", "reject-publish"),
        ];
        declare_quorum_queue(channel, &queue(role), &dead_lettering).await?;
        let (key, options) = (format!("*.*.{role}"), QueueBindOptions::default());
        channel
            .queue_bind(
                queue(role).into(),
                EXCHANGE.into(),
                key.into(),
                options,
                FieldTable::default(),
            )
            .await?;
    }
    Ok(())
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
    let options = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare(name.into(), options, arguments).await.map(drop)
}
