use std::collections::{BTreeMap, HashMap};

use super::claim::{Claim, Quotation, claims_in};
use super::failure::FailureContext;
use super::ledger::{Ledger, Standing};
use super::new_test::{NewTest, added_tests};
use super::targets::{choose, source_paths, version_of};
use crate::workarounds::snapshot::TextSnapshot;

const RUST: &str = "/// Returns the larger of\n/// the two numbers.\npub fn max(a: u8, b: u8) -> u8 {\n    \
    a.min(b)\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn same() {\n        \
    assert_eq!(super::max(1, 1), 1);\n    }\n}\n";
const PYTHON: &str = "def mean(items):\n    \"\"\"The mean of\n    no items is zero.\"\"\"\n    \
    raise ValueError('there must be some items')\n";
const TESTS: &str = "import shop\n\n\nclass TestA:\n    def test_a(self):\n        assert shop\n\n    \
    def test_b(self):\n        assert shop\n";

fn snapshot(files: &[(&str, &str)]) -> TextSnapshot {
    TextSnapshot::new(files.iter().map(|it| (it.0.to_owned(), it.1.into())).collect())
}

fn project() -> TextSnapshot {
    snapshot(&[
        ("src/lib.rs", RUST),
        ("shop.py", PYTHON),
        ("tests/test_shop.py", TESTS),
        ("tests/notes.md", "Prices are never negative."),
        ("README.md", "> Prices are\n> never negative.\n"),
    ])
}

#[test]
fn a_quotation_counts_only_from_prose_comments_and_docstrings() {
    for (path, quote, counts) in [
        ("src/lib.rs", "Returns the larger of the two numbers.", true),
        ("src/lib.rs", "/// Returns the larger of\n/// the two", true),
        ("src/lib.rs", "Returns the smaller of the two", false),
        ("src/lib.rs", "pub fn max(a: u8, b: u8)", false),
        ("src/lib.rs", "Returns", false),
        ("shop.py", "The mean of no items is zero.", true),
        ("shop.py", "there must be some items", false),
        ("README.md", "Prices are never negative.", true),
        ("tests/notes.md", "Prices are never negative.", false),
        ("missing.md", "Prices are never negative.", false),
    ] {
        let documentation = Some(Quotation { path: path.into(), quote: quote.into() });
        let claim = Claim { documentation, ..Claim::default() };
        assert_eq!(claim.is_documented(&project()), counts, "{path}: {quote}");
    }
}

#[test]
fn a_described_attack_is_private_although_the_model_does_not_mark_it() {
    let is_private = |problem: &str| {
        let code = serde_json::json!({"path": "a", "quote": "b"});
        let reply =
            serde_json::json!({"bugs": [{"title": "Fix", "problem": problem, "code": code}]});
        claims_in(&reply.to_string()).unwrap()[0].vulnerability
    };
    assert!(is_private("`../a` allows path traversal"));
    assert!(!is_private("The tree's traversal skips the last node"));
}

fn placed(
    path: &str,
    after: Option<&str>,
    imports: Option<&str>,
    code: &str,
) -> Result<String, String> {
    let (after, imports) = (after.map(Into::into), imports.map(Into::into));
    NewTest { path: path.into(), after, imports, code: code.into() }.placed_in(&project())
}

#[test]
fn a_test_goes_after_its_neighbour_with_its_imports() {
    let method = "    def test_c(self):\n        assert math";
    let text =
        placed("tests/test_shop.py", Some("TestA::test_a"), Some("import math"), method).unwrap();
    let expected = TESTS.replace("import shop\n", "import shop\nimport math\n");
    assert_eq!(text, expected.replace("    def test_b", &format!("{method}\n\n    def test_b")));
    assert_eq!(added_tests("tests/test_shop.py", TESTS, &text)[0].text, method);

    let inline = "    #[test]\n    fn larger() {}";
    let text = placed("src/lib.rs", Some("same"), None, inline).unwrap();
    assert!(text.ends_with(&format!("    }}\n\n{inline}\n}}\n")), "{text}");
    let new =
        placed("tests/test_new.py", None, Some("import shop"), "def test_c():\n    assert shop\n");
    assert_eq!(new.unwrap(), "import shop\n\n\ndef test_c():\n    assert shop\n");
}

#[test]
fn a_test_cannot_change_the_code_or_another_test() {
    let function = "def test_c():\n    assert 1";
    for (path, after, code, why) in [
        ("shop.py", None, function, "is not a file of tests"),
        ("tests/conftest.py", None, function, "is not a file of tests"),
        ("tests/../shop.py", None, function, "is not a file of tests"),
        ("/tests/test_a.py", None, function, "is not a file of tests"),
        ("src/lib.rs", None, "pub fn other() {}", "is not a file of tests"),
        ("tests/test_shop.py", Some("test_z"), function, "has no test `test_z`"),
        ("tests/test_shop.py", Some("test_a"), function, "loses another test"),
        ("tests/test_shop.py", None, "def test_c(:", "does not parse"),
        (
            "tests/test_shop.py",
            None,
            "    def test_a(self):\n        assert 0",
            "no test with a new name",
        ),
    ] {
        let error = placed(path, after, None, code).unwrap_err();
        assert!(error.contains(why), "{path}: {error}");
    }
}

#[test]
fn a_failure_counts_only_from_an_assertion_or_the_projects_code() {
    let sources = ["src/shop/price.py".to_owned(), "core/src/lib.rs".to_owned()];
    let blames = |test_path, message| {
        let text = "pub fn f() {}\n#[test] fn t() {\nassert!(f(), \"no\");\nopen().unwrap();\n}";
        let context =
            FailureContext { test_path, text, test_lines: vec![2..=5], sources: &sources };
        context.blames_the_code(message)
    };
    for (message, counts) in [
        ("assert 1 == 2\ntests/test_a.py:3: AssertionError", true),
        ("Failed: DID NOT RAISE <class 'ValueError'>\ntests/test_a.py:3: Failed", true),
        ("KeyError: 1\ntests/test_a.py:3: \n/v/site-packages/shop/price.py:9: KeyError", true),
        (
            "ValueError\ntests/test_a.py:3: \nsrc/shop/price.py:9: in f\n/lib/re.py:1: ValueError",
            true,
        ),
        ("NameError: x\n  File \"/w/tests/test_a.py\", line 3, in t\n    assert x", false),
        ("NameError: x\nsrc/shop/price.py:9: in f\ntests/test_a.py:3: NameError", false),
        ("ValueError\ntests/test_a.py:3: \n/lib/json/decoder.py:1: ValueError", false),
        ("ModuleNotFoundError: No module named 'x'\nsrc/shop/price.py:1: in f", false),
        ("The test program ended before this test finished.", false),
    ] {
        assert_eq!(blames("tests/test_a.py", message), counts, "{message}");
    }
    for (message, counts) in [
        ("no\nat src/lib.rs:3:1", true),
        ("attempt to add with overflow\nat src/lib.rs:1:9", true),
        ("called `Result::unwrap()` on an `Err` value\nat src/lib.rs:4:8", false),
    ] {
        assert_eq!(blames("core/src/lib.rs", message), counts, "{message}");
    }
}

#[test]
fn often_changed_and_untested_files_come_first_and_are_read_once() {
    let files = snapshot(&[
        ("busy.py", "def one(): pass\n"),
        ("quiet.py", "def two(): pass\n"),
        ("tested.py", "def three(): pass\n"),
        ("constants.py", "A = 1\n"),
        ("setup.py", "def build(): pass\n"),
        ("tests/test_a.py", "def test_a(): three()\n"),
    ]);
    let churn = HashMap::from([("busy.py".into(), 9), ("tested.py".into(), 2)]);
    let sources = source_paths(&files);
    let order =
        |read| Vec::from_iter(choose(&files, &sources, &churn, &read).iter().map(|it| it.path));
    assert_eq!(order(BTreeMap::new()), ["busy.py", "quiet.py", "tested.py"]);
    let read = [("busy.py", version_of(&files, "busy.py")), ("quiet.py", "older".to_owned())];
    assert_eq!(order(read.map(|it| (it.0.to_owned(), it.1)).into()), ["quiet.py", "tested.py"]);
}

#[test]
fn a_possible_vulnerability_is_known_until_its_own_code_changes() {
    let claim = |quote: &str| {
        let code = Quotation { path: "shop.py".into(), quote: quote.into() };
        Claim { code, ..Claim::default() }
    };
    let (hole, neighbour) = (claim("raise ValueError("), claim("def mean(items):"));
    let (files, mut ledger) = (project(), Ledger::default());
    let is_hidden = |ledger: &Ledger, files: &TextSnapshot| {
        ledger.is_near_vulnerability(files, &neighbour.finding(files).unwrap())
    };
    ledger.add(&files, hole.clone(), Standing::Unproven("it has no test".into()));
    assert!(!is_hidden(&ledger, &files));
    ledger.make_private(&files, &hole.finding(&files).unwrap());
    for (text, is_known) in [
        (format!("import os\n\n\n{PYTHON}"), true),
        (PYTHON.replace("ValueError", "KeyError"), false),
    ] {
        let files = snapshot(&[("shop.py", &text)]);
        ledger.forget_outdated(&files);
        assert_eq!(is_hidden(&ledger, &files), is_known, "{text}");
    }
}
