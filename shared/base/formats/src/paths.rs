//! Well-known paths: where task files are kept, a task's name for its path, and lock files.

use std::path::Path;

pub const BACKLOG_DIR: &str = "tasks/gardener-backlog";
pub const DONE_DIR: &str = "tasks/gardener-done";
/// Package managers' lock files, as a list of names for [`in_list`](crate::in_list).
pub const LOCK_FILES: &str = "Cargo.lock uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml go.sum \
    go.work.sum package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb \
    deno.lock Gemfile.lock gems.locked gradle.lockfile";

const MAX_NAME_CHARS: usize = 64;
/// Generic file stems. A task in such a file is named after its folder.
const WHOLE_TASK_STEMS: &[&str] = &["task", "tasks", "todo", "index"];
/// Generic stems of files that accompany one of those. The task is named `FOLDER-STEM`.
const PART_STEMS: &[&str] = &["design", "plan", "proposal", "requirements", "spec"];

/// Whether a repository-relative path is a task: Markdown in the backlog or a folder under it,
/// neither hidden nor a README.
pub fn is_task_path(path: &str) -> bool {
    let Some(inside) = in_backlog(path) else { return false };
    let is_visible = inside.split('/').all(|part| !part.is_empty() && !part.starts_with('.'));
    let stem = markdown_stem(file_name(inside));
    is_visible && stem.is_some_and(|stem| !stem.eq_ignore_ascii_case("readme"))
}

/// Whether a repository-relative path is in the backlog or the done folder.
pub fn is_in_task_folder(path: &Path) -> bool {
    path.starts_with(BACKLOG_DIR) || path.starts_with(DONE_DIR)
}

/// Where a task file goes once its task is done. It keeps its subfolder.
pub fn done_path(path: &str) -> String {
    format!("{DONE_DIR}/{}", in_backlog(path).unwrap_or_else(|| file_name(path)))
}

/// The task's name, safe for a branch and a shell: at most 64 of `a-z`, `0-9`, `-` and `_`.
pub fn task_name(path: &str) -> String {
    let stem = &subject(path);
    let ascii = deunicode::deunicode_with_tofu(stem, "-").to_ascii_lowercase();
    let words = ascii.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if (1..=MAX_NAME_CHARS).contains(&name.len()) {
        return name;
    }
    // A hash of the stem keeps names distinct when they were truncated or became empty.
    let suffix = format!("-{:08x}", fnv1a(stem));
    let start = name.get(..MAX_NAME_CHARS - suffix.len()).unwrap_or("task");
    format!("{}{suffix}", start.trim_end_matches('-'))
}

/// Task names are stored, so the hash must be stable across releases. The standard hasher is not.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// The file's stem, or its folder's name if the stem is generic, as in `add-export/tasks.md`.
pub(crate) fn subject(path: &str) -> String {
    let stem = stem(path);
    let inside = [BACKLOG_DIR, DONE_DIR].iter().find_map(|dir| path.split_once(&format!("{dir}/")));
    let is_among = |stems: &[&str]| stems.iter().any(|known| stem.eq_ignore_ascii_case(known));
    match inside.and_then(|(_, inside)| inside.rsplit('/').nth(1)) {
        Some(folder) if is_among(WHOLE_TASK_STEMS) => folder.to_owned(),
        Some(folder) if is_among(PART_STEMS) => format!("{folder}-{stem}"),
        _ => stem.to_owned(),
    }
}

fn stem(path: &str) -> &str {
    let name = file_name(path);
    markdown_stem(name).unwrap_or(name)
}

fn in_backlog(path: &str) -> Option<&str> {
    path.strip_prefix(BACKLOG_DIR)?.strip_prefix('/')
}

/// The part of a path after its last slash.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn markdown_stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    ["md", "markdown"].iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}

/// The path with forward slashes and without `.` or `..`; `None` if it leaves the repository.
pub(crate) fn repo_relative(path: &str) -> Option<String> {
    let path = path.replace('\\', "/");
    if path.starts_with('/') || path.starts_with("~/") || path.get(1..3) == Some(":/") {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Undoes Markdown's escapes, as in `pkg/\_\_init\_\_.py`. In a path with no forward slash, a
/// backslash is Windows' separator.
pub(crate) fn unescaped(path: &str) -> String {
    let marks = ["_", "*", "(", ")", "[", "]"].into_iter().filter(|_| path.contains('/'));
    marks.fold(path.to_owned(), |path, mark| path.replace(&format!("\\{mark}"), mark))
}

/// Whether a word in a sentence is probably a path.
pub(crate) fn looks_like_path(word: &str) -> bool {
    let is_prose = ["n/a", "and/or", "e.g", "i.e", "/"].contains(&word.to_lowercase().as_str());
    let is_build_file = word.starts_with(char::is_uppercase) && word.ends_with("file");
    let is_path = word.contains(['/', '\\']) || has_extension(word) || is_build_file;
    is_path && !is_prose && !word.contains("://")
}

pub(crate) fn has_extension(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(_, extension)| {
        extension.starts_with(|c: char| c.is_ascii_alphabetic())
            && extension.chars().all(|c| c.is_ascii_alphanumeric())
    })
}
