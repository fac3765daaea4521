//! Turns a git patch, which may be truncated, into numbered lines for display.

use hedgerow_formats::{shorten, strip_control};
use hedgerow_git::{PatchLine, patch_lines};

const MAX_LINE_CHARS: usize = 1000;

/// A patch, ready to display.
#[derive(Debug, Default)]
pub struct DiffView {
    pub files: Vec<FileDiffView>,
    /// Whether the patch has more lines than are shown.
    pub is_truncated: bool,
}

/// One file's part of a patch.
#[derive(Debug, Default)]
pub struct FileDiffView {
    pub path: String,
    /// Such as "new file" or "binary".
    pub notes: Vec<String>,
    pub lines: Vec<DiffViewLine>,
}

/// One line of a patch, with its leading `+`, `-` or space.
#[derive(Debug, PartialEq, Eq)]
pub struct DiffViewLine {
    /// `hunk`, `added`, `removed` or `same`.
    pub kind: &'static str,
    /// The line's number in the new file, or in the old file for a removed line.
    pub number: Option<u64>,
    pub text: String,
}

impl DiffView {
    pub(crate) fn parse(patch: &str, max_lines: usize) -> Self {
        let (mut diff, mut shown) = (Self::default(), 0);
        for (kind, line) in patch_lines(patch) {
            if shown >= max_lines {
                return Self { is_truncated: true, ..diff };
            }
            let line = line.lines().next().unwrap_or_default();
            if kind == PatchLine::File {
                let paths = line.trim_start_matches("diff --git ");
                let path = escape_invisible(paths.rsplit_once(" b/").map_or(paths, |(_, new)| new));
                diff.files.push(FileDiffView { path, ..FileDiffView::default() });
                shown += 1;
                continue;
            }
            let Some(file) = diff.files.last_mut() else { continue };
            let (kind, number) = match kind {
                PatchLine::File | PatchLine::Header => {
                    file.notes.extend(note(line));
                    continue;
                }
                PatchLine::Hunk => ("hunk", None),
                PatchLine::Added(number) => ("added", Some(number)),
                PatchLine::Removed(number) => ("removed", Some(number)),
                PatchLine::Context(number) => ("same", Some(number)),
            };
            file.lines.push(DiffViewLine { kind, number, text: escape_invisible(line) });
            shown += 1;
        }
        diff
    }
}

impl FileDiffView {
    pub fn count(&self, kind: &str) -> usize {
        self.lines.iter().filter(|line| line.kind == kind).count()
    }
}

fn note(header: &str) -> Option<String> {
    match header.split_once(' ')? {
        ("new" | "deleted", rest) if rest.starts_with("file") => {
            Some(header.split(" mode").next()?.to_owned())
        }
        ("new", _) => Some(escape_invisible(header)),
        ("rename", rest) if rest.starts_with("from") => {
            Some(format!("renamed {}", escape_invisible(rest)))
        }
        ("GIT" | "Binary", _) => Some("binary".to_owned()),
        _ => None,
    }
}

/// Escapes control and direction characters. Other views drop them, but a reviewer must see them.
fn escape_invisible(line: &str) -> String {
    let escape = |letter: char| match letter.to_string() {
        same if letter.is_ascii_graphic() || letter == ' ' || strip_control(&same) == same => same,
        _ => letter.escape_unicode().to_string(),
    };
    shorten(line, MAX_LINE_CHARS).chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "diff --git a/a b.sql b/a b.sql\nindex 1..2 100644\n--- a/a b.sql\n\
        +++ b/a b.sql\n@@ -7,2 +9,2 @@ fn +1\n same\n--- gone\n+new \u{202e}\x1b[2J\n\
        \\ No newline at end of file\n\
        diff --git a/x.png b/x.png\nnew file mode 100644\nGIT binary patch\nliteral 2\nJcmZQ\n";

    #[test]
    fn lines_are_numbered_and_nothing_in_them_is_hidden() {
        let DiffView { files, is_truncated } = DiffView::parse(PATCH, 100);
        let lines: Vec<_> = files[0].lines.iter().map(|it| (it.number, &*it.text)).collect();
        assert_eq!(
            lines[1..4],
            [(Some(9), " same"), (Some(8), "--- gone"), (Some(10), r"+new \u{202e}\u{1b}[2J")]
        );
        assert_eq!(
            (&*files[0].path, files[0].count("removed"), is_truncated),
            ("a b.sql", 1, false)
        );
        assert_eq!(
            (files[1].notes.join(", "), files[1].lines.len()),
            ("new file, binary".into(), 0)
        );
    }

    #[test]
    fn a_long_patch_is_cut() {
        let diff = DiffView::parse(PATCH, 3);
        assert_eq!((diff.files.len(), diff.files[0].lines.len(), diff.is_truncated), (1, 2, true));
    }
}
