//! Reads a person's `/hedgerow` command in a comment.

use crate::markdown::lines;
use crate::text::strip_control;

/// A `/hedgerow` command in a comment on a pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SlashCommand {
    /// Contains the rest of the comment, or else the text before the command. It may be empty.
    Revise(String),
    Retry,
    Allow,
    Cancel,
}

impl SlashCommand {
    /// The first command that starts a line outside quotes and code.
    pub fn of(comment: &str) -> Option<Self> {
        let comment = strip_control(comment);
        let mut start = 0;
        for line in lines(&comment) {
            let (before, end) = (&comment[..start], start + line.text.len());
            start = end + 1;
            let Some((verb, rest)) = verb_of(line.text).filter(|_| !line.in_code) else { continue };
            match verb.trim_end_matches([':', ',', '.', '!']).to_lowercase().as_str() {
                "retry" => return Some(Self::Retry),
                "allow" => return Some(Self::Allow),
                "cancel" => return Some(Self::Cancel),
                "revise" => {
                    let after = comment[end - rest.len()..].trim();
                    let request = if after.is_empty() { before.trim() } else { after };
                    return Some(Self::Revise(request.to_owned()));
                }
                _ => {}
            }
        }
        None
    }
}

/// The word after `/hedgerow`, and the rest of the line.
fn verb_of(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.trim_start().split_once(char::is_whitespace)?;
    let rest = rest.trim_start();
    let verb = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    name.eq_ignore_ascii_case("/hedgerow").then_some(verb)
}
