//! The export format: JSON Lines, where each line begins with a checksum of itself and all earlier
//! lines. `docs/reference/export-format.md` describes it. Every later version must read what this
//! one writes.

use std::io::{BufRead, Read, Write};

use hedgerow_domain::BlobId;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::ArchiveError;
use super::cursors::BlobRow;
use crate::MAX_BLOB_BYTES;
use crate::history::EventRow;

const VERSION: u32 = 1;
const OPENING: &[u8] = br#"{"sum":""#;
const SUM_DIGITS: usize = 16;
/// JSON escapes one byte as at most six.
const MAX_LINE_BYTES: u64 = 6 * MAX_BLOB_BYTES as u64 + 1024;
const NOT_AN_EXPORT: &str = "this is not a file that `hedgerow export` wrote";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ExportLine {
    HedgerowExport { version: u32 },
    Event(EventLine),
    Blob(BlobLine),
    End { events: u64, blobs: u64 },
}

/// `data` stays raw, because the hash covers its exact bytes.
pub(super) type EventLine = EventRow<Box<RawValue>>;

#[derive(Serialize, Deserialize)]
pub(super) struct BlobLine {
    hash: BlobId,
    at_ms: i64,
    content: BlobContent,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BlobContent {
    Text(String),
    Hex(String),
    Pruned,
}

impl EventLine {
    pub(super) fn of(row: EventRow) -> serde_json::Result<Self> {
        let data = RawValue::from_string(row.data.clone())?;
        Ok(row.with_data(data))
    }

    pub(super) fn into_row(self) -> EventRow {
        let data = self.data.get().to_owned();
        self.with_data(data)
    }
}

impl BlobLine {
    pub(super) fn of(BlobRow { id, at_ms, content }: BlobRow) -> Self {
        let content = match content.map(String::from_utf8) {
            Some(Ok(text)) => BlobContent::Text(text),
            Some(Err(error)) => BlobContent::Hex(hex::encode(error.as_bytes())),
            None => BlobContent::Pruned,
        };
        Self { hash: id, at_ms, content }
    }

    pub(super) fn into_row(self) -> Result<BlobRow, String> {
        let Self { hash: id, at_ms, content } = self;
        let content = match content {
            BlobContent::Text(text) => Some(text.into_bytes()),
            BlobContent::Hex(digits) => {
                Some(hex::decode(digits).map_err(|error| error.to_string())?)
            }
            BlobContent::Pruned => None,
        };
        let is_hash = id.as_str().len() == 64 && hex::decode(id.as_str()).is_ok();
        match &content {
            _ if !is_hash => Err("a blob's name is not a hash".to_owned()),
            Some(bytes) if bytes.len() > MAX_BLOB_BYTES => Err(format!("blob {id} is too large")),
            Some(bytes) if BlobId::of(bytes) != id => Err(format!("blob {id} was altered")),
            _ => Ok(BlobRow { id, at_ms, content }),
        }
    }
}

/// A line's checksum. `members` is the text after the checksum and its comma.
fn sum(previous: &str, members: &[u8]) -> String {
    let digest = Sha256::new().chain_update(previous).chain_update(members).finalize();
    hex::encode(&digest[..SUM_DIGITS / 2])
}

pub(super) struct ExportWriter<W> {
    output: W,
    sum: String,
}

impl<W: Write> ExportWriter<W> {
    pub(super) fn begin(output: W) -> std::io::Result<Self> {
        let mut writer = Self { output, sum: String::new() };
        writer.write(&ExportLine::HedgerowExport { version: VERSION })?;
        Ok(writer)
    }

    pub(super) fn write(&mut self, line: &ExportLine) -> std::io::Result<()> {
        let object = serde_json::to_vec(line)?;
        let members = &object[1..];
        self.sum = sum(&self.sum, members);
        for part in [OPENING, self.sum.as_bytes(), b"\",", members, b"\n"] {
            self.output.write_all(part)?;
        }
        if matches!(line, ExportLine::End { .. }) { self.output.flush() } else { Ok(()) }
    }
}

pub(super) struct ExportReader<R> {
    input: R,
    sum: String,
    number: u64,
}

impl<R: BufRead> ExportReader<R> {
    pub(super) fn begin(input: R) -> Result<Self, ArchiveError> {
        let mut reader = Self { input, sum: String::new(), number: 0 };
        match reader.next()? {
            ExportLine::HedgerowExport { version: VERSION } => Ok(reader),
            ExportLine::HedgerowExport { version } => Err(reader.refusal(format!(
                "a newer hedgerow wrote this export (version {version}); upgrade this one"
            ))),
            _ => Err(reader.refusal(NOT_AN_EXPORT)),
        }
    }

    /// An error for the line that was read last.
    pub(super) fn refusal(&self, cause: impl ToString) -> ArchiveError {
        ArchiveError::Refused { line: self.number, cause: cause.to_string() }
    }

    /// Reads and verifies the next line. It returns `ExportLine::End` only if nothing follows it.
    pub(super) fn next(&mut self) -> Result<ExportLine, ArchiveError> {
        let is_first = self.sum.is_empty();
        let Some(bytes) = self.next_non_blank()? else {
            let cause = if is_first { "the file is empty" } else { "the export is cut off here" };
            return Err(self.refusal(cause));
        };
        let text = bytes.trim_ascii();
        let parts = text.strip_prefix(OPENING).and_then(|rest| rest.split_at_checked(SUM_DIGITS));
        let sound = parts.and_then(|(stated, rest)| {
            let members = rest.strip_prefix(b"\",")?;
            let sum = sum(&self.sum, members);
            (sum.as_bytes() == stated).then_some((sum, members))
        });
        let Some((sum, members)) = sound else {
            let is_partial = !bytes.ends_with(b"\n")
                && serde_json::from_slice::<&RawValue>(text).is_err_and(|error| error.is_eof());
            return Err(self.refusal(match () {
                () if is_first && parts.is_none() => NOT_AN_EXPORT,
                () if is_partial => "the export is cut off here",
                () => "this line was altered, or one before it is missing",
            }));
        };
        self.sum = sum;
        let line = serde_json::from_slice(&[b"{", members].concat())
            .map_err(|error| self.refusal(format!("it cannot be read: {error}")))?;
        if matches!(line, ExportLine::End { .. }) && self.next_non_blank()?.is_some() {
            return Err(self.refusal("there is more after the end of the export"));
        }
        Ok(line)
    }

    /// The next line that is not blank, without any byte-order mark at the start of the file.
    fn next_non_blank(&mut self) -> Result<Option<Vec<u8>>, ArchiveError> {
        loop {
            let mut bytes = Vec::new();
            self.number += 1;
            if self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
            if self.number == 1 && bytes.starts_with("\u{feff}".as_bytes()) {
                bytes.drain(..3);
            }
            if self.number == 1
                && [b"\xff\xfe", b"\xfe\xff"].iter().any(|it| bytes.starts_with(*it))
            {
                return Err(self.refusal("the file was saved as UTF-16; it must be UTF-8"));
            }
            if !bytes.trim_ascii().is_empty() {
                return Ok(Some(bytes));
            }
        }
    }
}
