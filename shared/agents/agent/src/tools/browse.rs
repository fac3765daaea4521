//! `search` and `list_files`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::Glob;
use hedgerow_action_rules::may_hold_credentials;
use hedgerow_formats::{one_line, shorten};
use ignore::WalkBuilder;
use regex::Regex;
use serde::Deserialize;

use super::editable_file::{MAX_FILE_BYTES, load_text};
use super::workspace::ToolPath;
use super::{MAX_QUOTED_CHARS, MAX_RESULT_BYTES, ToolOutcome, ToolWorkspace};

const MAX_MATCHES: usize = 100;
/// Up to this many matches get context without asking.
const FEW_MATCHES: usize = 15;
const USUAL_CONTEXT_LINES: usize = 3;
const MAX_CONTEXT_LINES: usize = 100;
const MORE_MATCHES: &str = "[There are more. Narrow the pattern, path or glob.]";
const MAX_LISTED: usize = 300;
/// How much of a long line is shown on each side of a match's start.
const CONTEXT_BYTES: usize = 160;

#[derive(Debug, Deserialize)]
pub(crate) struct SearchFiles {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    context: Option<usize>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ListFiles {
    path: Option<String>,
    glob: Option<String>,
}

impl SearchFiles {
    pub(super) fn run(&self, workspace: &ToolWorkspace) -> ToolOutcome {
        if let Some(context) = if workspace.is_first_edition { Some(0) } else { self.context } {
            return self.search(workspace, context.min(MAX_CONTEXT_LINES), MAX_MATCHES);
        }
        match self.search(workspace, USUAL_CONTEXT_LINES, FEW_MATCHES)? {
            shown if shown.ends_with(MORE_MATCHES) => self.search(workspace, 0, MAX_MATCHES),
            shown => Ok(shown),
        }
    }

    fn search(&self, workspace: &ToolWorkspace, context: usize, limit: usize) -> ToolOutcome {
        let pattern = Regex::new(&self.pattern).map_err(|error| {
            let cause =
                one_line(error.to_string().lines().last().unwrap_or_default(), MAX_QUOTED_CHARS);
            format!("Not a regular expression ({cause}). Put \\ before characters such as ( and [.")
        })?;
        let place = workspace.readable(self.path.as_deref().unwrap_or("."))?;
        let (mut shown, mut matches, mut too_large, mut withheld) = (String::new(), 0, 0, 0);
        for file in files(&place, self.glob.as_deref())? {
            // Skip links: they may leave the workspace, and a target inside it is searched anyway.
            match file.symlink_metadata() {
                Ok(metadata) if metadata.len() > MAX_FILE_BYTES => too_large += 1,
                Ok(metadata) if metadata.is_file() => {}
                _ => continue,
            }
            if may_hold_credentials(relative(&file, &place.root)) {
                withheld += 1;
                continue;
            }
            let name = relative(&file, &place.root).to_string_lossy();
            let Ok(document) = load_text(&file, &name) else { continue };
            let masked = workspace.secrets.mask(&document.text);
            // A search for `ghp_` has to find the lines that hold such a token.
            let is_aligned = masked.lines().count() == document.text.lines().count();
            let original = if is_aligned { &document.text } else { &*masked };
            let lines = Vec::from_iter(masked.lines());
            let found = lines.iter().zip(original.lines()).enumerate();
            let found = found.filter_map(|(at, (line, original))| {
                let in_secret = || (*line != original).then(|| pattern.find(original)).flatten();
                Some((at, pattern.find(line).or_else(in_secret)?.start()))
            });
            let (mut found, mut unshown) = (found.peekable(), 0);
            while let Some((at, column)) = found.next() {
                if matches == limit || shown.len() > MAX_RESULT_BYTES {
                    return Ok(shown + MORE_MATCHES);
                }
                let first = at.saturating_sub(context).max(unshown);
                if context > 0 && matches > 0 && (first > unshown || unshown == 0) {
                    shown += "--\n";
                }
                matches += 1;
                unshown = (at + context + 1).min(found.peek().map_or(lines.len(), |next| next.0));
                for (index, line) in (first..).zip(&lines[first..unshown]) {
                    shown += &match index == at {
                        true => format!("{name}:{}:{}\n", index + 1, around(line, column)),
                        false => format!("{}-{}\n", index + 1, shorten(line, CONTEXT_BYTES)),
                    };
                }
            }
        }
        if matches == 0 {
            shown += "No matches.\n";
        }
        if withheld > 0 {
            shown += &format!("[Files that may hold credentials, not searched: {withheld}.]\n");
        }
        if too_large > 0 {
            shown +=
                &format!("[Files over {} MiB, not searched: {too_large}.]", MAX_FILE_BYTES >> 20);
        }
        Ok(shown)
    }
}

fn around(line: &str, at: usize) -> String {
    if line.len() <= 2 * CONTEXT_BYTES {
        return line.into();
    }
    let at = at.min(line.len());
    let start = line.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES));
    let part = &line[start..line.floor_char_boundary(at + CONTEXT_BYTES)];
    format!("[from column {}] {part}…", line[..start].chars().count() + 1)
}

impl ListFiles {
    pub(super) fn run(&self, workspace: &ToolWorkspace) -> ToolOutcome {
        let place = workspace.listable(self.path.as_deref().unwrap_or("."))?;
        let files: Vec<_> = files(&place, self.glob.as_deref())?.collect();
        let name = |path: &Path| relative(path, &place.root).to_string_lossy().into_owned();
        if files.is_empty() {
            return Ok("No files.".into());
        }
        let all: String = files.iter().take(MAX_LISTED).map(|file| name(file) + "\n").collect();
        if files.len() <= MAX_LISTED && all.len() <= MAX_RESULT_BYTES {
            return Ok(all);
        }
        // Too many files to list, so show the top level with a count for each folder.
        let mut top: BTreeMap<PathBuf, usize> = BTreeMap::new();
        for file in &files {
            let first = relative(file, &place.real).iter().next().unwrap_or_default();
            *top.entry(place.real.join(first)).or_default() += 1;
        }
        let mut shown = String::new();
        for (path, count) in top.iter().take(MAX_LISTED) {
            if shown.len() < MAX_RESULT_BYTES {
                let folder =
                    if path.is_dir() { format!("/ ({count} files)") } else { String::new() };
                shown += &format!("{}{folder}\n", name(path));
            }
        }
        Ok(format!("{shown}[{} files in all. Narrow the path or glob to see more.]", files.len()))
    }
}

/// Every file that git does not ignore, as a relative and an absolute path. Links are left out.
pub(super) fn all_files(workspace: &ToolWorkspace) -> Vec<(PathBuf, PathBuf)> {
    let Ok(place) = workspace.listable(".") else { return Vec::new() };
    let files = files(&place, None).into_iter().flatten().filter(|file| !file.is_symlink());
    files.map(|file| (relative(&file, &place.root).to_owned(), file)).collect()
}

fn relative<'a>(path: &'a Path, folder: &Path) -> &'a Path {
    path.strip_prefix(folder).unwrap_or(path)
}

/// Files and links in name order, without those that the repository ignores.
fn files(place: &ToolPath, glob: Option<&str>) -> Result<impl Iterator<Item = PathBuf>, String> {
    if !place.real.exists() {
        return Err(format!("{} does not exist. Try list_files with no path.", place.name));
    }
    let glob = Glob::new(glob.filter(|glob| !glob.is_empty()).unwrap_or("**"));
    let glob = glob.map_err(|error| format!("Bad glob: {}.", error.kind()))?.compile_matcher();
    // Walk from the root, so that its ignore files apply and those above it don't.
    let (wanted, root) = (place.real.clone(), place.root.clone());
    let walk = |start: &Path| {
        let wanted = wanted.clone();
        WalkBuilder::new(start)
            .standard_filters(false)
            .git_ignore(true)
            .require_git(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                let on_the_way =
                    wanted.starts_with(entry.path()) || entry.path().starts_with(&wanted);
                on_the_way && !entry.file_name().eq_ignore_ascii_case(".git")
            })
            .build()
            .flatten()
    };
    // An ignored file or folder is shown when it is asked for by name.
    let is_ignored = !walk(&root).any(|entry| entry.path() == wanted);
    let entries = walk(if is_ignored { &wanted } else { &root });
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    Ok(files.map(ignore::DirEntry::into_path).filter(move |file| {
        let name = file.file_name().unwrap_or_default().as_ref();
        let names = [relative(file, &root), relative(file, &wanted), name];
        names.iter().any(|name| glob.is_match(name))
    }))
}
