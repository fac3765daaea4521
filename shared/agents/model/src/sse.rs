//! Server-sent events, from bytes that arrive in chunks of any size.

use std::mem::take;

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Yields only the data of each event, since every provider repeats the event's name there.
#[derive(Default)]
pub(crate) struct SseParser {
    line: Vec<u8>,
    /// A line ends at CR, LF or CRLF. After a CR, wait one byte, so that its LF is consumed too.
    after_cr: bool,
    data: Vec<u8>,
    is_stream: bool,
}

impl SseParser {
    /// The events that this chunk completes.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        for &byte in chunk {
            if take(&mut self.after_cr) || byte == b'\n' {
                events.extend(self.end_line());
            }
            match byte {
                b'\r' => self.after_cr = true,
                b'\n' => {}
                _ => self.line.push(byte),
            }
        }
        events
    }

    /// Returns the last event if the server left out the blank line after it.
    pub fn finish(&mut self) -> Vec<Vec<u8>> {
        self.feed(b"\n\n")
    }

    /// Whether any line so far was in event-stream format.
    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = take(&mut self.line);
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line).trim_ascii_end();
        self.is_stream |= line.starts_with(b":") || line.starts_with(b"event:");
        if let Some(more) = line.strip_prefix(b"data:") {
            self.is_stream = true;
            self.data.extend(more.iter().chain(b"\n"));
        }
        if !line.is_empty() {
            return None;
        }
        Some(take(&mut self.data).trim_ascii().to_vec()).filter(|data| !data.is_empty())
    }
}
