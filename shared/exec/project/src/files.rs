//! Classifies files: a project's own, build products, scratch files, vendored or generated.

use std::borrow::Cow;
use std::path::Path;

use hedgerow_formats::in_list;

const PRODUCT_NAMES: &str = "__pycache__ .pytest_cache .ruff_cache .mypy_cache .hypothesis .tox \
    .nox .eggs .venv .coverage htmlcov node_modules .nyc_output .eslintcache .DS_Store";
const PRODUCT_ENDINGS: &str = ".egg-info .pyc .pyo .profraw .rs.bk .pending-snap .snap.new";
/// Backups, rejected patches, editors' and agents' own files.
const SCRATCH_ENDINGS: &str = ".bak .orig .rej .swp .swo ~ .chat.history.md .input.history";
const SCRATCH_STARTS: &str = ".aider nohup.out .bash_history .python_history";
const SOURCE_ENDINGS: &str = "py pyi pyx rs go js jsx mjs cjs ts tsx vue svelte css scss c h cc cpp \
    hpp java kt kts scala groovy gradle rb php pl cs swift sh bash sql proto cmake md rst toml cfg ini";
/// What Cargo and Maven put in `target`. Other projects keep source there, in a folder per platform.
const TARGET_ENTRIES: &str = "debug release doc package tmp criterion nextest CACHEDIR.TAG \
    .rustc_info.json .rustdoc_fingerprint.json .future-incompat-report.json classes test-classes \
    generated-sources generated-test-sources maven-status maven-archiver surefire-reports";
/// No task is proposed in these. The gates exempt fewer folders: a wrong guess there lets a bad
/// change through, while here it only loses a task.
const UNAUDITED_FOLDERS: &str = "vendor vendored _vendor third_party third-party node_modules \
    site-packages generated testdata fixtures";
/// Tools that projects copy in whole.
const FOREIGN_FILES: &str = "versioneer.py _version.py six.py ez_setup.py get-pip.py";

/// Whether a *new* file, named from the repository's root, is a by-product of setup or checks and
/// so is never committed.
pub fn is_build_product(path: &Path) -> bool {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
    let is_output = |inside: &[Cow<str>]| match inside {
        [entry, ..] if in_list(TARGET_ENTRIES, entry) || entry.ends_with(".jar") => true,
        // A build for another platform, such as `wasm32-wasip1/debug`.
        [platform, entry, ..] => platform.contains('-') && in_list(TARGET_ENTRIES, entry),
        _ => false,
    };
    names.iter().enumerate().any(|(at, name)| {
        in_list(PRODUCT_NAMES, name)
            || PRODUCT_ENDINGS.split_whitespace().any(|ending| name.ends_with(ending))
            || name.starts_with(".coverage.")
            || name == "target"
                && is_output(&names[at + 1..])
                && !names[..at].contains(&"src".into())
    })
}

/// Whether a *new* file is of a kind that people and agents leave behind by mistake.
pub fn is_scratch_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let starts = |name: &str| SCRATCH_STARTS.split_whitespace().any(|it| name.starts_with(it));
    !is_foreign(path)
        && (SCRATCH_ENDINGS.split_whitespace().any(|ending| name.ends_with(ending))
            || path.iter().any(|name| starts(&name.to_string_lossy())))
}

/// Whether a file is of a kind that is written on purpose, and not as a side effect of tests.
pub fn is_source(path: &Path) -> bool {
    hedgerow_plan::is_manifest(path)
        || path.extension().is_some_and(|ending| in_list(SOURCE_ENDINGS, &ending.to_string_lossy()))
        || path.file_name().is_some_and(|name| name == "Makefile" || name == ".gitignore")
}

/// Whether a path is vendored code, or test data that may be wrong on purpose.
pub fn is_foreign(path: &Path) -> bool {
    path.iter().any(|name| in_list(UNAUDITED_FOLDERS, &name.to_string_lossy()))
        || path.file_name().is_some_and(|name| in_list(FOREIGN_FILES, &name.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_was_copied_in_is_not_the_projects_own_code() {
        let paths = ["versioneer.py", "pkg/_version.py", "pkg/vendor/x.py", "pkg/version.py"];
        assert_eq!(paths.map(|path| is_foreign(Path::new(path))), [true, true, true, false]);
    }
}
