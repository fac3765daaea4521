//! Everything that goes to standard error passes here, so that it never tears the live display
//! and never shows a secret.

use std::fmt::{self, Debug};
use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock};

use hedgerow_formats::{Redactor, strip_control};
use indicatif::MultiProgress;
use tracing::field::Field;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::{Writer, debug_fn};

pub static DISPLAY: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static FORMAT: OnceLock<LogFormat> = OnceLock::new();
static REDACTOR: OnceLock<Redactor> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// A live display tells the story itself, and a benchmark has none to tell: those are quiet.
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
        LogFormat::Text => {
            lines.fmt_fields(debug_fn(brief)).with_ansi(console::colors_enabled_stderr()).init()
        }
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// A job's `repo` and `id` are for programs, and would crowd out what a person reads.
fn brief(line: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> fmt::Result {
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

/// A line for the person watching, who may have gone.
pub fn tell(line: impl AsRef<str>) {
    let line = match (FORMAT.get(), line.as_ref()) {
        (Some(LogFormat::Json), line) => {
            let (level, message) = match line.split_once(": ") {
                Some(("error", message)) => ("ERROR", message),
                Some(("warning", message)) => ("WARN", message),
                _ => ("INFO", line),
            };
            let timestamp = jiff::Timestamp::now();
            serde_json::json!({ "timestamp": timestamp, "level": level, "message": message })
                .to_string()
        }
        (_, line) => line.to_owned(),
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
