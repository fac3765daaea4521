//! Detects a model that keeps repeating the same calls.

use std::hash::{DefaultHasher, Hash, Hasher};

use hedgerow_formats::one_line;
use hedgerow_model::{ToolCall, ToolResult};
use serde::{Deserialize, Serialize};

use crate::tools::MAX_QUOTED_CHARS;

/// The longest cycle that is detected, in turns.
const MAX_CYCLE_TURNS: usize = 3;
/// The run stops at this many repeats. The model is warned one repeat earlier.
const MAX_REPEATS: usize = 4;

pub(crate) enum LoopStatus {
    Moving,
    Repeating,
    Stuck(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LoopDetector {
    /// Fingerprints of the latest turns, newest first.
    turns: Vec<u64>,
}

impl LoopDetector {
    pub fn observe(&mut self, calls: &[ToolCall], results: &[&ToolResult]) -> LoopStatus {
        self.turns.insert(0, fingerprint(calls, results));
        self.turns.truncate(MAX_CYCLE_TURNS * MAX_REPEATS);
        match (self.cycle_length(MAX_REPEATS), calls.first()) {
            (Some(length), Some(call)) => {
                let how = match length {
                    1 => "made the same call".into(),
                    _ => format!("repeated the same {length} calls"),
                };
                let last = one_line(&format!("{} {}", call.name, call.arguments), MAX_QUOTED_CHARS);
                LoopStatus::Stuck(format!(
                    "The model is stuck: it {how} {MAX_REPEATS} times with the same outcome. \
                     The last was: {last}"
                ))
            }
            _ if self.cycle_length(MAX_REPEATS - 1).is_some() => LoopStatus::Repeating,
            _ => LoopStatus::Moving,
        }
    }

    /// The length of a cycle that the latest turns have repeated this many times.
    fn cycle_length(&self, repeats: usize) -> Option<usize> {
        (1..=MAX_CYCLE_TURNS).find(|&length| {
            let turns = self.turns.get(..length * repeats);
            turns.is_some_and(|turns| turns[length..] == turns[..turns.len() - length])
        })
    }
}

fn fingerprint(calls: &[ToolCall], results: &[&ToolResult]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (call, result) in calls.iter().zip(results) {
        (&call.name, result.failed).hash(&mut hasher);
        match call.parsed_arguments() {
            Ok(arguments) => arguments.hash(&mut hasher),
            Err(_) => call.arguments.hash(&mut hasher),
        }
        // Timings and temporary names differ between runs of a command that has not changed.
        if !result.failed {
            result.text.replace(|c: char| c.is_ascii_digit(), "").hash(&mut hasher);
        }
    }
    hasher.finish()
}
