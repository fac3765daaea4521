//! What does a benchmark's thinking: a script on the `command` engine, or the model in `--model`.
//! One that is only named in the settings or the environment is never paid for a benchmark.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use humantime::format_duration;

use crate::args::GlobalOptions;

pub const SCRIPT: &str = include_str!("model.sh");

pub enum BenchModel {
    Script { call: Duration },
    Named(String),
}

impl BenchModel {
    pub fn chosen(options: &GlobalOptions, call: Duration) -> Self {
        options.model.clone().map_or(Self::Script { call }, Self::Named)
    }

    /// Writes the operator's settings that put it to work.
    pub fn settings_file(&self, folder: &Path) -> Result<PathBuf> {
        // A JSON string is a TOML string too.
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let command =
            |line: &str| format!("[gardener]\nengine = \"command\"\ncommand = {}\n", quoted(line));
        let settings = match self {
            Self::Named(name) => format!("[models]\ndefault = {}\n", quoted(name)),
            Self::Script { call } if call.is_zero() => command(SCRIPT),
            Self::Script { call } => command(&format!("sleep {}\n{SCRIPT}", call.as_secs_f64())),
        };
        let file = folder.join("config.toml");
        std::fs::write(&file, settings)?;
        Ok(file)
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Named(name) => format!("the built-in agent with {name}"),
            Self::Script { call } => {
                format!("a script on the command engine, {} a call", format_duration(*call))
            }
        }
    }
}
