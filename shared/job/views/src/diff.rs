//! Turns a git patch, which may be truncated, into numbered lines for display.

mod marks;
mod tokens;

use hedgerow_formats::{shorten, strip_control};
use hedgerow_git::{PatchLine, patch_lines};
use hedgerow_syntax::Language;

pub use self::marks::LineMark;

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
    /// The text in pieces, each with its syntax class or else an empty one.
    pub tokens: Vec<(&'static str, String)>,
    pub mark: Option<LineMark>,
}

impl DiffView {
    pub(crate) fn parse(patch: &str, max_lines: usize) -> Self {
        let (mut diff, mut shown) = (Self::default(), 0);
        for (kind, line) in patch_lines(patch) {
            if shown >= max_lines {
                diff.is_truncated = true;
                break;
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
            let text = escape_invisible(line);
            let tokens = vec![("", text.clone())];
            file.lines.push(DiffViewLine { kind, number, text, tokens, mark: None });
            shown += 1;
        }
        for file in &mut diff.files {
            if let Some(language) = Language::of(&file.path) {
                tokens::classify(language, &mut file.lines);
            }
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

    fn patch(path: &str, lines: &str) -> DiffView {
        let count = |skipped| lines.lines().filter(|line| !line.starts_with(skipped)).count();
        let hunk = format!("@@ -1,{} +1,{} @@", count('+'), count('-'));
        let head = format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n{hunk}");
        DiffView::parse(&format!("{head}\n{lines}\n"), 100)
    }

    #[test]
    fn tokens_are_classified_in_a_fragment_and_add_up_to_the_line() {
        for (path, lines, expected) in [
            (
                "a.py",
                "     if é:\n-        return 1\n+        return 'é'  # if",
                "keyword:if keyword:return constant:1 keyword:return string:'é' comment:# if",
            ),
            (
                "a.rs",
                " fn a() {\n+    let mut b: u8 = 2; /* c\n+ d */",
                "keyword:fn keyword:let keyword:mut type:u8 constant:2 comment:/* c comment: d */",
            ),
            ("a.ts", "+const a: string = `b`;", "keyword:const type:string string:`b`"),
            ("a.go", "+var a = nil", "keyword:var constant:nil"),
            ("a.txt", "+if 1", ""),
        ] {
            let lines = patch(path, lines).files.remove(0).lines;
            let tokens = lines.iter().flat_map(|line| &line.tokens).filter(|it| !it.0.is_empty());
            let found = Vec::from_iter(tokens.map(|(class, text)| format!("{class}:{text}")));
            assert_eq!(found.join(" "), expected);
            for line in lines {
                assert_eq!(String::from_iter(line.tokens.into_iter().map(|it| it.1)), line.text);
            }
        }
    }

    #[test]
    fn lines_are_marked_by_their_new_numbers() {
        use hedgerow_domain::{Measured, UndoOutcome};

        use crate::evidence::tests::{coverage, fix, hunk};

        let mut facts = fix();
        facts.lines = Measured::Done(vec![coverage(&[2, 4], &[3])]);
        facts.hunks = Measured::Done(vec![hunk(3, 5, UndoOutcome::Unnoticed)]);
        let labels = |path| {
            let mut diff = patch(path, " a\n-b\n-c\n+d\n+e\n+f\n+");
            diff.mark(&facts);
            Vec::from_iter(diff.files[0].lines.iter().map(|it| it.mark.map_or("", |it| it.label)))
        };
        assert_eq!(labels("shop.py"), ["", "", "", "", "run", "not run", "unnoticed", ""]);
        assert_eq!(labels("other.py"), [""; 8]);
    }

    #[test]
    fn a_long_patch_is_cut() {
        let diff = DiffView::parse(PATCH, 3);
        assert_eq!((diff.files.len(), diff.files[0].lines.len(), diff.is_truncated), (1, 2, true));
    }
}
