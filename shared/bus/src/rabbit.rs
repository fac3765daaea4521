//! The bus of a fleet. Any failure drops the connection, and the next call makes a new one.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use hedgerow_domain::{Notice, Role};
use lapin::options::{
    BasicAckOptions, BasicConsumeOptions, BasicPublishOptions, BasicQosOptions, BasicRejectOptions,
    ConfirmSelectOptions,
};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, Consumer};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::{Bus, BusError, Delivery, Subscription, topology};

/// A cut network, or a broker that is short of memory, answers nothing.
const DEADLINE: Duration = Duration::from_secs(20);
const PERSISTENT: u8 = 2;

pub struct RabbitBus {
    url: SecretString,
    publisher: Mutex<Option<Link>>,
}

/// A connection to itself for each use, as a broker under strain blocks those that publish.
pub(crate) struct Link {
    _connection: Connection,
    pub(crate) channel: Channel,
}

struct RabbitSubscription {
    _link: Link,
    consumer: Consumer,
}

impl From<lapin::Error> for BusError {
    fn from(error: lapin::Error) -> Self {
        Self(error.to_string())
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, BusError>>) -> Result<T, BusError> {
    let late = |_| BusError(format!("no answer in {} s", DEADLINE.as_secs()));
    tokio::time::timeout(DEADLINE, call).await.map_err(late)?
}

impl RabbitBus {
    /// Checks the address, and connects only when first used.
    pub fn new(url: SecretString) -> Result<Self, BusError> {
        // The parser's own message would quote the password.
        url.expose_secret().parse::<lapin::uri::AMQPUri>().map_err(|_| {
            BusError(
                "HEDGEROW_AMQP_URL is not of the form amqp://USER:PASSWORD@HOST:PORT/VHOST".into(),
            )
        })?;
        Ok(Self { url, publisher: Mutex::new(None) })
    }

    pub(crate) async fn connect(&self, name: &str) -> Result<Link, BusError> {
        let properties = ConnectionProperties::default().with_connection_name(name.into());
        let connection = Connection::connect(self.url.expose_secret(), properties).await?;
        let channel = connection.create_channel().await?;
        topology::declare(&channel).await?;
        Ok(Link { _connection: connection, channel })
    }

    async fn publishing_channel(&self) -> Result<Channel, BusError> {
        let mut publisher = self.publisher.lock().await;
        if let Some(link) = publisher.as_ref().filter(|link| link.channel.status().connected()) {
            return Ok(link.channel.clone());
        }
        let link = self.connect("hedgerow publisher").await?;
        link.channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(publisher.insert(link).channel.clone())
    }

    async fn publish_confirmed(&self, notices: &[Notice]) -> Result<(), BusError> {
        let channel = self.publishing_channel().await?;
        let mut confirmations = Vec::with_capacity(notices.len());
        for notice in notices {
            let body = serde_json::to_vec(notice).map_err(|error| BusError(error.to_string()))?;
            // Unroutable messages are confirmed like any other, unless they are mandatory.
            let options =
                BasicPublishOptions { mandatory: notice.role.is_some(), immediate: false };
            let properties = BasicProperties::default()
                .with_delivery_mode(PERSISTENT)
                .with_content_type("application/json".into());
            let (exchange, key) = (topology::EXCHANGE.into(), topology::routing_key(notice).into());
            confirmations
                .push(channel.basic_publish(exchange, key, options, &body, properties).await?);
        }
        for confirmation in confirmations {
            if !matches!(confirmation.await?, Confirmation::Ack(None)) {
                return Err(BusError("it did not accept a message".to_owned()));
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Bus for RabbitBus {
    async fn publish(&self, notices: &[Notice]) -> Result<(), BusError> {
        let published = in_time(self.publish_confirmed(notices)).await;
        if published.is_err() {
            self.publisher.lock().await.take();
        }
        published
    }

    async fn subscribe(&self, role: Role) -> Result<Box<dyn Subscription>, BusError> {
        in_time(async {
            let link = self.connect(&format!("hedgerow {role}")).await?;
            link.channel.basic_qos(1, BasicQosOptions::default()).await?;
            let (queue, options) = (topology::queue(role).into(), BasicConsumeOptions::default());
            let consumer = link
                .channel
                .basic_consume(queue, "".into(), options, FieldTable::default())
                .await?;
            Ok(Box::new(RabbitSubscription { _link: link, consumer }) as Box<dyn Subscription>)
        })
        .await
    }

    fn is_shared(&self) -> bool {
        true
    }
}

#[async_trait]
impl Subscription for RabbitSubscription {
    async fn next(&mut self) -> Result<Delivery, BusError> {
        loop {
            let message = self.consumer.next().await;
            let message = message.ok_or_else(|| BusError("it ended the subscription".into()))??;
            match serde_json::from_slice(&message.data) {
                Ok(notice) => {
                    let acknowledgement = Box::pin(async move {
                        let ack = message.acker.ack(BasicAckOptions::default());
                        let _ = tokio::time::timeout(DEADLINE, ack).await;
                    });
                    return Ok(Delivery { notice, acknowledgement });
                }
                Err(error) => {
                    tracing::warn!("dead-lettered a message that is not an event: {error}");
                    message.acker.reject(BasicRejectOptions { requeue: false }).await?;
                }
            }
        }
    }
}
