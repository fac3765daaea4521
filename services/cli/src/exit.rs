//! Exit statuses, and the last words of a command that failed.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use console::style;
use hedgerow_context::JobError;
use hedgerow_domain::WaitCause;
use hedgerow_forge::RepoAddressError;
use hedgerow_formats::strip_control;
use hedgerow_settings::SettingsError;

pub const WRONG_USAGE: u8 = 2;
pub const NEEDS_ATTENTION: u8 = 3;
pub const INTERRUPTED: u8 = 130;

/// A mistake in the command line or the settings.
#[derive(Debug)]
struct UsageError(String);

impl Display for UsageError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

pub fn usage(message: impl Display) -> anyhow::Error {
    UsageError(message.to_string()).into()
}

pub fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever was reading, `head` say, has had enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let label = style("error:").red().bold().for_stderr();
    crate::logging::tell(format!("{label} {}", strip_control(&format!("{error:#}"))));
    let needs_setting_up = |snag: &JobError| {
        matches!(snag.0.wait_cause(), Some(WaitCause::Settings | WaitCause::Access))
    };
    let is_usage = error.is::<UsageError>()
        || error.is::<SettingsError>()
        || error.is::<RepoAddressError>()
        || error.downcast_ref().is_some_and(needs_setting_up);
    if is_usage { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
}
