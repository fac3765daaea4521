//! Finds a repository's sets of dependencies, and fills them in from their files.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hedgerow_formats::{decode, file_name, in_list, pattern};
use hedgerow_plan::RepoFiles;
use hedgerow_plan::repo_paths::{is_own, parent};
use hedgerow_project::{is_build_product, read_in_checkout};

use crate::ecosystems::ECOSYSTEMS;
use crate::spans::SpannedNode;
use crate::{DependencySet, LockedPackage, PackageSource, RepoDependencies, UnreadableFile};

/// Of one ecosystem. Reading a file from a commit starts a process.
const MAX_SETS: usize = 200;
const MAX_FILES: usize = 500_000;

/// Leaves out hidden folders, vendored code and fixtures.
pub fn read_dependencies(files: &dyn RepoFiles) -> RepoDependencies {
    let (repo, mut found) = (ManifestReader::new(files), RepoDependencies::default());
    for ecosystem in ECOSYSTEMS {
        for set in ecosystem.rules().find(&repo).into_iter().take(MAX_SETS) {
            match set.and_then(|set| set.filled(&repo)) {
                Ok(set) => found.sets.push(set),
                Err(problem) => found.unreadable.push(problem),
            }
        }
    }
    found.unreadable.dedup();
    found
}

/// Reads a working tree, including files that git ignores. It blocks, and follows no link.
pub fn dependencies_of_checkout(dir: &Path) -> RepoDependencies {
    let (mut paths, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop().filter(|_| paths.len() < MAX_FILES) {
        for entry in std::fs::read_dir(dir.join(&folder)).into_iter().flatten().flatten() {
            let path = format!("{folder}{}", entry.file_name().to_string_lossy());
            let is_searched = is_own(&path) || in_list(".cargo vendor", file_name(&path));
            match entry.file_type() {
                Ok(kind) if kind.is_file() => paths.push(path),
                Ok(kind) if kind.is_dir() && is_searched && !is_build_product(Path::new(&path)) => {
                    folders.push(path + "/");
                }
                _ => {}
            }
        }
    }
    read_dependencies(&WorkingFiles::new(dir, paths))
}

/// The packages in a lock file. `None` if the name is not a lock file's, or the text is broken.
pub fn locked_in(path: &str, text: &str) -> Option<Vec<LockedPackage>> {
    let rules = ECOSYSTEMS.map(|it| it.rules());
    let rules = rules.iter().find(|it| in_list(it.lock_names(), file_name(path)))?;
    let locked = rules.locked(path, text).ok()?.into_iter();
    Some(locked.map(|it| LockedPackage { file: path.to_owned(), ..it }).collect())
}

impl DependencySet {
    /// The same set, with the dependencies that its files in a working tree now have.
    pub(crate) fn read_again(&self, dir: &Path) -> Result<Self, UnreadableFile> {
        self.clone().filled(&ManifestReader::new(&WorkingFiles::new(dir, self.files())))
    }

    fn filled(mut self, repo: &ManifestReader) -> Result<Self, UnreadableFile> {
        let (ecosystem, rules) = (self.ecosystem(), self.ecosystem().rules());
        (self.declared, self.locked) = (Vec::new(), Vec::new());
        for file in &self.manifests {
            let declared = rules.declared(file, &repo.text(file)?);
            self.declared.extend(declared.map_err(|it| UnreadableFile::new(file, it))?);
        }
        for declared in &mut self.declared {
            if self.own_packages.contains(&declared.name) && declared.source.is_registry() {
                declared.source = PackageSource::Path(self.dir.clone());
            }
        }
        rules.complete(&mut self, repo);
        let pins = self.declared.iter().filter_map(|it| {
            let locked = LockedPackage::new(&it.name, it.pin(ecosystem)?, it.source.clone());
            Some(LockedPackage {
                file: it.file.clone(),
                is_direct: it.group != "indirect",
                ..locked
            })
        });
        let mut locked = Vec::from_iter(pins);
        if let Some(file) = self.lock_file.as_ref().filter(|it| file_name(it) != "go.sum") {
            let found = rules.locked(file, &repo.text(file)?);
            locked = found.map_err(|it| UnreadableFile::new(file, it))?;
            for package in &mut locked {
                package.file.clone_from(file);
                package.is_direct = self.declarations(&package.name).any(|it| {
                    it.role != crate::DependencyRole::Constraint
                        && ecosystem.allows(&it.requirement, &package.version) != Some(false)
                });
            }
        }
        locked.retain(|it| {
            !(matches!(it.source, PackageSource::Path(_)) && self.own_packages.contains(&it.name))
        });
        locked.sort();
        locked.dedup();
        Ok(Self { locked, ..self })
    }
}

/// Reads each of a repository's files at most once.
pub(crate) struct ManifestReader<'a> {
    files: &'a dyn RepoFiles,
    texts: RefCell<BTreeMap<String, Option<Rc<str>>>>,
}

impl<'a> ManifestReader<'a> {
    fn new(files: &'a dyn RepoFiles) -> Self {
        Self { files, texts: RefCell::default() }
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.paths().binary_search_by(|it| it.as_str().cmp(path)).is_ok()
    }

    pub fn has_folder(&self, path: &str) -> bool {
        self.files
            .paths()
            .iter()
            .any(|it| it.strip_prefix(path).is_some_and(|it| it.starts_with('/')))
    }

    pub fn own_paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_test_input = pattern!(concat!(
            r"(^|/)(tests?|__tests__|spec|e2e)/(.*/)?",
            r"(\w*_)?(examples?|samples?|data|resources|cases|inputs?|files|projects)/"
        ));
        let paths = self.files.paths().iter().map(String::as_str);
        paths.filter(move |it| is_own(it) && !is_test_input.is_match(it))
    }

    /// The folders that have a file with one of these names, outer ones first.
    pub fn folders_with(&self, names: &str) -> Vec<&'a str> {
        let files = self.own_paths().filter(|it| in_list(names, file_name(it)));
        let mut folders = Vec::from_iter(files.map(parent));
        folders.sort_by_key(|it| (*it != hedgerow_plan::ROOT, it.matches('/').count(), *it));
        folders.dedup();
        folders
    }

    pub fn text(&self, path: &str) -> Result<Rc<str>, UnreadableFile> {
        let mut texts = self.texts.borrow_mut();
        let text = texts.entry(path.to_owned()).or_insert_with(|| {
            let text = self.has(path).then(|| self.files.read(path))??;
            Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into())
        });
        text.clone()
            .ok_or_else(|| UnreadableFile::new(path, "it is missing, too large or not text"))
    }

    /// A JSON or TOML file. One that does not exist is empty.
    pub fn document(&self, path: &str) -> Result<SpannedNode, UnreadableFile> {
        let parsed = match self.has(path) {
            false => SpannedNode::toml(""),
            true if path.ends_with(".json") => SpannedNode::json(&self.text(path)?),
            true => SpannedNode::toml(&self.text(path)?),
        };
        parsed.map_err(|reason| UnreadableFile::new(path, reason))
    }
}

struct WorkingFiles {
    dir: PathBuf,
    paths: Vec<String>,
}

impl WorkingFiles {
    fn new(dir: &Path, mut paths: Vec<String>) -> Self {
        paths.sort();
        Self { dir: dir.to_owned(), paths }
    }
}

impl RepoFiles for WorkingFiles {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<String> {
        decode(&read_in_checkout(&self.dir, path)?).ok()
    }
}
