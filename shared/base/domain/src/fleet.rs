//! The pause for every repository at once. An import's hold on one stream is the same switch.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fleet {
    pub paused: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum FleetCommand {
    Pause,
    Resume,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FleetEvent {
    Paused,
    Resumed,
}

impl Fleet {
    pub(crate) fn decide(&self, command: FleetCommand) -> Vec<FleetEvent> {
        match command {
            FleetCommand::Pause if !self.paused => vec![FleetEvent::Paused],
            FleetCommand::Resume if self.paused => vec![FleetEvent::Resumed],
            FleetCommand::Pause | FleetCommand::Resume => vec![],
        }
    }

    pub(crate) fn evolve(&mut self, event: &FleetEvent) {
        self.paused = *event == FleetEvent::Paused;
    }
}
