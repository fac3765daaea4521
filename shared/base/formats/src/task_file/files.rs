//! Picks the paths out of a "Files" section.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::TaskFileError;
use crate::paths::{has_extension, looks_like_path, repo_relative, unescaped};
use crate::text::pattern;

/// A code span, a link with its text and target, or a bare word.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"``(.+?)``|`([^`]+)`|\[`?([^\]`]+)`?\]\(([^)\s]+)\)|[^\s`,;|]+"));
static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?::|#L)[0-9][-:,L0-9]*$"));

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
    for token in TOKEN.captures_iter(line) {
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
            // A link's target is relative to the task file, so it climbs to the root first.
            (_, Some(_)) => token[4].trim_start_matches("../").trim_start_matches('/'),
            _ => without_punctuation(whole),
        };
        let word = LINE_NUMBER.replace(word, "");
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
