//! Python projects, whichever manager they use, and scripts that have no manifest.

use std::str::FromStr;

use hedgerow_formats::pattern;
use pep440_rs::{Version, VersionSpecifiers};

use super::python_deps::PythonDeps;
use super::{DetectedProject, Ecosystem, LockSpec, is_member, native, owner, python_tests};
use crate::ROOT;
use crate::repo::{RepoTree, join, strings};
use crate::runners::tox_config::ToxConfig;
use crate::text::option_args;

const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg Pipfile requirements.txt";
/// Each lock file, with the commands that update and check it.
const LOCK_FILES: [(&str, &str, &str); 3] = [
    ("uv.lock", "uv lock", "uv lock --check"),
    ("poetry.lock", POETRY_LOCK, "poetry check --lock"),
    ("pdm.lock", "pdm lock --update-reuse", "pdm lock --check"),
];
/// Poetry 1 upgrades everything without `--no-update`, and Poetry 2 rejects that option.
const POETRY_LOCK: &str = "poetry lock $(poetry lock --help | grep -o -m1 -e --no-update)";
const COMPILE: &str =
    r"python3 -m compileall -q -f -x '/(\.|node_modules/|vendor/|fixtures/|testdata/)' .";

pub(super) fn find(
    repo: &RepoTree,
    dir: &str,
    found: &[DetectedProject],
) -> Option<DetectedProject> {
    let manifest = repo.first(dir, MANIFESTS)?;
    let is_described =
        is_package(repo, dir) || repo.data(dir, "pyproject.toml")["project"].is_object();
    if let Some(outer) = owner(found, Some(Ecosystem::Python), dir)
        && (!is_described || is_member(&outer.dir, &uv_members(repo, &outer.dir), dir))
    {
        return None;
    }
    let has_tests = python_tests::exist(repo, dir);
    let has_others = found.iter().any(|it| it.dir == dir && !it.tests.is_empty())
        || native::has_sources(repo, dir) && !is_described;
    // Many other projects keep a `pyproject.toml` or `requirements.txt` for their tools.
    if !has_tests && !is_described && (dir != ROOT || has_others) {
        return None;
    }
    let mut project = DetectedProject::new(Ecosystem::Python, dir, manifest);
    let uses_pytest =
        !install_lines(repo, dir, false).is_empty() || python_tests::need_pytest(repo, dir);
    if has_tests {
        project.tests = python_tests::commands(repo, dir, uses_pytest);
    } else if !has_others {
        project.tests.push(COMPILE.to_owned());
        // A change may bring the first test.
        if dir == ROOT && !has_test_target(repo) {
            project.tests.extend(python_tests::commands(repo, dir, uses_pytest));
        }
    }
    if !has_tests && dir == ROOT && has_test_target(repo) {
        project.tests.push("make test".to_owned());
    }
    if let Some(config) =
        ToxConfig::find(repo, dir, None).filter(|it| !it.lines("py", "commands").is_empty())
    {
        project.env = config.variables("py");
        let file = repo.first(dir, "tox.ini tox.toml").unwrap_or(manifest);
        project.runner = Some((file.to_owned(), "tox".to_owned()));
    }
    project.lints = lints(repo, dir);
    project.lock =
        (LOCK_FILES.iter().find(|it| repo.has(dir, it.0))).map(|(name, update, check)| {
            LockSpec::new(name, "pyproject.toml", update).checked_by(check)
        });
    Some(project)
}

fn has_test_target(repo: &RepoTree) -> bool {
    crate::runners::make::Makefile::read(repo, ROOT, "Makefile").has("test")
}

/// Scripts with no manifest count if they have tests, or are all that there is.
pub(super) fn loose_scripts(repo: &RepoTree, found: &[DetectedProject]) -> Option<DetectedProject> {
    let is_covered = |it: &DetectedProject| {
        it.ecosystem == Ecosystem::Python
            || it.ecosystem == Ecosystem::Make
                && it.dir == ROOT
                && it.tests.iter().any(|it| it != "make")
    };
    if found.iter().any(is_covered) || python_tests::files(repo, ROOT).next().is_none() {
        return None;
    }
    let is_alone = found.iter().all(|it| it.tests.is_empty()) && !native::has_sources(repo, ROOT);
    let needs_pytest = python_tests::need_pytest(repo, ROOT);
    let has_tests = python_tests::exist(repo, ROOT);
    if !is_alone && !(has_tests && (needs_pytest || python_tests::use_unittest(repo, ROOT))) {
        return None;
    }
    let mut project = DetectedProject::new(Ecosystem::Python, ROOT, "Python scripts");
    project.is_declared = false;
    project.tests.extend((!has_tests).then(|| COMPILE.to_owned()));
    project.tests.extend(python_tests::commands(repo, ROOT, needs_pytest));
    project.lints = lints(repo, ROOT);
    Some(project)
}

/// Whether pip can install the folder.
pub(crate) fn is_package(repo: &RepoTree, dir: &str) -> bool {
    let manifest = repo.data(dir, "pyproject.toml");
    let is_disabled = manifest["tool"]["poetry"]["package-mode"] == false
        || manifest["tool"]["uv"]["package"] == false
        || manifest["tool"]["pdm"]["distribution"] == false;
    !is_disabled
        && (repo.has(dir, "setup.py")
            || manifest["build-system"].is_object()
            || manifest["project"].is_object() && repo.is_dir(&join(dir, "src")))
}

fn uv_members(repo: &RepoTree, dir: &str) -> Vec<String> {
    strings(&repo.data(dir, "pyproject.toml")["tool"]["uv"]["workspace"]["members"])
}

/// `wanted` if the machine has it. Otherwise the first on the machine that the project supports.
pub(crate) fn version(repo: &RepoTree, dir: &str, wanted: Option<&str>) -> Option<String> {
    let pythons = &repo.machine.pythons;
    let minor = |text: &str| pattern!(r"\b3\.\d+").find(text).map(|it| it.as_str().to_owned());
    let dir = repo.nearest(dir, "pyproject.toml setup.cfg setup.py").unwrap_or(dir.to_owned());
    let pinned =
        repo.nearest(&dir, ".python-version").map(|dir| repo.text(&dir, ".python-version"));
    let manifest = repo.data(&dir, "pyproject.toml");
    let legacy = format!("{}{}", repo.text(&dir, "setup.cfg"), repo.text(&dir, "setup.py"));
    let legacy = pattern!(r#"python_requires\s*=\s*["']?([^"'\n]+)"#)
        .captures(&legacy)
        .map(|it| it[1].to_owned());
    let poetry = manifest["tool"]["poetry"]["dependencies"]["python"]
        .as_str()
        .map(|it| it.replace('^', ">="));
    let range =
        manifest["project"]["requires-python"].as_str().map(str::to_owned).or(poetry).or(legacy);
    let range =
        range.and_then(|it| VersionSpecifiers::from_str(it.trim().trim_end_matches(',')).ok());
    // Only the minor version is known, so any patch release of it may be the one.
    let is_supported = |version: &&String| {
        let releases = [".0", ".99"].map(|patch| Version::from_str(&format!("{version}{patch}")));
        range.as_ref().is_none_or(|range| releases.iter().flatten().any(|it| range.contains(it)))
    };
    let named = wanted.and_then(minor).or(pinned.as_deref().and_then(minor));
    let named = pythons.iter().find(|it| Some(*it) == named.as_ref());
    named.into_iter().chain(pythons).find(is_supported).or(pythons.first()).cloned()
}

pub(super) fn install_lines(repo: &RepoTree, dir: &str, with_tools: bool) -> Vec<String> {
    let needs = PythonDeps::read(repo, dir, with_tools);
    let manifest = repo.data(dir, "pyproject.toml");
    // An extra that only some tests use may be one that cannot be built here.
    let with_optional = |install: String, option: &str| {
        let optional = format!("{install}{} || true", option_args(option, &needs.optional_extras));
        [install]
            .into_iter()
            .chain((!needs.optional_extras.is_empty()).then_some(optional))
            .collect()
    };
    if repo.has(dir, "uv.lock") {
        let all = if uv_members(repo, dir).is_empty() { "" } else { " --all-packages" };
        let (extras, groups) =
            (option_args("--extra", &needs.extras), option_args("--group", &needs.groups));
        return with_optional(format!("uv sync --frozen{all}{extras}{groups}"), "--extra");
    }
    if repo.has(dir, "poetry.lock") || manifest["tool"]["poetry"]["dependencies"].is_object() {
        let groups = [needs.groups.as_slice(), &needs.poetry_groups].concat();
        let (extras, groups) =
            (option_args("--extras", &needs.extras), option_args("--with", &groups));
        let root = if is_package(repo, dir) { "" } else { " --no-root" };
        return with_optional(
            format!("poetry install --no-interaction{root}{extras}{groups}"),
            "--extras",
        );
    }
    if repo.has(dir, "pdm.lock") {
        return with_optional(
            format!("pdm install --frozen-lockfile{}", option_args("-G", &needs.extras)),
            "-G",
        );
    }
    if repo.has(dir, "Pipfile") && !is_package(repo, dir) && needs.files.is_empty() {
        return vec!["pipenv install --dev".to_owned()];
    }
    let mut lines = Vec::new();
    let mut packages = needs.packages.clone();
    if !is_package(repo, dir) {
        packages.extend(strings(&manifest["project"]["dependencies"]));
        for extra in needs.extras.iter().chain(&needs.optional_extras) {
            packages.extend(strings(&manifest["project"]["optional-dependencies"][extra]));
        }
    }
    packages.retain(|it| !it.starts_with('-'));
    let wanted = format!(
        "{}{}{}",
        option_args("-r", &needs.files),
        option_args("--group", &needs.groups),
        option_args("", &packages)
    );
    lines.extend((!wanted.is_empty()).then(|| format!("pip install{wanted}")));
    // Last, to replace any published copy of the project that a test dependency brought in.
    if is_package(repo, dir) {
        let install = |extras: &[String]| match extras {
            [] => "pip install -e .".to_owned(),
            _ => format!("pip install{}", option_args("-e", &[format!(".[{}]", extras.join(","))])),
        };
        lines.push(install(&needs.extras));
        lines.extend(
            (!needs.optional_extras.is_empty())
                .then(|| install(&needs.optional_extras) + " || true"),
        );
    }
    lines
}

fn lints(repo: &RepoTree, dir: &str) -> Vec<String> {
    let manifest = repo.data(dir, "pyproject.toml");
    let shared = format!("{}\n{}", repo.text(dir, "setup.cfg"), repo.text(dir, "tox.ini"));
    let has = |tool: &str, files: &str| {
        manifest["tool"][tool].is_object()
            || repo.first(dir, files).is_some()
            || shared.contains(&format!("[{tool}]"))
    };
    let ruff = format!("{}{}", repo.text(dir, "ruff.toml"), repo.text(dir, ".ruff.toml"));
    let mypy = format!("{shared}{}{}", repo.text(dir, "mypy.ini"), repo.text(dir, ".mypy.ini"));
    let names_files = !manifest["tool"]["mypy"]["files"].is_null()
        || !manifest["tool"]["mypy"]["packages"].is_null()
        || pattern!(r"(?m)^files\s*=").is_match(&mypy);
    let mypy_on_sources = if repo.is_dir(&join(dir, "src")) { "mypy src" } else { "mypy ." };
    let lints = [
        (has("ruff", "ruff.toml .ruff.toml"), "ruff check ."),
        (
            manifest["tool"]["ruff"]["format"].is_object() || ruff.contains("[format]"),
            "ruff format --check .",
        ),
        (has("black", ""), "black --check ."),
        (has("isort", ".isort.cfg"), "isort --check-only ."),
        (has("flake8", ".flake8"), "flake8"),
        (has("mypy", "mypy.ini .mypy.ini"), if names_files { "mypy" } else { mypy_on_sources }),
    ];
    lints.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect()
}
