//! What people say and do on a pull request, on the stand-in for GitHub and on real Gitea.

use hedgerow_testkit::forge::{Merge, Person, TestForge, TestPeople};

use crate::audits::{TIDY_TASK, UNTIDY, untidy};
use crate::harness::*;
use crate::hosted::{on_forge, push};
use crate::turns::{asks, nine_questions};

macro_rules! on_forge {
    ($module:ident, $forge:ty) => {
        on_forge!($module, $forge:
            a_question_a_mention_and_an_unknown_command_get_replies_and_it_stays_ready,
            comments_on_lines_are_heard_together_with_their_code_and_each_gets_one_reply,
            a_writers_reply_to_nine_questions_continues_the_conversation,
            an_updated_branch_stays_ready_and_so_does_a_reopened_one_which_is_then_done,
            a_remark_on_closing_is_remembered_and_mutes_the_rule
        );
    };
    ($module:ident, $forge:ty: $($scenario:ident),*) => {
        mod $module {
            $(#[test]
            fn $scenario() {
                super::$scenario::<$forge>();
            })*
        }
    };
}

on_forge!(github, hedgerow_testkit::github::GitHub);
on_forge!(again_on_gitea, hedgerow_testkit::gitea::Gitea);

/// A ready pull request. `later` answers the gardener's further calls, which are counted from 1.
fn ready<F: TestForge>(
    later: impl Fn(usize, &ModelRequest) -> Answer + Send + Sync + 'static,
) -> (TestEnv, F) {
    let gardener = counting(
        move |call, request| if call == 0 { fixes(request) } else { later(call, request) },
    );
    let (env, forge) = on_forge::<F>(TestEnv::embedded().with_models(gardener, passes));
    env.run().exits(0);
    (env, forge)
}

#[track_caller]
fn assert_ready(forge: &impl TestForge) {
    let pull = forge.pull(1);
    assert_eq!((pull.draft, &pull.labels[..]), (false, &["review-passed".to_owned()][..]));
}

fn own_comments(forge: &impl TestForge) -> Vec<String> {
    let (comments, login) = (forge.pull(1).comments.into_iter(), forge.login(Person::Hedgerow));
    comments.filter(|it| it.author == login).map(|it| it.body).collect()
}

fn a_question_a_mention_and_an_unknown_command_get_replies_and_it_stays_ready<F: TestForge>() {
    let (env, forge) = ready::<F>(|call, _| Answer::finish(&format!("Answer number {call}.")));
    let head = forge.pull(1).head;
    forge.comment(Person::Writer, 1, "I wonder about expr.");
    env.run().exits(0);
    assert_eq!((env.model_calls(), own_comments(&forge).len()), (2, 1));

    let mention = format!("@{} does it take floats?", forge.login(Person::Hedgerow));
    for (comment, reply) in [
        ("/hedgerow revise Why not that?", "Answer number 1."),
        (&mention, "Answer number 2."),
        ("/hedgerow rebase", "/hedgerow revise"),
        ("/hedgerow retry Use expr.", "only an escalated task needs a retry"),
    ] {
        let before = own_comments(&forge).len();
        forge.comment(Person::Outsider, 1, comment);
        forge.comment(Person::Writer, 1, comment);
        env.run().exits(0);
        let [comment] = &own_comments(&forge)[before..] else { panic!("{:#?}", forge.pull(1)) };
        assert_mentions(comment, reply);
        assert_ready(&forge);
    }
    env.run().exits(0);
    assert_eq!(own_comments(&forge).len(), 5);
    let requests = env.requests_to("gardener");
    for words in ["I wonder about expr.", "Why not that?", "It may be only a question"] {
        assert_mentions(requests[1].text(), words);
    }
    assert_mentions(requests[2].text(), "Answer number 1.");
    assert_eq!((requests.len(), env.calls_to("reviewer"), forge.pull(1).head), (3, 1, head));
}

fn comments_on_lines_are_heard_together_with_their_code_and_each_gets_one_reply<F: TestForge>() {
    let finish = |thread: u32, text: &str| json!({ "summary": "Made add add.", "replies": [{ "thread": thread, "text": text }] });
    let (env, forge) = ready::<F>(move |call, _| match call {
        1 => {
            writes("add.sh", &format!("{FIXED}# The sum\n")).and_call("finish", finish(2, "Used."))
        }
        _ => Answer::call("finish", finish(1, "Other scripts call it add.")),
    });
    forge.comment_on_lines(Person::Writer, 1, "", &[("add.sh", 1, "Call it sum?")]);
    forge.suggest(Person::Writer, 1, "add.sh", 2, "# The sum");
    forge.comment(Person::Writer, 1, "/hedgerow revise see my comments");
    env.run().exits(0);
    env.run().exits(0);

    let requests = env.requests_to("gardener");
    let code = format!("+{FIXED}");
    for words in ["see my comments", "Thread 1, on `add.sh:1`", &code, "```suggestion\n# The sum"] {
        assert_mentions(requests[1].text(), words);
    }
    assert_mentions(requests[2].last_text(), "a reply to thread 1 (add.sh).");
    assert_eq!(requests.len(), 3);
    for words in ["Call it sum?", "Thread 1: Other scripts call it add.", "1, which passed"] {
        assert_mentions(env.requests_to("reviewer")[1].text(), words);
    }
    for (line, reply) in [(1, "Other scripts call it add."), (2, "Used.")] {
        let [_, posted] = &forge.thread(1, "add.sh", line)[..] else { panic!("line {line}") };
        assert_mentions(&posted.body, reply);
        assert_mentions(&posted.body, &forge.pull(1).head[..7]);
    }
    assert_ready(&forge);
}

fn a_writers_reply_to_nine_questions_continues_the_conversation<F: TestForge>() {
    let (env, forge) = ready::<F>(|call, _| match call {
        1 => writes("add.md", "It adds.\n").and_call("ask", json!({"question": nine_questions()})),
        2 => asks("And zero?"),
        _ => Answer::finish("Made add add, and said so."),
    });
    forge.comment(Person::Writer, 1, "/hedgerow revise Document it.");
    env.run().exits(3);
    for line in nine_questions().lines() {
        assert_mentions(own_comments(&forge).last().unwrap(), line);
    }
    forge.comment(Person::Outsider, 1, "No to all.");
    env.run().exits(3);
    assert_eq!(env.calls_to("gardener"), 2);

    forge.comment(Person::Writer, 1, "Yes to all.");
    env.run().exits(3);
    forge.comment(Person::Writer, 1, "/hedgerow retry Zero too.");
    env.run().exits(0);
    let last = env.requests_to("gardener").pop().unwrap();
    assert_eq!(last.turn, 2);
    assert!(last.text().contains("Yes to all.") && !last.text().contains("No to all."));
    assert_mentions(last.last_text(), "Zero too.");
    env.repo.git(&["fetch", &forge.git_url(), BRANCH]);
    assert_eq!(env.repo.read("FETCH_HEAD", "add.md"), "It adds.");
    assert_ready(&forge);
}

fn an_updated_branch_stays_ready_and_so_does_a_reopened_one_which_is_then_done<F: TestForge>() {
    let (env, forge) = ready::<F>(|_, request| fixes(request));
    env.repo.commit(&[("notes.md", "Later.\n")]);
    push(&env, &forge, Repo::TRUNK);
    forge.update_branch(1);
    env.run().exits(0);
    assert_ready(&forge);
    assert_eq!(env.count_events("fix-add", "merge_checked"), 1);
    assert_eq!(forge.status(&forge.pull(1).head, "hedgerow/evidence").unwrap().0, "success");

    let state_after = |act: &dyn Fn()| {
        act();
        env.run().exits(0);
        env.task("fix-add")["state"].clone()
    };
    assert_eq!(state_after(&|| forge.close(1)), "closed");
    assert_eq!(state_after(&|| forge.reopen(1)), "ready");
    assert_ready(&forge);
    assert_eq!(state_after(&|| forge.close(1)), "closed");
    forge.reopen(1);
    assert_eq!(state_after(&|| forge.merge(1, Merge::Squash, true)), "done");
    assert_eq!((env.model_calls(), own_comments(&forge).len()), (2, 1));
}

fn a_remark_on_closing_is_remembered_and_mutes_the_rule<F: TestForge>() {
    const REMARK: &str = "We import for side effects. Stop proposing this rule.";
    let (env, forge) = on_forge::<F>(untidy(Deployment::Embedded));
    env.run().exits(0);
    forge.comment(Person::Outsider, 1, "Always use tabs.");
    forge.comment(Person::Writer, 1, REMARK);
    forge.close(1);
    env.run().exits(0);
    env.run().exits(0);
    let [_, acknowledgement] = &own_comments(&forge)[..] else { panic!("{:#?}", forge.pull(1)) };
    assert_mentions(acknowledgement, "remember");
    assert_eq!(env.task(TIDY_TASK)["state"], "closed");
    let lessons = env.json(&["lessons", "list", &env.address]).to_string();
    assert!(lessons.contains(REMARK) && !lessons.contains("tabs"), "{lessons}");

    env.repo.commit(&[("other.py", UNTIDY)]);
    push(&env, &forge, Repo::TRUNK);
    let audit = env.cli(&["audit", &env.address]);
    let audit = audit.exits(0);
    assert_mentions(&audit.stderr, "F401 is muted: a maintainer asked");
    assert_mentions(&audit.stdout, "0 tasks would be proposed");
}

#[test]
fn a_review_with_a_command_keeps_its_threads_and_loses_what_a_quotation_hides() {
    let replies = json!([{ "thread": 1, "text": "It is short." }]);
    let (env, forge) = ready::<hedgerow_testkit::github::GitHub>(move |_, _| {
        Answer::call("finish", json!({ "summary": "Nothing to change.", "replies": replies }))
    });
    let quote = "> Odd<!-- SECRET -->.\n\n";
    for (call, command) in (1..).zip(["retry", "allow", "rebase"]) {
        let body = format!("/hedgerow {command}\n\n{quote}A note.");
        let on_line = format!("{quote}Why {command}?");
        forge.comment_on_lines(Person::Writer, 1, &body, &[("add.sh", 1, &on_line)]);
        env.run().exits(0);
        env.run().exits(0);
        let requests = env.requests_to("gardener");
        assert_eq!(requests.len(), call + 1, "{command}");
        assert_mentions(requests[call].text(), &format!("Why {command}?"));
        assert!(!requests[call].text().contains("SECRET"), "{command}");
    }
    assert_mentions(env.requests_to("gardener")[1].text(), "A note.");
}

#[test]
fn the_reviewer_is_told_of_a_protected_file_that_its_diff_leaves_out() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    env.repo.commit_on(BRANCH, &[(".github/workflows/ci.yml", "on: push\n")]);
    env.run().exits(0);
    let requests = env.requests_to("reviewer");
    assert!(!requests[0].text().contains("left out of the diff"));
    let line = "left out of the diff as protected paths: `.github/workflows/ci.yml`.";
    assert_mentions(requests[1].text(), line);
}

/// A poll reads only the ten newest closed tasks by itself.
#[test]
fn a_pull_request_is_seen_to_reopen_however_many_were_closed_after_it() {
    let env = TestEnv::succeeding().set("limits.open_prs", "11");
    let paths = Vec::from_iter((0..10).map(|it| format!("tasks/gardener-backlog/later-{it}.md")));
    env.repo.commit(&Vec::from_iter(paths.iter().map(|path| (path.as_str(), "# Later\n"))));
    let (env, forge) = on_forge::<hedgerow_testkit::github::GitHub>(env);
    env.run().exits(0);
    let count = |state| env.json(&["status", "--state", state]).as_array().unwrap().len();
    (1..=11).for_each(|number| forge.close(number));
    env.run().exits(0);
    assert_eq!(count("closed"), 11);
    (1..=11).for_each(|number| forge.reopen(number));
    env.run().exits(0);
    assert_eq!(count("ready"), 11);
}
