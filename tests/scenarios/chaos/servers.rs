//! The run's own database and broker, and their outages.

use std::collections::HashSet;

use hedgerow_testkit::servers::{Network, OwnServer, tap_events, tapped_events};

use super::plan::Outage;
use super::runtime;

pub struct Servers {
    pub database: OwnServer,
    broker: OwnServer,
    /// All of hedgerow reaches the broker through here.
    door: Network,
    pub broker_url: String,
    /// The stream and version of each event that the tap has had.
    heard: HashSet<(String, i64)>,
}

impl Servers {
    pub fn start() -> Self {
        let (mut database, mut broker) = (OwnServer::postgres(), OwnServer::rabbitmq());
        database.start();
        broker.start();
        runtime().block_on(tap_events(&broker.url));
        let door = Network::default();
        let broker_url = door.relay(&broker.url);
        Self { database, broker, door, broker_url, heard: HashSet::new() }
    }

    /// Returns when the server is up again.
    pub fn suffer(&mut self, outage: Outage) {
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
            // The tap goes with the rest. With the door closed from its last reading until it is
            // bound again, it must still have had every event.
            Outage::BrokerWipe => {
                self.door.close();
                self.heard();
                self.broker.crash();
                self.broker.wipe();
                self.broker.start();
                runtime().block_on(tap_events(&self.broker.url));
                self.door.mend();
            }
        }
    }

    pub fn heard(&mut self) -> &HashSet<(String, i64)> {
        let messages = runtime().block_on(tapped_events(&self.broker.url));
        for event in messages.iter().filter(|message| message["type"] != "job_due") {
            let stream = event["stream"].as_str().unwrap().to_owned();
            self.heard.insert((stream, event["version"].as_i64().unwrap()));
        }
        &self.heard
    }
}
