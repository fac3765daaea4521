//! Puts the log's facts into words, tables and JSON.

pub mod advice;
pub mod live;
pub mod story;
pub mod tasks;
pub mod view;

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use crate::app::App;

/// Unlike `println!`, this doesn't panic on a closed pipe.
pub fn print(line: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// Says that something was done.
pub fn confirm(app: &App, json: &impl Serialize, words: impl Display) -> Result<()> {
    if app.json { print_json(json) } else { print(words) }
}
