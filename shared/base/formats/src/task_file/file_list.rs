//! Tells the lines of a "Files" section that list files from whatever follows them.

use std::sync::LazyLock;

use regex::Regex;

use super::blocks::MarkdownBlock;
use crate::markdown::without_bullet;
use crate::paths::has_extension;
use crate::text::pattern;

/// `**Label**` or `Label:` alone on a line, or `**Label:** text`, whose text is the last group.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\*\*[^*]+\*\*|__.+__|[^`].*[:：][*_]*|(?:\*\*|__).+?(?:[:：](?:\*\*|__)|(?:\*\*|__)[:：]) *(.+))$",
    )
});

/// A section that began with a label has no end of its own, so the next label ends it. Under a
/// heading, labels only group the files, and a later group is left out if it lists routes.
pub(super) fn lines(body: &[MarkdownBlock], began_with_label: bool) -> Vec<String> {
    let (mut listed, mut group) = (Vec::new(), Vec::new());
    let mut has_items = false;
    'blocks: for (index, block) in body.iter().enumerate() {
        let is_prose = match block {
            MarkdownBlock::Paragraph(text) => {
                index > 0 && !text.starts_with('`') && text.contains(' ')
            }
            MarkdownBlock::Heading(_, text) => !text.contains(['.', '/']),
            _ => false,
        };
        for line in block.source().lines() {
            let is_label = !matches!(block, MarkdownBlock::Code(_)) && is_label(line, has_items);
            if is_label || is_prose {
                close(&mut listed, &mut group);
            }
            if is_label && began_with_label && !listed.is_empty() {
                break 'blocks;
            }
            if !is_prose && (!is_label || line.contains(['.', '/'])) {
                group.push(without_bullet(line).to_owned());
            }
            has_items |= matches!(block, MarkdownBlock::Item(_));
        }
    }
    close(&mut listed, &mut group);
    listed
}

/// Before any list, `**Modify:** a.rs` is an entry. So is `**a.rs**:` anywhere.
fn is_label(line: &str, follows_items: bool) -> bool {
    let stands_apart = without_bullet(line) == line;
    let first_word = line.split(' ').next().unwrap_or(line).trim_matches(['*', '_', '`', ':']);
    let label = LABEL.captures(line).filter(|_| stands_apart && !has_extension(first_word));
    label.is_some_and(|label| label.get(1).is_none() || follows_items)
}

fn close(listed: &mut Vec<String>, group: &mut Vec<String>) {
    let is_route = |word: &str| word.starts_with('/') && word.len() > 1 && !has_extension(word);
    let has_route = group.iter().any(|line| line.split([' ', '`']).any(is_route));
    let group = std::mem::take(group);
    if listed.is_empty() || !has_route {
        listed.extend(group);
    }
}
