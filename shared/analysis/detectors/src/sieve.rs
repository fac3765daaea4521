//! Chooses the files that detectors read, in the same way for a commit as for a checkout.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::builtin::is_product_code;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::files;
use crate::{DetectorError, plain_file};

const FOREIGN_ATTRIBUTES: [&str; 2] = ["linguist-generated", "linguist-vendored"];

/// The patterns of what to leave out, by the folder that they are for.
pub struct SourceFilter(HashMap<PathBuf, Gitignore>);

impl SourceFilter {
    /// The names of the files in which a project says what is not its own work.
    pub const RULES: [&'static str; 3] = [".gitignore", ".gitattributes", ".gitmodules"];

    /// From each such file's path and bytes.
    pub fn new(rules: &[(PathBuf, Vec<u8>)]) -> Self {
        let mut builders = HashMap::new();
        for (path, bytes) in rules {
            let folder = path.parent().unwrap_or(path).to_owned();
            let builder = builders.entry(folder).or_insert_with(|| GitignoreBuilder::new("."));
            let text = String::from_utf8_lossy(bytes);
            let lines = text.trim_start_matches('\u{feff}').lines();
            for pattern in lines.filter_map(|line| pattern_in(path, line)) {
                // Git too passes over a pattern that makes no sense.
                let _ = builder.add_line(None, &pattern);
            }
        }
        let built =
            builders.into_iter().filter_map(|(folder, it)| Some((folder, it.build().ok()?)));
        Self(built.collect())
    }

    /// From the rules in a checkout that bear on `paths`, which are named from `dir`.
    pub(crate) fn of_checkout<'a>(
        dir: &Path,
        paths: impl Iterator<Item = &'a Path>,
    ) -> Result<Self, DetectorError> {
        let folders: BTreeSet<_> = paths.flat_map(|path| path.ancestors().skip(1)).collect();
        let mut rules = Vec::new();
        for path in folders.iter().flat_map(|folder| Self::RULES.map(|name| folder.join(name))) {
            rules.extend(plain_file(dir, &path)?.map(|bytes| (path, bytes)));
        }
        Ok(Self::new(&rules))
    }

    pub fn includes(&self, path: &Path) -> bool {
        is_product_code(path) && files::is_own(path) && !self.ignores(path)
    }

    /// The nearest folder with an opinion decides.
    pub(crate) fn ignores(&self, path: &Path) -> bool {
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
