//! Reads a command's output while it runs, in bounded memory.

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::mpsc::Sender;

use crate::output::HeadAndTail;

/// The longest line that [`Command::lines`](crate::Command::lines) passes on.
pub(crate) const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;
const CHUNK_BYTES: usize = 64 * 1024;
/// A pipe's maximum capacity, and so the most that is unread when a command exits.
const PIPE_BYTES: usize = 1024 * 1024;

/// Where standard output goes when it is captured separately from standard error.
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

/// Reads captured standard output. Its methods are cancel-safe.
pub(crate) struct StdoutReader {
    pipe: Receiver,
    destination: StdoutTarget,
    pub(crate) buffer: Vec<u8>,
    /// How much of `buffer` is known to contain no line end.
    searched: usize,
}

impl StdoutReader {
    pub(crate) fn new(pipe: Receiver, destination: StdoutTarget) -> Self {
        Self { pipe, destination, buffer: Vec::new(), searched: 0 }
    }

    /// Reads the pipe. Returns only if the output exceeds the limit.
    pub(crate) async fn follow(&mut self) {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(count @ 1..) = self.pipe.read(&mut chunk).await {
            self.buffer.extend(&chunk[..count]);
            self.send_lines().await;
            if self.is_over_limit() {
                return;
            }
            tokio::task::yield_now().await;
        }
        std::future::pending().await
    }

    /// Reads what is left in the pipe after the command has exited.
    pub(crate) async fn finish(&mut self) {
        self.buffer.extend(unread(&self.pipe));
        self.send_lines().await;
        if matches!(self.destination, StdoutTarget::Lines(_))
            && !self.buffer.is_empty()
            && !self.is_over_limit()
        {
            self.buffer.push(b'\n');
            self.send_lines().await;
        }
    }

    pub(crate) fn is_over_limit(&self) -> bool {
        self.buffer.len() > self.destination.limit()
    }

    async fn send_lines(&mut self) {
        let StdoutTarget::Lines(sender) = &self.destination else { return };
        while let Some(at) = self.buffer[self.searched..].iter().position(|byte| *byte == b'\n') {
            let end = self.searched + at;
            // If the receiver was dropped, discard the line and let the command continue.
            if let Ok(room) = sender.reserve().await {
                let line = &self.buffer[..end];
                room.send(String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line)).into());
            }
            self.buffer.drain(..=end);
            self.searched = 0;
        }
        self.searched = self.buffer.len();
    }
}

/// Keeps the head and tail of what comes through a pipe. It never returns.
pub(crate) async fn follow(pipe: &mut Receiver, shown: &mut HeadAndTail) {
    let mut chunk = vec![0; CHUNK_BYTES];
    while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
        shown.push(&chunk[..count]);
        // Yield, so that a command that prints without end cannot starve the timeout.
        tokio::task::yield_now().await;
    }
    std::future::pending().await
}

/// Reads what is in the pipe, without waiting for more.
pub(crate) fn unread(pipe: &Receiver) -> Vec<u8> {
    let (mut bytes, mut chunk) = (Vec::new(), vec![0; CHUNK_BYTES]);
    while bytes.len() < PIPE_BYTES
        && let Ok(count @ 1..) = rustix::io::retry_on_intr(|| rustix::io::read(pipe, &mut chunk))
    {
        bytes.extend(&chunk[..count]);
    }
    bytes
}
