//! Notices to a webhook, when a task needs a person.

use hedgerow_testkit::listener::Listener;

use crate::harness::*;
use crate::steering::{ANSWER, asks, questions};

const SECRET_PATH: &str = "/services/T0001/a-secret-part";

fn telling(webhook: &Listener, env: TestEnv) -> TestEnv {
    env.with_var("HEDGEROW_NOTIFY_URL", &format!("{}{SECRET_PATH}", webhook.url()))
}

fn notices(webhook: &Listener) -> Vec<Value> {
    webhook.accepted().iter().map(|body| serde_json::from_slice(body).unwrap()).collect()
}

fn needs(webhook: &Listener) -> Vec<Value> {
    notices(webhook).iter().map(|notice| notice["need"].clone()).collect()
}

fn each_need_is_told_once_and_an_outage_holds_up_no_work(deployment: Deployment) {
    let webhook = Listener::start();
    let env = TestEnv::new(deployment).with_models(asks(questions()), passes);
    let mut env = telling(&webhook, env).start();
    if deployment == Deployment::Fleet {
        env.processes.push(env.spawn(&["worker", "auditor"]));
    }
    until("the question is told", || !needs(&webhook).is_empty());
    let notice = &notices(&webhook)[0];
    assert_eq!(notice["task"]["question"], questions());
    assert_mentions(&notice["task"]["next"], "hedgerow retry fix-add --note");
    assert_eq!(webhook.take(), [format!("POST {SECRET_PATH}")]);
    until("it is recorded", || env.count_events("fix-add", "noticed") == 1);

    webhook.set_down(true);
    env.cli(&["retry", "fix-add", "--note", ANSWER]).exits(0);
    env.wait_for("fix-add", "ready");
    until("a notice is refused", || !webhook.take().is_empty());
    webhook.set_down(false);
    until("it is recorded", || env.count_events("fix-add", "noticed") == 2);
    assert_eq!(needs(&webhook), ["question", "ready"]);
}

in_both_deployments!(each_need_is_told_once_and_an_outage_holds_up_no_work);

#[test]
fn a_single_run_tells_before_it_exits_or_leaves_it_for_the_next_and_hides_the_url() {
    let webhook = Listener::start();
    let env = telling(&webhook, TestEnv::succeeding());
    webhook.set_down(true);
    let printed = env.run().exits(0).stderr;
    assert_mentions(&printed, "the webhook answered 503");
    webhook.set_down(false);
    for _ in 0..2 {
        env.run().exits(0);
        assert_eq!(needs(&webhook), ["ready"]);
    }
    assert!(!(printed + &env.cli(&["export"]).stdout).contains(SECRET_PATH));
}

#[test]
fn in_slacks_format_no_text_of_a_users_is_a_mention_or_a_link() {
    let (webhook, markup) = (Listener::start(), "<!channel> @here <https://a.example|docs> &amp;");
    let env = TestEnv::embedded().with_models(asks(format!("Why {markup}?")), passes);
    env.repo.commit(&[(TASK, &format!("# Fix `{markup}`\n\nadd returns the sum.\n"))]);
    telling(&webhook, env).with_var("HEDGEROW_NOTIFY_FORMAT", "slack").run().exits(3);
    let notice = &notices(&webhook)[0];
    assert_mentions(&notice["text"], "needs an answer");
    for block in [0, 1].map(|index| &notice["blocks"][index]["text"]) {
        assert_eq!(block["type"], "plain_text");
        assert_mentions(&block["text"], "&lt;!channel&gt; @\u{200b}here");
        assert_mentions(&block["text"], "&amp;amp;");
    }
    assert!(!["<", "@here", "://"].iter().any(|it| notice.to_string().contains(it)), "{notice}");
}
