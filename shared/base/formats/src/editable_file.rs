//! Decodes a file to text with LF line ends, and encodes edits in the file's original format.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, WINDOWS_1252};

/// A text file that can be edited without losing its encoding, byte-order mark or line ends.
pub struct EditableFile {
    pub text: String,
    /// The byte-order mark, if any, and the encoding that it names.
    mark: Option<(&'static Encoding, Vec<u8>)>,
    /// The content after the byte-order mark. UTF-16 is converted to UTF-8.
    bytes: Vec<u8>,
    /// LF, or CR if the file has no LF at all.
    separator: u8,
}

impl EditableFile {
    /// `None` for a binary file.
    pub fn decode(mut bytes: Vec<u8>) -> Option<Self> {
        let mark = Encoding::for_bom(&bytes);
        let mark = mark.map(|(encoding, length)| (encoding, bytes.drain(..length).collect()));
        if let Some((encoding, _)) = mark.as_ref().filter(|(encoding, _)| *encoding != UTF_8) {
            let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes)?;
            bytes = text.into_owned().into_bytes();
        }
        if bytes.contains(&0) {
            return None;
        }
        let separator =
            if bytes.contains(&b'\r') && !bytes.contains(&b'\n') { b'\r' } else { b'\n' };
        let mut document = Self { text: String::new(), mark, bytes, separator };
        let mut text = String::with_capacity(document.bytes.len());
        for line in document.raw_lines() {
            let (content, end) = document.split_end(line);
            // Line by line, so that one Latin-1 comment does not garble a UTF-8 file.
            text += &str::from_utf8(content)
                .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(content).0, Cow::from);
            text += if end.is_empty() { "" } else { "\n" };
        }
        document.text = text;
        Some(document)
    }

    /// Normalises a model's text to match `text`: LF line ends, and no byte-order mark.
    pub fn as_text(&self, written: &str) -> String {
        let unmarked = written.trim_start_matches('\u{feff}');
        if self.mark.is_some() { unmarked } else { written }.replace("\r\n", "\n")
    }

    /// Encodes a new text for this file. Unchanged lines keep their exact bytes. New lines take the
    /// file's encoding, and the line end of the lines that they replace.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        let old: Vec<&str> = self.text.split_inclusive('\n').collect();
        let new: Vec<&str> = text.split_inclusive('\n').collect();
        let raw: Vec<&[u8]> = self.raw_lines().collect();
        let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let from_end = old[head..].iter().rev().zip(new[head..].iter().rev());
        let tail = from_end.take_while(|(a, b)| a == b).count();
        let replaced = head..old.len() - tail;

        let mut known: HashMap<&str, VecDeque<&[u8]>> = HashMap::new();
        for at in replaced.clone() {
            known.entry(old[at]).or_default().push_back(raw[at]);
        }
        let end = self.usual_end(&raw[replaced.clone()]).or_else(|| self.usual_end(&raw));
        let is_legacy = |line: &&&[u8]| str::from_utf8(line).is_err();
        let (legacy, unicode): (Vec<&&[u8]>, Vec<_>) =
            raw.iter().filter(|line| !line.is_ascii()).partition(is_legacy);
        let encoding = if legacy.len() > unicode.len() { WINDOWS_1252 } else { UTF_8 };

        let mut bytes = raw[..head].concat();
        for line in &new[head..new.len() - tail] {
            if let Some(kept) = known.get_mut(line).and_then(VecDeque::pop_front) {
                bytes.extend_from_slice(kept);
                continue;
            }
            let (content, _, unmappable) = encoding.encode(line.trim_end_matches('\n'));
            if unmappable {
                return Err("The file is not UTF-8, and can't hold some of these characters. \
                            Use ASCII, or escapes."
                    .into());
            }
            bytes.extend_from_slice(&content);
            if line.ends_with('\n') {
                bytes.extend_from_slice(end.unwrap_or(b"\n"));
            }
        }
        bytes.extend(raw[replaced.end..].concat());
        Ok(self.with_mark(bytes))
    }

    fn with_mark(&self, bytes: Vec<u8>) -> Vec<u8> {
        let Some((encoding, mark)) = &self.mark else { return bytes };
        if *encoding == UTF_8 {
            return [mark.as_slice(), &bytes].concat();
        }
        let order = if *encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        let text = String::from_utf8_lossy(&bytes);
        mark.iter().copied().chain(text.encode_utf16().flat_map(order)).collect()
    }

    fn raw_lines(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.split_inclusive(|&byte| byte == self.separator)
    }

    fn split_end<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let length = match line {
            [.., b'\r', b'\n'] => 2,
            [.., last] if *last == self.separator => 1,
            _ => 0,
        };
        line.split_at(line.len() - length)
    }

    fn usual_end<'a>(&self, lines: &[&'a [u8]]) -> Option<&'a [u8]> {
        let ends = lines.iter().map(|line| self.split_end(line).1).filter(|end| !end.is_empty());
        let (long, short): (Vec<_>, Vec<_>) = ends.partition(|end| end.len() == 2);
        (if long.len() > short.len() { long } else { short }).pop()
    }
}
