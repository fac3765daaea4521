//! Finds a repository's projects, and the default commands that set up and check each.
//!
//! To add an ecosystem (Bundler is the smallest example), in this crate:
//! 1. Add an [`Ecosystem`] variant and a module with a `find` function. List the function in
//!    [`FINDERS`], and the manifest's name in [`MANIFESTS`].
//! 2. Add a module to `commands/` that classifies its programs, and call it from `dispatch`. Remove
//!    those programs from `commands/refusals.rs` if they are listed as unsupported. List the
//!    variables that move its caches in `OWN_VARIABLES`, in `commands/context.rs`.
//! 3. List its manifests in `file_names.rs`, and its lock files in `hedgerow_formats::LOCK_FILES`.
//!    Add a case to `tests/manifests.rs`.
//!
//! Then in other crates, where it applies:
//!
//! 4. `hedgerow-proxy`: its default registry in `default_registries.rs`, its settings in
//!    `registries/`, and its proxy and certificate variables in `proxy.rs`.
//! 5. `hedgerow-sandbox`: its toolchain's variables in `environment.rs` and `linux/toolchains.rs`,
//!    its offline switch in `linux/mod.rs`, and its credential files in `linux/secret_paths.rs`.
//! 6. `hedgerow-test-reports`: a hook for its test runner.
//! 7. `hedgerow-project`: its build output and vendored folders in `files.rs`, its syntax check in
//!    `checks.rs`, and the install command of any new [`Installer`](crate::Installer) in `setup.rs`.
//! 8. `hedgerow-action-rules`: its credential files in `credentials.rs`.
//! 9. `hedgerow-syntax`: its language's grammar, if the gates and detectors should read its code.
//!    Then also list its manifest in the auditor's `packages.rs`.
//! 10. `hedgerow-packages`: its rules in `ecosystems/`, if hedgerow should change its dependencies.
//! 11. The manual: `docs/guides/build-and-checks.md`.

mod bundler;
mod cargo;
mod go;
mod jvm;
mod native;
mod node;
mod python;
mod python_deps;
mod python_tests;

use std::collections::BTreeSet;

pub(crate) use node::{is_new_yarn, manager_tool as node_manager_tool, members as node_members};
pub(crate) use python::{is_package as is_python_package, version as python_version};
pub(crate) use python_deps::pinned_requirement;

use hedgerow_formats::{file_name, in_list};

use crate::file_names::is_own;
use crate::repo::{RepoTree, ancestors, join, parent};
use crate::{ROOT, StepEnv};

const MAX_PROJECTS: usize = 32;
const MAX_DEPTH: usize = 4;
const MANIFESTS: &str = "Cargo.toml go.mod package.json pyproject.toml setup.py setup.cfg Pipfile \
    requirements.txt pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts \
    Gemfile CMakeLists.txt Makefile";
/// Projects in these folders are not checked.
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

/// A project found by its manifest. Its commands are shell lines, which are classified like CI's.
#[derive(Clone, Debug)]
pub(crate) struct DetectedProject {
    pub ecosystem: Ecosystem,
    pub dir: String,
    /// The manifest's path, which also names the unit.
    pub manifest: String,
    /// False for scripts that have no manifest.
    pub is_declared: bool,
    install: Vec<String>,
    /// The test commands, after any build commands that they need.
    pub tests: Vec<String>,
    pub env: StepEnv,
    /// A test runner's settings file, and the command that runs it.
    pub runner: Option<(String, String)>,
    /// The linters that the project has settings for. They are used only if CI has no checks.
    pub lints: Vec<String>,
    pub lock: Option<LockSpec>,
}

/// A project's lock files, and the commands that update and verify them.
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

/// Finds a project in a folder, given the projects found so far, including those in its ancestors.
type Finder = fn(&RepoTree, &str, &[DetectedProject]) -> Option<DetectedProject>;
const FINDERS: &[Finder] =
    &[cargo::find, go::find, jvm::find, bundler::find, node::find, python::find, native::find];

/// Finds all projects, outer folders first.
pub(crate) fn projects(repo: &RepoTree) -> Vec<DetectedProject> {
    let manifests = repo.below(ROOT).filter(|path| in_list(MANIFESTS, file_name(path)));
    let is_main = |dir: &&str| {
        is_own(dir)
            && !dir.contains(['{', '$'])
            && !dir.split('/').any(|it| in_list(SIDE_FOLDERS, it))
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

/// The innermost project that contains `dir`. Within a folder, a project with tests is preferred.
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
pub fn is_member(root: &str, patterns: &[String], dir: &str) -> bool {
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
