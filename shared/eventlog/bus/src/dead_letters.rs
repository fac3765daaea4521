//! Lists and resends the messages in RabbitMQ's dead-letter queues.

use hedgerow_domain::Role;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions};
use lapin::types::AMQPValue;
use lapin::{Channel, Confirmation};

use crate::rabbit::refused;
use crate::topology::Topology;
use crate::{BusError, DeadLetter};

const MAX_LISTED: usize = 100;
const MAX_BODY_BYTES: usize = 2000;

async fn take(
    channel: &Channel,
    topology: &Topology,
    role: Role,
) -> Result<Option<Delivery>, BusError> {
    let queue = topology.dead_letter_queue(role).into();
    Ok(channel.basic_get(queue, BasicGetOptions::default()).await?.map(|got| got.delivery))
}

/// No message is acknowledged, so closing the channel returns them all to their queue.
pub(crate) async fn list(
    channel: Channel,
    topology: &Topology,
) -> Result<Vec<DeadLetter>, BusError> {
    let mut letters = Vec::new();
    for role in Role::ALL {
        for _ in 0..MAX_LISTED {
            let Some(message) = take(&channel, topology, role).await? else { break };
            let start = &message.data[..message.data.len().min(MAX_BODY_BYTES)];
            let body = String::from_utf8_lossy(start).into_owned();
            letters.push(DeadLetter { role, reason: reason(&message), body });
        }
    }
    channel.close(200, "listed".into()).await?;
    Ok(letters)
}

fn reason(message: &Delivery) -> String {
    let headers = message.properties.headers().as_ref();
    match headers.and_then(|headers| headers.inner().get("x-first-death-reason")) {
        Some(AMQPValue::LongString(reason)) => reason.to_string(),
        _ => "unknown".to_owned(),
    }
}

/// Resends at most `count` messages, because any that are still unreadable return to this queue.
pub(crate) async fn resend(
    channel: Channel,
    topology: &Topology,
    role: Role,
    count: u32,
) -> Result<u32, BusError> {
    channel.confirm_select(ConfirmSelectOptions::default()).await?;
    for sent in 0..count {
        let Some(Delivery { data, properties, acker, .. }) = take(&channel, topology, role).await?
        else {
            return Ok(sent);
        };
        let (queue, options) =
            (topology.queue(role), BasicPublishOptions { mandatory: true, immediate: false });
        let confirmation =
            channel.basic_publish("".into(), queue.into(), options, &data, properties);
        if !matches!(confirmation.await?.await?, Confirmation::Ack(None)) {
            return Err(refused());
        }
        acker.ack(BasicAckOptions::default()).await?;
    }
    // Closing waits until the broker has the acknowledgements.
    channel.close(200, "sent".into()).await?;
    Ok(count)
}
