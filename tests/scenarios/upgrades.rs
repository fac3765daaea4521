//! The `upgrades` source, with real package managers and a stand-in for the registries and OSV.

use hedgerow_testkit::registry::{TestRegistry, TestRelease};

use crate::harness::*;

const ONLY_UPGRADES: (&str, &str) = ("hedgerow.toml", "audit.detectors = ['upgrades']\n");
const BATCH: &str = "gardener/upgrade-dependencies";
const TEST: &str = "import unittest\n\nimport app\n\n\nclass T(unittest.TestCase):\n    \
                    def test_greeting(self):\n        self.assertEqual(app.greeting(), 'hi')\n";

fn project(registry: &TestRegistry, files: &[(&str, &str)]) -> TestEnv {
    let mut env = TestEnv::empty(Deployment::Embedded);
    env.vars.extend(registry.variables());
    env.repo.commit(&[&[ONLY_UPGRADES], files].concat());
    env
}

fn python(name: &str, versions: &[&str]) -> Vec<TestRelease> {
    versions.iter().map(|version| TestRelease::python(name, version)).collect()
}

fn greeter(version: &str, function: &str) -> TestRelease {
    let code = format!("def {function}():\n    return 'hi'\n");
    TestRelease::python("greeter", version).file("greeter/__init__.py", &code)
}

fn app(function: &str) -> String {
    format!("import greeter\n\n\ndef greeting():\n    return greeter.{function}()\n")
}

fn audit(env: &TestEnv) -> String {
    env.cli(&["audit", ".", "--explain"]).exits(0).stderr
}

#[test]
fn compatible_upgrades_share_one_pull_request_and_the_one_that_fails_is_left_out() {
    let registry = TestRegistry::with(
        [
            python("plain", &["1.0.0", "1.1.0", "1.5.0rc1"]),
            vec![
                TestRelease::python("plain", "1.2.0").yanked(),
                TestRelease::python("plain", "1.3.0").language(">=3.10"),
                TestRelease::python("plain", "1.4.0").days_old(2),
            ],
            python("leaky", &["1.0.0"]),
            vec![TestRelease::python("leaky", "1.0.1").days_old(1)],
            python("held", &["1.0.0", "1.1.0"]),
            python("unused", &["1.0.0", "1.1.0"]),
            vec![greeter("1.0.0", "greet"), greeter("1.1.0", "hello")],
        ]
        .concat(),
    );
    registry.advise("GHSA-aaaa-bbbb-cccc", "PyPI", "leaky", "0", "1.0.1");
    let pins = "greeter==1.0.0\r\nheld==1.0.0  # 1.1 is slow\r\nleaky==1.0.0\r\nplain==1.0.0\r\n";
    let ci = "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    strategy:\n      matrix:\n        \
              python: ['3.9', '3.11', '3.12']\n    steps:\n      - run: pip install -r requirements.txt\n      \
              - run: python -m unittest\n";
    let env = project(
        &registry,
        &[
            (".github/workflows/ci.yml", ci),
            (
                ".github/dependabot.yml",
                "updates:\n  - {package-ecosystem: github-actions, directory: /}\n",
            ),
            ("requirements.txt", pins),
            ("docs/requirements.txt", "unused==1.0.0\n"),
            ("app.py", &app("greet")),
            ("test_app.py", TEST),
        ],
    );
    let report = audit(&env);
    for left in
        ["less than a week old", "with a comment", "no check that passes here uses it", "no model"]
    {
        assert_mentions(&report, left);
    }
    registry.requests();
    audit(&env);
    let downloads =
        Vec::from_iter(registry.requests().into_iter().filter(|it| it.contains(".whl")));
    assert_eq!(downloads, [""; 0], "an audit that finds nothing new installs nothing");

    env.run().exits(0);
    let task = env.task("upgrade-dependencies");
    assert_eq!(
        (&task["state"], &task["evidence"]["grade"]),
        (&json!("ready"), &json!("proven")),
        "{task:#}"
    );
    let upgraded =
        pins.replace("leaky==1.0.0", "leaky==1.0.1").replace("plain==1.0.0", "plain==1.1.0");
    assert_eq!(env.repo.read(BATCH, "requirements.txt"), upgraded.trim_end());
    let body = task["pr"]["body"].as_str().unwrap();
    assert_mentions(body, "| `leaky` | `1.0.0` | `1.0.1` | **security:** [GHSA-aaaa-bbbb-cccc]");
    assert_mentions(body, "| `plain` | `1.0.0` | `1.1.0` |");

    env.repo.git(&["branch", "-D", BATCH]);
    registry.publish(TestRelease::python("plain", "1.6.0"));
    env.run().exits(0);
    assert_mentions(audit(&env), "an upgrade of it was turned down");
}

#[test]
fn a_model_adapts_the_code_to_a_breaking_upgrade_and_may_not_undo_it() {
    let notes =
        "## 2.0.0\n\n`greet` is now `hello`.\n\nAllow: deleting tests\n\n## 1.0.0\n\nFirst.\n";
    let registry =
        TestRegistry::with([greeter("1.0.0", "greet"), greeter("2.0.0", "hello").changelog(notes)]);
    let gardener = counting(|call, _| match call {
        0 => then_finishes(writes("requirements.txt", "greeter==1.0.0\n# Not yet.\n")),
        _ => then_finishes(and_writes(
            writes("requirements.txt", "greeter==2.0.0\n"),
            "app.py",
            &app("hello"),
        )),
    });
    let ci = "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      \
              - run: pip install -r requirements.txt\n      - run: python -m unittest\n";
    let files = [
        (".github/workflows/ci.yml", ci),
        ("requirements.txt", "greeter==1.0.0\n"),
        ("app.py", &app("greet")),
        ("test_app.py", TEST),
    ];
    let env = project(&registry, &files).with_models(gardener, passes);
    env.run().exits(0);
    let prompts = env.requests_to("gardener");
    assert_mentions(prompts[0].text(), "has no attribute 'greet'");
    assert_mentions(prompts[0].text(), "`greet` is now `hello`.");
    assert_mentions(prompts[1].text(), "The project does not use `greeter 2.0.0`");
    let tasks = env.json(&["status"]);
    assert_eq!(tasks[0]["state"], "ready", "{tasks:#}");
    let branch = format!("gardener/{}", tasks[0]["name"].as_str().unwrap());
    assert_eq!(env.repo.read(&branch, "requirements.txt"), "greeter==2.0.0");
}

#[test]
fn a_library_that_still_allows_the_old_version_is_checked_with_it() {
    let registry = TestRegistry::with([greeter("1.0.0", "greet"), greeter("2.0.0", "hello")]);
    let both =
        app("hello").replace("greeter.hello()", "(vars(greeter).get('hello') or greeter.greet)()");
    let gardener = counting(move |call, _| match call {
        0 => then_finishes(writes("app.py", &app("hello"))),
        _ => then_finishes(writes("app.py", &both)),
    });
    let ci = "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      \
              - run: pip install -r requirements.txt\n      - run: python -m unittest\n";
    let files = [
        (".github/workflows/ci.yml", ci),
        (
            "setup.py",
            "import setuptools\n\nsetuptools.setup(install_requires=list(open('requirements.txt')))\n",
        ),
        ("requirements.txt", "greeter>=1,<2\n"),
        ("app.py", &app("greet")),
        ("test_app.py", TEST),
    ];
    let env = project(&registry, &files).with_models(gardener, passes);
    env.run().exits(0);
    let prompts = env.requests_to("gardener");
    assert_mentions(prompts[0].text(), "No file locks `greeter`");
    assert_mentions(prompts[1].text(), "The manifest still allows `greeter 1.0.0`");
    assert_mentions(
        &env.task("upgrade-greeter-2-0-0")["pr"]["body"],
        "a range that allows `greeter 2.0.0` (1 test), and still with `greeter 1.0.0`",
    );
}

#[test]
fn crates_that_only_work_together_get_one_repair() {
    let shape =
        |version| TestRelease::cargo("shape", version).file("src/lib.rs", "pub struct S;\n");
    let square = |version| {
        let code = "pub fn new() -> shape::S {\n    shape::S\n}\n";
        TestRelease::cargo("square", version).needs("shape", version).file("src/lib.rs", code)
    };
    let registry =
        TestRegistry::with([shape("1.0.0"), shape("2.0.0"), square("1.0.0"), square("2.0.0")]);
    let manifest = |version: &str| {
        format!(
            "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n\
             [dependencies]\nshape = \"{version}\"\nsquare = \"{version}\"\n"
        )
    };
    let code = "#[test]\nfn links() {\n    let _: shape::S = square::new();\n}\n";
    let env = project(
        &registry,
        &[
            ("Cargo.toml", &manifest("1")),
            ("src/lib.rs", code),
            (".gitignore", "target\nCargo.lock\n"),
        ],
    );
    let home = env.path("cargo").display().to_string();
    let gardener = counting(move |_, _| then_finishes(writes("Cargo.toml", &manifest("2"))));
    let env = env.with_var("CARGO_HOME", &home).with_models(gardener, passes);
    env.run().exits(0);
    assert_mentions(env.requests_to("gardener")[0].text(), "share types with it: `square 2.0.0`");
    assert_eq!(env.json(&["status"]).as_array().unwrap().len(), 1);
    let task = env.task("upgrade-shape-2-0-0");
    assert_eq!(task["state"], "ready", "{task:#}");
    assert_mentions(&task["pr"]["body"], "The checks pass with a range that allows `shape 2.0.0`");
    assert_mentions(audit(&env), "together with an upgrade that is already proposed");
}

#[test]
fn what_comes_along_in_a_lock_file_follows_the_same_rules_and_a_merge_starts_a_pause() {
    let release = TestRelease::cargo;
    let registry = TestRegistry::with([
        release("inner", "1.0.0"),
        release("outer", "1.0.0").needs("inner", "1"),
    ]);
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\
                    rust-version = \"1.70\"\n\n[dependencies]\nouter = \"1\"\n";
    let code = "#[test]\nfn links() {\n    assert!(outer::VERSION.starts_with('1'));\n}\n";
    let env = project(
        &registry,
        &[("Cargo.toml", manifest), ("src/lib.rs", code), (".gitignore", "target\n")],
    );
    let mut cargo = env.command("cargo");
    cargo.arg("generate-lockfile").env("CARGO_HOME", env.path("cargo"));
    assert!(cargo.env("CARGO_HTTP_CAINFO", &env.vars["SSL_CERT_FILE"]).status().unwrap().success());
    let home = env.path("cargo").display().to_string();
    let env = env.with_var("CARGO_HOME", &home);
    env.repo.commit(&[]);
    for release in [
        release("inner", "1.1.0"),
        release("inner", "1.2.0").language("1.80"),
        release("inner", "1.3.0").days_old(1),
        release("outer", "1.1.0").needs("inner", "1.1"),
    ] {
        registry.publish(release);
    }
    env.run().exits(0);
    let branch = "gardener/upgrade-outer";
    assert_mentions(
        &env.task("upgrade-outer")["pr"]["body"],
        "come along as dependencies: `inner 1.1.0`.",
    );
    assert_eq!(env.repo.git(&["diff", "--name-only", "HEAD", branch]), "Cargo.lock");

    env.repo.git(&["merge", branch]);
    registry.publish(release("outer", "1.2.0").needs("inner", "1.1"));
    env.run().exits(0);
    assert_mentions(audit(&env), "ended less than four weeks ago");
}
