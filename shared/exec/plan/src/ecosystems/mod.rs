//! The projects in a repository, and how each is set up and checked when nothing else says.

mod bundler;
mod cargo;
mod go;
mod jvm;
mod native;
mod node;
mod python;
mod python_needs;
mod python_tests;

use std::collections::BTreeSet;

pub(crate) use node::{is_new_yarn, manager_tool as node_manager_tool, members as node_members};
pub(crate) use python::{is_package as is_python_package, version as python_version};
pub(crate) use python_needs::pinned_requirement;

use crate::file_names::is_own;
use crate::repo::{RepoTree, ancestors, file_name, join, parent};
use crate::text::among;
use crate::{ROOT, StepEnv};

const MAX_PROJECTS: usize = 32;
const MAX_DEPTH: usize = 4;
const MANIFESTS: &str = "Cargo.toml go.mod package.json pyproject.toml setup.py setup.cfg Pipfile \
    requirements.txt pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts \
    Gemfile CMakeLists.txt Makefile";
/// A manifest in one of these is not that of a project to check.
const SIDE_FOLDERS: &str = "example examples sample samples demo demos doc docs documentation \
    website test tests testing __tests__ e2e integration bench benches benchmark benchmarks fuzz \
    fuzzing template templates playground support contrib ci buildSrc build-logic";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ecosystem {
    Cargo,
    Python,
    Go,
    Node,
    Maven,
    Gradle,
    Bundler,
    CMake,
    Make,
}

/// Its commands are shell lines, which are then read as CI's are.
#[derive(Clone, Debug)]
pub(crate) struct DetectedProject {
    pub ecosystem: Ecosystem,
    pub dir: String,
    /// Its path, which also names the unit.
    pub manifest: String,
    /// False for scripts that have no manifest.
    pub is_declared: bool,
    install: Vec<String>,
    /// With the builds that they need.
    pub tests: Vec<String>,
    pub env: StepEnv,
    /// A file, and the command that runs the tests as that file says.
    pub runner: Option<(String, String)>,
    /// The other checks that it has settings for. CI knows better, where there is any.
    pub lints: Vec<String>,
    pub lock: Option<LockSpec>,
}

#[derive(Clone, Debug)]
pub(crate) struct LockSpec {
    pub paths: Vec<String>,
    pub manifests: Vec<String>,
    pub update: String,
    pub check: Option<String>,
}

impl LockSpec {
    fn new(paths: &str, manifests: &str, update: &str) -> Self {
        let list = |names: &str| names.split(' ').map(str::to_owned).collect();
        let (paths, manifests) = (list(paths), list(manifests));
        Self { paths, manifests, update: update.to_owned(), check: None }
    }

    fn checked_by(self, check: &str) -> Self {
        Self { check: Some(check.to_owned()), ..self }
    }
}

impl DetectedProject {
    fn new(ecosystem: Ecosystem, dir: &str, manifest: &str) -> Self {
        Self {
            ecosystem,
            dir: dir.to_owned(),
            manifest: join(dir, manifest),
            is_declared: true,
            install: Vec::new(),
            tests: Vec::new(),
            env: StepEnv::new(),
            runner: None,
            lints: Vec::new(),
            lock: None,
        }
    }

    /// `with_tools` asks for the project's linters too.
    pub fn install_lines(&self, repo: &RepoTree, with_tools: bool) -> Vec<String> {
        match self.ecosystem {
            Ecosystem::Python => python::install_lines(repo, &self.dir, with_tools),
            _ => self.install.clone(),
        }
    }
}

/// Each is given the projects found so far, which include those in the folders above.
type Finder = fn(&RepoTree, &str, &[DetectedProject]) -> Option<DetectedProject>;
const FINDERS: &[Finder] =
    &[cargo::find, go::find, jvm::find, bundler::find, node::find, python::find, native::find];

/// Outer folders first.
pub(crate) fn projects(repo: &RepoTree) -> Vec<DetectedProject> {
    let manifests = repo.below(ROOT).filter(|path| among(MANIFESTS, file_name(path)));
    let is_main = |dir: &&str| {
        is_own(dir)
            && !dir.contains(['{', '$'])
            && !dir.split('/').any(|it| among(SIDE_FOLDERS, it))
    };
    let dirs = manifests.map(parent).filter(is_main).map(|dir| (dir.split('/').count(), dir));
    let dirs: BTreeSet<_> = dirs.filter(|it| it.0 <= MAX_DEPTH).chain([(0, ROOT)]).collect();
    let mut projects = Vec::new();
    for (_, dir) in dirs {
        for find in FINDERS {
            if projects.len() < MAX_PROJECTS {
                projects.extend(find(repo, dir, &projects));
            }
        }
    }
    projects.extend(python::loose_scripts(repo, &projects));
    projects
}

/// The innermost project that holds `dir`. Without a kind, one that has tests comes first.
pub(crate) fn owner<'p>(
    projects: &'p [DetectedProject],
    ecosystem: Option<Ecosystem>,
    dir: &str,
) -> Option<&'p DetectedProject> {
    ancestors(dir).find_map(|dir| {
        let here = projects
            .iter()
            .filter(|it| it.dir == dir && ecosystem.is_none_or(|kind| kind == it.ecosystem));
        here.min_by_key(|it| it.tests.is_empty())
    })
}

/// Whether one of a workspace's patterns, which start at `root`, names `dir`.
fn is_member(root: &str, patterns: &[String], dir: &str) -> bool {
    let matches = |pattern: &str| {
        let glob = globset::GlobBuilder::new(&join(root, pattern)).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(dir))
    };
    patterns.iter().any(|it| matches(it))
        && !patterns.iter().filter_map(|it| it.strip_prefix('!')).any(matches)
}

fn lines(lines: &[&str]) -> Vec<String> {
    lines.iter().map(|line| (*line).to_owned()).collect()
}
