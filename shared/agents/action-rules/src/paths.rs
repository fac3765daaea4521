//! Classifies a path as inside the repository, in a scratch folder, or outside.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hedgerow_formats::{BACKLOG_DIR, DONE_DIR};

use crate::text::{ANY_DEPTH, in_table, is_known, is_marker, is_pattern, matches};

const SCRATCH: [&str; 4] = ["/tmp", "/var/tmp", "/private/tmp", "/dev/shm"];
const STREAMS: &str = "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/full \
    /dev/random /dev/urandom /dev/fd/* /proc/self/fd/*";
/// Files that are assumed to exist when deciding whether a folder or glob covers a protected path.
const WELL_KNOWN_FILES: [&str; 3] = [".git/config", "hedgerow.toml", ".github/workflows/ci.yml"];
/// The most entries on disk that a pattern is tried on.
const MAX_ENTRIES: usize = 256;
const MAX_LINKS: usize = 8;

/// Says whether a path, relative to the repository's root, is one that an agent may not change.
pub type IsProtected = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// Where a path leads. Its components may be globs, or partly unknown.
#[derive(PartialEq)]
pub(crate) enum PathLocation {
    /// Relative to the repository's root.
    Inside(Vec<String>),
    Scratch(Vec<String>),
    /// A whole scratch folder such as `/tmp`, or everything in it.
    AllScratch,
    /// A device such as `/dev/null` or `/dev/stdout`.
    Stream,
    Outside(Vec<String>),
    /// The path's start is known only at run time. These are the components after it.
    Unknown(Vec<String>),
}

#[derive(Clone)]
pub(crate) struct PathLocator {
    pub root: String,
    /// The root as given, and with its links followed.
    roots: [Vec<String>; 2],
    scratch: Vec<Vec<String>>,
    is_protected: IsProtected,
    well_known: Vec<Vec<String>>,
}

impl PathLocator {
    pub fn new(root: PathBuf, is_protected: IsProtected) -> Self {
        let given = std::path::absolute(&root).unwrap_or(root);
        let real = fs::canonicalize(&given).unwrap_or_else(|_| given.clone());
        let of = |path: &Path| names(&path.to_string_lossy());
        let mut scratch = SCRATCH.map(names).to_vec();
        scratch.extend(Some(of(&std::env::temp_dir())).filter(|names| !names.is_empty()));
        let tasks = [BACKLOG_DIR, DONE_DIR].map(|folder| format!("{folder}/task.md"));
        let well_known = WELL_KNOWN_FILES.into_iter().chain(tasks.iter().map(String::as_str));
        let well_known =
            well_known.filter(|path| is_protected(Path::new(path))).map(names).collect();
        let roots = [of(&real), of(&given)];
        Self { root: real.to_string_lossy().into(), roots, scratch, is_protected, well_known }
    }

    /// `path` is absolute, unless its start is unknown. Links are not followed.
    pub fn locate(&self, path: &str) -> PathLocation {
        if path.starts_with(is_marker) {
            return PathLocation::Unknown(names(path).split_off(1));
        }
        let (mut walked, mut was_inside) = (Vec::new(), false);
        for name in path.split('/') {
            step(&mut walked, name);
            was_inside |= self.roots.contains(&walked);
        }
        if let Some(inside) = self.roots.iter().find_map(|root| walked.strip_prefix(&root[..])) {
            return PathLocation::Inside(inside.to_vec());
        }
        if in_table(STREAMS, &format!("/{}", walked.join("/"))) {
            return PathLocation::Stream;
        }
        // The repository may be inside a scratch folder. Its siblings do not count as scratch.
        let scratch = self.scratch.iter().rfind(|scratch| walked.starts_with(scratch));
        let Some(scratch) = scratch.filter(|_| !was_inside) else {
            return PathLocation::Outside(walked);
        };
        let depth = scratch.len();
        let beside = |name: &str| {
            let mut roots = self.roots.iter().filter(|root| root.starts_with(scratch));
            roots.any(|root| root.get(depth).is_some_and(|own| matches(name, own)))
        };
        match &walked[depth..] {
            [] => PathLocation::AllScratch,
            [all] | [_, all] if all == "*" && is_everything(&walked[depth]) => {
                PathLocation::AllScratch
            }
            [name, ..] if beside(name) => PathLocation::Outside(walked),
            _ => PathLocation::Scratch(walked),
        }
    }

    /// The same path with the links that are on disk followed, if there are any.
    pub fn through_links(&self, path: &str, follow_last: bool) -> Option<String> {
        let mut followed = None;
        for _ in 0..MAX_LINKS {
            match follow_first_link(followed.as_deref().unwrap_or(path), follow_last, &self.root) {
                Some(next) => followed = Some(next),
                None => break,
            }
        }
        followed
    }

    /// Whether this path, or something that the pattern matches, is protected.
    pub fn is_protected(&self, inside: &[String]) -> bool {
        let asked = |names: &[String]| (self.is_protected)(&names.iter().collect::<PathBuf>());
        if inside.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            return true;
        }
        if inside.is_empty() || asked(inside) {
            return !inside.is_empty();
        }
        inside.iter().any(|name| is_pattern(name))
            && self.expand(inside).iter().any(|path| asked(path))
    }

    /// The paths that a glob matches, on disk or among the well-known files.
    fn expand(&self, pattern: &[String]) -> Vec<Vec<String>> {
        let mut paths = vec![Vec::new()];
        let mut budget = MAX_ENTRIES;
        for (at, part) in pattern.iter().enumerate() {
            let mut deeper = Vec::new();
            for path in &paths {
                let expected =
                    self.well_known.iter().filter(|known_file| known_file.starts_with(path));
                let mut names: Vec<_> =
                    expected.filter_map(|names| names.get(at).cloned()).collect();
                let folder = Path::new(&self.root).join(path.join("/"));
                if is_pattern(part) {
                    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(budget);
                    names.extend(entries.map(|entry| entry.file_name().to_string_lossy().into()));
                    budget = budget.saturating_sub(names.len());
                } else if folder.join(part).exists() {
                    names.push(part.clone());
                }
                names.retain(|name| expands_to(part, name));
                deeper.extend(names.into_iter().map(|name| [&path[..], &[name]].concat()));
            }
            paths = deeper;
        }
        paths
    }

    /// Whether this folder contains a protected file, or this search would find one.
    pub fn holds_protected(&self, inside: &[String]) -> bool {
        let (start, sought) = match inside.iter().position(|name| name == ANY_DEPTH) {
            Some(at) => (&inside[..at], inside.get(at + 1)),
            None => (inside, None),
        };
        self.well_known.iter().any(|known_file| {
            start.len() <= known_file.len()
                && start.iter().zip(known_file).all(|(pattern, name)| expands_to(pattern, name))
                && sought.is_none_or(|sought| {
                    known_file[start.len()..].iter().any(|name| matches(sought, name))
                })
        })
    }
}

fn is_everything(name: &str) -> bool {
    name == "*" || name == ANY_DEPTH
}

/// As in the shell, a glob matches a leading dot only if it has one.
fn expands_to(pattern: &str, name: &str) -> bool {
    (pattern.starts_with('.') || !name.starts_with('.')) && matches(pattern, name)
}

fn step(walked: &mut Vec<String>, name: &str) {
    match name {
        "" | "." => {}
        ".." => drop(walked.pop()),
        name => walked.push(name.into()),
    }
}

fn names(path: &str) -> Vec<String> {
    path.split('/').filter(|name| !matches!(*name, "" | ".")).map(String::from).collect()
}

/// Follows only links under the root. System links such as `/dev/stdout` are judged by name.
fn follow_first_link(path: &str, follow_last: bool, root: &str) -> Option<String> {
    let below = path.strip_prefix(root)?;
    let ends = below.match_indices('/').map(|(at, _)| root.len() + at).skip(1);
    for end in ends.chain(follow_last.then_some(path.len())) {
        let (link, rest) = path.split_at(end);
        if !is_known(link) || !fs::symlink_metadata(link).ok()?.is_symlink() {
            continue;
        }
        let target = Path::new(link).parent()?.join(fs::read_link(link).ok()?);
        return Some(format!("{}{rest}", target.display()));
    }
    None
}
