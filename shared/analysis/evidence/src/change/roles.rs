//! Decides what each changed file is to the project.

use hedgerow_formats::{LOCK_FILES, file_name, in_list};
use hedgerow_syntax::{Language, is_test_path};

use super::FileRole;
use super::outline::{UnitKind, outline};
use super::rust_tests::{has_bare_tests, is_only_tests, test_modules};
use super::source::{SourceText, words};

const VENDORED: &str = "vendor vendored _vendor third_party third-party node_modules";
const TEST_FOLDERS: &str = "tests __tests__ testdata test_data test-data __snapshots__ __fixtures__ \
    __mocks__ testsuite";
/// Inside a package, these may be part of the product.
const DOUBTFUL_FOLDERS: &str = "test e2e fixtures golden goldens spec specs testing snapshots";
/// Inside a package, source in these usually is.
const PRODUCT_FOLDERS: &str = "spec specs testing snapshots";
const UNTESTED_FOLDERS: &str = "examples example _examples benches bench benchmarks benchmark fuzz";
const SOURCE_FOLDERS: &str = "src lib pkg internal app";
const DATA_FOLDERS: &str = "src templates prompts data assets resources static";
const PROSE_FOLDERS: &str = "docs doc documentation changelog changelog.d changelogs changes news \
    newsfragments releasenotes .changeset .changes licenses";
/// A program may read these, even in a folder of prose.
const DATA_ENDINGS: &str = "json yaml yml toml xml html csv sql sh";
const PROSE_NAMES: &str = "readme license licence copying copyright notice unlicense authors \
    contributors contributing changelog changes history news thanks credits maintainers todo \
    install notes security";
const TEST_SETTINGS: &str = "pytest.ini pytest.toml tox.ini tox.toml noxfile.py Makefile makefile \
    GNUmakefile justfile Justfile Taskfile.yml nextest.toml mocha.opts rspec taprc phpunit.xml \
    phpunit.xml.dist";
const TEST_SETTING_STARTS: &str = "jest.config. jest.setup. vitest.config. vitest.workspace. \
    vitest.setup. mocharc. ava.config. karma.conf. playwright.config. setupTests.";
const MANIFESTS: &str = "Cargo.toml pyproject.toml setup.py setup.cfg Pipfile package.json go.mod \
    go.work pnpm-workspace.yaml Gemfile pom.xml build.gradle build.gradle.kts composer.json \
    composer.lock";
/// The word after one of these is a script that it runs.
const RUNNING_WORDS: &str = "sh bash zsh dash source python python3 node ruby perl tsx run exec";

/// One version of a changed file.
pub(super) struct RoleSubject<'a> {
    pub path: &'a str,
    pub source: Option<&'a SourceText>,
}

/// What the rest of the change says about a file.
pub(super) struct RoleContext<'a> {
    scripts: Vec<&'a str>,
    /// The changed files whose own names say that they are tests.
    tests: Vec<&'a str>,
    rust_test_modules: Vec<String>,
}

impl<'a> RoleContext<'a> {
    pub fn new(files: &[RoleSubject<'a>], test_commands: &'a [String]) -> Self {
        let is_test = |path: &&str| {
            has_test_name(path)
                || path.split('/').any(|it| it == "tests") && Language::of(path).is_some()
        };
        let rust = files.iter().filter_map(|it| Some((it.path, it.source?)));
        let rust = rust.filter(|(_, source)| source.language == Language::Rust);
        Self {
            scripts: test_commands.iter().flat_map(|command| scripts_in(command)).collect(),
            tests: files.iter().map(|it| it.path).filter(is_test).collect(),
            rust_test_modules: rust.flat_map(|(path, source)| test_modules(path, source)).collect(),
        }
    }

    /// `versions` are those of the file's two sides that exist, if it is source code.
    pub fn role(&self, path: &str, versions: &[&SourceText]) -> FileRole {
        let (name, language) = (file_name(path), Language::of(path));
        let mut folders = Vec::from_iter(path.split('/'));
        folders.pop();
        let is_under = |list| folders.iter().any(|folder| in_list(list, folder));
        let is_beside_package = |list| {
            (0..folders.len())
                .any(|at| in_list(list, folders[at]) && is_package_root(&folders[..at], language))
        };
        let visible = name.trim_start_matches('.');
        let (stem, ending) = visible
            .split_once('.')
            .map_or((visible, ""), |(stem, rest)| (stem, rest.rsplit('.').next().unwrap_or(rest)));
        let is_markup = in_list("md markdown rst adoc asciidoc mdx", ending);
        let is_at_root = is_package_root(&folders, None);
        let first_word = stem.split(['-', '_']).next().unwrap_or(stem).to_lowercase();
        // Inside a package, `thanks.txt` may be a template.
        let is_known_prose = in_list(PROSE_NAMES, &first_word)
            && (is_markup || matches!(ending, "txt" | ""))
            && (stem == stem.to_uppercase()
                || first_word == "readme"
                || is_at_root && !ending.is_empty());
        let is_requirements = in_list("txt in", ending)
            && (name.contains("requirements")
                || name.contains("constraints")
                || is_under("requirements"));
        let is_at_top_of_tests = folders.last().is_some_and(|it| in_list("test tests", it));
        let is_in_tests = is_under(TEST_FOLDERS) || has_test_name(path);
        let is_hidden = path.starts_with('.') || path.contains("/.");
        let has_test_block = || versions.iter().any(|it| it.text.contains("test:"));

        match () {
            _ if is_under(VENDORED) => FileRole::Other,
            _ if self.scripts.contains(&path)
                && !(language.is_some() && (has_test_name(path) || stem == "test")) =>
            {
                FileRole::TestSettings
            }
            _ if is_at_top_of_tests && is_known_prose => FileRole::Documentation,
            _ if is_at_top_of_tests && is_requirements => FileRole::Manifest,
            _ if is_in_tests => FileRole::Test,
            _ if is_beside_package(PROSE_FOLDERS)
                && language.is_none()
                && !in_list(DATA_ENDINGS, ending)
                && !is_under("templates") =>
            {
                FileRole::Documentation
            }
            _ if in_list(TEST_SETTINGS, visible)
                || TEST_SETTING_STARTS
                    .split_whitespace()
                    .any(|start| visible.starts_with(start))
                || folders.last() == Some(&".cargo") && stem == "config"
                || name.starts_with("vite.config.") && has_test_block() =>
            {
                FileRole::TestSettings
            }
            _ if is_markup
                && (is_at_root || path.starts_with(".git") || is_under("docs doc"))
                && !is_under(DOUBTFUL_FOLDERS)
                && !is_under(DATA_FOLDERS) =>
            {
                FileRole::Documentation
            }
            // These belong to tools, such as CI.
            _ if is_hidden && !is_under(DOUBTFUL_FOLDERS) => FileRole::Other,
            _ if is_requirements && !is_under(DOUBTFUL_FOLDERS) => FileRole::Manifest,
            _ if self.is_test(path, &folders, versions) => FileRole::Test,
            _ if in_list(MANIFESTS, name)
                && (name != "setup.py" || is_package_root(&folders, language))
                || in_list(LOCK_FILES, name) =>
            {
                FileRole::Manifest
            }
            _ if is_known_prose => FileRole::Documentation,
            _ if language.is_none()
                || [".pyi", ".d.ts", ".d.mts", ".d.cts", ".min.js"]
                    .iter()
                    .any(|it| name.ends_with(it))
                || is_beside_package(UNTESTED_FOLDERS)
                || is_beside_package("docs doc") && language != Some(Language::Go)
                || (name == "build.rs" || name.contains(".config."))
                    && is_package_root(&folders, language) =>
            {
                FileRole::Other
            }
            _ => FileRole::Code,
        }
    }

    /// For a file whose path is not enough to tell.
    fn is_test(&self, path: &str, folders: &[&str], versions: &[&SourceText]) -> bool {
        let language = Language::of(path);
        if language == Some(Language::Rust) {
            let is_in = |module: &String| {
                path.strip_prefix(module).is_some_and(|it| it == ".rs" || it.starts_with('/'))
            };
            let is_root = in_list("lib.rs main.rs", file_name(path));
            if self.rust_test_modules.iter().any(is_in)
                || !is_root && !versions.is_empty() && versions.iter().all(|it| is_only_tests(it))
            {
                return true;
            }
        }
        let at = folders.iter().position(|folder| in_list(DOUBTFUL_FOLDERS, folder));
        if at.is_none() && !is_test_path(path) {
            return false;
        }
        if language.is_none() || versions.iter().any(|it| declares_tests(it)) {
            return true;
        }
        let Some(at) = at else {
            // Only its name is doubtful, as in `commands/test.py`.
            let is_named_test =
                file_name(path).starts_with("test.") || file_name(path).starts_with("tests.");
            return folders.is_empty() || !is_named_test || self.tests.is_empty();
        };
        let folder = format!("{}/", folders[..=at].join("/"));
        let is_library = language == Some(Language::Go) && in_list(PRODUCT_FOLDERS, folders[at]);
        let is_outside_source = language != Some(Language::Python) && folders[at] == "test";
        // A change whose tests are all elsewhere shows that the project keeps them elsewhere.
        !is_library
            && (at == 0
                || is_package_root(&folders[..at], language)
                || is_outside_source && folders[at - 1] == "src"
                || self.tests.iter().any(|test| test.starts_with(&folder))
                || self.tests.is_empty() && !in_list(PRODUCT_FOLDERS, folders[at]))
    }
}

/// Whether a runner would take the file for a test, or a snapshot, by its name alone.
fn has_test_name(path: &str) -> bool {
    let Some((stem, ending)) = file_name(path).rsplit_once('.') else { return false };
    let ends = |endings: &[&str]| endings.iter().any(|it| stem.ends_with(it));
    match Language::of(path) {
        None => in_list("snap golden ambr", ending),
        Some(Language::Go) => ends(&["_test"]),
        Some(Language::Rust) => stem == "tests" || ends(&["_tests"]),
        Some(Language::Python) => {
            stem == "conftest" || stem.starts_with("test_") || ends(&["_test", "_tests"])
        }
        Some(_) => {
            stem.starts_with("test-")
                || ends(&[".test", ".spec", "-test", "_test", ".cy", ".test-d"])
        }
    }
}

fn declares_tests(source: &SourceText) -> bool {
    let units = outline(source);
    let mut functions = units.iter().filter(|unit| unit.kind == UnitKind::Function);
    match source.language {
        Language::Rust => has_bare_tests(source, &units),
        Language::Go => false,
        Language::Python => {
            let asserts =
                |text: &str| words(text).any(|it| it.starts_with("assert") || it == "raises");
            functions.any(|it| it.name.starts_with("test") && asserts(source.of(it.node)))
        }
        _ => functions.any(|it| it.name.starts_with(['"', '\'', '`']) && it.name.contains(' ')),
    }
}

/// Whether these folders lead to the top of a package, and not into its source.
fn is_package_root(folders: &[&str], language: Option<Language>) -> bool {
    match (folders, language) {
        ([] | ["packages" | "crates" | "apps" | "libs", _], _) => true,
        (_, Some(Language::Python) | None) => false,
        _ => !folders.iter().any(|folder| in_list(SOURCE_FOLDERS, folder)),
    }
}

/// The files that a command runs, or reads its settings from. Those that it tests are not.
fn scripts_in(command: &str) -> Vec<&str> {
    let mut scripts = Vec::new();
    for simple in command.split(['&', '|', ';', '\n', '(', ')']) {
        let mut is_next = true;
        for word in simple.split_whitespace().map(|word| word.trim_matches(['"', '\''])) {
            let (flag, value) = word.split_once('=').unwrap_or((word, ""));
            let is_settings = in_list("-c -f --config --config-file --file --require", flag);
            if is_settings && !value.is_empty() {
                scripts.push(value);
            } else if is_next && (!value.is_empty() || word.starts_with('-') && word != "-m") {
                continue;
            } else if is_next {
                scripts.push(word);
            }
            let program = file_name(word);
            is_next = is_settings && value.is_empty()
                || in_list(RUNNING_WORDS, program)
                || program.starts_with("python3.")
                || is_next && word == ".";
        }
    }
    scripts.into_iter().map(|script| script.trim_start_matches("./")).collect()
}
