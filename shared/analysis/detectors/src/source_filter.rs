//! Chooses the files that detectors read, in the same way for a commit as for a checkout.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::builtin::is_product_code;
use crate::files::read_regular_file;
use crate::{Result, files};

const FOREIGN_ATTRIBUTES: [&str; 2] = ["linguist-generated", "linguist-vendored"];

/// Excludes ignored, vendored, generated and submodule files, by each folder's patterns.
pub struct SourceFilter(HashMap<PathBuf, Gitignore>);

impl SourceFilter {
    /// The names of the files that those patterns come from.
    pub const RULES: [&'static str; 3] = [".gitignore", ".gitattributes", ".gitmodules"];

    /// Builds it from the path and bytes of each such file.
    pub fn new(rules: &[(PathBuf, Vec<u8>)]) -> Self {
        let mut builders = HashMap::new();
        for (path, bytes) in rules {
            let folder = path.parent().unwrap_or(path).to_owned();
            let builder = builders.entry(folder).or_insert_with(|| GitignoreBuilder::new("."));
            let text = String::from_utf8_lossy(bytes);
            let lines = text.trim_start_matches('\u{feff}').lines();
            for pattern in lines.filter_map(|line| pattern_in(path, line)) {
                // Git also ignores an invalid pattern.
                let _ = builder.add_line(None, &pattern);
            }
        }
        let built =
            builders.into_iter().filter_map(|(folder, it)| Some((folder, it.build().ok()?)));
        Self(built.collect())
    }

    /// Reads the patterns in a checkout that apply to `paths`, which are relative to `dir`.
    pub(crate) fn of_checkout<'a>(
        dir: &Path,
        paths: impl Iterator<Item = &'a Path>,
    ) -> Result<Self> {
        let folders: BTreeSet<_> = paths.flat_map(|path| path.ancestors().skip(1)).collect();
        let mut rules = Vec::new();
        for path in folders.iter().flat_map(|folder| Self::RULES.map(|name| folder.join(name))) {
            rules.extend(read_regular_file(dir, &path)?.map(|bytes| (path, bytes)));
        }
        Ok(Self::new(&rules))
    }

    pub fn includes(&self, path: &Path) -> bool {
        is_product_code(path) && files::is_own(path) && !self.ignores(path)
    }

    /// The nearest folder with a matching pattern decides.
    pub fn ignores(&self, path: &Path) -> bool {
        let verdict = |folder: &Path| {
            let patterns = self.0.get(folder)?;
            let found =
                patterns.matched_path_or_any_parents(path.strip_prefix(folder).ok()?, false);
            (!found.is_none()).then(|| found.is_ignore())
        };
        path.ancestors().skip(1).find_map(verdict).unwrap_or(false)
    }
}

fn pattern_in(file: &Path, line: &str) -> Option<String> {
    if file.ends_with(".gitignore") {
        return Some(line.to_owned());
    }
    if file.ends_with(".gitmodules") {
        let (key, path) = line.split_once('=')?;
        return (key.trim() == "path").then(|| format!("/{}/", path.trim()));
    }
    let mut words = line.split_whitespace();
    let pattern = words.next()?;
    words.find_map(|word| {
        let name = word.trim_start_matches('-').split('=').next()?;
        let negation = if word.starts_with('-') || word.ends_with("=false") { "!" } else { "" };
        FOREIGN_ATTRIBUTES.contains(&name).then(|| format!("{negation}{pattern}"))
    })
}
