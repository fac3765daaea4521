//! The inbox, and the form that files a task.

use hedgerow_testkit::browser::Browser;
use hedgerow_testkit::forge::{Person, TestPeople};
use hedgerow_testkit::github::GitHub;
use hedgerow_testkit::listener::Listener;

use super::in_a_browser::wait_for_text;
use super::{link, watch_url};
use crate::harness::*;
use crate::hosted::on_forge;
use crate::steering::{ANSWER, asks, questions};
use crate::webhooks::serve;

#[test]
fn a_question_is_read_whole_and_answered_and_a_task_is_filed_with_no_commit() {
    let unsafe_parts = "![chart](http://127.0.0.1/a.png) [run](javascript:alert(1)) <img src=x>";
    let env = TestEnv::embedded()
        .with_models(asks(format!("{}\n\n{unsafe_parts}", questions())), passes)
        .set("prices.'anthropic/gardener'", "{ input = 30, output = 150 }")
        .start();
    let (url, main) = (watch_url(&env), env.repo.git(&["rev-parse", "HEAD"]));
    let browser = Browser::open(&link(&env));
    wait_for_text(&browser, ".need .markdown", "Which should I keep? chart run <img src=x>");
    assert_eq!(browser.text(".need li strong"), "1 2 3 4 5 6 7 8 9");
    assert_eq!(browser.text(".markdown a"), "chart");
    assert_eq!(browser.value("document.querySelectorAll('main img').length"), 0);
    assert_mentions(browser.text(".need .cost"), "$0.");

    // The page is drawn again meanwhile. The answer has letters that are also shortcuts.
    browser.press(".need textarea", ANSWER);
    browser.click(".priority [value=high]");
    wait_for_text(&browser, ".priority [aria-pressed=true]", "high");
    assert_eq!(browser.value("document.querySelector('textarea').value"), ANSWER);
    browser.click(".retry button");
    wait_for_text(&browser, ".need .pill", "ready");
    wait_for_text(&browser, ".need .commands", BRANCH);
    browser.click(".need h2 a");
    wait_for_text(&browser, "#answers", &format!("From the dashboard{}", ANSWER.replace('`', "")));

    browser.go(&format!("{url}/new"));
    browser.press("textarea", " ");
    browser.click("#new-task button");
    wait_for_text(&browser, "#toast", "empty");
    browser.press("textarea", "# Add more\n\nIt takes *three* numbers.");
    browser.click("#new-task button");
    wait_for_text(&browser, "#task-file em", "three");
    assert_eq!(browser.text("#origin"), "filed by the dashboard");
    assert_eq!(env.repo.git(&["rev-parse", "HEAD"]), main);

    browser.go(&format!("{url}/?state=ready"));
    wait_for_text(&browser, ".row", "high priority");
    assert_eq!(browser.value("location.pathname + location.search"), "/tasks?state=ready");
}

#[test]
fn an_issues_task_leads_to_its_issue_from_the_inbox_the_terminal_and_a_notice() {
    let (webhook, env) = (Listener::start(), TestEnv::embedded());
    env.repo.git(&["rm", TASK]);
    env.repo.commit(&[]);
    let env = env
        .with_models(asks(questions()), passes)
        .with_var("HEDGEROW_NOTIFY_URL", webhook.url())
        .with_var("HEDGEROW_NOTIFY_FORMAT", "slack");
    let (mut env, forge) = on_forge::<GitHub>(env);
    let number = forge.open_issue(Person::Outsider, "add subtracts", "2 + 3 is -1.", &[]);
    forge.label_issue(Person::Writer, number, "hedgerow");
    env.run().exits(3);

    let origin = env.task("issue-1")["origin"].clone();
    let url = origin["url"].as_str().unwrap();
    assert!(origin["kind"] == "issue" && url.ends_with("/issues/1"), "{origin}");
    for command in ["show", "why"] {
        assert_mentions(env.cli(&[command, "issue-1"]).stdout, url);
    }
    assert_mentions(String::from_utf8_lossy(&webhook.accepted()[0]), &format!("<{url}|"));
    serve(&mut env);
    let browser = Browser::open(&link(&env));
    wait_for_text(&browser, ".about a", ", started by ");
    assert_eq!(browser.value("document.querySelector('.about a').getAttribute('href')"), url);
}
