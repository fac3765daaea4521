//! Python projects whose packages and tools really come from PyPI.

use crate::build_plans::workflow;
use crate::harness::*;

const PYTEST: (&str, &str) = ("test_it.py", "def test_it():\n    assert 1 + 1 == 2\n");
const PROJECT: &str = "[project]\nname = 'shop'\nversion = '1.0'\nrequires-python = '>=3.9'\n";

/// A project whose hedgerow inherits the test's proxies, certificates and package indexes.
fn online(files: &[(&str, &str)]) -> TestEnv {
    let mut env = project(files);
    let is_wanted = |name: &str| {
        ["PIP_", "UV_", "SSL_"].iter().any(|start| name.starts_with(start))
            || ["_PROXY", "_proxy", "_CA_BUNDLE"].iter().any(|end| name.ends_with(end))
    };
    env.vars.extend(std::env::vars().filter(|(name, _)| is_wanted(name)));
    env
}

#[test]
fn uv_updates_the_lock_and_the_environment_follows() {
    let manifest = format!("{PROJECT}dependencies = []\n[dependency-groups]\ndev = ['pytest']\n");
    let ci = workflow(&["uv sync --locked", "uv run pytest"]);
    let env = online(&[("pyproject.toml", &manifest), PYTEST, (".github/workflows/ci.yml", &ci)]);
    let uv = format!("{}/bin/uv", std::env::var("HEDGEROW_TEST_PYTHON_TOOLS").unwrap());
    assert!(env.command(&uv).args(["lock", "--quiet", "--no-cache"]).status().unwrap().success());
    env.repo.commit(&[]);

    let manifest = manifest.replace("'1.0'", "'1.1'").replace("= []", "= ['six']");
    let test = "import six\n\n\ndef test_six():\n    assert six.PY3\n";
    let env = env.with_edits(and_writes(writes("pyproject.toml", &manifest), "test_six.py", test));
    assert_mentions(env.run_to_ready(), "Tests: 2 passed");
    let lock = env.repo.read(BRANCH, "uv.lock");
    assert!(lock.contains("name = \"six\"") && lock.contains("version = \"1.1\""), "{lock}");
}

#[test]
fn a_version_file_that_an_install_writes_is_there_for_every_job_and_nothing_is_installed_twice() {
    let manifest = "[build-system]\nrequires = ['hatchling', 'hatch-vcs']\nbuild-backend = 'hatchling.build'\n\
        [project]\nname = 'shop'\ndynamic = ['version']\noptional-dependencies.tests = ['pytest', 'six']\n\
        [tool.hatch]\nversion.source = 'vcs'\nbuild.hooks.vcs.version-file = 'src/shop/_version.py'\n";
    let test =
        "import pytest, shop._version\ndef test_it():\n    assert pytest.importorskip('six').PY3\n";
    let env = online(&[
        ("pyproject.toml", manifest),
        (".gitignore", "_version.py\n"),
        ("src/shop/__init__.py", ""),
        ("tests/test_it.py", test),
    ]);
    // The second install is the audit's ruff.
    let figures = env.json(&["bench", "checks", "."]);
    let facts = |task: &str| {
        ["installs", "check_runs", "tests"].map(|it| figures[task][it].as_u64().unwrap())
    };
    assert_eq!(
        ["first", "second", "again"].map(facts),
        [[2, 2, 1], [0, 1, 1], [0, 0, 1]],
        "{figures:#}"
    );
    assert_eq!(figures["second"]["passed"], true);
}

#[test]
fn tox_runs_with_its_own_variables_and_tests_the_change() {
    let tox = "[tox]\nenvlist = py\n[testenv]\ndeps = pytest\nsetenv = EXPECTED = 1\ncommands = pytest checks.py\n";
    let test =
        "import os, shop\ndef test_it():\n    assert shop.VALUE == int(os.environ['EXPECTED'])\n";
    let env = online(&[
        ("pyproject.toml", PROJECT),
        ("tox.ini", tox),
        ("src/shop/__init__.py", "VALUE = 1\n"),
        ("checks.py", test),
    ]);
    let feedback =
        env.with_edits(writes("src/shop/__init__.py", "VALUE = 2\n")).run_to_escalation();
    assert_mentions(feedback, "checks.py::test_it fails");
}

#[test]
fn a_tool_that_ci_runs_with_uvx_is_not_the_projects_own_copy() {
    let manifest = format!("{PROJECT}[dependency-groups]\ndev = ['pytest', 'pyflakes==3.0.1']\n");
    let ci = workflow(&["uv sync", "uv run pytest", "uvx pyflakes@3.3.2 ."]);
    let env = online(&[("pyproject.toml", &manifest), PYTEST, (".github/workflows/ci.yml", &ci)]);
    // Only the later version reports this.
    let source = "COUNT = 0\n\n\ndef count():\n    global COUNT\n    return COUNT\n";
    let feedback = env.with_edits(writes("new.py", source)).run_to_escalation();
    assert_mentions(feedback, "`global COUNT` is unused");
}

#[test]
fn pdms_development_dependencies_are_installed() {
    let manifest = format!("{PROJECT}[tool.pdm.dev-dependencies]\ntest = ['pytest', 'six']\n");
    online(&[("pyproject.toml", &manifest), ("test_it.py", "import six\ndef test_it(): pass\n")])
        .assert_tests_pass(1);
}

#[test]
fn a_pre_commit_hook_is_the_pinned_package_for_the_checks_and_for_the_audit() {
    // Later versions no longer have the rule, and so call its `noqa` unused.
    let hooks = "repos:\n- repo: https://github.com/astral-sh/ruff-pre-commit\n  rev: v0.4.10\n  \
        hooks:\n  - id: ruff\n";
    let source = "def is_number(it):\n    return isinstance(it, (int, float))  # noqa: UP038\n";
    let env = online(&[
        (".pre-commit-config.yaml", hooks),
        ("ruff.toml", "target-version = 'py310'\nlint.select = ['F', 'UP', 'RUF100']\n"),
        ("numbers_of.py", source),
        ("hedgerow.toml", "audit.detectors = ['ruff']\n"),
    ]);
    let unmarked = source.replace("  # noqa: UP038", "");
    let env = env.with_edits(writes("new.py", &unmarked));
    assert_mentions(env.run_to_escalation(), "UP038");
    assert_eq!(env.json(&["status"]).as_array().unwrap().len(), 1, "the audit proposed nothing");
}

#[test]
fn a_hand_written_pre_commit_check_gets_its_program_and_sees_a_new_file() {
    let hooks = "repos:\n- repo: local\n  hooks:\n  - {id: lint, name: lint, language: system, \
        entry: ruff check --select F, types: [python]}\n";
    let settings = settings_with(&["pre-commit run --all-files"]);
    let env = online(&[ANSWER, (".pre-commit-config.yaml", hooks), ("hedgerow.toml", &settings)]);
    assert_mentions(env.with_edits(writes("new.py", "import os\n")).run_to_escalation(), "F401");
}

#[test]
fn a_hooks_pin_moves_to_the_newest_tag_that_is_a_week_old_and_passes() {
    let env = online(&[ANSWER, ANSWER_TEST]);
    let hooks = Repo::init(&env.path("hooks/tidy"));
    let manifest = "- {id: tidy, name: tidy, entry: run.sh, language: script}\n";
    let release = |tag: &str, script: &str, date: &str| {
        write_script(&hooks.dir.join("run.sh"), &format!("#!/bin/sh\n{script} # {tag}\n"));
        hooks.commit(&[(".pre-commit-hooks.yaml", manifest)]);
        let mut git = env.command("git");
        git.current_dir(&hooks.dir).env("GIT_COMMITTER_DATE", date);
        git.args([
            "-c",
            "user.name=A",
            "-c",
            "user.email=a@example.invalid",
            "tag",
            "-am",
            tag,
            tag,
        ]);
        assert!(git.status().unwrap().success());
        hooks.git(&["rev-parse", "HEAD"])
    };
    let long_ago = "2020-01-01T00:00:00Z";
    let (old, new) = (release("v1.0.0", "true", long_ago), release("v1.1.0", "true", long_ago));
    release("v1.2.0", "true", &jiff::Timestamp::now().strftime("%FT%TZ").to_string());
    release("v2.0.0", "false", long_ago);
    let url = hooks.dir.display();
    let config = |rev: &str, tag: &str| {
        format!("repos:\n- repo: {url}\n  rev: {rev}  # frozen: {tag}\n  hooks:\n  - id: tidy")
    };
    env.repo.git(&["rm", TASK]);
    let settings = ("hedgerow.toml", "audit.detectors = ['upgrades']\n");
    env.repo.commit(&[settings, (".pre-commit-config.yaml", &config(&old, "v1.0.0"))]);
    let env = env.set("sandbox.read", &json!([hooks.dir]).to_string());
    let stderr = env.run().stderr;
    let task = env.task("upgrade-tidy");
    assert_eq!(task["state"], "ready", "{task:#}\n{stderr}");
    assert_eq!(
        env.repo.read("gardener/upgrade-tidy", ".pre-commit-config.yaml"),
        config(&new, "v1.1.0")
    );
}

#[test]
fn the_handoff_benchmark_runs_pgqueuer_beside_hedgerow() {
    let mut env = TestEnv::empty(Deployment::Fleet);
    let peers = "../../shared/job/benchmarks/peers/requirements.txt";
    let requirements = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(peers);
    let uv = format!("{}/bin/uv", std::env::var("HEDGEROW_TEST_PYTHON_TOOLS").unwrap());
    let packages = env.path("packages").display().to_string();
    let mut install = std::process::Command::new(uv);
    install.args(["pip", "install", "--quiet", "--no-cache", "--target", &packages, "-r"]);
    assert!(install.arg(requirements).status().unwrap().success());
    env.vars.insert("PYTHONPATH".into(), packages);

    let figures = env.json(&["bench", "handoff", "--tasks", "2", "--rounds", "2"]);
    assert_eq!(figures["pgqueuer"]["version"], "1.6.0", "{figures}");
    assert!(figures["ratio"].as_f64().unwrap() > 0.0, "{figures}");
}
