//! Finds the issues that a text says it closes.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::pattern;

/// The keywords that every forge acts on.
const CLOSING: &str =
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +((?-u:[\w.-]+(?:/[\w.-]+)+)?#[0-9]+)\b";

/// Each `#77` or `owner/repo#77` that follows a closing keyword, outside code, quotations and HTML.
pub fn closing_references(markdown: &str) -> Vec<String> {
    let (mut prose, mut depth) = (String::new(), 0);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => depth -= 1,
            Event::Text(text) if depth == 0 => prose += &text,
            Event::SoftBreak => prose.push(' '),
            Event::Start(Tag::Strong | Tag::Emphasis)
            | Event::End(TagEnd::Strong | TagEnd::Emphasis) => {}
            _ => prose.push('\n'),
        }
    }
    pattern!(CLOSING).captures_iter(&prose).map(|found| found[1].to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::closing_references;

    #[test]
    fn only_a_keyword_in_the_writers_own_prose_closes_an_issue() {
        let text = "# Fix #1\n\nFixes #77, and **closes:** a/b.c#2.\n- It resolves\n  a/b/c#3";
        assert_eq!(closing_references(text), ["#1", "#77", "a/b.c#2", "a/b/c#3"]);
        let text = "See #4. It prefixes #5, `fixes #6`, fixes #7b <!-- Fixes #8 -->\n\n\
                    > Fixes #9\n\n```\nFixes #10\n```\n\nA fix\n\n#11";
        assert_eq!(closing_references(text), [""; 0]);
    }
}
