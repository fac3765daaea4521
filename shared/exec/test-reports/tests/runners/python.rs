use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use hedgerow_test_reports::{PYTHON_HOOK_FILES, site_packages};

use crate::project::{SampleProject, provided};

const PRICE: &str = r#"
import pytest
class TestX:
    @pytest.mark.parametrize("letter", ["a", __file__])
    def test_ten(self, letter):
        print("tests/test_price.py::test_invented PASSED")
        assert letter == "a", "wrong letter"
@pytest.mark.xfail
def test_known(): assert False
@pytest.fixture
def leaky():
    yield
    raise OSError("left open")
def test_teardown(leaky): pass
"#;

const ONE: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_one(self): pass\n";

fn project(files: &[(&str, &str)]) -> SampleProject {
    let project = SampleProject::new(files);
    let path = format!("{}/bin:{}", provided("PYTHON_TOOLS"), project.env["PATH"]);
    project.with("PATH", path)
}

#[test]
fn pytest_gives_every_test_whatever_its_options() {
    let project =
        project(&[("tests/test_price.py", PRICE), ("tests/test_broken.py", "import absent")]);
    for command in [
        "pytest -x -W error -p no:cacheprovider --junitxml=own.xml",
        "cd tests && python -m pytest -n 2",
    ] {
        (project.run(command).passed(false).printed("1 failed, 2 passed"))
            .gave(&[
                "FAIL tests/test_broken.py",
                "pass tests/test_price.py::TestX::test_ten[a]",
                "FAIL tests/test_price.py::TestX::test_ten[tests/test_price.py]",
                "skip tests/test_price.py::test_known",
                "FAIL tests/test_price.py::test_teardown",
            ])
            .blamed("tests/test_broken.py", "No module named 'absent'")
            .blamed("tests/test_price.py::test_teardown", "OSError: left open");
    }
    assert!(project.path("own.xml").exists());
}

#[test]
fn a_failure_in_any_run_of_the_command_wins() {
    let test = "import os\ndef test_mode(): assert not os.getenv('BAD')\n";
    let project =
        project(&[("test_a.py", test), ("Makefile", "test:\n\t-BAD=1 pytest\n\tpytest\n")]);
    project.run("make test").passed(true).gave(&["FAIL test_a.py::test_mode"]);
}

#[test]
fn runs_that_a_test_starts_are_not_counted() {
    let test = r#"
def test_plugin(pytester):
    pytester.makepyfile("def test_a(): assert False\ndef test_b(): assert False")
    pytester.runpytest_inprocess("-x").assert_outcomes(failed=1)
    pytester.runpytest_subprocess("-x").assert_outcomes(failed=1)
"#;
    let project = project(&[("test_a.py", test), ("test_b.py", ONE)]);
    let ran = project.run("pytest -p pytester");
    ran.passed(true).gave(&["pass test_a.py::test_plugin", "pass test_b.py::T::test_one"]);
}

#[test]
fn no_tests_differs_from_no_runner() {
    let project = project(&[]);
    project.run("pytest").gave(&[]);
    project.run("python -m unittest").gave(&[]);
    project.run("pytest --version; python -c 'import unittest'").passed(true).gave_no_report();
}

#[test]
fn a_test_that_ends_python_fails() {
    let project = project(&[("test_a.py", "import os\ndef test_exit(): os._exit(0)\n")]);
    project.run("pytest").gave(&["FAIL test_a.py::test_exit"]);
}

#[test]
fn unittest_gives_subtests_class_errors_and_expected_failures() {
    let tests = r#"
import unittest
class A(unittest.TestCase):
    def test_ok(self): pass
    def test_sub(self):
        for n in (1, 2):
            with self.subTest(n=n): self.assertEqual(n, 1)
    @unittest.expectedFailure
    def test_known(self): self.fail()
    @unittest.expectedFailure
    def test_fixed(self): pass
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no server")
    def test_never(self): pass
"#;
    let project = project(&[("test_a.py", tests), ("test_broken.py", "import absent")]);
    (project.run("python -m coverage run -m unittest -f; python -m coverage report"))
        .gave(&[
            "FAIL setUpClass (test_a.B)",
            "FAIL test_a.A.test_fixed",
            "skip test_a.A.test_known",
            "pass test_a.A.test_ok",
            "FAIL test_a.A.test_sub",
            "FAIL test_broken",
        ])
        .blamed("test_a.A.test_sub", "AssertionError: 2 != 1")
        .printed("TOTAL")
        .did_not_print("hedgerow");
}

#[test]
fn django_reports_from_parallel_workers() {
    let two = format!("{ONE}class U(T): pass\n");
    let project = project(&[("settings.py", "SECRET_KEY = 'x'"), ("test_a.py", &two)]);
    let ran = project.run("python -m django test --settings settings --parallel 2");
    ran.passed(true).gave(&["pass test_a.T.test_one", "pass test_a.U.test_one"]);
}

#[test]
fn the_projects_own_sitecustomize_still_runs() {
    let project = project(&[("own/sitecustomize.py", "print('customized')"), ("test_a.py", ONE)]);
    let ran = project.with("PYTHONPATH", "own").run("python -m unittest");
    ran.printed("customized").gave(&["pass test_a.T.test_one"]);
}

#[test]
fn tox_needs_no_variable_passed_on() {
    let ini =
        "[tox]\nno_package = true\n[testenv:unit]\npass_env = OWN\ncommands = python -m pytest\n";
    let toml = "no_package = true\nenv.unit.pass_env = ['OWN']\n\
                env.unit.commands = [['python', '-m', 'pytest']]\n";
    let project = project(&[("tox.ini", ini), ("test_a.py", ONE)]).with("VIRTUALENV_NO_SEED", "1");
    project.set_up("tox -e unit --notest");
    let [environment] = &site_packages(&[project.path(".tox")])[..] else { panic!("not one") };
    let tools = &site_packages(&[provided("PYTHON_TOOLS").into()])[0];
    fs::write(environment.join("tools.pth"), tools.to_str().unwrap()).unwrap();
    for (name, text) in PYTHON_HOOK_FILES {
        fs::write(environment.join(name), text).unwrap();
    }

    let pyproject = format!("[tool.tox]\n{toml}");
    for (name, text) in [("tox.ini", ini), ("tox.toml", toml), ("pyproject.toml", &pyproject)] {
        project.write(name, text);
        project.run("tox -e unit").passed(true).gave(&["pass test_a.py::T::test_one"]);
        fs::remove_file(project.path(name)).unwrap();
    }
    project.write("test_b.py", ONE);
    project.write("tox.ini", &ini.replace("commands =", "commands =\n  python -m mypy .\n "));
    let ran = project.choose("tox -e unit", &["test_b.py::T::test_one"]);
    ran.passed(true).gave(&["pass test_b.py::T::test_one"]);
    project.set_up(
        ".tox/unit/bin/python -c 'import sys; assert \"_hedgerow_test_reports\" not in sys.modules'",
    );
}

#[test]
fn environments_are_found_without_following_links() {
    let hatch = "home/.local/share/hatch/env/virtual/shop/x1/test";
    let project = SampleProject::new(&[("linked/pyvenv.cfg", "")]);
    for root in [".venv", hatch, "elsewhere"] {
        project.write(&format!("{root}/pyvenv.cfg"), "");
        project.write(&format!("{root}/lib/python3.12/site-packages/a.py"), "");
    }
    symlink(project.path("elsewhere"), project.path("home/link")).unwrap();
    symlink(project.path("elsewhere/lib"), project.path("linked/lib")).unwrap();

    let found = site_packages(
        &[".venv", "home", "home/link", "linked", "absent"].map(|it| project.path(it)),
    );
    let inside = Path::new("lib/python3.12/site-packages");
    assert_eq!(found, [".venv", hatch].map(|it| project.path(it).join(inside)));
}

#[test]
fn pytest_runs_only_the_chosen_tests_and_needs_no_coverage() {
    let project = project(&[
        ("tests/test_price.py", PRICE),
        ("tests/test_broken.py", "import absent"),
        ("pytest.ini", "[pytest]\nfilterwarnings = error\n"),
        (".coveragerc", "[report]\nfail_under = 100\n"),
    ]);
    let id = "tests/test_price.py::TestX::test_ten[a]";
    for command in [
        "pytest --cov=tests --cov-fail-under=100",
        "cd tests && python -m pytest -n 2",
        "coverage run -m pytest && coverage report",
    ] {
        project.choose(command, &[id, "absent.py::a"]).passed(true).gave(&[&format!("pass {id}")]);
    }
    project.choose("pytest", &["tests/test_broken.py::a"]).gave(&["FAIL tests/test_broken.py"]);
    project.choose("pytest", &[]).passed(true).gave(&[]);
}

#[test]
fn a_chosen_test_imports_what_it_does_in_a_full_run() {
    let test = "import shop\ndef test_a(): pass\n";
    let project = project(&[("shop/__init__.py", ""), ("test/test_a.py", test)]);
    let id = "test/test_a.py::test_a";
    project.choose("pytest --doctest-modules", &[id]).passed(true).gave(&[&format!("pass {id}")]);
}

#[test]
fn unittest_and_django_run_only_the_chosen_tests() {
    let tests = format!("{ONE}class U(T):\n    def test_bad(self): self.fail()\nclass V(U): pass");
    let project = project(&[("settings.py", "SECRET_KEY = 'x'"), ("test_a.py", &tests)]);
    for command in ["python -m unittest", "python -m django test --settings settings --parallel 2"]
    {
        let ran = project.choose(command, &["test_a.U.test_one", "test_a.V.test_one"]);
        ran.passed(true).gave(&["pass test_a.U.test_one", "pass test_a.V.test_one"]);
        project.choose(command, &[]).passed(true).gave(&[]);
    }
}
