//! The run's own database and broker, and their outages.

use std::collections::HashSet;

use hedgerow_testkit::servers::{Network, OwnServer, tap_events, tapped_events};

use super::plan::Outage;
use crate::harness::runtime;

/// A PostgreSQL and a RabbitMQ that the run may crash.
pub struct Servers {
    pub database: OwnServer,
    broker: OwnServer,
    /// Every worker reaches the broker through this relay.
    relay: Network,
    pub broker_url: String,
    /// The stream and version of each event that the tap has received.
    published: HashSet<(String, i64)>,
}

impl Servers {
    pub fn start() -> Self {
        let (mut database, mut broker) = (OwnServer::postgres(), OwnServer::rabbitmq());
        database.start();
        broker.start();
        runtime().block_on(tap_events(&broker.url));
        let relay = Network::default();
        let broker_url = relay.relay(&broker.url);
        Self { database, broker, relay, broker_url, published: HashSet::new() }
    }

    /// Returns when the server is up again.
    pub fn inject(&mut self, outage: Outage) {
        match outage {
            Outage::DatabaseRestart(down) => {
                self.database.crash();
                std::thread::sleep(down);
                self.database.start();
            }
            Outage::BrokerRestart => {
                self.broker.crash();
                self.broker.start();
            }
            // The wipe removes the tap too. The relay is closed from the tap's last read until it
            // is bound again, so the tap misses no event.
            Outage::BrokerWipe => {
                self.relay.close();
                self.published();
                self.broker.crash();
                self.broker.wipe();
                self.broker.start();
                runtime().block_on(tap_events(&self.broker.url));
                self.relay.restore();
            }
        }
    }

    pub fn published(&mut self) -> &HashSet<(String, i64)> {
        let messages = runtime().block_on(tapped_events(&self.broker.url));
        for event in messages.iter().filter(|message| message["type"] != "job_due") {
            let stream = event["stream"].as_str().unwrap().to_owned();
            self.published.insert((stream, event["version"].as_i64().unwrap()));
        }
        &self.published
    }
}
