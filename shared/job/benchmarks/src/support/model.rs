//! The model that a benchmark's tasks use.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use hedgerow_settings::SettingsFlags;
use humantime::format_duration;

pub const SCRIPT: &str = include_str!("model.sh");

/// A script on the `command` engine, or the model in `--model`. A model that is named only in the
/// settings or the environment is ignored, so that a benchmark never costs money by accident.
pub enum BenchModel {
    Script { call: Duration },
    Named(String),
}

impl BenchModel {
    pub fn chosen(flags: &SettingsFlags, call: Duration) -> Self {
        flags.model.clone().map_or(Self::Script { call }, Self::Named)
    }

    /// Writes an operator's settings file that selects this model.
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
