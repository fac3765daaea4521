//! Splits Markdown into headings, list items, paragraphs and code.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag};

use crate::markdown::without_bullet;

/// Blocks keep their source: rendering would read `__init__.py` as emphasis.
pub(super) enum MarkdownBlock<'a> {
    Heading(HeadingLevel, &'a str),
    Item(&'a str),
    Paragraph(&'a str),
    Code(&'a str),
}

impl MarkdownBlock<'_> {
    pub(super) fn source(&self) -> &str {
        let (Self::Heading(_, text) | Self::Item(text) | Self::Paragraph(text) | Self::Code(text)) =
            self;
        text
    }
}

/// The top-level blocks, with each list split into its items.
pub(super) fn blocks(markdown: &str) -> Vec<MarkdownBlock<'_>> {
    let mut blocks = Vec::new();
    let mut done = 0;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let source = markdown[range.clone()].trim();
        let block = match event {
            _ if range.start < done => continue,
            Event::Start(Tag::Heading { level, .. }) => {
                MarkdownBlock::Heading(level, heading_text(source))
            }
            Event::Start(Tag::Item) => MarkdownBlock::Item(source),
            Event::Start(Tag::Paragraph) => MarkdownBlock::Paragraph(source),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) if is_item(source) => {
                let start = markdown[..range.start].rfind('\n').map_or(0, |at| at + 1);
                blocks.extend(indented_items(&markdown[start..range.end]));
                done = range.end;
                continue;
            }
            Event::Start(Tag::CodeBlock(_)) => MarkdownBlock::Code(code_text(source)),
            Event::Start(Tag::HtmlBlock) if !source.starts_with("<!--") => {
                MarkdownBlock::Code(source)
            }
            _ => continue,
        };
        done = range.end;
        if !block.source().is_empty() {
            blocks.push(block);
        }
    }
    blocks
}

fn is_item(text: &str) -> bool {
    without_bullet(text) != text.trim()
}

/// Splits a list that Markdown parsed as code because it is indented by a tab or four spaces.
fn indented_items(list: &str) -> Vec<MarkdownBlock<'_>> {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let (mut items, mut start, mut end) = (Vec::new(), 0, 0);
    for line in list.split_inclusive('\n') {
        if end > start && is_item(line) && indent(line) <= indent(list) {
            items.push(MarkdownBlock::Item(list[start..end].trim()));
            start = end;
        }
        end += line.len();
    }
    items.push(MarkdownBlock::Item(list[start..].trim()));
    items
}

fn heading_text(source: &str) -> &str {
    if let Some((text, _underline)) = source.rsplit_once('\n') {
        return text.trim();
    }
    let text = source.trim_start_matches('#');
    // Closing hashes follow a space, unlike the one in "C#".
    text.trim_end_matches('#').strip_suffix(' ').unwrap_or(text).trim()
}

fn code_text(source: &str) -> &str {
    if !source.starts_with(['`', '~']) {
        return source;
    }
    source.split_once('\n').map_or("", |(_, code)| code.trim_end_matches(['`', '~']).trim())
}
