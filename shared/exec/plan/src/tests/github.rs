use super::*;
use crate::SetupMode::Install;

fn workflow(text: &str) -> BuildPlan {
    plan(&[PACKAGE, PYTHON_TEST, (WORKFLOW, text)])
}

#[test]
fn the_row_that_fits_the_machine_tests_and_the_others_add_only_new_checks() {
    let plan = workflow(
        "
on: [pull_request]
jobs:
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [windows-latest, ubuntu-latest]
        python: [3.10, '3.11', 3.14, pypy3.11]
        exclude: [{python: 3.10}]
        include: [{python: 3.14, lint: true}]
    steps:
      - uses: actions/setup-python@v5
        with: {python-version: '${{ matrix.python }}'}
      - run: pip install .
      - run: pytest --junitxml=${{ format('{0}-{1}', runner.os, matrix.python) }}.xml
      - run: mypy --python-version ${{ matrix.python }}
      - {run: flake8, if: matrix.lint && !cancelled()}
      - {run: pylint a, if: \"runner.os == 'Windows' || matrix.python == '3.10'\"}
",
    );
    assert_eq!(
        always(&plan),
        ["pytest --junitxml=Linux-3.11.xml", "mypy --python-version 3.11", "flake8"]
    );
    assert_eq!(plan.units[1].fallback_for, ["ci.yml: test"]);
    assert!(reason(&plan, "pylint").contains("condition"));
}

#[test]
fn another_python_is_used_where_ci_does_not_test_the_default_one() {
    let plan = workflow(
        "
on: push
jobs:
  test:
    strategy: {matrix: {py: ['3.14', '3.13']}}
    steps:
      - {uses: astral-sh/setup-uv@v6, with: {python-version: '${{ matrix.py }}', version: 0.8.1}}
      - run: uv run pytest
",
    );
    assert_eq!(plan.units[0].python.as_ref().unwrap().version.as_deref(), Some("3.13"));
    assert_eq!(tools(&plan.units[0]), ["uv==0.8.1"]);
}

#[test]
fn jobs_that_are_not_for_ordinary_changes_are_left_out() {
    let plan = plan(&[
        (
            ".github/workflows/tags.yml",
            "on: {push: {tags: ['v*']}}\njobs: {a: {steps: [run: pytest]}}",
        ),
        (
            WORKFLOW,
            "
on: [push, release]
jobs:
  tagged: {if: \"startsWith(github.ref, 'refs/tags/') && needs.a.outputs.b\", steps: [run: pytest]}
  staged: {environment: production, steps: [run: pytest]}
  lenient: {continue-on-error: true, steps: [run: pytest]}
  unsure:
    if: needs.changes.outputs.code == 'true'
    steps:
      - {run: mypy, env: {KEY: '${{ secrets.KEY }}'}}
      - {run: flake8, continue-on-error: true}
      - {run: black ., if: secrets.KEY != ''}
      - run: ruff check
",
        ),
    ]);
    assert_eq!(always(&plan), ["ruff check"]);
    for (part, word) in [
        ("tags.yml", "branch"),
        ("tagged", "ordinary"),
        ("staged", "deploys"),
        ("lenient", "ignores"),
        ("mypy", "secret"),
    ] {
        assert!(reason(&plan, part).contains(word), "{part}");
    }
}

#[test]
fn a_suite_runs_once_and_jobs_with_one_environment_are_one_unit() {
    let plan = workflow(
        "
on: push
jobs:
  coverage: {steps: [run: pip install ., run: pytest --cov tests/]}
  test: {steps: [run: pip install ., run: pytest]}
  types: {steps: [run: pip install ., run: mypy]}
",
    );
    assert_eq!(commands(&plan.units[0]), ["pytest", "mypy"]);
    assert_eq!(reason(&plan, "--cov"), "it repeats the tests of ci.yml: test");
}

#[test]
fn local_workflows_and_actions_are_read_with_their_inputs() {
    let called = "on: {workflow_call: {inputs: {dir: {}, extra: {default: test}}}}
jobs:
  test:
    defaults: {run: {working-directory: '${{ inputs.dir }}'}}
    env: {FORCE_COLOR: 1, TZ: UTC}
    steps:
      - {uses: ./.github/actions/install, with: {target: './api[${{ inputs.extra }}]'}}
      - run: pytest
";
    let action = "inputs: {target: {}}
runs:
  using: composite
  steps:
    - {run: \"pip install '${{ inputs.target }}'\", shell: bash}
    - {run: echo MODE=ci >> $GITHUB_ENV, shell: bash}
";
    let plan = plan(&[
        ("api/setup.py", ""),
        (
            ".gitea/workflows/ci.yml",
            "on: push\njobs: {a: {uses: ./.gitea/workflows/called.yml, with: {dir: api}}}",
        ),
        (".gitea/workflows/called.yml", called),
        (".github/actions/install/action.yml", action),
    ]);
    let (unit, check) = (&plan.units[0], &plan.units[0].checks[0].step);
    assert_eq!(setup(unit, Install), ["python -m pip install -e './api[test]'"]);
    assert_eq!((check.dir.as_str(), check.bash), ("api", true));
    assert_eq!(check.env.keys().collect::<Vec<_>>(), ["MODE", "TZ"]);
}

#[test]
fn well_known_actions_become_their_commands() {
    let plan = workflow(
        "
on: push
jobs:
  lint:
    steps:
      - {uses: astral-sh/ruff-action@v3, with: {version: 0.9.1, src: src}}
      - uses: someone/rare@v1
",
    );
    assert_eq!(always(&plan), ["python3 -m pytest -q", "ruff check src"]);
    assert_eq!(tools(&plan.units[1]), ["ruff==0.9.1"]);
    assert!(reason(&plan, "someone/rare").contains("does not know"));
}

#[test]
fn a_paths_filter_counts_as_use_and_a_service_is_named() {
    let text = "on: {push: {paths: [api/**, schema/**]}}\njobs: {test: {services: {postgres: {}}, steps: [run: cd api && cargo test]}}";
    let plan = plan(&[
        ("api/Cargo.toml", ""),
        ("schema/Cargo.toml", ""),
        ("web/Cargo.toml", ""),
        (WORKFLOW, text),
    ]);
    assert_eq!(plan.units[0].independent_of, ["web"]);
    assert!(reason(&plan, "postgres").contains("no services"));
}

#[test]
fn line_ends_marks_and_loose_indentation_do_not_matter() {
    let text =
        "\u{feff}on: push\r\njobs:\r\n  test:\r\n    steps: [\r\n    {run: pytest},\r\n    ]\r\n";
    assert_eq!(always(&workflow(text)), ["pytest"]);
}
