//! The bus of a fleet. Any failure drops the connection, and the next call makes a new one.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt};
use hedgerow_domain::{EventMessage, Role};
use lapin::message::Delivery;
use lapin::options::{
    BasicAckOptions, BasicConsumeOptions, BasicPublishOptions, BasicQosOptions, BasicRejectOptions,
    ConfirmSelectOptions, QueuePurgeOptions,
};
use lapin::runtime::default_runtime;
use lapin::tcp::{AMQPUriTcpExt, RustlsConnector};
use lapin::types::FieldTable;
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, Consumer};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::address::AmqpAddress;
use crate::topology::{self, Topology};
use crate::{Bus, BusError, DeadLetter, QueueDepth, Subscription, dead_letters};

/// A cut network, or a broker that is short of memory, answers nothing.
const DEADLINE: Duration = Duration::from_secs(20);
const PERSISTENT: u8 = 2;
const UNKNOWN_ISSUER: &str = "its certificate is not signed by a CA that is trusted here. Name yours \
    with ?cacertfile=FILE in HEDGEROW_AMQP_URL";

pub struct RabbitBus {
    uri: AMQPUri,
    own_ca: Option<RustlsConnector>,
    pub(crate) names: Topology,
    /// Two connections, as a broker under strain blocks those that publish.
    publishing: SharedConnection,
    consuming: SharedConnection,
}

#[derive(Default)]
struct SharedConnection(Mutex<Option<Arc<OpenConnection>>>);

pub(crate) struct OpenConnection {
    connection: Connection,
    pub(crate) channel: Channel,
}

struct RabbitSubscription {
    _link: Arc<OpenConnection>,
    channel: Channel,
    consumer: Consumer,
    unacknowledged: Option<u64>,
}

impl From<lapin::Error> for BusError {
    fn from(error: lapin::Error) -> Self {
        Self(match error.to_string() {
            cause if cause.contains("UnknownIssuer") => UNKNOWN_ISSUER.to_owned(),
            cause => cause,
        })
    }
}

pub(crate) fn refused() -> BusError {
    BusError("it did not accept a message".to_owned())
}

impl RabbitBus {
    /// Checks the address, and connects only when first used. With `?namespace=NAME` in it, the
    /// exchange and queues begin with that name in place of `hedgerow`. With `amqps://`,
    /// `?cacertfile=FILE` names a CA to trust in place of the system's.
    pub fn new(url: SecretString) -> Result<Self, BusError> {
        let AmqpAddress { uri, own_ca, names } = AmqpAddress::parse(url.expose_secret())?;
        Ok(Self {
            uri,
            own_ca,
            names,
            publishing: SharedConnection::default(),
            consuming: SharedConnection::default(),
        })
    }

    /// Removes the exchange and the queues, with all that is in them.
    pub async fn delete_topology(&self) -> Result<(), BusError> {
        self.on(&self.consuming, async |link| Ok(self.names.delete(&link.channel).await?)).await
    }

    pub(crate) async fn connect(&self) -> Result<OpenConnection, BusError> {
        let properties = ConnectionProperties::default().with_connection_name("hedgerow".into());
        let connection = match self.own_ca.clone() {
            None => Connection::connect_uri(self.uri.clone(), properties).await?,
            // lapin's own way adds the system's CAs to the one that it is given.
            Some(tls) => {
                let connect = async move |uri: AMQPUri, runtime| {
                    let plain = AMQPUri { scheme: AMQPScheme::AMQP, ..uri };
                    let socket = plain.connect_async(&runtime).await?;
                    Ok(socket.into_rustls(&tls, &plain.authority.host).await?)
                };
                Connection::connector(self.uri.clone(), default_runtime()?, connect, properties)
                    .await?
            }
        };
        let channel = connection.create_channel().await?;
        self.names.declare(&channel).await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(OpenConnection { connection, channel })
    }

    async fn link(&self, line: &SharedConnection) -> Result<Arc<OpenConnection>, BusError> {
        let mut link = line.0.lock().await;
        match link.as_ref().filter(|link| link.channel.status().connected()) {
            Some(link) => Ok(Arc::clone(link)),
            None => Ok(Arc::clone(link.insert(Arc::new(self.connect().await?)))),
        }
    }

    async fn on<T, F: Future<Output = Result<T, BusError>>>(
        &self,
        line: &SharedConnection,
        call: impl FnOnce(Arc<OpenConnection>) -> F,
    ) -> Result<T, BusError> {
        let late = BusError(format!("no answer in {} s", DEADLINE.as_secs()));
        let call = async { call(self.link(line).await?).await };
        let result = tokio::time::timeout(DEADLINE, call).await.unwrap_or(Err(late));
        // Whoever has the lock is already making a new connection.
        if let (Err(_), Ok(mut link)) = (&result, line.0.try_lock()) {
            link.take();
        }
        result
    }

    async fn publish_on(
        &self,
        channel: &Channel,
        notices: &[EventMessage],
    ) -> Result<(), BusError> {
        let exchange = self.names.exchange();
        let publish = async |notice: &EventMessage| {
            let body = serde_json::to_vec(notice).map_err(|error| BusError(error.to_string()))?;
            // Unroutable messages are confirmed like any other, unless they are mandatory.
            let options =
                BasicPublishOptions { mandatory: notice.role.is_some(), immediate: false };
            let properties = BasicProperties::default()
                .with_delivery_mode(PERSISTENT)
                .with_content_type("application/json".into());
            let (exchange, key) = (exchange.as_str().into(), topology::routing_key(notice).into());
            match channel.basic_publish(exchange, key, options, &body, properties).await?.await? {
                Confirmation::Ack(None) => Ok(()),
                _ => Err(refused()),
            }
        };
        // All at once, so that they share packets and the broker's writes to disk.
        let publishes: Vec<_> = notices.iter().map(|notice| publish(notice).boxed()).collect();
        futures_util::future::try_join_all(publishes).await.map(drop)
    }
}

#[async_trait]
impl Bus for RabbitBus {
    async fn publish(&self, notices: &[EventMessage]) -> Result<(), BusError> {
        self.on(
            &self.publishing,
            |link| async move { self.publish_on(&link.channel, notices).await },
        )
        .await
    }

    async fn subscribe(&self, role: Role, room: usize) -> Result<Box<dyn Subscription>, BusError> {
        let subscribe = |link: Arc<OpenConnection>| async move {
            let channel = link.connection.create_channel().await?;
            let prefetch = u16::try_from(room).unwrap_or(u16::MAX).max(1);
            channel.basic_qos(prefetch, BasicQosOptions::default()).await?;
            let (queue, options) = (self.names.queue(role).into(), BasicConsumeOptions::default());
            let consumer =
                channel.basic_consume(queue, "".into(), options, FieldTable::default()).await?;
            Ok(RabbitSubscription { _link: link, channel, consumer, unacknowledged: None })
        };
        Ok(Box::new(self.on(&self.consuming, subscribe).await?))
    }

    async fn depth(&self, role: Role) -> Result<QueueDepth, BusError> {
        self.on(&self.consuming, |link| async move {
            Ok(QueueDepth {
                waiting: topology::length(&link.channel, self.names.queue(role)).await?,
                dead: topology::length(&link.channel, self.names.dead_letter_queue(role)).await?,
            })
        })
        .await
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn dead_letters(&self) -> Result<Vec<DeadLetter>, BusError> {
        self.on(&self.consuming, |link| async move {
            dead_letters::list(link.connection.create_channel().await?, &self.names).await
        })
        .await
    }

    async fn resend_dead_letters(&self, role: Role) -> Result<u32, BusError> {
        let count = self.depth(role).await?.dead;
        self.on(&self.publishing, |link| async move {
            let channel = link.connection.create_channel().await?;
            dead_letters::resend(channel, &self.names, role, count).await
        })
        .await
    }

    async fn drop_dead_letters(&self, role: Role) -> Result<u32, BusError> {
        self.on(&self.consuming, |link| async move {
            let queue = self.names.dead_letter_queue(role).into();
            Ok(link.channel.queue_purge(queue, QueuePurgeOptions::default()).await?)
        })
        .await
    }
}

impl RabbitSubscription {
    async fn read(&mut self, message: Delivery) -> Result<Option<EventMessage>, BusError> {
        match serde_json::from_slice(&message.data) {
            Ok(notice) => {
                self.unacknowledged = Some(message.delivery_tag);
                Ok(Some(notice))
            }
            Err(error) => {
                tracing::warn!("dead-lettered a message that is not an event: {error}");
                message.acker.reject(BasicRejectOptions { requeue: false }).await?;
                Ok(None)
            }
        }
    }
}

#[async_trait]
impl Subscription for RabbitSubscription {
    async fn next(&mut self, most: usize) -> Result<Vec<EventMessage>, BusError> {
        let mut notices = Vec::new();
        while notices.len() < most.max(1) {
            let message = match notices.is_empty() {
                true => Some(self.consumer.next().await),
                false => self.consumer.next().now_or_never(),
            };
            let Some(message) = message else { break };
            let message = message.ok_or_else(|| BusError("it ended the subscription".into()))??;
            notices.extend(self.read(message).await?);
        }
        Ok(notices)
    }

    async fn acknowledge(&mut self) {
        if let Some(last) = self.unacknowledged.take() {
            let ack = self.channel.basic_ack(last, BasicAckOptions { multiple: true });
            let _ = tokio::time::timeout(DEADLINE, ack).await;
        }
    }
}
