//! The `workarounds` and `flaky` sources, with the real test runners and linters.

use hedgerow_testkit::registry::{TestRegistry, TestRelease};

use crate::build_plans::workflow;
use crate::harness::*;

const PROJECT: (&str, &str) =
    ("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\n");
const UNITTEST: &str = "import unittest\n\nimport shop\n\n\nclass T(unittest.TestCase):\n";
const PASSING: &str = "    def test_one(self):\n        self.assertEqual(shop.one(), 1)\n";

/// A project that needs nothing installed.
fn python(source: &str, checks: &str, files: &[(&str, &str)]) -> TestEnv {
    let env = TestEnv::empty(Deployment::Embedded);
    let settings = format!("setup = []\nchecks = [{checks}]\naudit.detectors = ['{source}']\n");
    env.repo.commit(&[&[PROJECT, ("hedgerow.toml", &settings)], files].concat());
    env
}

/// Runs the audit and its tasks, and returns one that must be ready.
#[track_caller]
fn ready(env: &TestEnv, name: &str) -> Value {
    let printed = env.run().stderr;
    let explained = || env.cli(&["audit", ".", "--explain"]).stderr;
    assert!(env.json(&["status"]).to_string().contains(name), "{printed}\n{}", explained());
    let task = env.task(name);
    assert_eq!(task["state"], "ready", "{task:#}\n{printed}");
    task
}

#[test]
fn each_kind_gets_one_pull_request_with_only_what_was_shown_dead() {
    let shop =
        "from old import one  # noqa: F401\n\nSEP = '/'  # noqa: E741\nURL = 'a'  # noqa: S105\n";
    let old = "import sys\n\n\ndef one():\n    if sys.version_info >= (3, 6):\n        value = 1\n    \
        else:\n        value = 2\n    return value\n";
    let fixed = "\n    @unittest.skip('bug 4')\n    def test_fixed(self):\n        self.assertTrue(shop.SEP)\n";
    let others = "\n    @unittest.skip('bug 5')\n    def test_broken(self):\n        self.assertFalse(shop.SEP)\n\
        \n    @unittest.skip('broken on Windows')\n    def test_elsewhere(self):\n        self.assertTrue(shop.URL)\n";
    let tests = format!("{UNITTEST}{PASSING}{fixed}{others}");
    let files = [
        ("shop.py", shop),
        ("old.py", old),
        ("test_shop.py", &tests),
        ("ruff.toml", "lint.select = ['E7', 'F']\n"),
    ];
    let env = python("workarounds", "'python3 -m unittest', 'ruff check .'", &files);

    let task = ready(&env, "unused-suppression");
    assert_mentions(&task["pr"]["body"], "`# noqa: E741` in `shop.py:3`");
    let read = |name: &str, path| env.repo.read(&format!("gardener/{name}"), path);
    assert_eq!(
        read("unused-suppression", "shop.py").trim(),
        shop.replace("  # noqa: E741", "").trim()
    );
    assert_mentions(
        &env.task("passing-skipped-test")["pr"]["body"],
        "each passed 10 times out of 10",
    );
    let expected = tests.replace("    @unittest.skip('bug 4')\n", "");
    assert_eq!(read("passing-skipped-test", "test_shop.py").trim(), expected.trim());
    assert_eq!(
        read("old-version-code", "old.py").trim(),
        "def one():\n    value = 1\n    return value"
    );
}

#[test]
fn a_second_audit_remembers_what_is_still_needed_and_runs_nothing() {
    let skipped = "\n    @unittest.skip('bug')\n    def test_two(self):\n        self.assertEqual(shop.one(), 2)\n";
    let files = [
        ("shop.py", "def one():\n    return 1  # noqa\n"),
        ("test_shop.py", &format!("{UNITTEST}{PASSING}{skipped}")),
    ];
    let env = python("workarounds", "'sh check.sh'", &files).set("sandbox.enabled", "false");
    env.repo.commit(&[(
        "check.sh",
        &format!("echo >>{}\npython3 -m unittest\n", env.path("runs").display()),
    )]);
    for _ in 0..2 {
        let printed = env.cli(&["audit", "."]).exits(0).stderr;
        assert_mentions(&printed, "1 skip (`test_shop.py:10`): its test still fails");
        assert_mentions(&printed, "the project's check of ruff does not run");
        assert_eq!(std::fs::read(env.path("runs")).unwrap().len(), 2, "the baseline, and one try");
    }
}

#[test]
fn an_allow_goes_only_if_its_lint_fires_in_no_build() {
    let idle = "#[allow(clippy::needless_return)]\n";
    let code = format!(
        "{idle}pub fn idle() -> u8 {{\n    1\n}}\n\n\
         #[allow(clippy::needless_return)]\npub fn needed() -> u8 {{\n    return 1;\n}}\n\n\
         #[allow(clippy::stutter)]\npub fn renamed() {{}}\n\n\
         #[allow(clippy::manual_div_ceil)]\npub fn later(a: u8, b: u8) -> u8 {{\n    (a + b - 1) / b\n}}\n\n\
         #[cfg(windows)]\n#[allow(clippy::needless_return)]\npub fn elsewhere() {{}}\n\n\
         #[cfg(feature = \"a\")]\npub fn name() -> u8 {{ 1 }}\n#[cfg(not(feature = \"a\"))]\npub fn name() -> String {{ String::new() }}\n\n\
         #[allow(clippy::clone_on_copy)]\npub fn with_a() -> String {{\n    let name = name();\n    format!(\"{{:?}}\", (name.clone(), name))\n}}\n\n\
         #[cfg(feature = \"a\")]\n#[deprecated]\npub fn old() {{}}\n#[cfg(not(feature = \"a\"))]\npub fn old() {{}}\n\n\
         #[allow(deprecated)]\npub fn calls() {{\n    old();\n}}\n\n#[test]\nfn works() {{\n    assert_eq!(idle(), 1);\n}}\n"
    );
    let clippy = "cargo clippy -- -D warnings --force-warn renamed_and_removed_lints";
    let env = TestEnv::empty(Deployment::Embedded);
    env.repo.commit(&[
        (
            "Cargo.toml",
            "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\nrust-version = '1.60'\n[features]\na = []\n",
        ),
        (".gitignore", "target\nCargo.lock\n"),
        ("src/lib.rs", &code),
        (".github/workflows/ci.yml", &workflow(&["cargo test --lib", clippy])),
        ("hedgerow.toml", "audit.detectors = ['workarounds']\n"),
    ]);
    ready(&env, "unused-suppression");
    assert_eq!(
        env.repo.read("gardener/unused-suppression", "src/lib.rs").trim(),
        code[idle.len()..].trim()
    );
}

fn with_registry(registry: &TestRegistry, files: &[(&str, &str)]) -> TestEnv {
    let mut env = TestEnv::empty(Deployment::Embedded);
    env.vars.extend(registry.variables());
    env.repo.commit(&[&[("hedgerow.toml", "audit.detectors = ['workarounds']\n")], files].concat());
    env
}

#[test]
fn a_cap_is_lifted_only_if_the_release_that_it_kept_out_is_installed_and_works() {
    let both = |name| ["1.0.0", "2.0.0"].map(|version| TestRelease::python(name, version));
    let holder = TestRelease::python("holder", "1.0.0").needs("held", "<2");
    let registry =
        TestRegistry::with(["fine", "breaks", "held"].into_iter().flat_map(both).chain([holder]));
    let shop =
        "import breaks, fine, held, holder\n\n\ndef one():\n    return int(breaks.VERSION[0])\n";
    let needs = "fine>=1,<1.5\nbreaks<2\nheld<2\nholder<9\n";
    let ci = workflow(&["pip install -r requirements.txt", "python -m unittest"]);
    let env = with_registry(
        &registry,
        &[
            ("requirements.txt", needs),
            ("shop.py", shop),
            ("test_shop.py", &format!("{UNITTEST}{PASSING}")),
            (".github/workflows/ci.yml", &ci),
        ],
    );
    assert_mentions(
        &ready(&env, "needless-cap")["pr"]["body"],
        "passed with `fine 2.0.0` installed",
    );
    let lifted = env.repo.read("gardener/needless-cap", "requirements.txt");
    assert_eq!(lifted.trim(), needs.replace(",<1.5", "").trim());
}

#[test]
fn an_unused_crate_goes_unless_another_crate_depends_on_it() {
    let user = TestRelease::cargo("user", "1.0.0").needs("shared", "1");
    let others = ["idle", "shared"].map(|name| TestRelease::cargo(name, "1.0.0"));
    let registry = TestRegistry::with(others.into_iter().chain([user]));
    let manifest = "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n\n\
        [dependencies]\nidle = '1'\nshared = '1'\nuser = '1'\n";
    let code = "#[test]\nfn works() {\n    assert_eq!(user::VERSION, \"1.0.0\");\n}\n";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", code), (".gitignore", "target\n")];
    let env = with_registry(&registry, &files);
    ready(&env, "unused-dependency");
    let left = env.repo.read("gardener/unused-dependency", "Cargo.toml");
    assert_eq!(left.trim(), manifest.replace("idle = '1'\n", "").trim());
}

#[test]
fn a_deprecation_warning_must_go_and_not_be_silenced() {
    let shop = "import locale\n\n\ndef one():\n    locale.getdefaultlocale()\n    return 1\n";
    let gardener = counting(move |call, _| {
        let silenced = shop.replace(
            "    locale.",
            "    import warnings\n\n    warnings.simplefilter('ignore')\n    locale.",
        );
        let tries = [
            silenced,
            shop.replace("getdefaultlocale", "getencoding"),
            shop.replace("getdefault", "get"),
        ];
        then_finishes(writes("shop.py", &tries[call.min(2)]))
    });
    let files = [("shop.py", shop), ("test_shop.py", &format!("{UNITTEST}{PASSING}"))];
    let env = python("workarounds", "'python3 -m unittest'", &files).with_models(gardener, passes);

    let task = ready(&env, "deprecation-warnings");
    assert_mentions(
        *comments(&task).last().unwrap(),
        "The checks no longer print 1 deprecation warning",
    );
    let requests = env.requests_to("gardener");
    assert_mentions(requests[0].text(), "shop.py:5");
    assert_mentions(requests[1].text(), "A warning is silenced by");
    assert_mentions(
        requests[2].text(),
        "which is new in Python 3.11, and the project supports 3.9",
    );
}

/// The test counts its runs outside the repository, and fails on those for which `fails` holds. The
/// gardener tries each of `fixes` in turn, in the place of the line that reads the count.
fn flaky(fails: &str, fixes: &'static [&str]) -> TestEnv {
    const READS: &str = "run = shop.count()";
    let test = format!(
        "{UNITTEST}    def test_turn(self):\n        {READS}\n        self.assertFalse({fails})\n"
    );
    let env = python("flaky", "'python3 -m unittest'", &[("test_shop.py", &test)]);
    let shop = format!(
        "def count():\n    with open({:?}, 'a') as file:\n        file.write('.')\n        return file.tell()\n",
        env.path("runs")
    );
    env.repo.commit(&[("shop.py", &shop)]);
    let gardener = counting(move |call, _| {
        then_finishes(writes(
            "test_shop.py",
            &test.replace(READS, fixes[call.min(fixes.len() - 1)]),
        ))
    });
    env.set("sandbox.enabled", "false").with_models(gardener, passes)
}

#[test]
fn a_flaky_test_becomes_a_task_whose_fix_must_hold_without_a_retry() {
    const RETRY: &str = "for attempt in range(3):\n            run = shop.count() * 3";
    let env = flaky("run % 3 == 1", &[RETRY, "run = shop.count() * 0"]);
    let task = ready(&env, "flaky-test_turn");
    let requests = env.requests_to("gardener");
    assert_mentions(requests[0].text(), " of 20 runs alone");
    assert_mentions(requests[0].text(), "True is not false");
    assert_mentions(requests[1].text(), "the change adds a retry");
    let proof = *comments(&task).last().unwrap();
    assert_mentions(proof, "runs, alone and in the whole suite. On the base it failed");
    assert_mentions(proof.to_lowercase(), "proven");
}

#[test]
fn a_fix_for_a_failure_that_is_not_seen_again_is_not_proven() {
    let env = flaky("run == 1", &["run = shop.count() * 0"]);
    let task = ready(&env, "flaky-test_turn");
    let proof = *comments(&task).last().unwrap();
    assert_mentions(proof, "The failure was not seen again in 26 runs on the base");
    assert!(!proof.to_lowercase().contains("proven"), "{proof}");
}
