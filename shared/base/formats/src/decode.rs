//! Turns a text file, however it was saved, into a string.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is a binary file, or has NUL bytes in it; save it as plain text in UTF-8")]
    Binary,
    #[error("it starts as {0} text but is damaged or cut short; save it again in UTF-8")]
    Damaged(&'static str),
}

/// Reads UTF-8 or UTF-16, with or without a byte-order mark, and otherwise Windows-1252.
/// Every line of the result ends in LF.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let body = &bytes[mark..];
    let text = match encoding.decode_without_bom_handling_and_without_replacement(body) {
        Some(text) => text.into_owned(),
        None if encoding == UTF_8 => mixed(body),
        None if mark == 0 => return Err(DecodeError::Binary),
        None => return Err(DecodeError::Damaged(encoding.name())),
    };
    // DOS tools end a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    if is_binary(text) {
        return Err(DecodeError::Binary);
    }
    Ok(unix_lines(text))
}

/// CR CR LF is what converting a CRLF file a second time leaves behind.
pub(crate) fn unix_lines(text: &str) -> String {
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

/// In UTF-16, ASCII characters put a zero in the same half of each pair of bytes.
fn guess(bytes: &[u8]) -> &'static Encoding {
    let zeros = |half| bytes.iter().skip(half).step_by(2).filter(|byte| **byte == 0).count();
    match (zeros(0), zeros(1)) {
        (first, second) if first.max(second) * 32 < bytes.len() => UTF_8,
        (first, second) if second > first * 2 => UTF_16LE,
        (first, second) if first > second * 2 => UTF_16BE,
        _ => UTF_8,
    }
}

/// Keeps what is valid UTF-8, so that one pasted Latin-1 byte does not garble the rest.
fn mixed(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    text
}

fn is_binary(text: &str) -> bool {
    let is_odd = |c: &char| c.is_control() && !c.is_whitespace() && *c != '\u{1b}';
    let odd = text.chars().filter(is_odd).count();
    text.contains('\0') || (odd > 2 && odd * 20 > text.len())
}
