//! All of standard error passes through here, to redact secrets and keep the live display intact.

use std::fmt::{self, Debug, Display};
use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock};

use console::style;
use hedgerow_formats::{Redactor, strip_control};
use indicatif::MultiProgress;
use serde_json::json;
use tracing::field::Field;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::{Writer, debug_fn};

pub static DISPLAY: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static FORMAT: OnceLock<LogFormat> = OnceLock::new();
static REDACTOR: OnceLock<Redactor> = OnceLock::new();

/// The values of `--log-format`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Starts logging. `is_quiet` logs only errors, for a live display or a benchmark.
pub fn start(format: LogFormat, is_quiet: bool) {
    let _ = FORMAT.set(format);
    let level = if is_quiet { "error" } else { "info" };
    let chosen = std::env::var("HEDGEROW_LOG").ok().filter(|text| !text.is_empty());
    let filter = chosen.and_then(|text| EnvFilter::try_new(text).ok());
    let lines = tracing_subscriber::fmt()
        .with_env_filter(filter.unwrap_or_else(|| EnvFilter::new(format!("off,hedgerow={level}"))))
        .with_target(false)
        .with_writer(|| Stderr);
    match format {
        LogFormat::Text => lines
            .fmt_fields(debug_fn(format_field))
            .with_ansi(console::colors_enabled_stderr())
            .init(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// A job's `repo` and `id` appear only in JSON logs, to keep text lines short.
fn format_field(line: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> fmt::Result {
    match field.name() {
        "repo" | "id" => Ok(()),
        "message" => line.write_str(&strip_control(&format!("{value:?}"))),
        "kind" => write!(line, "{value:?}"),
        name => write!(line, " {name}={value:?}"),
    }
}

pub fn hide_secrets(redactor: Redactor) {
    let _ = REDACTOR.set(redactor);
}

pub fn redact(text: &str) -> String {
    REDACTOR.get().map_or(text.into(), |redactor| redactor.redact(text)).into_owned()
}

/// Prints a line for the user, whatever the log filter.
pub fn notify(message: impl AsRef<str>) {
    write_line("INFO", "", message.as_ref());
}

pub fn warn(message: impl Display) {
    write_line("WARN", "warning: ", &message.to_string());
}

pub fn error(message: impl Display) {
    let label = format!("{} ", style("error:").red().bold().for_stderr());
    write_line("ERROR", &label, &message.to_string());
}

/// JSON logs get `level`, and text gets `label`. A write error is ignored: the reader has gone.
fn write_line(level: &str, label: &str, message: &str) {
    let line = if FORMAT.get() == Some(&LogFormat::Json) {
        let timestamp = jiff::Timestamp::now();
        json!({ "timestamp": timestamp, "level": level, "message": message }).to_string()
    } else {
        format!("{label}{message}")
    };
    let _ = Stderr.write_all(format!("{line}\n").as_bytes());
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let clean = REDACTOR.get().map_or(bytes.into(), |redactor| redactor.redact_bytes(bytes));
        DISPLAY.suspend(|| io::stderr().write_all(&clean)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
