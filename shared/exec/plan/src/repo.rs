//! Cached access to the repository's files, and helpers for paths within it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use crate::{InstalledToolchains, ROOT, RepoFiles};

/// Bounds the work that scripts which call each other can cause.
const MAX_COMMANDS: usize = 50_000;

pub(crate) struct RepoTree<'a> {
    pub machine: &'a InstalledToolchains,
    files: &'a dyn RepoFiles,
    paths: BTreeSet<&'a str>,
    texts: RefCell<BTreeMap<String, Rc<str>>>,
    values: RefCell<BTreeMap<String, Rc<Value>>>,
    commands: Cell<usize>,
}

impl<'a> RepoTree<'a> {
    pub fn new(files: &'a dyn RepoFiles, machine: &'a InstalledToolchains) -> Self {
        Self {
            machine,
            files,
            paths: files.paths().iter().map(String::as_str).collect(),
            texts: RefCell::default(),
            values: RefCell::default(),
            commands: Cell::new(0),
        }
    }

    pub fn has(&self, dir: &str, name: &str) -> bool {
        self.paths.contains(join(dir, name).as_str())
    }

    /// The first of the space-separated names that exists in `dir`.
    pub fn first<'n>(&self, dir: &str, names: &'n str) -> Option<&'n str> {
        names.split_whitespace().find(|name| self.has(dir, name))
    }

    pub fn is_dir(&self, dir: &str) -> bool {
        dir == ROOT || self.below(dir).next().is_some()
    }

    /// The files in and below `dir`, named from it.
    pub fn below(&self, dir: &str) -> impl Iterator<Item = &'a str> + use<'_, 'a> {
        let prefix = if dir == ROOT { String::new() } else { format!("{dir}/") };
        let from = (std::ops::Bound::Included(prefix.as_str()), std::ops::Bound::Unbounded);
        let paths = self.paths.range::<str, _>(from);
        paths.map_while(move |path| path.strip_prefix(prefix.as_str()))
    }

    /// The closest folder, from `dir` upwards, that has one of the names.
    pub fn nearest(&self, dir: &str, names: &str) -> Option<String> {
        ancestors(dir).find(|dir| self.first(dir, names).is_some()).map(str::to_owned)
    }

    /// A file's text, or an empty string if it cannot be read.
    pub fn text(&self, dir: &str, name: &str) -> Rc<str> {
        let path = join(dir, name);
        if !self.paths.contains(path.as_str()) {
            return "".into();
        }
        let mut texts = self.texts.borrow_mut();
        let text = texts.entry(path).or_insert_with_key(|path| {
            let text = self.files.read(path).unwrap_or_default();
            text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into()
        });
        Rc::clone(text)
    }

    /// A JSON or TOML file, or null if it is missing or invalid. Its own tool reports the error.
    pub fn data(&self, dir: &str, name: &str) -> Rc<Value> {
        let mut values = self.values.borrow_mut();
        let value = values.entry(join(dir, name)).or_insert_with(|| {
            let text = self.text(dir, name);
            Rc::new(if name.ends_with(".json") {
                serde_json::from_str(&text).unwrap_or_default()
            } else {
                toml::from_str(&text).unwrap_or_default()
            })
        });
        Rc::clone(value)
    }

    /// An INI file as Python's tools read it: sections, then keys.
    pub fn ini(&self, dir: &str, name: &str) -> Ini {
        parse_ini(&self.text(dir, name))
    }

    /// Resets the command limit, so that manifests are read even if CI files used it up.
    pub fn restart_count(&self) {
        self.commands.set(0);
    }

    /// Counts one command against the limit, and says whether it may still be read.
    pub fn count_command(&self) -> bool {
        self.commands.set(self.commands.get() + 1);
        self.commands.get() <= MAX_COMMANDS
    }
}

pub(crate) use hedgerow_formats::Ini;

/// Empty if the text is broken.
pub(crate) fn parse_ini(text: &str) -> Ini {
    hedgerow_formats::parse_ini(text).unwrap_or_default()
}

/// The strings of a list, or a lone string.
pub(crate) fn strings(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Resolves `path` against `dir`. The result is relative to the root, unless it `is_outside`.
pub fn join(dir: &str, path: &str) -> String {
    let (dir, path) = match path.strip_prefix("$GITHUB_WORKSPACE") {
        Some(rest) => (ROOT, rest),
        None if path.starts_with(['/', '$', '~']) => return path.to_owned(),
        None if is_outside(dir) => return format!("{dir}/{path}"),
        None => (dir, path),
    };
    let mut names = Vec::new();
    for name in dir.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    if names.is_empty() { ROOT.to_owned() } else { names.join("/") }
}

pub fn is_outside(path: &str) -> bool {
    path.starts_with(['/', '~']) || path.contains('$') || path.split('/').next() == Some("..")
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(ROOT, |(dir, _)| dir)
}

/// `dir` itself first, and the root last.
pub fn ancestors(dir: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(dir), |dir| (*dir != ROOT).then(|| parent(dir)))
}

pub fn is_within(path: &str, dir: &str) -> bool {
    ancestors(path).any(|ancestor| ancestor == dir)
}
