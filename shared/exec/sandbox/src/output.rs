//! What a command left: its exit, and its output made short and safe to show.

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
    /// The commands of its job passed a limit together, and all were stopped.
    OverLimit(ResourceLimit),
}

/// A limit on a whole job, with its value.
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

    /// The start and end of what the command printed, in order, with no control codes. Where
    /// standard output was kept whole, this is standard error alone.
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
    let decoded = String::from_utf8_lossy(bytes);
    let mut chars = decoded.chars().peekable();
    let mut text = String::with_capacity(decoded.len());
    while let Some(c) = chars.next() {
        match c {
            // No escape runs past its line, so a broken one cannot swallow the error after it.
            '\x1b' => match chars.next_if(|c| matches!(c, '[' | ']' | 'P' | '_' | '^')) {
                Some(']' | 'P' | '_' | '^') => {
                    while chars.next_if(|c| !matches!(c, '\x07' | '\x1b' | '\n')).is_some() {}
                }
                opener => {
                    let last_parameter = if opener.is_some() { '?' } else { '/' };
                    while chars.next_if(|c| (' '..=last_parameter).contains(c)).is_some() {}
                    chars.next_if(char::is_ascii_graphic);
                }
            },
            '\r' if chars.peek() == Some(&'\n') => {}
            '\r' | '\n' => text.push('\n'),
            c if c.is_control() && c != '\t' => {}
            c => text.push(c),
        }
    }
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
