//! Chooses the files to read: those that change often, and whose functions no test names.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use hedgerow_detectors::SourceFilter;
use hedgerow_detectors::builtin::MAX_FILE_BYTES;
use hedgerow_domain::plural;
use hedgerow_formats::{file_name, in_list, pattern};
use hedgerow_project::name_list;
use hedgerow_syntax::{Language, is_test_path};

use super::claim::is_document;
use crate::fingerprint;
use crate::workarounds::snapshot::{ParsedFile, TextSnapshot};

const MAX_FILES: usize = 5;
/// The first file may be larger.
const MAX_BYTES: usize = 80_000;
/// Only the most often changed files are parsed.
const MAX_PARSED: usize = 200;
const BUILD_SCRIPTS: &str = "setup.py noxfile.py conf.py versioneer.py _version.py";

/// A file for the model to read.
pub(super) struct Target<'a> {
    pub path: &'a str,
    changes: u32,
    functions: BTreeSet<&'a str>,
    /// The functions that no test names.
    untested: Vec<&'a str>,
}

/// The project's own code, without its tests, examples and build scripts.
pub(super) fn source_paths(files: &TextSnapshot) -> Vec<String> {
    let filter = SourceFilter::new(&[]);
    let sources = files.texts().filter(|(path, text)| {
        filter.includes(Path::new(path))
            && files.is_own(path)
            && text.len() <= MAX_FILE_BYTES
            && !in_list(BUILD_SCRIPTS, file_name(path))
            && !pattern!(r"\.(pyi|d\.ts)$").is_match(path)
    });
    sources.map(|it| it.0.to_owned()).collect()
}

/// Changes with the file's text.
pub(super) fn version_of(files: &TextSnapshot, path: &str) -> String {
    fingerprint(&[files.text(path)])
}

/// The best first. `read` has the version of each file that a model has read.
pub(super) fn choose<'a>(
    files: &'a TextSnapshot,
    sources: &'a [String],
    churn: &HashMap<PathBuf, u32>,
    read: &BTreeMap<String, String>,
) -> Vec<Target<'a>> {
    let changes = |path: &str| churn.get(Path::new(path)).copied().unwrap_or(0);
    let mut unread = Vec::from_iter(sources.iter().map(String::as_str));
    unread.retain(|path| read.get(*path) != Some(&version_of(files, path)));
    unread.sort_by_key(|path| std::cmp::Reverse(changes(path)));
    let named: HashSet<_> =
        files.texts().flat_map(|(path, text)| words(test_code(path, text))).collect();
    let targets = unread.into_iter().take(MAX_PARSED).filter_map(|path| {
        let functions = functions_of(path, files.text(path));
        let untested = functions.iter().copied().filter(|it| !named.contains(it)).collect();
        (!functions.is_empty()).then(|| Target {
            path,
            changes: changes(path),
            functions,
            untested,
        })
    });
    let mut targets = Vec::from_iter(targets);
    targets.sort_by(|one, other| other.score().total_cmp(&one.score()));
    let mut bytes = 0;
    targets.retain(|target| {
        let size = files.text(target.path).len();
        let fits = bytes == 0 || bytes + size <= MAX_BYTES;
        bytes += if fits { size } else { 0 };
        fits
    });
    targets.truncate(MAX_FILES);
    targets
}

impl Target<'_> {
    fn score(&self) -> f64 {
        let functions = self.functions.len() as f64;
        let untested = self.untested.len() as f64 / functions;
        (2.0 + f64::from(self.changes)).log2() * (0.5 + untested) * (2.0 + functions).log2()
    }

    /// An item of the list in the model's first message.
    pub fn description(&self, files: &TextSnapshot) -> String {
        let size = plural(files.text(self.path).lines().count(), "line");
        let (path, changes) = (name_list([self.path], 1), plural(self.changes, "recent commit"));
        let mut text = format!("- {path}: {size}, changed by {changes}.");
        let documents = files.texts().filter(|it| is_document(it.0) && !is_test_path(it.0));
        let tests = files.texts().map(|(path, text)| (path, test_code(path, text)));
        for (label, names) in [
            ("No test names", self.untested.clone()),
            ("Its tests may be in", self.most_mentions(tests)),
            ("It may be documented in", self.most_mentions(documents)),
        ] {
            if !names.is_empty() {
                text += &format!("\n  {label} {}.", name_list(names, 20));
            }
        }
        text
    }

    /// The two files that name the most of its functions.
    fn most_mentions<'t>(&self, texts: impl Iterator<Item = (&'t str, &'t str)>) -> Vec<&'t str> {
        let counted = texts.map(|(path, text)| {
            let named: HashSet<_> = words(text).filter(|it| self.functions.contains(it)).collect();
            (std::cmp::Reverse(named.len()), path)
        });
        let ranked = BTreeSet::from_iter(counted.filter(|it| it.0.0 > 0));
        ranked.into_iter().take(2).map(|it| it.1).collect()
    }
}

fn functions_of<'a>(path: &'a str, text: &'a str) -> BTreeSet<&'a str> {
    let Some(file) = ParsedFile::new(path, text) else { return BTreeSet::new() };
    let end = text.len() - test_code(path, text).len();
    let kinds = "function_definition function_item function_declaration method_declaration method_definition";
    let functions = file.nodes().filter(|it| in_list(kinds, it.kind()) && it.start_byte() < end);
    // A test reaches Python's special methods without their names.
    functions.map(|it| file.field(it, "name")).filter(|it| !it.starts_with("__")).collect()
}

/// All of a file of tests, or the module of tests that ends a Rust file.
fn test_code<'a>(path: &str, text: &'a str) -> &'a str {
    match Language::of(path) {
        Some(_) if is_test_path(path) => text,
        Some(Language::Rust) => {
            let module = pattern!(r"(?m)^#\[cfg\(test\)\]\s*mod \w+ \{").find(text);
            module.map_or("", |it| &text[it.start()..])
        }
        _ => "",
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}
