//! What saves the gardener turns: the first prompt, the guidance, and running chosen tests.

use crate::harness::*;

const PRICE: &str = "LIGHT = 5\n\n\ndef rate_for(kg):\n    return 8 if kg > 10 else LIGHT\n";
const TESTS: &str = "import unittest\n\nfrom shop.price import rate_for\n\n\n\
                     class Price(unittest.TestCase):\n    def test_light(self):\n        \
                     self.assertEqual(rate_for(1), 5)\n\n    @unittest.expectedFailure\n    \
                     def test_free(self):\n        self.assertEqual(rate_for(0), 0)\n";
const TEN: &str = "\n    def test_ten(self):\n        self.assertEqual(rate_for(10), 8)\n";

fn shop(files: &[(&str, &str)]) -> TestEnv {
    let task = (TASK, "# `rate_for` is too low at 10 kg\n");
    project(&[&[task, ("shop/price.py", PRICE), ("test_price.py", TESTS)], files].concat())
}

fn and_tests(answer: Answer, name: &str, should_fail: bool) -> Answer {
    answer.and_call("run_tests", json!({"tests": [name], "should_fail": should_fail}))
}

fn adds_test() -> Answer {
    writes("test_price.py", &format!("{TESTS}{TEN}"))
}

fn and_fixes(answer: Answer) -> Answer {
    answer.and_call("edit_file", json!({"path": "shop/price.py", "old": "> 10", "new": ">= 10"}))
}

#[test]
fn the_map_leads_to_the_code_and_one_turn_can_reproduce_fix_and_finish() {
    let reproduces = and_tests(adds_test(), "test_price.py::Price::test_ten", true);
    let env = shop(&[]).with_edits(and_tests(and_fixes(reproduces), "test_price.py", false));
    env.run_to_ready();
    let requests = env.requests_to("gardener");
    assert_eq!((requests.len(), &env.task("fix-add")["evidence"]["grade"]), (1, &json!("proven")));
    assert_mentions(requests[0].text(), "rate_for: shop/price.py:4-5; tested from test_price.py:3");
    assert_mentions(&requests[0].system, "looks like `test_price.Price.test_light`");
    assert!(requests[0].raw.len() < 10_000, "{}", requests[0].raw.len());
}

#[test]
fn a_result_that_was_not_expected_holds_back_finish_and_the_conversation_reruns() {
    let gardener = |request: &ModelRequest| {
        then_finishes(match request.turn {
            0 => and_tests(adds_test(), "test_price.py", false),
            1 => and_tests(Answer::text(""), "test_eleven", true),
            2 => and_tests(and_fixes(Answer::text("")), "test_ten", true),
            _ => Answer::text(""),
        })
    };
    let env = shop(&[]).with_models(gardener, passes);
    env.run_to_ready();
    let seen = Vec::from_iter(env.requests_to("gardener").iter().map(ModelRequest::last_text));
    assert_mentions(&seen[1], "FAILED test_price.Price.test_ten\n    AssertionError: 5 != 8");
    assert_mentions(&seen[1], "Passed: `test_price.Price.test_light`.");
    assert_mentions(&seen[1], "1 passed, 1 failed, 0 skipped, 1 failed as expected.");
    assert_mentions(&seen[2], "No test matches `test_eleven`.");
    assert_mentions(&seen[3], "5\t    return 8 if kg >= 10 else LIGHT");
    assert_mentions(&seen[3], "1 passed, 0 failed, 0 skipped.\nNothing failed");
    assert_eq!(env.json(&["replay", "fix-add", "--rerun"])["same"], true);
}

#[test]
fn imports_are_followed_and_a_folders_guidance_comes_once_when_it_is_first_touched() {
    let gardener = |request: &ModelRequest| match request.turn {
        0 => then_finishes(and_fixes(adds_test())),
        1 => runs("cat shop/price.py"),
        _ => Answer::finish("Charged it."),
    };
    let env = shop(&[
        ("CLAUDE.md", "\u{feff}Follow @docs/rules.md and @.env, not @../outside.md.\r\n"),
        ("docs/rules.md", "Never use floats. See @../CLAUDE.md\n"),
        (".env", "MODE=private\n"),
        ("shop/AGENTS.md", "@money.md\n"),
        ("shop/money.md", "Prices are in cents.\n"),
        ("shopping/AGENTS.md", "Lists are sorted.\n"),
        ("CONTRIBUTING.md", "Name each test after its weight.\n"),
    ])
    .with_models(gardener, passes);
    env.run_to_ready();
    let requests = env.requests_to("gardener");
    assert_mentions(&requests[0].system, "Name each test after its weight.");
    assert!(!requests[0].raw.contains("in cents"));
    assert_mentions(requests[1].last_text(), "Not finished: read the folder's guidance first.");
    for request in [&requests[2], &env.requests_to("reviewer")[0]] {
        let count = |text| request.raw.matches(text).count();
        let counts = ["Never use floats.", "in cents", "are sorted", "MODE=private"].map(count);
        assert_eq!(counts, [1, 1, 0, 0], "{}", request.raw);
    }
}
