//! Puts the log's facts into words, tables and JSON.

pub mod live;
pub mod tasks;

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
pub use hedgerow_views::advice::quoted;
pub use hedgerow_views::{advice, story, view};
use serde::Serialize;

use crate::app::CliContext;

/// `console` would let `CLICOLOR_FORCE` overrule it, where clap, which colours the help, does not.
pub fn heed_no_color() {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
}

/// Unlike `println!`, this doesn't panic on a closed pipe.
pub fn print(line: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// A JSON list of strings is a TOML one too.
pub fn toml_list(items: &[impl AsRef<str>]) -> String {
    let items = items.iter().map(|item| serde_json::Value::from(item.as_ref()).to_string());
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

/// Says that something was done.
pub fn confirm(app: &CliContext, json: &impl Serialize, words: impl Display) -> Result<()> {
    if app.json { print_json(json) } else { print(words) }
}
