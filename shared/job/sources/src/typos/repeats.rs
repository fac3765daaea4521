//! Words that were typed twice, as in "the the".

use std::ops::Range;

use hedgerow_formats::{in_list, pattern};

/// No sentence needs one of these twice in a row. Others can be right, as in "logged in in time", or
/// can stand for a different word, as "is is" does for "it is".
const NEVER_TWICE: &str = "be been of and with from will would must should";
/// After other words, the first "to" may end a clause: "what to set it to to stop".
const BEFORE_TO: &str =
    "able close equal have has how need needs not order similar up want wants way";

/// Each pair of equal words on one line, with the word.
pub(super) fn repeated_words(text: &str) -> Vec<(Range<usize>, &str)> {
    let (mut found, mut last) = (Vec::new(), None::<Range<usize>>);
    for word in pattern!(r"\w+").find_iter(text) {
        let Some(first) = last.replace(word.range()) else { continue };
        let between = &text[first.end..word.start()];
        if text[first.clone()] != *word.as_str() || !matches!(between, " " | "  ") {
            continue;
        }
        let before = text[..first.start].split_whitespace().next_back().unwrap_or_default();
        let after = text[word.end()..].split_whitespace().next().unwrap_or_default();
        let is_slip = match word.as_str() {
            "to" => in_list(BEFORE_TO, before) || in_list("the a an", after),
            // After a comma, "then the" may be meant.
            "the" => !before.ends_with(','),
            // The first may be a variable.
            "a" => in_list("as by for from has in is of on to with", before),
            word => in_list(NEVER_TWICE, word),
        };
        if is_slip && ![before, after].contains(&word.as_str()) {
            found.push((first.start..word.end(), word.as_str()));
        }
    }
    found
}
