//! Starts a command, feeds it, collects its output and sees it end.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;

use crate::output::Excerpt;
use crate::tree::Tree;
use crate::{Command, Exit, Output, Policy};

const CHUNK_BYTES: usize = 64 * 1024;
/// The most that a pipe can hold, and so the most that is unread when a command ends.
const PIPE_BYTES: usize = 1024 * 1024;

/// A command that could not be run. One that ran and failed is an [`Output`].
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

#[derive(Clone, Debug, Default)]
pub struct Runner {
    policy: Arc<Policy>,
}

impl Runner {
    pub fn new(policy: Policy) -> Self {
        Self { policy: Arc::new(policy) }
    }

    /// Runs a command to its end. Whatever it started is killed then, or when this future is
    /// dropped, or when hedgerow dies.
    pub async fn run(&self, command: Command) -> Result<Output, RunError> {
        let failed = |cause| RunError::Io { program: command.name(), cause };
        if let Some(dir) = command.dir.as_ref().filter(|dir| !dir.is_dir()) {
            return Err(RunError::NoFolder { program: command.name(), dir: dir.clone() });
        }
        let (process, mut shown_pipe, mut whole_pipe) = self.prepare(&command).map_err(failed)?;
        let mut tree = Tree::new(command.reach).map_err(failed)?;
        let mut child = tree.spawn(process).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => RunError::NotFound { program: command.name() },
            _ => failed(cause),
        })?;

        let limit = command.whole_stdout.unwrap_or_default();
        let (mut shown, mut stdout) = (Excerpt::default(), Vec::new());
        let stdin = child.stdin.take();
        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, &command.stdin) {
                // A command need not read its input.
                let _ = stdin.write_all(input).await;
            }
            std::future::pending().await
        };
        let show = follow(Some(&mut shown_pipe), |bytes| {
            shown.push(bytes);
            true
        });
        let keep = follow(whole_pipe.as_mut(), |bytes| {
            stdout.extend(bytes);
            stdout.len() <= limit
        });
        // The exit decides, not the end of output: a background process may hold the pipes open.
        let exit = tokio::select! {
            status = child.wait() => Some(status.map_err(failed)?.into()),
            () = tokio::time::sleep(command.timeout) => Some(Exit::TimedOut),
            () = keep => None,
            () = show => None,
            () = feed => None,
        };
        tree.end().await.map_err(failed)?;

        shown.push(&unread(&shown_pipe));
        stdout.extend(whole_pipe.as_ref().map(unread).unwrap_or_default());
        match exit {
            Some(exit) if stdout.len() <= limit => Ok(Output { exit, stdout, shown }),
            _ => Err(RunError::TooMuchOutput { program: command.name(), limit }),
        }
    }

    /// The process, the pipe for what is shown, and the pipe for what is kept whole.
    fn prepare(
        &self,
        command: &Command,
    ) -> io::Result<(tokio::process::Command, Receiver, Option<Receiver>)> {
        let mut process = tokio::process::Command::new(&command.program);
        process
            .args(&command.args)
            .env_clear()
            .envs(self.policy.variables(command.reach, &std::env::vars_os().collect()))
            .envs(command.env.iter().cloned())
            .stdin(if command.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        if let Some(dir) = &command.dir {
            process.current_dir(dir);
        }
        let (shown, shown_writer) = io::pipe()?;
        let whole = if command.whole_stdout.is_some() {
            let (whole, whole_writer) = io::pipe()?;
            process.stdout(whole_writer);
            Some(Receiver::from_owned_fd(whole.into())?)
        } else {
            process.stdout(shown_writer.try_clone()?);
            None
        };
        process.stderr(shown_writer);
        Ok((process, Receiver::from_owned_fd(shown.into())?, whole))
    }
}

/// Hands a pipe's bytes to `accept`. Returns only when that refuses them.
async fn follow(pipe: Option<&mut Receiver>, mut accept: impl FnMut(&[u8]) -> bool) {
    if let Some(pipe) = pipe {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
            if !accept(&chunk[..count]) {
                return;
            }
            // An endless printer must not use up the task's turn before the timeout is looked at.
            tokio::task::yield_now().await;
        }
    }
    std::future::pending().await
}

/// What is in a pipe now, without waiting for more.
fn unread(pipe: &Receiver) -> Vec<u8> {
    let (mut bytes, mut chunk) = (Vec::new(), vec![0; CHUNK_BYTES]);
    while bytes.len() < PIPE_BYTES
        && let Ok(count @ 1..) = rustix::io::retry_on_intr(|| rustix::io::read(pipe, &mut chunk))
    {
        bytes.extend(&chunk[..count]);
    }
    bytes
}
