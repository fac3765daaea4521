//! `read_file`.

use serde::Deserialize;

use super::editable_file::load_text;
use super::{MAX_RESULT_BYTES, ToolOutcome, ToolWorkspace};

#[derive(Debug, Deserialize)]
pub(crate) struct ReadFile {
    path: String,
    start_line: Option<usize>,
    end_line: Option<usize>,
    /// Where in the first line to start, for lines too long to show at once.
    column: Option<usize>,
}

impl ReadFile {
    pub(super) fn run(&self, workspace: &ToolWorkspace) -> ToolOutcome {
        let place = workspace.readable(&self.path)?;
        let text = load_text(&place.real, &place.name)?.text;
        // Mask before paging, because a secret that is split across pages would not be recognised.
        let text = workspace.secrets.mask(&text);
        let total = text.lines().count();
        if total == 0 {
            return Ok("The file is empty.".into());
        }
        let start = self.start_line.unwrap_or(1).max(1);
        let end = self.end_line.unwrap_or(total).min(total);
        if start > end {
            return Err(format!("No lines in that range: {} has lines 1 to {total}.", place.name));
        }
        let mut shown = String::new();
        for (number, line) in (1..=end).zip(text.lines()).skip(start - 1) {
            let skipped =
                if number == start { self.column.unwrap_or(1).saturating_sub(1) } else { 0 };
            let line = line.char_indices().nth(skipped).map_or("", |(at, _)| &line[at..]);
            if shown.len() + line.len() <= MAX_RESULT_BYTES {
                shown += &format!("{number}\t{line}\n");
            } else if number == start {
                let part = &line[..line.floor_char_boundary(MAX_RESULT_BYTES)];
                let column = skipped + part.chars().count() + 1;
                return Ok(format!(
                    "{number}\t{part}\n[The line goes on for {} more bytes. \
                     Read on with start_line={number}, column={column}, or use search.]",
                    line.len() - part.len()
                ));
            } else {
                shown += &format!("[{total} lines in all. Read on with start_line={number}.]");
                break;
            }
        }
        Ok(shown)
    }
}
