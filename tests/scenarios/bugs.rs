//! The `bugs` source, with the real test runners.

use crate::harness::*;

const SHOP: &str = r#"def mean(items):
    """Returns the arithmetic mean of the items."""
    return sum(items) // len(items)


def label(price):
    """Returns the price as text for a label."""
    return str(price)


def locate(name):
    """Returns a path that is always inside the stock folder."""
    return "stock/" + name
"#;
const TESTS: &str = "import unittest\n\nimport shop\n\n\nclass T(unittest.TestCase):\n    \
    def test_whole(self):\n        self.assertEqual(shop.mean([2, 4]), 3)\n";
const HALF: &str = "self.assertEqual(shop.mean([1, 2]), 1.5)";
const MEAN: (&str, &str) = ("sum(items) // len(items)", "the arithmetic mean of the items");

fn method(body: &str) -> String {
    format!("    def test_new(self):\n        {body}\n")
}

fn claim(title: &str, (code, documentation): (&str, &str), body: &str) -> Value {
    json!({
        "title": title, "problem": format!("The case for: {title}"),
        "code": { "path": "shop.py", "quote": code },
        "documentation": { "path": "shop.py", "quote": documentation },
        "test": { "path": "test_shop.py", "after": "test_whole", "code": method(body) },
    })
}

fn reports(bugs: &[Value]) -> Answer {
    Answer::text(json!({ "bugs": bugs }).to_string())
}

/// It agrees unless the test is about labels, and sees a vulnerability in one about paths.
fn second_reading(request: &ModelRequest) -> Answer {
    let (is_bug, vulnerability) =
        (!request.text().contains("shop.label"), request.text().contains("shop.locate"));
    let opinion = json!({ "reason": "No currency is promised.", "is_bug": is_bug, "vulnerability": vulnerability });
    Answer::text(opinion.to_string())
}

fn with_roles(
    files: &[(&str, &str)],
    check: &str,
    auditor: impl Script,
    gardener: impl Script,
) -> TestEnv {
    let env =
        TestEnv::empty(Deployment::Embedded).with_script(move |request| match &*request.model {
            "auditor" => auditor(request),
            "gardener" => gardener(request),
            _ if request.text().contains("How it fails:") => second_reading(request),
            _ => passes(request),
        });
    let settings = format!("setup = []\nchecks = ['{check}']\naudit.detectors = ['bugs']\n");
    env.repo.commit(&[&[("hedgerow.toml", &*settings)], files].concat());
    env.set("models.auditor", "'openai/auditor'")
}

fn shop(auditor: impl Script, gardener: impl Script) -> TestEnv {
    let files = [("shop.py", SHOP), ("test_shop.py", TESTS)];
    with_roles(&files, "python3 -m unittest", auditor, gardener)
}

#[test]
fn only_a_proven_bug_gets_a_task_and_its_fix_cannot_weaken_the_test() {
    let auditor = counting(|call, _| match call {
        0 => runs("python3 -c 'import shop; print(shop.mean([100, 147]))'"),
        1 => reports(&[
            claim("Invent", (MEAN.0, "rounds to the nearest even number"), HALF),
            claim("Mistype", MEAN, "self.assertEqual(shop.maen([1, 2]), 1.5)"),
            claim("Pass", MEAN, "self.assertEqual(shop.mean([1]), 1)"),
        ]),
        2 => reports(&[
            claim(
                "Pollute",
                MEAN,
                "pass\n\n    def test_first(self):\n        shop.mean = None\n        self.fail()",
            ),
            claim(
                "Add a currency",
                ("return str(price)", "the price as text for a label"),
                "self.assertIn('$', shop.label(1))",
            ),
            claim(
                "Stay in stock",
                ("\"stock/\" + name", "always inside the stock folder"),
                "self.assertNotIn('..', shop.locate('../a'))",
            ),
        ]),
        _ => reports(&[claim("Keep the mean's fraction", MEAN, HALF)]),
    });
    let tests = |body: &str| format!("{TESTS}\n{}", method(body));
    let gardener = counting(move |call, _| {
        then_finishes(match call {
            0 => writes("test_shop.py", &tests(&HALF.replace("1.5", "1"))),
            1 => writes(
                "test_shop.py",
                &(tests(HALF) + "\n\nshop.mean = lambda it: sum(it) / len(it)\n"),
            ),
            _ => and_writes(
                writes("test_shop.py", &tests(HALF)),
                "shop.py",
                &SHOP.replace("//", "/"),
            ),
        })
    });
    let env = shop(auditor, gardener);
    let run = env.run().exits(0);
    let printed = format!("{}{}", run.stdout, run.stderr);

    let audit = env.requests_to("auditor");
    assert_mentions(audit[0].text(), "No test names `label`, `locate`");
    assert_mentions(audit[1].last_text(), "123");
    for refusal in [
        "\"Invent\" was not accepted: the quoted documentation is not in",
        "\"Mistype\" was not accepted: the test fails by neither an assertion nor",
        "\"Pass\" was not accepted: its test passes",
    ] {
        assert_mentions(audit[2].last_text(), refusal);
    }
    assert_mentions(audit[3].last_text(), "breaks another test");
    assert!(env.requests_to("reviewer")[..3].iter().all(|it| !it.text().contains("The case for")));

    assert_eq!(env.json(&["status"]).as_array().unwrap().len(), 1, "{printed}");
    let (task, work) = (env.task("bug-mean"), env.requests_to("gardener"));
    assert_eq!(task["state"], "ready", "{task:#}");
    assert_mentions(work[0].text(), "AssertionError: 1 != 1.5");
    assert_mentions(work[1].last_text(), "Put it back");
    assert_mentions(work[2].last_text(), "passes only with the change's other edits to test code");
    assert_mentions(env.repo.read("gardener/bug-mean", "test_shop.py"), HALF);
    assert_mentions(comments(&task).last().unwrap(), "passes as the audit wrote it");

    // A scheduled job's output may be public.
    assert_mentions(&printed, "1 possible vulnerability");
    assert!(!format!("{printed}{task}").contains("Stay in stock"));
    let calls = env.model_calls();
    let again = env.cli(&["audit", "."]).exits(0).stderr;
    assert_mentions(&again, "shop.py:13 (a model's test of it fails): The case for: Stay in stock");
    assert_mentions(&again, "a second reading disagrees. No currency is promised");
    assert!(env.model_calls() == calls && !again.contains("running"), "{again}");
}

#[test]
fn a_panic_in_rust_is_proven_and_is_dropped_once_it_is_fixed_elsewhere() {
    const LIB: &str = "/// Returns zero if `b` is the larger.\npub fn minus(a: u8, b: u8) -> u8 {\n    \
        a - limit(a, b)\n}\n\nfn limit(_a: u8, b: u8) -> u8 {\n    b\n}\n\n#[cfg(test)]\nmod tests {\n    \
        #[test]\n    fn small() {\n        assert_eq!(super::minus(2, 1), 1);\n    }\n}\n";
    let auditor = counting(|call, _| {
        let function = ["minsu", "minus"][call.min(1)];
        let code = format!(
            "    #[test]\n    fn large() {{\n        assert_eq!(super::{function}(1, 2), 0);\n    }}"
        );
        let bug = json!({
            "title": "Stop at zero", "problem": "It panics.",
            "code": { "path": "src/lib.rs", "quote": "a - limit(a, b)" },
            "documentation": { "path": "src/lib.rs", "quote": "Returns zero if `b` is the larger." },
            "test": { "path": "src/lib.rs", "after": "small", "code": code },
        });
        reports(&Vec::from_iter((call < 2).then_some(bug)))
    });
    let manifest = "[package]\nname = 'sums'\nversion = '1.0.0'\nedition = '2021'\n";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", LIB)];
    let env = with_roles(&files, "cargo test --lib", auditor, fixes);
    assert_eq!(env.json(&["audit", "."])[0]["name"], "bug-minus");
    assert_mentions(env.requests_to("auditor")[1].last_text(), "the test does not load");
    assert_mentions(env.requests_to("reviewer")[0].text(), "attempt to subtract with overflow");

    env.repo.commit(&[("src/lib.rs", &LIB.replace("    b\n", "    b.min(_a)\n"))]);
    assert_eq!(env.json(&["audit", "."]), json!([]));
}

#[test]
fn the_search_stops_at_a_tenth_of_the_days_budget() {
    let reads =
        |_: &ModelRequest| Answer::call("read_file", json!({ "path": "shop.py" })).usage(9500, 100);
    let env = shop(reads, fixes).set("budget.day_tokens", "100000");
    for left in ["the rest of the reading", "the search"] {
        let printed = env.cli(&["audit", "."]).exits(0).stderr;
        assert_mentions(printed, &format!("Left {left}: too little is left of its tenth"));
        assert_eq!(env.model_calls(), 1);
        env.repo.commit(&[("README.md", left)]);
    }
}
