//! What a person sees and does, in headless Chromium.

use hedgerow_testkit::browser::{Browser, Key};

use super::{TOKEN, link, watch_url};
use crate::harness::*;
use crate::webhooks::serve;

const MARKUP: &str = r#""><img src=x onerror=alert(1)><script>alert(2)</script>"#;

#[track_caller]
pub fn wait_for_text(browser: &Browser, selector: &str, words: &str) {
    eventually(|| match browser.text(selector).contains(words) {
        true => Ok(()),
        false => Err(format!("{selector} lacks {words:?} in: {}", browser.text("body"))),
    });
}

#[test]
fn a_task_is_followed_live_from_queued_to_ready_and_back_through_its_history() {
    let (written, judged, revised) = (Flag::default(), Flag::default(), Flag::default());
    let (may_write, may_judge, may_revise) = (written.clone(), judged.clone(), revised.clone());
    let gardener = move |request: &ModelRequest| {
        if request.text().contains("Hold the slot") {
            return Answer::hang();
        }
        if request.text().contains("It is untidy.") {
            may_revise.wait()
        } else {
            may_write.wait()
        }
        fixes(request)
    };
    let reviewer = counting(move |round, request| {
        may_judge.wait();
        if round == 0 { fails("It is untidy.") } else { passes(request) }
    });
    let mut env = TestEnv::embedded().with_models(gardener, reviewer).set("limits.open_prs", "1");
    env.repo.commit(&[("tasks/gardener-backlog/a-first.md", "# Hold the slot\n\nFor good.\n")]);
    let url = serve(&mut env);
    let browser = Browser::open(&url);
    wait_for_text(&browser, "h1", "Sign in");
    // From another site, as from a terminal that runs in a browser.
    browser.go(&format!("data:text/html,<a href='{}'>Open</a>", link(&env)));
    browser.click("a");
    wait_for_text(&browser, "#begin", "hedgerow run REPO --watch");

    let env = env.start();
    wait_for_text(&browser, "#states", "queued 1");
    browser.click("nav a[href='/tasks']");
    wait_for_text(&browser, ".row", "queued Fix add Held back by the limit of 1 open pull request");
    browser.press("body", "/");
    assert_eq!(browser.value("document.activeElement.id"), "search");
    browser.press("#search", "ADD");
    wait_for_text(&browser, "#states", "all 1queued 1");
    assert_eq!(
        browser.value("[location.search, document.activeElement.value]"),
        json!(["?q=ADD", "ADD"])
    );

    browser.click(".row");
    wait_for_text(&browser, "#state", "queued");
    browser.value("window.wasNeverReloaded = true");
    env.cli(&["cancel", "a-first"]).exits(0);
    wait_for_text(&browser, "#state", "working");
    browser.press("#task-file summary", &Key::Enter);
    written.raise();
    wait_for_text(&browser, "#state", "reviewing");
    judged.raise();
    wait_for_text(&browser, "#state", "revising");
    wait_for_text(&browser, "#revision", "revision 1 of 3 It is untidy.");
    revised.raise();
    wait_for_text(&browser, "#state", "ready");
    wait_for_text(&browser, ".round .pair", "It adds.");
    wait_for_text(&browser, ".round .added", FIXED.trim());
    // The section that was closed by keyboard is still closed, and still has the focus.
    let kept = "[window.wasNeverReloaded, document.activeElement.parentNode.id, \
                document.getElementById('task-file').open]";
    assert_eq!(browser.value(kept), json!([true, "task-file", false]));

    browser.press("#at", &Key::Home);
    wait_for_text(&browser, "#state", "queued");
    assert_eq!((&*browser.text("#version"), &*browser.text(".lines")), ("1", ""));
    let log = env.json(&["log", "fix-add"]);
    let admitted = log.as_array().unwrap().iter().position(|it| it["type"] == "admitted").unwrap();
    browser.press("#at", &Key::Right.repeat(admitted));
    wait_for_text(&browser, "#state", "working");
    assert_eq!(browser.value("location.search"), format!("?at={}", admitted + 1));
    browser.press("#at", &Key::End);
    wait_for_text(&browser, "#state", "ready");
    assert_eq!(browser.value("[location.search, window.wasNeverReloaded]"), json!(["", true]));

    env.repo.git(&["merge", "--no-edit", BRANCH]);
    wait_for_text(&browser, "#state", "done");
    browser.go(&format!("{url}/trends"));
    wait_for_text(&browser, "figcaption", "Merged share 50%");
    wait_for_text(&browser, "figcaption", "Rounds to pass 2.0");
    wait_for_text(&browser, "svg", "1 turned down");
}

#[test]
fn a_person_signs_in_sees_hostile_markup_as_text_and_uses_the_buttons() {
    let gardener = |request: &ModelRequest| match request.turn {
        0 => Answer::text(MARKUP)
            .and_call("run_command", json!({ "command": format!("git push origin '{MARKUP}'") }))
            .and_call("write_file", json!({ "path": "<img src=x>", "content": MARKUP })),
        _ => writes("add.sh", &format!("{FIXED}echo '{MARKUP}' # {}\n", request.index))
            .and_call("finish", json!({ "summary": MARKUP })),
    };
    let reviewer = fails_once(MARKUP);
    let mut env = TestEnv::embedded().with_models(gardener, reviewer).set("limits.retries", "0");
    env.repo.commit(&[(TASK, &format!("# Fix `{MARKUP}`\n\nadd returns the sum.\n"))]);
    env.vars.insert("HEDGEROW_DASHBOARD_TOKEN".into(), TOKEN.into());
    let env = env.start();
    let url = watch_url(&env);
    let page = format!("{url}/tasks/fix-add");
    let browser = Browser::open(&page);
    browser.press("#token", &format!("a guess{}", Key::Enter));
    wait_for_text(&browser, "main", "That is not the token.");
    env.wait_for("fix-add", "escalated");
    browser.press("#token", &format!("{TOKEN}{}", Key::Enter));
    wait_for_text(&browser, "#state", "escalated");
    assert_eq!(browser.value("[location.href, document.cookie]"), json!([page, ""]));

    let stays_text = |address: &str, places: &[&str]| {
        browser.go(address);
        places.iter().for_each(|place| assert_mentions(browser.text(place), MARKUP));
        assert_eq!(browser.value("document.querySelectorAll('main img, main script').length"), 0);
    };
    stays_text(
        &page,
        &[
            "h1",
            "[id^=review-]",
            "[id^=change-]",
            "#why",
            ".output pre",
            ".added",
            "#task-file",
            ".words",
        ],
    );
    let blobs = browser.value("[...document.querySelectorAll('.words a')].map(it => it.href)");
    for blob in blobs.as_array().unwrap() {
        stays_text(blob.as_str().unwrap(), &[]);
        assert_eq!(browser.text("main .button"), "Raw");
    }
    stays_text(&format!("{page}/transcript"), &[".said", ".call", ".blocked"]);
    stays_text(&url, &[".need h2", ".need .markdown"]);
    stays_text(&format!("{url}/?q={MARKUP}"), &[".title"]);
    stays_text(&format!("{url}/tasks/{}", MARKUP.replace('/', "%2F")), &["main p"]);

    browser.go(&page);
    browser.click(".retry button");
    wait_for_text(&browser, "#toast", "fix-add will be tried again.");
    wait_for_text(&browser, "#state", "ready");
    browser.click(".cancel button");
    browser.confirm();
    wait_for_text(&browser, "#why", "Cancelled by the dashboard.");
    let log = env.json(&["log", "fix-add"]);
    let retried = log.as_array().unwrap().iter().find(|event| event["type"] == "retried").unwrap();
    assert_eq!(retried["actor"], "the dashboard");

    browser.click("nav a[href='/fleet']");
    wait_for_text(&browser, "#role-gardener", "1 worker");
    browser.click("#pause button");
    wait_for_text(&browser, "#paused", "Everything is paused.");
    assert_eq!(env.json(&["repo", "list"])[0]["paused"], true);
    browser.click("form[action='/api/audit'] button");
    wait_for_text(&browser, "#repos", "under way");
    browser.click("#paused button");
    wait_for_text(&browser, "#pause", "Pause everything");

    browser.click("form[action='/sign-out'] button");
    wait_for_text(&browser, "h1", "Sign in");
}
