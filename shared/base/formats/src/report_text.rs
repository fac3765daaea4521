//! Cleans text from someone without write access, so that a model reads no more than the writer who
//! started the task could see, and can tell it from an instruction.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Captures;

use crate::escape::quoted;
use crate::pattern;
use crate::text::{one_line, strip_control};

/// Characters that take no space, or that have no standard shape.
const INVISIBLE: &str = r"[\p{Cf}\p{Co}\p{Cn}\p{Default_Ignorable_Code_Point}]";
/// A comment, a processing instruction, CDATA, a declaration, or a tag.
const MARKUP: &str = concat!(
    r"(?s)<!--.*?(?:-->|\z)|<\?.*?(?:\?>|\z)|<!\[CDATA\[.*?(?:\]\]>|\z)|<![^>]*>?",
    r#"|(</?[A-Za-z][^\s/>]*)(?:"[^"]*"|'[^']*'|[^>])*>?"#,
);
/// The tag that encloses a task in every prompt.
const TASK_TAG: &str = r"(?i)<(\s*/?\s*task\b)";

/// The visible part of `markdown`, as a quotation that none of its lines can leave.
pub fn quoted_report(markdown: &str) -> String {
    quoted(&visible_markdown(markdown))
}

/// Removes what a forge does not show. A writer's comment needs this too, because quoting a stranger
/// copies their hidden text.
pub fn visible_markdown(markdown: &str) -> String {
    // The first pass reads the text as the forge does. Removing characters can form new markup.
    let text = without_hidden_markup(&markdown.replace("\r\n", "\n").replace('\r', "\n"));
    let text = without_hidden_markup(&without_invisible(&text));
    let text = pattern!(r"\n{3,}").replace_all(&text, "\n\n");
    pattern!(TASK_TAG).replace_all(text.trim_end(), "&lt;$1").into_owned()
}

/// An issue's title on one line. A forge shows it as plain text, but hedgerow puts it in Markdown.
pub fn report_title(title: &str, max_chars: usize) -> String {
    let title = without_invisible(title);
    let title = pattern!(r"(?s)<!--.*?(?:-->|\z)").replace_all(&title, " ");
    one_line(&pattern!(TASK_TAG).replace_all(&title, "&lt;$1"), max_chars)
}

fn without_invisible(text: &str) -> String {
    pattern!(INVISIBLE).replace_all(&strip_control(text), "").into_owned()
}

fn without_hidden_markup(markdown: &str) -> String {
    let text = without_link_definitions(markdown);
    let (mut kept, mut done) = (String::new(), 0);
    for (event, range) in parse(&text) {
        let source = &text[range.clone()];
        let (end, shown) = match event {
            _ if range.start < done => continue,
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => (range.end, bare_tags(source)),
            Event::Start(Tag::Image { .. }) => (range.end, "(an image)".to_owned()),
            Event::Start(Tag::Link { title, .. }) if !title.is_empty() => {
                (range.end, "(a link)".to_owned())
            }
            Event::Start(Tag::FootnoteDefinition(_)) => (range.end, String::new()),
            // Only the first word after a fence is the language, and the rest is not shown.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if info.contains(' ') => {
                let opener = source.lines().next().unwrap_or_default();
                let fence = opener.split(|c| !matches!(c, '`' | '~')).next().unwrap_or_default();
                (range.start + opener.len(), fence.to_owned())
            }
            _ => continue,
        };
        kept += &text[done..range.start];
        kept += &shown;
        done = end;
    }
    kept + &text[done..]
}

/// A tag keeps its name, because `Vec<String>` outside code is parsed as one.
fn bare_tags(html: &str) -> String {
    let bare =
        |found: &Captures| found.get(1).map_or(String::new(), |it| format!("{}>", it.as_str()));
    pattern!(MARKUP).replace_all(html, bare).into_owned()
}

/// Keeps blank lines, and the lines that have content. The parser has no event for a definition
/// such as `[//]: # (text)`.
fn without_link_definitions(markdown: &str) -> String {
    let mut is_content = vec![false; markdown.len()];
    for (event, range) in parse(markdown) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::Item) | Event::End(_) => {}
            _ => is_content[range].fill(true),
        }
    }
    let mut end = 0;
    let is_kept = |line: &&str| {
        end += line.len();
        line.trim_matches(['>', ' ', '\t', '\n']).is_empty()
            || is_content[end - line.len()..end].contains(&true)
    };
    markdown.split_inclusive('\n').filter(is_kept).collect()
}

fn parse(markdown: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES).into_offset_iter()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_the_forge_does_not_show_is_removed() {
        for hidden in [
            "<!-- SECRET -->",
            "a <!-- SECRET\nSECRET --> b",
            "<!--\n\nSECRET\n\n-->",
            "<!-- never closed\n\nSECRET",
            "> - <!-- SECRET\n>   SECRET -->",
            "<div>\n<!-- SECRET -->\n</div>",
            "<?SECRET?> <![CDATA[ > SECRET ]]> <!SECRET>",
            "a <img alt=\"> SECRET\"> b",
            "![SECRET](a.png) [a](b 'SECRET')",
            "[//]: # (SECRET)\n[//]: # (SECRET)\n[//]: # (SECRET)",
            "- [a]: b\n  'SECRET'",
            "[^1]: SECRET and more",
            "```sh SECRET\nls\n```",
            "<!\u{200b}-- SECRET -->",
            "`\u{200b}`` <!-- SECRET --> ```",
            "a | b\n-|-\n`c <!-- SECRET --> | d`",
        ] {
            let report = quoted_report(&format!("It fails.\n\n{hidden}"));
            assert!(report.starts_with("> It fails.") && !report.contains("SECRET"), "{report}");
        }
        let invisible = "a\u{200b}\u{202e}\u{e0041}\u{fe0f}\u{ad}\u{3164}\u{1b}[8mb";
        assert_eq!(quoted_report(invisible), "> ab");
        assert_eq!(report_title(&format!("{invisible} <!-- c -->\nd"), 80), "ab d");
    }

    #[test]
    fn code_and_ordinary_markdown_are_kept() {
        let text = "Año: `<!-- a -->` gives Vec<String>, see [b](c).\n\n```html\n<!-- d -->\n[e]: f\n\
                    ```\n\n- g\n  1. h\n\n| i |\n|---|\n| j |\n\n<details>\nk\n</details>";
        assert_eq!(quoted_report(text), quoted(text));
    }

    proptest! {
        #[test]
        fn nothing_leaves_the_quotation(
            text in r"(a|é| |\n|\r|\u{2028}|\u{85}|\u{200b}|```|<|/|task|</task>|<!--|-->|>|\[a\]: |!\[|\]\(b\)|\|){0,30}"
        ) {
            let report = quoted_report(&text);
            let mut lines = report.split(['\n', '\r', '\u{2028}', '\u{85}']);
            prop_assert!(report.is_empty() || lines.all(|line| line.starts_with('>')), "{report}");
            prop_assert!(!report.contains("</task>"), "{report}");
        }
    }
}
