//! The description of a command: what to run, where, and what it may access.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::mpsc::Sender;

use crate::streams::StdoutTarget;

/// How long a command may run when its caller names no limit.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub(crate) const SHELL: &str = "/bin/sh";

/// How far a command is trusted, which decides its variables and whether it is sandboxed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TrustLevel {
    /// Anything that a repository or a model can influence. It gets toolchains, but no secrets.
    #[default]
    Untrusted,
    /// hedgerow's own git. It gets the user's home, proxies, settings and keys, and no sandbox.
    Host,
}

/// A program with its arguments, environment and limits, to be run by a [`Runner`](crate::Runner).
#[derive(Clone)]
#[must_use]
pub struct CommandSpec {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) stdin: Option<Vec<u8>>,
    pub(crate) timeout: Duration,
    pub(crate) trust: TrustLevel,
    pub(crate) stdout: Option<StdoutTarget>,
    pub(crate) may_read: Vec<PathBuf>,
    pub(crate) may_connect: Vec<u16>,
    pub(crate) online: bool,
    pub(crate) single_process: bool,
}

impl CommandSpec {
    /// A program, looked up on the command's own `PATH`. No shell reads its arguments.
    pub fn program(name: impl AsRef<OsStr>) -> Self {
        Self {
            program: name.as_ref().to_owned(),
            args: Vec::new(),
            dir: None,
            env: Vec::new(),
            stdin: None,
            timeout: DEFAULT_TIMEOUT,
            trust: TrustLevel::default(),
            stdout: None,
            may_read: Vec::new(),
            may_connect: Vec::new(),
            online: false,
            single_process: false,
        }
    }

    /// A command line for the POSIX shell.
    pub fn shell(line: impl AsRef<OsStr>) -> Self {
        Self::program(SHELL).arg("-c").arg(line)
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().to_owned());
        self
    }

    /// Sets a variable, overriding any inherited value.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Sets the standard input, which is otherwise empty.
    pub fn stdin(mut self, input: Vec<u8>) -> Self {
        self.stdin = Some(input);
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn trust(mut self, trust: TrustLevel) -> Self {
        self.trust = trust;
        self
    }

    /// Captures standard output separately and unchanged, for parsing. The run fails if the command
    /// prints more than `limit_bytes`.
    pub fn whole_stdout(mut self, limit_bytes: usize) -> Self {
        self.stdout = Some(StdoutTarget::Whole { limit: limit_bytes });
        self
    }

    /// Streams standard output line by line, without line ends. A full channel blocks the command,
    /// so read it during the run. A line longer than 16 MiB fails the run.
    pub fn lines(mut self, sender: Sender<String>) -> Self {
        self.stdout = Some(StdoutTarget::Lines(sender));
        self
    }

    /// Lets this command read and run one more file or folder in the sandbox.
    pub fn may_read(mut self, path: impl AsRef<Path>) -> Self {
        self.may_read.push(path.as_ref().to_owned());
        self
    }

    /// Lets this command reach a port from [`Runner::listen`](crate::Runner::listen) even where
    /// the sandbox has no loopback of its own.
    pub fn may_connect(mut self, port: u16) -> Self {
        self.may_connect.push(port);
        self
    }

    /// Like [`Self::may_connect`], but also stops package managers from being put in offline mode.
    pub fn through_proxy(mut self, port: u16) -> Self {
        self.online = true;
        self.may_connect(port)
    }

    /// Promises that the program starts no child and never uses the terminal. With
    /// [`TrustLevel::Host`], it then needs no watchdog or session of its own, which saves time.
    pub fn single_process(mut self) -> Self {
        self.single_process = true;
        self
    }

    pub(crate) fn shares_watchdog(&self) -> bool {
        self.single_process && self.trust == TrustLevel::Host
    }

    pub(crate) fn name(&self) -> String {
        self.program.to_string_lossy().into_owned()
    }
}

/// Omits arguments, variables and input, which may contain secrets.
impl fmt::Debug for CommandSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("program", &self.program)
            .field("dir", &self.dir)
            .field("trust", &self.trust)
            .finish_non_exhaustive()
    }
}
