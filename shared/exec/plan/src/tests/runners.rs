use super::*;
use crate::CheckKind::{Format, Lint, Test, Types};
use crate::SetupMode::{Install, Prefetch};

const TOX: &str = "[tox]\nenvlist = py{310,311}-dj{4, 5,6}, style, release\n\
    [testenv]\nsetenv =\n    MODE = test\ncommands =\n    # all of them\n    pytest \\\n      {posargs}\n\
    [base]\npaths = src\n\
    [testenv:style]\ncommands =\n    ruff check {[base]paths}\n    style: mypy\n    other: black .\n\
    [testenv:release]\ncommands =\n    pytest\n    twine upload dist/*\n";

#[test]
fn a_bare_tox_runs_the_environments_that_verify_on_this_python() {
    let plan = plan_of_script("pip install tox\ntox", &[PACKAGE, PYTHON_TEST, ("tox.ini", TOX)]);
    let unit = &plan.units[0];
    let envs = ["py311-dj4", "py311-dj5", "style"];
    assert_eq!(
        commands(unit),
        envs.map(|env| format!("tox -e {env} --develop --skip-pkg-install"))
    );
    assert_eq!(setup(unit, Install)[1], "tox -e py311-dj4 --develop --notest");
    assert_eq!(setup(unit, Prefetch)[1], "tox -e style --develop --notest");
    assert_eq!(kinds(&unit.checks[2]), [Lint, Types]);
    let ruff = &unit.checks[2].linters[0];
    assert_eq!(
        (ruff.program.as_str(), &ruff.args[..]),
        ("\"$GITHUB_WORKSPACE\"/.tox/style/bin/ruff", &["src".to_owned()][..])
    );
    assert!(reason(&plan, "-e release").contains("publishes"));
}

#[test]
fn without_ci_tox_runs_the_tests_and_pytest_falls_back_with_its_variables() {
    let plan = plan(&[PACKAGE, PYTHON_TEST, ("tox.ini", TOX)]);
    assert_eq!(tools(&plan.units[0]), ["tox"]);
    assert_eq!(plan.units[1].fallback_for, [plan.units[0].name.clone()]);
    assert_eq!(plan.units[1].checks[0].step.env["MODE"], "test");
}

#[test]
fn tox_is_read_from_toml_and_its_lock_runner_installs_the_project_itself() {
    let config = "env_list = ['py313', 'py311']\n[env_run_base]\nrunner = 'uv-venv-lock-runner'\ncommands = [['pytest']]\n";
    let plan = plan_of_script(
        "uvx --with tox-uv tox run -f py$(echo 3.11 | tr -d .)",
        &[PACKAGE, ("tox.toml", config)],
    );
    assert_eq!(
        (always(&plan), tools(&plan.units[0])),
        (vec!["tox -e py311"], vec!["tox tox-uv".to_owned()])
    );
}

#[test]
fn a_nox_session_reuses_its_environment_with_the_project_in_place() {
    let noxfile = "@nox.session(\n    python=['3.9', '3.12'],\n)\ndef tests(session):\n    session.install('.')\n    \
        session.run(\n        'pytest', *session.posargs)\n\n@nox.session(name='ship')\ndef other(s):\n    s.run('twine', 'upload')\n";
    let plan =
        plan_of_script("pipx run nox -s tests-3.12 ship", &[PACKAGE, ("noxfile.py", noxfile)]);
    assert_eq!(always(&plan), ["nox -s tests --force-python 3.11 -R"]);
    let installs = setup(&plan.units[0], Install);
    assert_eq!(installs[0], "nox -s tests --force-python 3.11 --install-only");
    assert!(installs[1].contains("--no-deps -e ."));
    assert!(reason(&plan, "-s ship").contains("publishes"));
}

#[test]
fn make_is_followed_through_variables_and_prerequisites() {
    let makefile =
        "RUN ?= uv run\ninclude more.mk\nall: types\n\t@$(RUN) pytest\nship: all\n\tgit push\n";
    let more = ("more.mk", "types:\n\t-$(RUN) flake8\n\t$(RUN) mypy\n");
    let plan = plan_of_script("make all ship", &[PACKAGE, ("Makefile", makefile), more]);
    let unit = &plan.units[0];
    assert_eq!((commands(unit), kinds(&unit.checks[0])), (vec!["make all"], vec![Test, Types]));
    assert_eq!(setup(unit, Install), ["uv run python -c ''"]);
    assert!(reason(&plan, "make ship").contains("pushes"));
}

#[test]
fn a_target_that_only_installs_is_setup() {
    let plan =
        plan_of_script("make dev\npytest", &[PACKAGE, ("Makefile", "dev:\n\tpip install .\n")]);
    let steps: Vec<_> = plan.units[0].setup.iter().map(|it| &it.step.command).collect();
    assert_eq!(steps, ["python -m pip install -e ."]);
}

#[test]
fn just_is_followed_through_parameters_and_dependencies() {
    let justfile = "tool := 'cargo'\nci flags='': style\n    {{tool}} test {{flags}}\nstyle:\n    @cargo fmt --check\n";
    let unit = &plan_of_script("just ci", &[CRATE, ("justfile", justfile)]).units[0];
    assert_eq!(
        (kinds(&unit.checks[0]), tools(unit)),
        (vec![Test, Format], vec!["rust-just".to_owned()])
    );
}

#[test]
fn package_scripts_and_shell_scripts_are_followed() {
    let manifest = r#"{"scripts": {"ci": "run-s check:* && ./bin/go", "check:a": "eslint .", "check:b": "tsc --noEmit", "out": "jest && npm publish"}}"#;
    let plan = plan_of_script(
        "npm run ci\nnpm run out",
        &[("package.json", manifest), ("bin/go", "#!/bin/sh\nvitest run\n")],
    );
    assert_eq!(kinds(&plan.units[0].checks[0]), [Test, Lint, Types]);
    assert!(reason(&plan, "run out").contains("publishes"));
}

#[test]
fn hatch_and_pdm_scripts_are_followed() {
    let manifest = "[tool.hatch.envs.qa.scripts]\nall = ['one', 'mypy {args:src}']\none = 'ruff check'\n\
        [tool.pdm.scripts]\nsuite = { cmd = 'pytest' }\n";
    let plan = plan_of_script(
        "pdm install\npdm run suite\nhatch run qa:all",
        &[("pyproject.toml", manifest)],
    );
    let unit = &plan.units[0];
    assert_eq!((kinds(&unit.checks[0]), kinds(&unit.checks[1])), (vec![Test], vec![Lint, Types]));
    assert_eq!(setup(unit, Prefetch), ["hatch run qa:python -c ''"]);
}
