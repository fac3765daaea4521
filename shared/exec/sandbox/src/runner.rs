//! Starts a command, writes its input, collects its output and waits for it to exit.

use std::ffi::OsStr;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Child;
use tokio::time::{Instant, sleep, timeout};

use crate::deferred_sandbox::DeferredSandbox;
use crate::output::HeadAndTail;
use crate::platform::JobSandbox;
use crate::process_tree::ProcessTree;
use crate::reaper::Reaper;
use crate::streams::{self, StdoutReader, StdoutTarget};
use crate::{
    CommandExit, CommandOutput, CommandSpec, ConfineError, Confinement, EnvPolicy, Sandbox,
    TrustLevel, short_commands,
};

/// Why a command could not be run. A command that runs and fails gives a [`CommandOutput`].
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("`{program}` was not found: install it, or add its folder to PATH")]
    NotFound { program: String },
    #[error("cannot run `{program}` in {}: there is no such folder", dir.display())]
    NoFolder { program: String, dir: PathBuf },
    #[error("`{program}` was stopped for printing more than the limit of {limit} bytes")]
    TooMuchOutput { program: String, limit: usize },
    #[error("cannot run `{program}`: {cause}")]
    Io { program: String, cause: io::Error },
}

/// Runs commands with a filtered environment, a timeout and bounded output, and kills whatever they
/// leave running. It sandboxes them only if it came from [`Runner::confined`].
#[derive(Clone, Debug, Default)]
pub struct Runner {
    policy: Arc<EnvPolicy>,
    pub(crate) job_sandbox: Option<Arc<DeferredSandbox>>,
}

impl Runner {
    pub fn new(policy: EnvPolicy) -> Self {
        Self { policy: Arc::new(policy), job_sandbox: None }
    }

    /// A runner that sandboxes one job's commands. Its clones share one private network and one
    /// temporary folder, which are removed when the last clone is dropped.
    ///
    /// If this runner is confined too, the new one replaces its sandbox with another, and reuses a
    /// recent search of the machine for toolchains and secrets.
    pub fn confined(
        &self,
        sandbox: &Sandbox,
        confinement: Confinement,
    ) -> Result<Self, ConfineError> {
        let job_sandbox = DeferredSandbox::new(sandbox, confinement, self.job_sandbox.as_deref())?;
        Ok(Self { policy: self.policy.clone(), job_sandbox: Some(Arc::new(job_sandbox)) })
    }

    /// Makes the sandbox now. Otherwise the first command does, and fails if that fails.
    pub fn make_sandbox(&self) -> Result<(), ConfineError> {
        self.job_sandbox.as_deref().map(DeferredSandbox::get).transpose().map(drop)
    }

    pub fn is_confined(&self) -> bool {
        self.job_sandbox.is_some()
    }

    /// Whether nothing but this runner's commands can reach a port from [`Self::listen`].
    pub fn has_own_loopback(&self) -> bool {
        self.job_sandbox.as_ref().is_some_and(|job_sandbox| job_sandbox.has_own_loopback())
    }

    /// Listens on a free port of the loopback that this runner's commands see. Pass the port to
    /// [`CommandSpec::may_connect`]. Ignore the listener's IP address.
    pub async fn listen(&self) -> Result<tokio::net::TcpListener, ConfineError> {
        let job_sandbox = self.job_sandbox.as_deref().map(DeferredSandbox::get).transpose()?;
        let listen = || {
            let listener = match job_sandbox {
                Some(job_sandbox) => job_sandbox.listen()?,
                None => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            };
            listener.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(listener)
        };
        listen().map_err(|cause| ConfineError::Io { step: "listen on the loopback", cause })
    }

    /// Runs a command until it exits. Its descendants are killed when it exits, when this future is
    /// dropped, or when hedgerow dies.
    pub async fn run(&self, command: CommandSpec) -> Result<CommandOutput, RunError> {
        let failed = |cause| RunError::Io { program: command.name(), cause };
        if let Some(dir) = command.dir.as_ref().filter(|dir| !dir.is_dir()) {
            return Err(RunError::NoFolder { program: command.name(), dir: dir.clone() });
        }
        let started = Instant::now();
        let sandbox = self.sandbox_for(&command).map_err(|it| failed(io::Error::other(it)))?;
        let (process, mut shown_pipe, mut stdout) =
            self.prepare(&command, sandbox).map_err(failed)?;
        let mut watch = sandbox.map(JobSandbox::watch);
        let (mut child, reaper) =
            Self::spawn(&command, sandbox, process).map_err(|cause| match cause.kind() {
                io::ErrorKind::NotFound => RunError::NotFound { program: command.name() },
                _ => failed(cause),
            })?;

        let mut shown = HeadAndTail::default();
        let stdin = child.stdin.take();
        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, &command.stdin) {
                // A command need not read its input.
                let _ = stdin.write_all(input).await;
            }
            std::future::pending().await
        };
        let keep = async {
            match &mut stdout {
                Some(stdout) => stdout.follow().await,
                None => std::future::pending().await,
            }
        };
        let id = child.id();
        let exceed = async {
            match &mut watch {
                Some(watch) => watch.until_exceeded(id).await,
                None => std::future::pending().await,
            }
        };
        // Wait for the exit, not for end of output: a background process may keep the pipes open.
        let mut exit = tokio::select! {
            exit = reaper.exit(&mut child) => Some(exit.map_err(failed)?),
            () = sleep(command.timeout) => Some(CommandExit::TimedOut),
            () = exceed => None,
            () = keep => None,
            () = streams::follow(&mut shown_pipe, &mut shown) => None,
            () = feed => None,
        };
        reaper.end(child).await.map_err(failed)?;
        if let Some(watch) = watch {
            exit = watch.exceeded().await.map(CommandExit::OverLimit).or(exit);
        }

        shown.push(&streams::unread(&shown_pipe));
        if let Some(stdout) = &mut stdout {
            let time_left = command.timeout.saturating_sub(started.elapsed());
            if timeout(time_left, stdout.finish()).await.is_err() {
                (exit, stdout.buffer) = (Some(CommandExit::TimedOut), Vec::new());
            }
        }
        match exit {
            Some(exit) if !stdout.as_ref().is_some_and(StdoutReader::is_over_limit) => {
                Ok(CommandOutput {
                    exit,
                    stdout: stdout.map(|it| it.buffer).unwrap_or_default(),
                    shown,
                })
            }
            _ => {
                let limit = command.stdout.as_ref().map_or(0, StdoutTarget::limit);
                Err(RunError::TooMuchOutput { program: command.name(), limit })
            }
        }
    }

    fn sandbox_for(&self, command: &CommandSpec) -> Result<Option<&JobSandbox>, ConfineError> {
        let sandbox = self.job_sandbox.as_deref().filter(|_| command.trust != TrustLevel::Host);
        sandbox.map(DeferredSandbox::get).transpose()
    }

    /// Returns the process, the pipe of its displayed output, and its captured standard output.
    fn prepare(
        &self,
        command: &CommandSpec,
        sandbox: Option<&JobSandbox>,
    ) -> io::Result<(tokio::process::Command, Receiver, Option<StdoutReader>)> {
        let host_env = std::env::vars_os().collect();
        let mut variables = self.policy.variables(command.trust, &host_env);
        variables
            .extend(sandbox.map(|job_sandbox| job_sandbox.variables(command)).unwrap_or_default());
        variables.extend(command.env.iter().cloned());
        let path = variables
            .get(OsStr::new("PATH"))
            .filter(|_| command.shares_watchdog() || command.trust == TrustLevel::Host);
        let located = path.and_then(|path| short_commands::locate(&command.program, path));
        let mut process = tokio::process::Command::new(
            located.map_or_else(|| command.program.clone(), Into::into),
        );
        process.args(&command.args).env_clear().envs(variables).stdin(if command.stdin.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        if let Some(dir) = &command.dir {
            process.current_dir(dir);
        }
        let (shown, shown_writer) = io::pipe()?;
        let stdout = if let Some(destination) = &command.stdout {
            let (reader, writer) = io::pipe()?;
            process.stdout(writer);
            Some(StdoutReader::new(Receiver::from_owned_fd(reader.into())?, destination.clone()))
        } else {
            process.stdout(shown_writer.try_clone()?);
            None
        };
        process.stderr(shown_writer);
        Ok((process, Receiver::from_owned_fd(shown.into())?, stdout))
    }

    fn spawn(
        command: &CommandSpec,
        sandbox: Option<&JobSandbox>,
        mut process: tokio::process::Command,
    ) -> io::Result<(Child, Reaper)> {
        if let Some(job_sandbox) = sandbox {
            let kill_handle = job_sandbox.confine(command, process.as_std_mut())?;
            let child = process.spawn().map_err(|cause| kill_handle.explain(cause))?;
            return Ok((child, Reaper::Supervisor(kill_handle)));
        }
        if command.shares_watchdog() {
            return Ok((short_commands::spawn(process)?, Reaper::Itself));
        }
        let mut tree = ProcessTree::new(command.trust)?;
        Ok((tree.spawn(process)?, Reaper::Watchdog(tree.into())))
    }
}
