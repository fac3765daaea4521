//! Reads chosen files from a published archive, in memory. Its author controls every byte, so all
//! sizes are bounded.

use std::io::Read;

use flate2::read::{DeflateDecoder, GzDecoder};

const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 30;

/// The path and the start of each wanted file in a zip or `.tar.gz` archive. Damage ends the list.
pub(crate) fn read_files(
    archive: &[u8],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<(String, String)> {
    let mut files = Vec::new();
    let mut add = |path: &str, content: &mut dyn Read| {
        let mut bytes = Vec::new();
        if files.len() < MAX_FILES
            && is_wanted(path)
            && content.take(MAX_FILE_BYTES).read_to_end(&mut bytes).is_ok()
        {
            files.push((path.to_owned(), String::from_utf8_lossy(&bytes).into_owned()));
        }
    };
    match archive.starts_with(b"PK") {
        true => read_zip(archive, &mut add),
        false => read_tar(archive, &mut add),
    };
    files
}

fn read_tar(archive: &[u8], add: &mut dyn FnMut(&str, &mut dyn Read)) -> Option<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(MAX_UNPACKED_BYTES));
    for entry in archive.entries().ok()? {
        let mut entry = entry.ok()?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if entry.header().entry_type().is_file() {
            add(&path, &mut entry);
        }
    }
    Some(())
}

fn read_zip(archive: &[u8], add: &mut dyn FnMut(&str, &mut dyn Read)) -> Option<()> {
    let archive = rawzip::ZipArchive::from_slice(archive).ok()?;
    let mut entries = archive.entries();
    while let Some(entry) = entries.next_entry().ok()? {
        let path = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
        let content = archive.get_entry(entry.wayfinder()).ok()?;
        match entry.compression_method() {
            rawzip::CompressionMethod::Deflate => {
                add(&path, &mut DeflateDecoder::new(content.data()))
            }
            rawzip::CompressionMethod::Store => add(&path, &mut content.data()),
            _ => {}
        }
    }
    Some(())
}
