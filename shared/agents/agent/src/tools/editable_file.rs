//! Loads a text file for a tool, or says why it cannot.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use hedgerow_formats::EditableFile;

pub(super) const MAX_FILE_BYTES: u64 = 10 << 20;

pub(super) fn load_text(path: &Path, name: &str) -> Result<EditableFile, String> {
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => format!("{name} does not exist. Find it with list_files."),
        _ => format!("Can't read {name}: {error}."),
    };
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if metadata.is_dir() {
        return Err(format!("`{name}` is a folder. Use list_files."));
    }
    if !metadata.is_file() {
        return Err(format!("{name} is not an ordinary file."));
    }
    if metadata.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(format!("{name} is over {limit} MiB, too large for this tool."));
    }
    EditableFile::decode(fs::read(path).map_err(unreadable)?)
        .ok_or_else(|| format!("{name} is a binary file; this tool handles only text."))
}
