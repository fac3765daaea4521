//! Reads a command's output while it runs, in bounded memory.

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::mpsc::Sender;

use crate::output::HeadAndTail;

/// The longest line that [`Command::lines`](crate::Command::lines) passes on.
pub const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;
const CHUNK_BYTES: usize = 64 * 1024;
/// The most that a pipe can hold, and so the most that is unread when a command ends.
const PIPE_BYTES: usize = 1024 * 1024;

/// Where standard output goes when it is kept apart from standard error.
#[derive(Clone)]
pub(crate) enum StdoutTarget {
    Whole { limit: usize },
    Lines(Sender<String>),
}

impl StdoutTarget {
    pub(crate) fn limit(&self) -> usize {
        match self {
            Self::Whole { limit } => *limit,
            Self::Lines(_) => MAX_LINE_BYTES,
        }
    }
}

/// Standard output on its way. Its methods lose nothing when they are cancelled.
pub(crate) struct StdoutReader {
    pipe: Receiver,
    destination: StdoutTarget,
    pub(crate) held: Vec<u8>,
    /// How much of `held` is known to have no line end.
    searched: usize,
}

impl StdoutReader {
    pub(crate) fn new(pipe: Receiver, destination: StdoutTarget) -> Self {
        Self { pipe, destination, held: Vec::new(), searched: 0 }
    }

    /// Returns only when the limit is passed.
    pub(crate) async fn follow(&mut self) {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(count @ 1..) = self.pipe.read(&mut chunk).await {
            self.held.extend(&chunk[..count]);
            self.send_lines().await;
            if self.is_over_limit() {
                return;
            }
            tokio::task::yield_now().await;
        }
        std::future::pending().await
    }

    /// Takes in what a command that has ended left in the pipe.
    pub(crate) async fn finish(&mut self) {
        self.held.extend(unread(&self.pipe));
        self.send_lines().await;
        if matches!(self.destination, StdoutTarget::Lines(_))
            && !self.held.is_empty()
            && !self.is_over_limit()
        {
            self.held.push(b'\n');
            self.send_lines().await;
        }
    }

    pub(crate) fn is_over_limit(&self) -> bool {
        self.held.len() > self.destination.limit()
    }

    async fn send_lines(&mut self) {
        let StdoutTarget::Lines(sender) = &self.destination else { return };
        while let Some(at) = self.held[self.searched..].iter().position(|byte| *byte == b'\n') {
            let end = self.searched + at;
            // A receiver that has gone wants no more lines, which is no fault of the command's.
            if let Ok(room) = sender.reserve().await {
                let line = &self.held[..end];
                room.send(String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line)).into());
            }
            self.held.drain(..=end);
            self.searched = 0;
        }
        self.searched = self.held.len();
    }
}

/// Keeps the head and tail of what comes through a pipe. It never returns.
pub(crate) async fn follow(pipe: &mut Receiver, shown: &mut HeadAndTail) {
    let mut chunk = vec![0; CHUNK_BYTES];
    while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
        shown.push(&chunk[..count]);
        // An endless printer must not use up the task's turn before the timeout is looked at.
        tokio::task::yield_now().await;
    }
    std::future::pending().await
}

/// What is in a pipe now, without waiting for more.
pub(crate) fn unread(pipe: &Receiver) -> Vec<u8> {
    let (mut bytes, mut chunk) = (Vec::new(), vec![0; CHUNK_BYTES]);
    while bytes.len() < PIPE_BYTES
        && let Ok(count @ 1..) = rustix::io::retry_on_intr(|| rustix::io::read(pipe, &mut chunk))
    {
        bytes.extend(&chunk[..count]);
    }
    bytes
}
