//! Writes results to standard output, as text or JSON.

pub mod progress;
pub mod tasks;

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::context::CliContext;
use crate::error::Result;

/// Makes `NO_COLOR` override `CLICOLOR_FORCE` in `console`, as it does in clap's help.
pub fn honour_no_color() {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
}

/// Unlike `println!`, this doesn't panic on a closed pipe.
pub fn write_line(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

pub fn print(line: impl Display) -> Result<()> {
    Ok(write_line(line)?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// A JSON list of strings is a TOML one too.
pub fn toml_list(items: &[impl AsRef<str>]) -> String {
    let items = items.iter().map(|item| serde_json::Value::from(item.as_ref()).to_string());
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

/// Prints a command's result: `json` with `--json`, and otherwise `text`.
pub fn confirm(app: &CliContext, json: &impl Serialize, text: impl Display) -> Result<()> {
    if app.json { print_json(json) } else { print(text) }
}
