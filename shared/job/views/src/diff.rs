//! Parses a git patch, which may be truncated, into numbered lines for display.

use hedgerow_formats::{shorten, strip_control};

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
        let (mut diff, mut shown, mut numbers) = (Self::default(), 0, (0, 0));
        for line in patch.lines() {
            if shown >= max_lines {
                return Self { is_truncated: true, ..diff };
            }
            if let Some(paths) = line.strip_prefix("diff --git ") {
                let path = paths.rsplit_once(" b/").map_or(paths, |(_, new)| new);
                diff.files
                    .push(FileDiffView { path: escape_invisible(path), ..FileDiffView::default() });
                shown += 1;
                continue;
            }
            let Some(file) = diff.files.last_mut() else { continue };
            if line.starts_with("@@ ") {
                numbers = (start_of(line, " -"), start_of(line, " +"));
            } else if file.lines.is_empty() {
                file.notes.extend(note(line));
                continue;
            }
            file.lines.push(numbered(line, &mut numbers));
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

fn start_of(hunk: &str, side: &str) -> u64 {
    let range = hunk.split_once(side).and_then(|(_, rest)| rest.split([',', ' ']).next());
    range.and_then(|start| start.parse().ok()).unwrap_or(0)
}

fn numbered(line: &str, (old, new): &mut (u64, u64)) -> DiffViewLine {
    let next = |counter: &mut u64| Some(std::mem::replace(counter, counter.saturating_add(1)));
    let (kind, number) = match line.chars().next() {
        Some('+') => ("added", next(new)),
        Some('-') => ("removed", next(old)),
        Some(' ') => ("same", next(old).and(next(new))),
        _ => ("hunk", None),
    };
    DiffViewLine { kind, number, text: escape_invisible(line) }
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
