//! Renders Markdown that anyone may have written. HTML in it is shown as text, no image is loaded,
//! and only web addresses become links.

use std::fmt;

use askama::filters::HtmlSafe;
use hedgerow_formats::{one_line, strip_control};
use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, html,
};
use url::Url;

const MAX_PLAIN_CHARS: usize = 600;
const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);

/// HTML that a template need not escape. Only this module can make it.
pub struct MarkdownHtml(String);

impl HtmlSafe for MarkdownHtml {}

impl fmt::Display for MarkdownHtml {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Renders text as Markdown. It is a trait so that templates can call it as a method.
pub trait RenderMarkdown {
    fn markdown(&self) -> MarkdownHtml;
    /// Its words on one line, without the markup.
    fn plain(&self) -> String;
}

impl RenderMarkdown for str {
    fn markdown(&self) -> MarkdownHtml {
        let (text, mut open_links) = (strip_control(self), Vec::new());
        let events = Parser::new_ext(&text, OPTIONS).filter_map(|event| match event {
            // An image becomes a link to it.
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let link = link_to(&dest_url).filter(|_| !open_links.contains(&true));
                open_links.push(link.is_some());
                link
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                open_links.pop()?.then_some(Event::End(TagEnd::Link))
            }
            other => Some(for_page(other)),
        });
        let mut rendered = String::new();
        html::push_html(&mut rendered, events);
        MarkdownHtml(rendered)
    }

    fn plain(&self) -> String {
        let mut words = String::new();
        for event in Parser::new_ext(self, OPTIONS).map(for_page) {
            match event {
                Event::Text(text) | Event::Code(text) => words.push_str(&text),
                Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {}
                Event::End(_) | Event::HardBreak => words.push(' '),
                _ => {}
            }
        }
        one_line(&words, MAX_PLAIN_CHARS)
    }
}

/// The link's title is its address, so that the text cannot hide where it leads.
fn link_to(address: &str) -> Option<Event<'static>> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let (dest_url, title) = (url.to_string().into(), url.to_string().into());
    Some(Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, title, id: "".into() }))
}

fn for_page(event: Event<'_>) -> Event<'_> {
    // The page's own headings outrank the text's.
    let level = HeadingLevel::H4;
    match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock | Tag::MetadataBlock(_)) => {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
        }
        Event::End(TagEnd::HtmlBlock | TagEnd::MetadataBlock(_)) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Heading { .. }) => {
            Event::Start(Tag::Heading { level, id: None, classes: vec![], attrs: vec![] })
        }
        Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Heading(level)),
        // Alignment would need an inline style, which the pages forbid.
        Event::Start(Tag::Table(columns)) => {
            Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
        }
        Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
        // As in a comment on a forge.
        Event::SoftBreak => Event::HardBreak,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_has_the_words_without_the_markup() {
        assert_eq!("A **b**, `c`:\n\n- [d](e)\n- <f>".plain(), "A b, c: d <f>");
    }

    #[test]
    fn html_is_text_images_are_links_and_only_web_addresses_are_linked() {
        let link = r#"<a href="https://a.example/" title="https://a.example/">it</a>"#;
        for (text, expected) in [
            ("**a** `b`", "<p><strong>a</strong> <code>b</code></p>"),
            ("# a", "<h4>a</h4>"),
            ("a <b onclick=c>", "<p>a &lt;b onclick=c&gt;</p>"),
            ("<script>a</script>", "<pre><code>&lt;script&gt;a&lt;/script&gt;</code></pre>"),
            ("---\npriority: high\n---", "<pre><code>priority: high\n</code></pre>"),
            ("[it](https://a.example 'safe')", &format!("<p>{link}</p>")),
            ("![it](https://a.example)", &format!("<p>{link}</p>")),
            ("[![it](https://b.example)](https://a.example)", &format!("<p>{link}</p>")),
            ("[a](JavaScript:b) [c](java&#9;script:d) [e](data:text/html,f)", "<p>a c e</p>"),
            ("[a](/sign-in) [b](//a.example) ![c](d.png) <file:///e>", "<p>a b c file:///e</p>"),
        ] {
            assert_eq!(text.markdown().0.trim_end(), expected);
        }
    }
}
