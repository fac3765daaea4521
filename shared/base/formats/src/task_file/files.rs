//! Extracts the paths from a task file's "Files" section.

use std::collections::HashSet;

use super::TaskFileError;
use super::blocks::MarkdownBlock;
use crate::markdown::without_bullet;
use crate::paths::{has_extension, looks_like_path, repo_relative, unescaped};
use crate::pattern;

/// `**Label**` or `Label:` alone on a line, or `**Label:** text`, whose text is the last group.
const LABEL: &str = r"^(?:\*\*[^*]+\*\*|__.+__|[^`].*[:：][*_]*|(?:\*\*|__).+?(?:[:：](?:\*\*|__)|(?:\*\*|__)[:：]) *(.+))$";
/// A code span, a link with its text and target, or a bare word.
const TOKEN: &str = r"``(.+?)``|`([^`]+)`|\[`?([^\]`]+)`?\]\(([^)\s]+)\)|[^\s`,;|]+";
const LINE_NUMBER: &str = r"(?::|#L)[0-9][-:,L0-9]*$";

/// The lines of the section that list files. A section that began with a label ends at the next
/// label. Under a heading, labels only group the files, and a later group is ignored if it lists
/// URL routes.
pub(super) fn listed_lines(body: &[MarkdownBlock], began_with_label: bool) -> Vec<String> {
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
                end_group(&mut listed, &mut group);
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
    end_group(&mut listed, &mut group);
    listed
}

/// Whether `line` is a label. `**Modify:** a.rs` is an entry if no list precedes it, and
/// `**a.rs**:` is always an entry.
fn is_label(line: &str, follows_items: bool) -> bool {
    let stands_apart = without_bullet(line) == line;
    let first_word = line.split(' ').next().unwrap_or(line).trim_matches(['*', '_', '`', ':']);
    let label =
        pattern!(LABEL).captures(line).filter(|_| stands_apart && !has_extension(first_word));
    label.is_some_and(|label| label.get(1).is_none() || follows_items)
}

fn end_group(listed: &mut Vec<String>, group: &mut Vec<String>) {
    let is_route = |word: &str| word.starts_with('/') && word.len() > 1 && !has_extension(word);
    let has_route = group.iter().any(|line| line.split([' ', '`']).any(is_route));
    let group = std::mem::take(group);
    if listed.is_empty() || !has_route {
        listed.extend(group);
    }
}

pub(super) fn named_in(lines: &[String]) -> Result<Vec<String>, TaskFileError> {
    let mut seen = HashSet::new();
    let mut files = Vec::new();
    for written in lines.iter().flat_map(|line| paths_in(line)) {
        let path =
            repo_relative(&unescaped(&written)).ok_or(TaskFileError::FileOutside(written))?;
        if !path.is_empty() && seen.insert(path.clone()) {
            files.push(path);
        }
    }
    Ok(files)
}

fn paths_in(line: &str) -> Vec<String> {
    if is_one_path(line) {
        return vec![line.to_owned()];
    }
    let mut paths = Vec::new();
    for token in pattern!(TOKEN).captures_iter(line) {
        let whole = &token[0];
        let starts_remark =
            whole.starts_with('(') || ["-", "--", "–", "—", ":", "#"].contains(&whole);
        if starts_remark && !paths.is_empty() {
            break;
        }
        let span = token.get(1).or(token.get(2));
        let word = match (span, token.get(3)) {
            (Some(span), _) => span.as_str().trim(),
            (_, Some(text)) if looks_like_path(text.as_str()) => text.as_str(),
            // A link's target is relative to the task file, so strip the `../` that leads to the
            // root.
            (_, Some(_)) => token[4].trim_start_matches("../").trim_start_matches('/'),
            _ => without_punctuation(whole),
        };
        let word = pattern!(LINE_NUMBER).replace(word, "");
        let leads_in_code = span.is_some() && token.get_match().start() == 0;
        let is_label = whole.ends_with(':') && word.contains(char::is_lowercase);
        let stands_alone = whole == line && !is_label;
        if leads_in_code || looks_like_path(&word) || (stands_alone && is_bare_name(&word)) {
            paths.push(word.into_owned());
            if whole.ends_with(':') {
                break;
            }
        }
    }
    paths
}

/// A bare path with spaces in its name, such as `docs/release notes.md`.
fn is_one_path(line: &str) -> bool {
    let Some((first, rest)) = line.split_once(' ') else { return false };
    let is_bare = !line.contains(['`', ',', ';', ':', '[', '*', '|']) && !line.contains(" - ");
    let is_cut = first.contains('/') && !first.ends_with('/') && !has_extension(first);
    is_bare && is_cut && has_extension(rest) && !rest.contains('/')
}

/// A name such as `LICENSE`, alone on its line.
fn is_bare_name(word: &str) -> bool {
    let is_nothing =
        ["none", "tbd", "todo", "unknown", "any", "all"].contains(&word.to_lowercase().as_str());
    !is_nothing && !word.is_empty() && word.chars().all(char::is_alphanumeric)
}

fn without_punctuation(word: &str) -> &str {
    let word = word.trim_start_matches(['(', '"', '\'', '“', '‘']);
    let word = if word.ends_with("..") {
        word
    } else {
        word.trim_end_matches([')', '"', '\'', '”', '’', '.', ':'])
    };
    word.strip_prefix("**").and_then(|word| word.strip_suffix("**")).unwrap_or(word)
}
