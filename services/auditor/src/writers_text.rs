//! Cleans a writer's comment, because quoting a stranger copies their hidden text.

use hedgerow_formats::visible_markdown;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// What the forge shows of the comment. Fenced code outside a quotation is the writer's own, and
/// stays exactly as it is, since it may be a suggestion.
pub(crate) fn visible_words(comment: &str) -> String {
    let (mut parts, mut done, mut quotes) = (Vec::new(), 0, 0);
    for (event, range) in Parser::new(comment).into_offset_iter() {
        match event {
            Event::Start(Tag::BlockQuote(_)) => quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) if quotes == 0 => {
                let start = comment[..range.start].trim_end_matches(' ').len().max(done);
                parts.push(visible_markdown(&comment[done..start]));
                parts.push(comment[start..range.end].to_owned());
                done = range.end;
            }
            _ => {}
        }
    }
    parts.push(visible_markdown(&comment[done..]));
    let parts = parts.iter().map(|part| part.trim_matches('\n')).filter(|part| !part.is_empty());
    Vec::from_iter(parts).join("\n\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::visible_words;

    #[test]
    fn hidden_text_is_removed_and_a_suggestion_is_unchanged() {
        let code = "```suggestion\n<task>\n\n\n<!-- kept --> \u{26a0}\u{fe0f}\n```";
        let quote = "> Slow<!-- SECRET -->.\n> ```sh SECRET\n> ls\n> ```";
        let cleaned = visible_words(&format!("{quote}\n\n{code}\n\nYes<!-- SECRET -->."));
        assert_eq!(cleaned, format!("> Slow.\n> ```\n> ls\n> ```\n\n{code}\n\nYes."));
    }
}
