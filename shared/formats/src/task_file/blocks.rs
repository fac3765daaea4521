//! Takes Markdown apart into headings, items, paragraphs and code.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};

/// Blocks keep their source: rendering would read `__init__.py` as emphasis.
pub(super) enum Block<'a> {
    Heading(HeadingLevel, &'a str),
    Item(&'a str),
    Paragraph(&'a str),
    Code(&'a str),
}

impl Block<'_> {
    pub(super) fn source(&self) -> &str {
        let (Self::Heading(_, text) | Self::Item(text) | Self::Paragraph(text) | Self::Code(text)) =
            self;
        text
    }
}

/// The outermost blocks, with each list taken apart into its items.
pub(super) fn blocks(markdown: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut done = 0;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let source = markdown[range.clone()].trim();
        let block = match event {
            _ if range.start < done => continue,
            Event::Start(Tag::Heading { level, .. }) => Block::Heading(level, heading_text(source)),
            Event::Start(Tag::Item) => Block::Item(source),
            Event::Start(Tag::Paragraph) => Block::Paragraph(source),
            Event::Start(Tag::CodeBlock(_)) => Block::Code(code_text(source)),
            Event::Start(Tag::HtmlBlock) if !source.starts_with("<!--") => Block::Code(source),
            _ => continue,
        };
        done = range.end;
        if !block.source().is_empty() {
            blocks.push(block);
        }
    }
    blocks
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
