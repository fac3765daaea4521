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

/// A broken network, or a broker that is low on memory, never answers, so every call has a timeout.
const TIMEOUT: Duration = Duration::from_secs(20);
const PERSISTENT: u8 = 2;
const UNKNOWN_ISSUER: &str = "its certificate is not signed by a CA that is trusted here. Name yours \
    with ?cacertfile=FILE in HEDGEROW_AMQP_URL";

/// The [`Bus`] over RabbitMQ.
pub struct RabbitBus {
    uri: AMQPUri,
    own_ca: Option<RustlsConnector>,
    pub(crate) topology: Topology,
    /// Publishing has its own connection, because an overloaded broker blocks connections that
    /// publish.
    publishing: SharedConnection,
    consuming: SharedConnection,
}

/// A connection that is opened on first use, and again after a failure.
#[derive(Default)]
struct SharedConnection(Mutex<Option<Arc<OpenConnection>>>);

pub(crate) struct OpenConnection {
    connection: Connection,
    pub(crate) channel: Channel,
}

struct RabbitSubscription {
    _connection: Arc<OpenConnection>,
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
        let AmqpAddress { uri, own_ca, topology } = AmqpAddress::parse(url.expose_secret())?;
        Ok(Self {
            uri,
            own_ca,
            topology,
            publishing: SharedConnection::default(),
            consuming: SharedConnection::default(),
        })
    }

    /// Removes the exchange and the queues, with all that is in them.
    pub async fn delete_topology(&self) -> Result<(), BusError> {
        self.with_connection(&self.consuming, async |open| {
            Ok(self.topology.delete(&open.channel).await?)
        })
        .await
    }

    pub(crate) async fn connect(&self) -> Result<OpenConnection, BusError> {
        let properties = ConnectionProperties::default().with_connection_name("hedgerow".into());
        let connection = match self.own_ca.clone() {
            None => Connection::connect_uri(self.uri.clone(), properties).await?,
            // Connect by hand: lapin's TLS setup would also trust the system's CAs.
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
        self.topology.declare(&channel).await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(OpenConnection { connection, channel })
    }

    async fn open(&self, shared: &SharedConnection) -> Result<Arc<OpenConnection>, BusError> {
        let mut open = shared.0.lock().await;
        match open.as_ref().filter(|open| open.channel.status().connected()) {
            Some(open) => Ok(Arc::clone(open)),
            None => Ok(Arc::clone(open.insert(Arc::new(self.connect().await?)))),
        }
    }

    async fn with_connection<T, F: Future<Output = Result<T, BusError>>>(
        &self,
        shared: &SharedConnection,
        call: impl FnOnce(Arc<OpenConnection>) -> F,
    ) -> Result<T, BusError> {
        let late = BusError(format!("no answer in {} s", TIMEOUT.as_secs()));
        let call = async { call(self.open(shared).await?).await };
        let result = tokio::time::timeout(TIMEOUT, call).await.unwrap_or(Err(late));
        // If the lock is taken, another call is already reconnecting.
        if let (Err(_), Ok(mut open)) = (&result, shared.0.try_lock()) {
            open.take();
        }
        result
    }

    async fn publish_on(
        &self,
        channel: &Channel,
        messages: &[EventMessage],
    ) -> Result<(), BusError> {
        let exchange = self.topology.exchange();
        let publish = async |message: &EventMessage| {
            let body = serde_json::to_vec(message).map_err(|error| BusError(error.to_string()))?;
            // Unroutable messages are confirmed like any other, unless they are mandatory.
            let options =
                BasicPublishOptions { mandatory: message.role.is_some(), immediate: false };
            let properties = BasicProperties::default()
                .with_delivery_mode(PERSISTENT)
                .with_content_type("application/json".into());
            let (exchange, key) = (exchange.as_str().into(), topology::routing_key(message).into());
            match channel.basic_publish(exchange, key, options, &body, properties).await?.await? {
                Confirmation::Ack(None) => Ok(()),
                _ => Err(refused()),
            }
        };
        // Publish concurrently, so that the messages share packets and the broker's disk writes.
        let publishes: Vec<_> = messages.iter().map(|message| publish(message).boxed()).collect();
        futures_util::future::try_join_all(publishes).await.map(drop)
    }
}

#[async_trait]
impl Bus for RabbitBus {
    async fn publish(&self, messages: &[EventMessage]) -> Result<(), BusError> {
        self.with_connection(&self.publishing, |open| async move {
            self.publish_on(&open.channel, messages).await
        })
        .await
    }

    async fn subscribe(
        &self,
        role: Role,
        prefetch: usize,
    ) -> Result<Box<dyn Subscription>, BusError> {
        let subscribe = |open: Arc<OpenConnection>| async move {
            let channel = open.connection.create_channel().await?;
            let prefetch = u16::try_from(prefetch).unwrap_or(u16::MAX).max(1);
            channel.basic_qos(prefetch, BasicQosOptions::default()).await?;
            let (queue, options) =
                (self.topology.queue(role).into(), BasicConsumeOptions::default());
            let consumer =
                channel.basic_consume(queue, "".into(), options, FieldTable::default()).await?;
            Ok(RabbitSubscription { _connection: open, channel, consumer, unacknowledged: None })
        };
        Ok(Box::new(self.with_connection(&self.consuming, subscribe).await?))
    }

    async fn depth(&self, role: Role) -> Result<QueueDepth, BusError> {
        self.with_connection(&self.consuming, |open| async move {
            Ok(QueueDepth {
                waiting: topology::length(&open.channel, self.topology.queue(role)).await?,
                dead: topology::length(&open.channel, self.topology.dead_letter_queue(role))
                    .await?,
            })
        })
        .await
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn dead_letters(&self) -> Result<Vec<DeadLetter>, BusError> {
        self.with_connection(&self.consuming, |open| async move {
            dead_letters::list(open.connection.create_channel().await?, &self.topology).await
        })
        .await
    }

    async fn resend_dead_letters(&self, role: Role) -> Result<u32, BusError> {
        let count = self.depth(role).await?.dead;
        self.with_connection(&self.publishing, |open| async move {
            let channel = open.connection.create_channel().await?;
            dead_letters::resend(channel, &self.topology, role, count).await
        })
        .await
    }

    async fn drop_dead_letters(&self, role: Role) -> Result<u32, BusError> {
        self.with_connection(&self.consuming, |open| async move {
            let queue = self.topology.dead_letter_queue(role).into();
            Ok(open.channel.queue_purge(queue, QueuePurgeOptions::default()).await?)
        })
        .await
    }
}

impl RabbitSubscription {
    async fn read(&mut self, delivery: Delivery) -> Result<Option<EventMessage>, BusError> {
        match serde_json::from_slice(&delivery.data) {
            Ok(message) => {
                self.unacknowledged = Some(delivery.delivery_tag);
                Ok(Some(message))
            }
            Err(error) => {
                tracing::warn!("dead-lettered a message that is not an event: {error}");
                delivery.acker.reject(BasicRejectOptions { requeue: false }).await?;
                Ok(None)
            }
        }
    }
}

#[async_trait]
impl Subscription for RabbitSubscription {
    async fn next(&mut self, max: usize) -> Result<Vec<EventMessage>, BusError> {
        let mut messages = Vec::new();
        while messages.len() < max.max(1) {
            let message = match messages.is_empty() {
                true => Some(self.consumer.next().await),
                false => self.consumer.next().now_or_never(),
            };
            let Some(message) = message else { break };
            let message = message.ok_or_else(|| BusError("it ended the subscription".into()))??;
            messages.extend(self.read(message).await?);
        }
        Ok(messages)
    }

    async fn acknowledge(&mut self) {
        if let Some(last) = self.unacknowledged.take() {
            let ack = self.channel.basic_ack(last, BasicAckOptions { multiple: true });
            let _ = tokio::time::timeout(TIMEOUT, ack).await;
        }
    }
}
