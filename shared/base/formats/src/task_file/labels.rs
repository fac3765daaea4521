//! Recognises section names, and the labels that people write in place of headings.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::markdown::{lines, without_bullet};
use crate::text::pattern;

/// Labels become headings of the deepest level, so any real heading ends them.
const LABEL_HEADING: &str = "######";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Title,
    Criteria,
    Steps,
    Files,
    /// A well-known section of ordinary text, such as "Background".
    Prose,
}

static SECTIONS: LazyLock<[(Regex, Section); 5]> = LazyLock::new(|| {
    [
        ("(?:task )?title", Section::Title),
        (
            "(?:task )?description|task|summary|overview|background|context|goal|problem|why|notes?\
             |out of scope|non goals|non requirements|examples?|references|hints?|steps to reproduce\
             |files? .*(?:not|avoid|ignore|leave).*",
            Section::Prose,
        ),
        (
            r"(?:\S+ ){0,2}(?:criteria|criterion|requirements?)(?: (?:for|of|to) .*| checklist)?|acceptance|definition of done|done when",
            Section::Criteria,
        ),
        ("(?:implementation |suggested |proposed )?steps(?: to (?:take|follow|implement|fix))?", Section::Steps),
        (
            "(?:affected |relevant |target |related )?files?(?: s)?(?: (?:to|that|in|affected|involved|changed|touched|paths?)(?: .*)?)?",
            Section::Files,
        ),
    ]
    .map(|(name, section)| (pattern(&format!("^(?:{name})$")), section))
});
/// `**Label**`, `**Label:** text` or `Label: text`.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:\*\*|__)([^*_`]+?)(?:\*\*|__)\s*(?:[:：]|$)|[*_]*([^*_`:：#>]+?)\s*[:：][*_]*)\s*(.*)$",
    )
});
static TYPED_BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\s*)[•◦▪‣–—]\s+"));
/// `##Steps` or `1.Test`, but not `-v` or `1.x`.
static TIGHT_MARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:(#{1,6})(\p{L})|(-|[0-9]+[.)])(\p{Lu}\p{Ll}))"));
/// A rich-text editor saves typed Markdown marks with escapes, as `\#` or `1\.`.
static ESCAPED_MARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:\\#[\\#]*|\\[-*+]|[0-9]+\\[.)]) "));

impl Section {
    /// Ignores letter case, punctuation, numbering and emoji.
    pub(super) fn named(heading: &str) -> Option<Self> {
        let heading = heading.to_lowercase();
        let words = heading.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        let name = words.collect::<Vec<_>>().join(" ");
        SECTIONS.iter().find(|(known, _)| known.is_match(&name)).map(|(_, section)| *section)
    }
}

/// Rewrites labels as headings and typed bullets as list items, for the Markdown parser.
pub(super) fn as_markdown(text: &str) -> String {
    let lines = lines(text);
    let mut markdown = String::new();
    for (index, line) in lines.iter().enumerate() {
        let is_underlined = lines.get(index + 1).is_some_and(|next| is_underline(next.text));
        // What seems to be code may be an indented list.
        let text = TYPED_BULLET.replace(line.text, "$1- ");
        if line.in_code || is_underlined {
            markdown.push_str(&text);
        } else {
            let text = ESCAPED_MARK.replace(&text, |mark: &Captures| mark[0].replace('\\', ""));
            let text = TIGHT_MARK.replace(&text, "$1$3 $2$4");
            markdown.push_str(&as_heading(&text).unwrap_or_else(|| text.to_string()));
        }
        markdown.push('\n');
    }
    markdown
}

fn is_underline(line: &str) -> bool {
    line.len() > 1 && (line.bytes().all(|b| b == b'=') || line.bytes().all(|b| b == b'-'))
}

fn as_heading(line: &str) -> Option<String> {
    if line.starts_with([' ', '\t', '#', '>']) || without_bullet(line) != line {
        return None;
    }
    let label = LABEL.captures(line);
    let (name, rest) = match &label {
        Some(label) => (label.get(1).or(label.get(2))?.as_str(), &label[3]),
        None => (line, ""),
    };
    let words = name.split_whitespace().count();
    let is_heading = match Section::named(name) {
        Some(_) if label.is_some() => words <= 5,
        // A bare line must not be a sentence, nor a file such as `requirements.txt`.
        Some(_) => words <= 3 && line.starts_with(char::is_uppercase) && !line.contains(['.', '/']),
        None => label.is_some() && rest.is_empty() && words <= 3 && !name.contains(['.', '/']),
    };
    // These sections take only the rest of the label's line, not the sentence on the next line.
    let is_one_line = matches!(Section::named(name), Some(Section::Title | Section::Files));
    let end = if is_one_line { "\n" } else { "" };
    is_heading.then(|| format!("\n{LABEL_HEADING} {name}\n{rest}{end}"))
}
