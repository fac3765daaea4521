//! Reads a person's `/hedgerow` command, or a mention of hedgerow's account, in a comment.

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

use crate::markdown::lines;
use crate::text::strip_control;

/// A `/hedgerow` command in a comment on a pull request or an issue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SlashCommand {
    /// Contains the rest of the comment, or else the text before the command. It may be empty.
    Revise(String),
    /// Starts a task from an issue. Its text is read like that of `Revise`.
    Fix(String),
    Retry,
    Allow,
    Cancel,
    /// Contains the word after `/hedgerow`, which may be missing.
    Unknown(String),
}

impl SlashCommand {
    /// The first known command that starts a line outside quotes and code, or else the first
    /// unknown one.
    pub fn of(comment: &str) -> Option<Self> {
        Self::with_rest(comment).map(|(command, _)| command)
    }

    /// Like [`Self::of`], with the text that follows the command.
    pub fn with_rest(comment: &str) -> Option<(Self, String)> {
        let comment = strip_control(comment);
        let (mut start, mut unknown) = (0, None);
        for line in lines(&comment) {
            let (before, end) = (&comment[..start], start + line.text.len());
            start = end + 1;
            let Some((verb, rest)) = verb_of(line.text).filter(|_| !line.in_code) else { continue };
            let after = comment[end - rest.len()..].trim();
            let text = || if after.is_empty() { before.trim() } else { after }.to_owned();
            let command = match verb.trim_end_matches([':', ',', '.', '!']).to_lowercase().as_str()
            {
                "retry" => Self::Retry,
                "allow" => Self::Allow,
                "cancel" => Self::Cancel,
                "revise" => Self::Revise(text()),
                "fix" => Self::Fix(text()),
                other => {
                    unknown.get_or_insert_with(|| (Self::Unknown(other.into()), after.into()));
                    continue;
                }
            };
            return Some((command, after.to_owned()));
        }
        unknown
    }
}

/// The word after `/hedgerow`, and the rest of the line.
fn verb_of(line: &str) -> Option<(&str, &str)> {
    fn first_word(text: &str) -> (&str, &str) {
        let text = text.trim_start();
        text.split_once(char::is_whitespace).unwrap_or((text, ""))
    }
    let (name, rest) = first_word(line);
    name.eq_ignore_ascii_case("/hedgerow").then(|| first_word(rest))
}

/// Whether the comment has `@login` outside quotes and code. A GitHub App is mentioned with or
/// without its `[bot]`.
pub fn mentions(comment: &str, login: &str) -> bool {
    let mention = format!("@{}", login.trim_end_matches("[bot]")).to_lowercase();
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '/');
    let has_mention = |text: String| {
        text.match_indices(&mention).any(|(at, _)| {
            let after = &text[at + mention.len()..];
            // On Gitea, a name may have a full stop inside it.
            let after = after.strip_prefix('.').unwrap_or(after);
            !text[..at].ends_with(is_in_name) && !after.starts_with(is_in_name)
        })
    };
    let mut depth = 0;
    TextMergeStream::new(Parser::new(comment)).any(|event| {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => depth -= 1,
            Event::Text(text) => return depth == 0 && has_mention(text.to_lowercase()),
            _ => {}
        }
        false
    })
}
