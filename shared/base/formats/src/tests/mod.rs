mod comments;
mod posting;
mod properties;
mod replies;
mod secrets;
mod task_files;
mod text;

/// `text` as various editors and systems save it.
fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    vec![
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        text.replace('\n', "\r").into_bytes(),
        crlf.into_bytes(),
        marked.into_bytes(),
    ]
}
