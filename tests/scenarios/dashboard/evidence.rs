//! The evidence on a task's page, in `show`, and at the top of the pull request.

use hedgerow_testkit::browser::Browser;

use super::in_a_browser::wait_for_text;
use super::link;
use crate::harness::*;
use crate::webhooks::serve;

const PRICE: &str = "def rate(kg):\n    if kg > 10:\n        return 8\n    return 5\n\n\n\
                     def discount(total):\n    return total - 10\n\n\n\
                     def deposit(total):\n    return total // 4\n";
const TESTS: &str = "import unittest\n\nimport price\n\n\nclass Price(unittest.TestCase):\n    \
                     def test_rate(self):\n        self.assertEqual(price.rate(10), 5, '<b>@all')\n\n    \
                     def test_discount(self):\n        self.assertLess(price.discount(100), 100)\n";

/// Changes three lines: one that a test expects otherwise, one that no test notices, and one that
/// no test runs.
fn with_gaps() -> TestEnv {
    let code = PRICE.replace("> 10", ">= 10").replace("- 10", "- 20").replace("// 4", "// 5");
    let edits = and_writes(writes("price.py", &code), "test_price.py", &TESTS.replace("5,", "8,"));
    project(&[("price.py", PRICE), ("test_price.py", TESTS)]).with_edits(edits)
}

#[test]
fn a_changed_behaviour_heads_the_pull_request_and_each_changed_line_is_labelled() {
    let mut env = with_gaps();
    let body = env.run_to_ready();
    let opening = body.lines().next().unwrap();
    assert!(opening.starts_with("**Evidence: checked, with gaps.** Behaviour changed"), "{body}");
    assert!(opening.contains("test_rate") && opening.contains("8 != 5"), "{body}");
    let task = env.task("fix-add");
    assert_mentions(comments(&task)[0], &format!("\n\n{opening}\n\n| | Measured | Result |"));
    assert_eq!((&task["grade"], &task["evidence"]["commit"]), (&json!("checked"), &task["head"]));
    assert_mentions(env.cli(&["show", "fix-add"]).stdout, "  Tests ran 2 of 3\n");
    assert_mentions(env.cli(&["status"]).stdout, "(checked, ");
    assert_mentions(env.cli(&["why", "fix-add"]).stdout, "graded checked. Behaviour changed");
    assert_mentions(&body, "\n- The review lists more gaps\n");

    serve(&mut env);
    let browser = Browser::open(&link(&env));
    wait_for_text(&browser, ".need", "graded checked");
    browser.click("nav a[href='/tasks']");
    wait_for_text(&browser, ".row .grade", "checked");
    browser.click(".row");
    wait_for_text(&browser, ".evidence p", "<b>@all");
    assert_mentions(browser.text(".evidence li"), "No test runs price.py:12");
    assert_eq!(
        browser.text(".added:has(.mark)"),
        "+ if kg >= 10:✓ run + return total - 20! unnoticed + return total // 5✗ not run"
    );
    assert_eq!(browser.text(".added .keyword"), "if return return");
}

#[test]
fn the_evidence_is_null_until_the_first_review_ends() {
    let env = TestEnv::embedded().with_models(fixes, |_: &ModelRequest| Answer::hang()).start();
    env.wait_for_a_hung_call();
    assert_eq!(env.task("fix-add").get("evidence"), Some(&Value::Null));
}

#[test]
fn an_earlier_commits_evidence_is_not_shown_as_the_heads() {
    let reviewer =
        counting(|round, request| if round == 0 { passes(request) } else { Answer::hang() });
    let env = TestEnv::embedded().with_models(fixes, reviewer);
    assert!(env.run_to_ready().starts_with("**Evidence: "));
    let reviewed = env.task("fix-add")["head"].clone();
    env.repo.commit_on(BRANCH, &[("notes.md", "A later commit.\n")]);
    let env = env.start();
    env.wait_for_a_hung_call();
    let task = env.task("fix-add");
    assert_eq!((&task["grade"], &task["evidence"]["commit"]), (&Value::Null, &reviewed));
    assert!(task["pr"]["body"].as_str().unwrap().starts_with("## What changed"), "{task:#}");
    assert_mentions(env.cli(&["show", "fix-add"]).stdout, "The head is not reviewed yet.");
}

#[test]
fn the_allow_button_accepts_only_the_commit_that_was_shown() {
    let mut env = crate::allow::disputed();
    serve(&mut env);
    let browser = Browser::open(&link(&env));
    wait_for_text(&browser, ".need .markdown", "setup_env.py:1");
    let stale = "fetch(document.querySelector('.allow').action, {method: 'POST', \
                 body: 'commit=1234'}).then(it => it.status)";
    assert_eq!(browser.value(stale), 409);
    browser.click(".allow button");
    browser.confirm();
    until("it is allowed", || env.count_events("fix-add", "allowed") == 1);
    let body = env.run_to_ready();
    let top = body.split("## What changed").next().unwrap();
    assert!(top.contains("the dashboard") && top.contains("setup_env.py:1"), "{body}");
}
