//! The change between two commits, for reading.

use std::ops::Range;
use std::path::PathBuf;

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::call::{fields, path_from};
use crate::{GitError, Mirror};

const MAX_DIFF_BYTES: usize = 64 * 1024 * 1024;
const FILE_HEADER: &str = "diff --git ";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diff {
    pub files: Vec<FileDiff>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiff {
    /// The new name, or the last name of a deleted file.
    pub path: PathBuf,
    /// The former name of a renamed file.
    pub old_path: Option<PathBuf>,
    pub status: FileStatus,
    pub added: usize,
    pub removed: usize,
    /// This file's part of the unified diff, header included. Bytes that are not UTF-8 are replaced.
    pub text: String,
    hunks: Vec<Range<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
    Renamed,
}

impl FileDiff {
    /// Whether a line of the new file, counted from 1, lies within a hunk.
    pub fn has_line(&self, new_line: u32) -> bool {
        self.hunks.iter().any(|hunk| hunk.contains(&new_line))
    }

    fn read_section(&mut self, section: &str) {
        self.text.push_str(section);
        let mut in_hunks = false;
        for line in section.split('\n') {
            if line.starts_with("@@ ") {
                in_hunks = true;
                self.hunks.extend(new_lines(line));
            } else if in_hunks {
                self.added += usize::from(line.starts_with('+'));
                self.removed += usize::from(line.starts_with('-'));
            }
        }
    }
}

impl Mirror {
    /// From exactly `base` to `head`: for a branch's own change, pass the merge base. The mirror
    /// has no work tree, so no `.gitattributes` can mark a text file as binary.
    pub async fn diff(&self, base: &CommitId, head: &CommitId) -> Result<Diff, GitError> {
        let diff = self.about_objects().git("diff-tree -r --find-renames --raw -z --patch");
        let printed = diff.args([base.as_str(), head.as_str()]).limit(MAX_DIFF_BYTES).run().await?;
        let (names, text) = printed.split_once_str("\0\0").unwrap_or((&printed, b""));
        parse(names, &String::from_utf8_lossy(text))
            .ok_or_else(|| GitError::unexpected("diff-tree", names))
    }
}

/// Names come from the `-z` listing, because those in the text's headers are ambiguous.
fn parse(names: &[u8], text: &str) -> Option<Diff> {
    let mut sections = sections(text).into_iter();
    let mut names = fields(names);
    let mut files = Vec::new();
    while let Some(about) = names.next() {
        let letter = *about.rsplit_once_str(" ")?.1.first()?;
        let status = match letter {
            b'A' => FileStatus::Added,
            b'D' => FileStatus::Deleted,
            b'R' => FileStatus::Renamed,
            _ => FileStatus::Modified,
        };
        let old_path = if letter == b'R' { Some(path_from(names.next()?)) } else { None };
        let mut file = FileDiff {
            path: path_from(names.next()?),
            old_path,
            status,
            added: 0,
            removed: 0,
            text: String::new(),
            hunks: Vec::new(),
        };
        file.read_section(sections.next()?);
        // A file that became a link, or the reverse, is shown as removed and then added.
        if letter == b'T' {
            file.read_section(sections.next()?);
        }
        files.push(file);
    }
    sections.next().is_none().then_some(Diff { files })
}

fn sections(text: &str) -> Vec<&str> {
    let headers = text.match_indices(FILE_HEADER).map(|(start, _)| start);
    let starts = headers.filter(|start| *start == 0 || text[..*start].ends_with('\n'));
    let bounds: Vec<_> = starts.chain([text.len()]).collect();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

/// The new file's lines, from `@@ -3,7 +3,8 @@`.
fn new_lines(header: &str) -> Option<Range<u32>> {
    let range = header.split(' ').nth(2)?.strip_prefix('+')?;
    let (start, count) = range.split_once(',').unwrap_or((range, "1"));
    let start: u32 = start.parse().ok()?;
    Some(start..start.checked_add(count.parse().ok()?)?)
}
