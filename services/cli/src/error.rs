//! A command's failure, as a value. [`CommandError::report`] prints it and picks the exit status.

use std::fmt::{self, Display};
use std::io;
use std::process::ExitCode;

use hedgerow_benchmarks::BenchUsageError;
use hedgerow_context::JobError;
use hedgerow_domain::WaitCause;
use hedgerow_forge::RepoAddressError;
use hedgerow_formats::strip_control;
use hedgerow_server::InvalidInput;
use hedgerow_settings::SettingsError;
use hedgerow_views::lookup::LookupError;

use crate::logging;

/// The exit status of a `run` that left a task for a person.
pub const NEEDS_ATTENTION: u8 = 3;
/// The exit status of a command that a signal stopped.
pub const INTERRUPTED: u8 = 130;
const WRONG_USAGE: u8 = 2;

/// What every command returns.
pub type Result<T, E = CommandError> = std::result::Result<T, E>;

/// Decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq)]
enum CommandErrorKind {
    Failure,
    /// A mistake in the command line, the settings or the credentials.
    Usage,
    /// The reader of the output, such as `head`, has closed it. This is not reported.
    BrokenPipe,
}

/// Why a command failed, and what to do about it. `?` converts any error into one, and takes the
/// kind from the error's type.
#[derive(Debug)]
pub struct CommandError {
    kind: CommandErrorKind,
    source: anyhow::Error,
    hint: Option<String>,
}

impl CommandError {
    pub fn failure(message: impl Display) -> Self {
        anyhow::anyhow!("{message}").into()
    }

    pub fn usage(message: impl Display) -> Self {
        Self { kind: CommandErrorKind::Usage, ..Self::failure(message) }
    }

    /// Adds a sentence that says what to do.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn is_usage(&self) -> bool {
        self.kind == CommandErrorKind::Usage
    }

    /// The underlying error, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + Send + Sync + 'static>(&self) -> Option<&E> {
        self.source.downcast_ref()
    }

    /// Prints the error, and returns the exit status.
    pub fn report(self) -> ExitCode {
        let status = match self.kind {
            CommandErrorKind::BrokenPipe => return ExitCode::SUCCESS,
            CommandErrorKind::Failure => ExitCode::FAILURE,
            CommandErrorKind::Usage => ExitCode::from(WRONG_USAGE),
        };
        logging::error(strip_control(&self.to_string()));
        status
    }
}

impl Display for CommandError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.source)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl<E: Into<anyhow::Error>> From<E> for CommandError {
    fn from(error: E) -> Self {
        let source = error.into();
        Self { kind: kind_of(&source), source, hint: None }
    }
}

fn kind_of(error: &anyhow::Error) -> CommandErrorKind {
    let needs_configuring = |error: &JobError| {
        matches!(error.0.wait_cause(), Some(WaitCause::Settings | WaitCause::Access))
    };
    if error.downcast_ref().is_some_and(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe) {
        CommandErrorKind::BrokenPipe
    } else if error.is::<SettingsError>()
        || error.is::<RepoAddressError>()
        || error.is::<BenchUsageError>()
        || error.is::<InvalidInput>()
        || matches!(error.downcast_ref(), Some(LookupError::Ambiguous { .. }))
        || error.downcast_ref().is_some_and(needs_configuring)
    {
        CommandErrorKind::Usage
    } else {
        CommandErrorKind::Failure
    }
}
