//! The switch that pauses the whole fleet. An `import:` stream uses the same state machine to pause
//! one imported task or repository.

use serde::{Deserialize, Serialize};

/// The state of the `fleet` stream, or of an `import:` stream.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fleet {
    pub paused: bool,
}

/// A command for the `fleet` stream.
#[derive(Clone, Copy, Debug)]
pub enum FleetCommand {
    Pause,
    Resume,
}

/// An event on the `fleet` stream, or on an `import:` stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FleetEvent {
    /// Work was paused: on every repository, or on the one imported task or repository.
    Paused,
    /// A person lifted the pause.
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
