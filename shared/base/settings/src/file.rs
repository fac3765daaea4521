//! Reads a settings file, however it was saved, into a TOML table.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hedgerow_formats::{decode, one_line, strip_outer_fence};
use toml::Table;

use crate::SettingsError;

/// The maximum size of a settings file, or of a file that contains a secret.
pub const MAX_FILE_BYTES: usize = 256 * 1024;
const MAX_MESSAGE_CHARS: usize = 200;

/// Stops one byte past the limit, which is enough for [`text`] to refuse the file.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn text(file: &str, bytes: &[u8]) -> Result<String, SettingsError> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(SettingsError::TooLarge { file: file.to_owned() });
    }
    decode(bytes).map_err(|reason| SettingsError::Undecodable { file: file.to_owned(), reason })
}

pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Table, SettingsError> {
    // Text pasted from a web page can contain non-breaking spaces, which no command or name needs.
    let text = text(file, bytes)?.replace(['\u{a0}', '\u{202f}'], " ").replace('\u{200b}', "");
    let text = strip_outer_fence(&text, &["toml", ""]);
    text.parse().map_err(|error: toml::de::Error| {
        let at = error.span().map_or(0, |span| span.start);
        let index = text.bytes().take(at).filter(|byte| *byte == b'\n').count();
        let hint = hint(text.lines().nth(index).unwrap_or_default());
        let message = one_line(error.message(), MAX_MESSAGE_CHARS) + hint;
        SettingsError::Syntax { file: file.to_owned(), line: index + 1, message }
    })
}

/// A hint for common causes of a syntax error that the parser's message does not name.
fn hint(line: &str) -> &'static str {
    if line.starts_with(r"{\rtf") {
        "; it was saved as rich text (RTF), so save it as plain text"
    } else if line.starts_with("<<<<<<<") {
        "; resolve the merge conflict"
    } else if line.contains(['“', '”', '‘', '’']) {
        "; replace the curly quotes with straight ones"
    } else if line.contains('\\') {
        "; write a backslash within single quotes"
    } else {
        ""
    }
}
