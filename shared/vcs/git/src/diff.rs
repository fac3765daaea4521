//! Diffs two commits, and parses git's patch format.

use std::path::PathBuf;

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::command::{fields, path_from};
use crate::{GitError, Mirror, Result};

const MAX_DIFF_BYTES: usize = 64 * 1024 * 1024;

/// The textual difference between two commits, file by file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diff {
    pub files: Vec<FileDiff>,
}

/// One file's part of a [`Diff`].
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
    /// The lines of the new file that the hunks show, in order.
    shown_lines: Vec<u64>,
}

/// What a change did to a file.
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
        self.shown_lines.binary_search(&new_line.into()).is_ok()
    }

    fn read_section(&mut self, section: &[(PatchLine, &str)]) {
        for (kind, line) in section {
            self.text.push_str(line);
            self.added += usize::from(matches!(kind, PatchLine::Added(_)));
            self.removed += usize::from(matches!(kind, PatchLine::Removed(_)));
            if let PatchLine::Added(number) | PatchLine::Context(number) = kind {
                self.shown_lines.push(*number);
            }
        }
    }
}

impl Mirror {
    /// Diffs `base` against `head` directly: for a branch's own change, pass the merge base. The
    /// mirror has no work tree, so `.gitattributes` cannot hide a text file by marking it as
    /// binary.
    pub async fn diff(&self, base: &CommitId, head: &CommitId) -> Result<Diff> {
        let diff = self.object_query().git("diff-tree -r --find-renames --raw -z --patch");
        let (from, to) = (self.tree_of(base).await?, self.tree_of(head).await?);
        let printed = diff.args([from.as_str(), to.as_str()]).limit(MAX_DIFF_BYTES).run().await?;
        let (names, text) = printed.split_once_str("\0\0").unwrap_or((&printed, b""));
        parse(names, &String::from_utf8_lossy(text))
            .ok_or_else(|| GitError::unexpected("diff-tree", names))
    }
}

/// Names come from the `-z` listing, because those in the text's headers are ambiguous.
fn parse(names: &[u8], text: &str) -> Option<Diff> {
    let lines = Vec::from_iter(patch_lines(text));
    let mut sections = lines.chunk_by(|_, (next, _)| *next != PatchLine::File);
    let mut names = fields(names);
    let mut files = Vec::new();
    while let Some(header) = names.next() {
        let letter = *header.rsplit_once_str(" ")?.1.first()?;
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
            shown_lines: Vec::new(),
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

/// What one line of a git patch is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchLine {
    /// `diff --git`, which starts a file.
    File,
    /// Any other line before a file's first hunk.
    Header,
    /// A hunk's `@@` line, or the note that a file has no final newline.
    Hunk,
    /// With its number in the new file.
    Added(u64),
    /// With its number in the old file.
    Removed(u64),
    /// With its number in the new file.
    Context(u64),
}

/// Classifies each line of a git patch, which may be truncated. Lines keep their line endings.
pub fn patch_lines(patch: &str) -> impl Iterator<Item = (PatchLine, &str)> {
    let (mut old, mut new, mut in_hunks) = (0, 0, false);
    patch.split_inclusive('\n').map(move |line| {
        let next = |counter: &mut u64| std::mem::replace(counter, counter.saturating_add(1));
        let kind = match line.as_bytes() {
            _ if line.starts_with("diff --git ") => {
                in_hunks = false;
                PatchLine::File
            }
            [b'@', b'@', b' ', ..] => {
                (old, new, in_hunks) = (hunk_start(line, " -"), hunk_start(line, " +"), true);
                PatchLine::Hunk
            }
            _ if !in_hunks => PatchLine::Header,
            [b'+', ..] => PatchLine::Added(next(&mut new)),
            [b'-', ..] => PatchLine::Removed(next(&mut old)),
            [b' ', ..] => {
                next(&mut old);
                PatchLine::Context(next(&mut new))
            }
            _ => PatchLine::Hunk,
        };
        (kind, line)
    })
}

/// The first line number on one side of `@@ -3,7 +3,8 @@`.
fn hunk_start(header: &str, side: &str) -> u64 {
    let start = header.split_once(side).and_then(|(_, rest)| rest.split([',', ' ']).next());
    start.and_then(|start| start.parse().ok()).unwrap_or(0)
}
