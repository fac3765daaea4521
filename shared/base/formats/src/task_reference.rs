//! Finds the task that the description of a pull request names.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};

use crate::paths::{BACKLOG_DIR, is_task_path, looks_like_path, repo_relative, unescaped};
use crate::text::{pattern, strip_control};

/// Captures any text directly before the backlog's path, and then the path.
static IN_BACKLOG: LazyLock<Regex> = LazyLock::new(|| {
    let folder = BACKLOG_DIR.replace('/', r"[/\\]");
    let name = r#"(?:\.\.[^\s`)>]*|[^\s`":,;.)\]][^`"<>:]*?\.(?i:markdown|md)\b)"#;
    pattern(&format!(r#"([^\s`(<>\["'*|=“‘]*)({folder}[/\\]{name})"#))
});
/// "Task: X", "**Task file** X", "the task in X".
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\btask(?:[ _-](?:file|path))?(?: is| at| in| from)*([\s*_:=|]+)",
        r#"(?:\[[^\]]*\]\()?[`"'<]*([^\s`"'<>)*]+)"#,
    ))
});
/// A pull request template's instructions are in comments, and often contain an example path.
static HTML_COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->"));

/// Why the task that a pull request's description names cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TaskPathError {
    #[error("the task `{0}` is outside the repository; name a Markdown file in {BACKLOG_DIR}/")]
    Escapes(String),
    #[error("`{0}` is not a task file; name a Markdown file in {BACKLOG_DIR}/")]
    NotInBacklog(String),
    #[error("both `{0}` and `{1}` are named as the task; put the right one after \"Task:\"")]
    Ambiguous(String, String),
}

/// The path of the task file that a description names, by link, in backticks, by URL or in a
/// sentence. A line such as "Task: …" outranks one that is quoted, and both outrank other mentions.
pub fn find_task_path(pr_body: &str) -> Result<Option<String>, TaskPathError> {
    let body = strip_control(pr_body);
    let body = HTML_COMMENT.replace_all(&body, " ");
    let (mut labelled, mut quoted, mut mentioned) = (Vec::new(), Vec::new(), Vec::new());
    let mut stray = None;
    for line in body.lines() {
        let named: Vec<_> = NAMED.captures_iter(line).collect();
        let has_label = named.iter().any(|named| named[1].contains([':', '=', '|']));
        let found: Vec<_> = IN_BACKLOG.captures_iter(line).map(|found| checked(&found)).collect();
        if found.is_empty() {
            let paths = named.iter().map(|named| named[2].trim_end_matches(['.', ',', ';']));
            for path in paths.filter(|path| looks_like_path(path) && !path.ends_with('/')) {
                let refusal = refusal(path);
                if has_label && matches!(refusal, TaskPathError::Escapes(_)) {
                    return Err(refusal);
                }
                // Ignore phrases such as "the task in src/pool.rs", which do not name a task file.
                if has_label || path.contains("..") || path.to_lowercase().ends_with(".md") {
                    stray.get_or_insert(refusal);
                }
            }
        }
        match (has_label, line.trim_start().starts_with('>')) {
            (true, false) => labelled.extend(found),
            (true, true) => quoted.extend(found),
            (false, _) => mentioned.extend(found),
        }
    }
    let found = [labelled, quoted].into_iter().find(|rank| !rank.is_empty()).unwrap_or(mentioned);
    let (paths, refusals): (Vec<_>, Vec<_>) = found.into_iter().partition(Result::is_ok);
    let mut paths = paths.into_iter().flatten();
    let Some(first) = paths.next() else {
        return refusals.into_iter().find_map(Result::err).or(stray).map_or(Ok(None), Err);
    };
    match paths.find(|other| *other != first) {
        Some(other) => Err(TaskPathError::Ambiguous(first, other)),
        None => Ok(Some(first)),
    }
}

fn checked(found: &Captures) -> Result<String, TaskPathError> {
    let prefix = &found[1];
    let is_web = prefix.contains("://") || prefix.contains("/blob/") || prefix.contains("/src/");
    let is_root = is_web || prefix == "/" || prefix == "_" || prefix.ends_with(':');
    let written = if is_root { &found[2] } else { &found[0] };
    let path = unescaped(&percent_decode_str(written).decode_utf8_lossy());
    // Percent-encoding can reintroduce the control characters that were stripped above.
    let shown = strip_control(&path).replace('\n', " ");
    let task = repo_relative(&path).filter(|inside| shown == path && is_task_path(inside));
    task.ok_or_else(|| refusal(&shown))
}

fn refusal(path: &str) -> TaskPathError {
    match repo_relative(path) {
        Some(_) => TaskPathError::NotInBacklog(path.to_owned()),
        None => TaskPathError::Escapes(path.to_owned()),
    }
}
