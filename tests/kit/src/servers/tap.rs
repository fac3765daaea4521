//! A queue of the test's own that gets every message of hedgerow's exchange.

use futures_util::StreamExt;
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Connection, ExchangeKind};
use serde_json::Value;

const EXCHANGE: &str = "hedgerow.events";
const QUEUE: &str = "tap";

/// Declares and binds the queue, unless it exists.
pub async fn tap_events(url: &str) {
    let (connection, _) = open(url).await.expect("the tap is declared");
    connection.close(200, "bound".into()).await.expect("the connection closes");
}

/// Drains the queue.
pub async fn tapped_events(url: &str) -> Vec<Value> {
    /// Marks the end, as the queue's message count may lag.
    const END: &[u8] = b"null";
    let take = async {
        let (connection, channel) = open(url).await?;
        let (options, properties) = Default::default();
        channel.basic_publish("".into(), QUEUE.into(), options, END, properties).await?;
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let mut queue =
            channel.basic_consume(QUEUE.into(), "".into(), options, FieldTable::default()).await?;
        let mut messages = Vec::new();
        while let Some(message) = queue.next().await.transpose()?.filter(|next| next.data != END) {
            messages.push(serde_json::from_slice(&message.data).expect("each message is JSON"));
        }
        connection.close(200, "read".into()).await.map(|()| messages)
    };
    take.await.expect("the tap is read")
}

async fn open(url: &str) -> lapin::Result<(Connection, Channel)> {
    let connection = Connection::connect(url, Default::default()).await?;
    let (channel, none) = (connection.create_channel().await?, FieldTable::default);
    let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
    channel.exchange_declare(EXCHANGE.into(), ExchangeKind::Topic, durable, none()).await?;
    let mut quorum = none();
    quorum.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare(QUEUE.into(), durable, quorum).await?;
    channel
        .queue_bind(QUEUE.into(), EXCHANGE.into(), "#".into(), Default::default(), none())
        .await?;
    Ok((connection, channel))
}
