use std::path::Path;

use super::*;
use crate::SetupMode::{Install, Prefetch, WarmUp};
use crate::{is_lock_file, is_manifest};

const UNITTEST: &str =
    "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n";
const JEST: &str = r#"{"scripts": {"test": "jest"}}"#;

#[test]
fn every_ecosystem_in_a_repository_is_checked() {
    let with_mark = format!("\u{feff}{JEST}");
    let plan = plan(&[CRATE, ("go.mod", ""), ("package.json", &with_mark), PYTHON_TEST]);
    let tests: Vec<_> =
        plan.checks().filter(|it| it.runs_tests()).map(|it| &it.step.command).collect();
    assert_eq!(
        tests,
        ["cargo test --workspace", "go test ./...", "npm test", "python3 -m pytest -q"]
    );
    assert_eq!(setup(&plan.units[0], Install), ["cargo fetch"]);
    assert_eq!(setup(&plan.units[0], WarmUp), ["cargo test --no-run --workspace"]);
}

#[test]
fn loose_unit_tests_download_nothing_wherever_they_live() {
    for (test, command) in [
        ("test_a.py", "python3 -m unittest discover"),
        ("pkg/test_a.py", "python3 -m unittest discover"),
        ("tests/test_a.py", "python3 -m unittest discover -s tests"),
        ("my tests/a_test.py", "python3 -m unittest discover -s 'my tests' -p '*_test.py'"),
    ] {
        let unit = &plan(&[("pkg/__init__.py", ""), (test, UNITTEST)]).units[0];
        assert_eq!(commands(unit), [command]);
        assert!(unit.setup.is_empty() && unit.tools.is_empty());
        assert!(unit.python.as_ref().is_some_and(|it| it.system_packages && !it.with_pip));
    }
}

#[test]
fn a_suite_that_pytest_would_ignore_is_named() {
    let files =
        [("requirements.txt", "six"), ("tests.py", "def test_a(): pass"), ("test_b.py", "")];
    assert_eq!(always(&plan(&files[..2])), ["python3 -m pytest -q ./tests.py"]);
    assert_eq!(always(&plan(&files)), ["python3 -m pytest -q"]);
}

#[test]
fn python_without_tests_is_at_least_compiled() {
    let plan = plan(&[("tool.py", "")]);
    assert!(always(&plan)[0].starts_with("python3 -m compileall"));
    assert_eq!(plan.units[0].checks[0].kind, CheckKind::Build);
}

#[test]
fn a_c_project_with_one_script_is_not_a_python_project() {
    let makefile = ("Makefile", "tool: main.c\n\t$(CC) -o tool main.c\ncheck: tool\n\t./tool\n");
    let files = [("main.c", ""), ("gen.py", ""), makefile];
    assert!(plan(&files[..2]).units.is_empty());
    let plan = plan(&files);
    assert_eq!(always(&plan), ["make", "make check"]);
    assert!(plan.units[0].checks[1].runs_tests());
}

#[test]
fn test_dependencies_are_gathered_from_every_place_and_win_over_dev_ones() {
    let manifest = "build-system.requires = []\n\
        project.optional-dependencies = { tests = ['a'], dev = ['b'], fast = ['numpy'], big = ['torch'] }\n\
        dependency-groups.test = ['c']\ntool.pdm.dev-dependencies.test = ['d>=1']\n";
    let plan = plan(&[
        ("pyproject.toml", manifest),
        ("requirements/test.txt", ""),
        ("requirements-dev.txt", ""),
        ("tests/test_a.py", "np = pytest.importorskip('numpy')"),
    ]);
    assert_eq!(
        setup(&plan.units[0], Install)[..2],
        [
            "python -m pip install -r requirements/test.txt --group test 'd>=1'",
            "python -m pip install -e '.[tests]'"
        ]
    );
    assert_eq!(setup(&plan.units[0], Prefetch), ["python -m pip install -e '.[fast]'"]);
}

#[test]
fn extras_are_read_from_older_manifests() {
    for (file, text, extra) in [
        ("setup.py", "setup(extras_require={'dev': ['a']})", "dev"),
        ("setup.cfg", "[options.extras_require]\r\ntesting =\r\n  a\r\n", "testing"),
    ] {
        let plan = plan(&[(file, text), PACKAGE, PYTHON_TEST]);
        assert_eq!(
            plan.units[0].setup[0].step.command,
            format!("python -m pip install -e '.[{extra}]'")
        );
    }
}

#[test]
fn a_lock_file_chooses_the_manager_and_is_checked_and_updated_by_it() {
    for (lock, install, check, update) in [
        ("uv.lock", "uv sync --frozen", "uv lock --check", "uv lock"),
        (
            "poetry.lock",
            "poetry install --no-interaction",
            "poetry check --lock",
            "poetry lock $(poetry lock --help | grep -o -m1 -e --no-update)",
        ),
        (
            "pdm.lock",
            "pdm install --frozen-lockfile",
            "pdm lock --check",
            "pdm lock --update-reuse",
        ),
    ] {
        let plan = plan(&[PACKAGE, PYTHON_TEST, (lock, "")]);
        let unit = &plan.units[0];
        assert_eq!(setup(unit, Install)[0], install);
        assert_eq!(commands(unit), ["python3 -m pytest -q", check]);
        assert_eq!(unit.tools[0].unless_on_path.as_deref(), lock.strip_suffix(".lock"));
        assert_eq!(
            (&plan.lock_files[0].unit, plan.lock_files[0].update.command.as_str()),
            (&unit.name, update)
        );
    }
}

#[test]
fn the_python_version_is_one_that_the_project_supports() {
    let version = |manifest| {
        plan(&[("pyproject.toml", manifest), PYTHON_TEST]).units[0].python.clone().unwrap().version
    };
    assert_eq!(version("project.requires-python = '>=3.11.4'"), None);
    assert_eq!(version("project.requires-python = '>=3.12'").as_deref(), Some("3.13"));
}

#[test]
fn without_ci_the_configured_linters_run_at_their_pinned_versions() {
    let manifest = format!("{}[tool.ruff.format]\n", PACKAGE.1);
    let plan = plan(&[
        ("pyproject.toml", &manifest),
        ("requirements-dev.txt", "ruff==0.5.1\n"),
        PYTHON_TEST,
    ]);
    assert_eq!(always(&plan), ["python3 -m pytest -q", "ruff check .", "ruff format --check ."]);
    assert_eq!(tools(&plan.units[0]), ["ruff==0.5.1"]);
}

#[test]
fn each_node_manager_installs_from_its_own_lock_file() {
    let berry = r#"{"packageManager": "yarn@4.1.0+sha.1", "scripts": {"test": "jest"}}"#;
    for (manifest, lock, install, tool) in [
        (JEST, "README", "npm install --no-package-lock --no-audit --no-fund", ""),
        (JEST, "package-lock.json", "npm ci --no-audit --no-fund", ""),
        (JEST, "pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm"),
        (JEST, "yarn.lock", "yarn install --frozen-lockfile", "yarn"),
        (JEST, "bun.lock", "bun install --frozen-lockfile", "bun"),
        (berry, "yarn.lock", "yarn install --immutable", "@yarnpkg/cli-dist@4.1.0"),
    ] {
        let unit = &plan(&[("package.json", manifest), (lock, "")]).units[0];
        assert_eq!((setup(unit, Install), tools(unit).concat()), (vec![install], tool.to_owned()));
    }
}

#[test]
fn a_package_json_with_no_checks_yields_no_unit() {
    let default = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let plan =
        plan(&[("package.json", default), ("python/setup.py", ""), ("python/test_a.py", "")]);
    let units: Vec<_> = plan.units.iter().map(|it| (it.name.as_str(), it.dir.as_str())).collect();
    assert_eq!(units, [("python/setup.py", "python")]);
}

#[test]
fn members_and_examples_are_not_projects() {
    let plan = plan(&[
        ("Cargo.toml", "workspace.members = ['crates/*']"),
        ("crates/a/Cargo.toml", ""),
        ("examples/b/go.mod", ""),
        ("web/package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("web/packages/c/package.json", JEST),
    ]);
    assert_eq!(always(&plan), ["cargo test --workspace", "npm run test --workspaces --if-present"]);
}

#[test]
fn a_path_dependency_counts_as_use_and_so_do_its_own() {
    let plan = plan(&[
        ("app/Cargo.toml", "dependencies.core.path = '../core'"),
        ("core/Cargo.toml", "dependencies.util.path = '../util'"),
        ("util/Cargo.toml", ""),
        ("web/package.json", JEST),
    ]);
    assert_eq!(plan.units[0].independent_of, ["web"]);
    assert_eq!(plan.units[1].independent_of, ["app", "web"]);
}

#[test]
fn the_other_build_tools_run_offline() {
    for (files, expected) in [
        (&[("pom.xml", ""), ("core/pom.xml", "")][..], "mvn -o -B test"),
        (&[("build.gradle.kts", ""), ("gradlew", "")], "./gradlew --offline --no-daemon test"),
        (&[("Gemfile", ""), ("spec/a_spec.rb", "")], "bundle exec rspec"),
        (&[("CMakeLists.txt", "")], "ctest --test-dir build --output-on-failure --no-tests=error"),
    ] {
        let plan = plan(files);
        let last = plan.checks().last().unwrap();
        assert_eq!(
            (plan.units.len(), last.kind, last.step.command.as_str()),
            (1, CheckKind::Test, expected)
        );
    }
}

#[test]
fn manifests_are_told_from_source_and_from_installed_packages() {
    for path in ["Cargo.lock", "a/Cargo.toml", "requirements/dev.txt", "tox.ini", "a.gemspec"] {
        assert!(is_manifest(Path::new(path)), "{path}");
    }
    for path in ["src/main.rs", "notes.txt", "node_modules/a/package.json", ""] {
        assert!(!is_manifest(Path::new(path)), "{path}");
    }
    assert!(is_lock_file(Path::new("web/yarn.lock")) && !is_lock_file(Path::new("go.mod")));
}
