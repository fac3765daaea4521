//! The lines around an edit, so that the model need not read the file again.

use std::ops::RangeInclusive;

use hedgerow_formats::shorten;

use super::ToolWorkspace;

const CONTEXT_LINES: usize = 3;
/// Of a longer passage, which the model has just written, only the two ends are shown.
const LINES_AT_EACH_END: usize = 12;
const MAX_LINE_CHARS: usize = 300;

impl ToolWorkspace {
    /// Numbered lines, each after a line break. Empty for a file that the model may not read.
    pub(super) fn excerpt(&self, path: &str, text: &str, lines: RangeInclusive<usize>) -> String {
        if self.is_first_edition || self.readable(path).is_err() {
            return String::new();
        }
        let masked = self.secrets.mask(text);
        let first = lines.start().saturating_sub(CONTEXT_LINES).max(1);
        let last = (lines.end() + CONTEXT_LINES).min(masked.lines().count());
        let mut shown = String::new();
        for (number, line) in (1..=last).zip(masked.lines()).skip(first - 1) {
            if number < first + LINES_AT_EACH_END || number + LINES_AT_EACH_END > last {
                shown += &format!("\n{number}\t{}", shorten(line, MAX_LINE_CHARS));
            } else if number == first + LINES_AT_EACH_END {
                shown += "\n…";
            }
        }
        shown
    }

    /// The lines at which `part` occurs, as a sentence.
    pub(super) fn places_of(&self, text: &str, part: &str) -> String {
        const MAX_PLACES: usize = 20;
        if self.is_first_edition {
            return String::new();
        }
        let places = text.match_indices(part).map(|(at, _)| line_at(text, at).to_string());
        let mut places = Vec::from_iter(places.take(MAX_PLACES + 1));
        if let Some(extra) = places.get_mut(MAX_PLACES) {
            *extra = "and more".into();
        }
        format!(" `old` was at lines {}.", places.join(", "))
    }
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}
