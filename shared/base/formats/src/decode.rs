//! Decodes a text file into a string.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_16BE, UTF_16LE};

/// Why a file cannot be read as text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is a binary file, or has NUL bytes in it; save it as plain text in UTF-8")]
    Binary,
    #[error("it starts as {0} text but is damaged or cut short; save it again in UTF-8")]
    Damaged(&'static str),
}

/// Decodes text in whichever encoding it was saved, and converts line ends to LF.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // A Western domain makes Windows-1252 the choice where a few bytes fit several encodings.
    let (text, encoding, had_errors) =
        detector.guess(Some(b"fr"), Utf8Detection::Allow).decode(bytes);
    if had_errors && [UTF_16BE, UTF_16LE].contains(&encoding) {
        return Err(DecodeError::Damaged(encoding.name()));
    }
    // Some editors double the byte-order mark, and DOS tools end a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    if is_binary(text) {
        return Err(DecodeError::Binary);
    }
    Ok(unix_lines(text))
}

/// Also handles CR CR LF, which results from converting a file to CRLF twice.
pub(crate) fn unix_lines(text: &str) -> String {
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

fn is_binary(text: &str) -> bool {
    let is_control = |c: &char| c.is_control() && !c.is_whitespace() && *c != '\u{1b}';
    let controls = text.chars().filter(is_control).count();
    text.contains('\0') || (controls > 2 && controls * 20 > text.len())
}
