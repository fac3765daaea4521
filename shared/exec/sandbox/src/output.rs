//! A command's exit status, and its output, truncated and made safe to display.

use std::collections::VecDeque;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use bytesize::ByteSize;

const HEAD_BYTES: usize = 8 * 1024;
/// Longer than the head, because most tools end with what went wrong.
const TAIL_BYTES: usize = 16 * 1024;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandExit {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// The job exceeded a limit, and all its commands were stopped.
    OverLimit(ResourceLimit),
}

/// A resource limit on a whole job, with its value in bytes or processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceLimit {
    Memory(u64),
    Disk(u64),
    Processes(u64),
}

impl fmt::Display for ResourceLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Memory(bytes) => write!(f, "{} of memory (`sandbox.memory`)", ByteSize(bytes)),
            Self::Disk(bytes) => write!(f, "{} of disk space (`sandbox.disk`)", ByteSize(bytes)),
            Self::Processes(count) => write!(f, "{count} processes and threads"),
        }
    }
}

impl From<ExitStatus> for CommandExit {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or_default()), Self::Code)
    }
}

impl fmt::Display for CommandExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::OverLimit(limit) => write!(f, "stopped at the job's limit of {limit}"),
        }
    }
}

/// The result of a command that ran, whether or not it succeeded.
#[derive(Clone, Debug)]
pub struct CommandOutput {
    pub exit: CommandExit,
    /// Empty unless [`Command::whole_stdout`](crate::Command::whole_stdout) asked for it.
    pub stdout: Vec<u8>,
    pub(crate) shown: HeadAndTail,
}

impl CommandOutput {
    pub fn success(&self) -> bool {
        self.exit == CommandExit::Code(0)
    }

    /// The start and end of the command's output, without control codes. If standard output was
    /// captured separately, this is only standard error.
    pub fn text(&self) -> String {
        let HeadAndTail { head, tail, left_out } = &self.shown;
        let tail: Vec<u8> = tail.iter().copied().collect();
        if *left_out == 0 {
            return printable(&[head.as_slice(), &tail].concat());
        }
        format!("{}\n[… {left_out} bytes left out …]\n{}", printable(head), printable(&tail))
    }
}

/// The head and tail of a stream of any length.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeadAndTail {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl HeadAndTail {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }
}

fn printable(bytes: &[u8]) -> String {
    let decoded = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    // Strip each line alone, so that an unterminated escape cannot swallow the error after it.
    let lines = Vec::from_iter(decoded.split('\n').map(console::strip_ansi_codes));
    let mut text = lines.join("\n").replace('\r', "\n");
    text.retain(|c| matches!(c, '\n' | '\t') || !c.is_control());
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_and_broken_text_are_made_safe() {
        for (printed, shown) in [
            (&b"\x1b[1;31mred\x1b(B\x1b[m"[..], "red"),
            (b"\x1b]8;;http://x\x1b\\link\x1b]8;;\x07", "link"),
            (b"\x1b]0;never closed\nerror", "\nerror"),
            (b"a\0b\xffc\x08\td", "ab\u{fffd}c\td"),
            (b"10%\r20%\r\nend\x1b", "10%\n20%\nend"),
        ] {
            assert_eq!(printable(printed), shown);
        }
    }

    #[test]
    fn output_that_fits_is_never_cut() {
        let printed = format!("a{}", "é".repeat(HEAD_BYTES));
        let mut shown = HeadAndTail::default();
        shown.push(printed.as_bytes());
        assert_eq!(
            CommandOutput { exit: CommandExit::Code(0), stdout: Vec::new(), shown }.text(),
            printed
        );
    }
}
