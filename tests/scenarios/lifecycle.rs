//! A task's lifecycle, from its file to done.

use crate::harness::*;

in_both_deployments!(
    a_task_passes_at_once_and_is_filed_under_done_after_its_merge,
    a_failed_review_is_revised_on_the_same_branch,
    three_revisions_end_in_an_escalation_until_a_person_retries,
    a_pause_stops_the_model_and_survives_a_restart_until_resume,
    cancelling_stops_the_work_and_closes_the_pull_request,
);

in_both_deployments!(one_process, again_as_a_fleet:
    approved_steps_are_never_redone,
    an_unclear_verdict_is_asked_for_twice_more_and_never_passes,
    an_outage_is_waited_out_and_loses_no_work,
    a_malformed_task_is_invalid_until_fixed_and_stops_no_other,
    the_third_timeout_of_a_review_escalates,
);

fn a_task_passes_at_once_and_is_filed_under_done_after_its_merge(deployment: Deployment) {
    let env = TestEnv::new(deployment).with_models(fixes, passes).start();
    let task = env.wait_for("fix-add", "ready");
    assert_eq!((&task["retries"], &task["reason"]), (&json!(0), &Value::Null));
    assert_eq!((&task["pr"]["number"], &task["pr"]["draft"]), (&json!(1), &json!(false)));
    assert_eq!(task["pr"]["labels"], json!(["review-passed"]));
    assert_eq!(task["head"], env.repo.git(&["rev-parse", BRANCH]));
    assert_mentions(&task["pr"]["body"], TASK);
    assert!(matches!(comments(&task)[..], [review] if review.ends_with("[REVIEW_PASSED]")));
    assert_mentions(env.requests_to("reviewer")[0].text(), &format!("+{FIXED}"));
    assert_eq!(env.repo.read("HEAD", "add.sh"), BROKEN.trim());

    env.repo.git(&["merge", "--no-ff", "--no-edit", BRANCH]);
    let done = env.wait_for("fix-add", "done");
    assert_eq!(
        env.repo.files("HEAD"),
        ["add.sh", "check.sh", "hedgerow.toml", "tasks/gardener-done/fix-add.md"]
    );
    assert_eq!(env.repo.git(&["status", "--porcelain"]), "");
    assert_eq!(env.json(&["replay", "fix-add"]), done);
    assert_eq!(env.json(&["replay", "1", "--to", "1"])["state"], "queued");
}

fn a_failed_review_is_revised_on_the_same_branch(deployment: Deployment) {
    let gardener =
        |request: &ModelRequest| match (request.text().contains("<feedback>"), request.turn) {
            (true, 0) => runs("cat pr_review_feedback.txt"),
            _ => fixes(request),
        };
    let reviewer = fails_once("It has no comment.");
    let env = TestEnv::new(deployment).with_models(gardener, reviewer).start();

    let task = env.wait_for("fix-add", "ready");
    assert_eq!((&task["retries"], &task["pr"]["labels"]), (&json!(1), &json!(["review-passed"])));
    assert!(matches!(comments(&task)[..], [first, _] if first.ends_with("[REVIEW_FAILED]")));
    assert_eq!(env.repo.subjects(BRANCH), ["Fix add", "Address review 1: Fix add"]);
    let requests = env.requests_to("gardener");
    assert_mentions(requests[1].text(), "revision 1 of 3");
    assert_mentions(requests[2].last_text(), "It has no comment.");
    assert!(!env.repo.files(BRANCH).contains(&"pr_review_feedback.txt".to_owned()));
}

fn three_revisions_end_in_an_escalation_until_a_person_retries(deployment: Deployment) {
    let reviewer =
        counting(
            |round, request| {
                if round < 4 { fails(&format!("Flaw {round}.")) } else { passes(request) }
            },
        );
    let env = TestEnv::new(deployment).with_models(fixes, reviewer).start();

    let task = env.wait_for("fix-add", "escalated");
    assert_eq!((&task["retries"], &task["pr"]["draft"]), (&json!(3), &json!(true)));
    assert_eq!(task["pr"]["labels"], json!(["needs-human"]));
    assert_eq!((env.calls_to("gardener"), env.calls_to("reviewer")), (4, 4));
    assert_eq!(comments(&task).len(), 4);
    for flaw in ["Flaw 0.", "Flaw 1.", "Flaw 2."] {
        assert_mentions(env.requests_to("gardener")[3].text(), flaw);
        assert_mentions(comments(&task)[3], flaw);
    }
    assert_mentions(env.cli(&["why", "fix-add"]).stdout, "hedgerow retry fix-add");

    env.cli(&["retry", "fix-add"]).exits(0);
    assert_eq!(env.wait_for("fix-add", "ready")["pr"]["labels"], json!(["review-passed"]));
}

fn approved_steps_are_never_redone(deployment: Deployment) {
    let step_in = |request: &ModelRequest| {
        (1..=3).find(|step| request.text().contains(&format!("step {step} of 3"))).unwrap()
    };
    let gardener = move |request: &ModelRequest| {
        let note = writes(&format!("step{}.txt", step_in(request)), &request.index.to_string());
        then_finishes(note.and_call("write_file", json!({ "path": "add.sh", "content": FIXED })))
    };
    let reviewer = counting(
        |round, request| if round == 1 { fails("Step two is wrong.") } else { passes(request) },
    );
    let env = TestEnv::new(deployment).with_models(gardener, reviewer);
    env.repo.commit(&[(TASK, "# Fix add\n\n## Steps\n1. First\n2. Second\n3. Third\n")]);
    let env = env.start();

    let task = env.wait_for("fix-add", "ready");
    assert_eq!([&task["step"], &task["steps"], &task["retries"]], [3, 3, 1]);
    assert_eq!(env.requests_to("gardener").iter().map(step_in).collect::<Vec<_>>(), [1, 2, 2, 3]);
    assert_eq!(
        env.repo.subjects(BRANCH),
        ["First", "Second", "Address review 2: Fix add", "Third"]
    );
    assert_mentions(
        env.requests_to("reviewer")[3].text(),
        "judge the whole change against the whole task",
    );
}

fn an_unclear_verdict_is_asked_for_twice_more_and_never_passes(deployment: Deployment) {
    let reviewer = counting(|call, request| match call {
        0 => Answer::text("I would say [REVIEW_PASSED] if it had a test."),
        1 => passes(request).cut_off(),
        _ => Answer::text("LGTM"),
    });
    let env = TestEnv::new(deployment).with_models(fixes, reviewer).start();
    let task = env.wait_for("fix-add", "escalated");
    assert_eq!(task["reason"], "The reviewer's verdict was unclear 3 times.");
    assert_eq!((&task["retries"], &task["pr"]["draft"]), (&json!(0), &json!(true)));
    assert_eq!(env.calls_to("reviewer"), 3);
}

fn an_outage_is_waited_out_and_loses_no_work(deployment: Deployment) {
    let recovered = Flag::default();
    let has_recovered = recovered.clone();
    let gardener = move |request: &ModelRequest| match request.turn {
        0 => writes("add.sh", FIXED),
        _ if has_recovered.is_raised() => Answer::finish("Made add add."),
        _ => Answer::outage(),
    };
    let reviewer = counting(|call, request| match call {
        0 => Answer::status(429).header("retry-after", "1"),
        1 => passes(request).error_in_stream(),
        _ => passes(request),
    });
    let env =
        TestEnv::new(deployment).with_models(gardener, reviewer).set("limits.turns", "2").start();
    assert_mentions(&env.wait_for("fix-add", "waiting")["reason"], "anthropic/gardener");

    recovered.raise();
    assert_eq!(env.wait_for("fix-add", "ready")["retries"], 0);
    assert_eq!(env.repo.read(BRANCH, "add.sh"), FIXED.trim());
    assert_eq!(env.requests_to("gardener").iter().filter(|request| request.turn == 0).count(), 1);
}

fn a_malformed_task_is_invalid_until_fixed_and_stops_no_other(deployment: Deployment) {
    let env = TestEnv::new(deployment).with_models(fixes, passes);
    let (huge, conflicted) =
        ("x".repeat(70_000), "<<<<<<< HEAD\n# A\n=======\n# B\n>>>>>>> other\n");
    env.repo.commit(&[
        ("tasks/gardener-backlog/empty.md", "\n \n"),
        ("tasks/gardener-backlog/conflicted.md", conflicted),
        ("tasks/gardener-backlog/huge.md", &huge),
        ("tasks/gardener-backlog/README.md", "# Not a task\n"),
        ("tasks/gardener-backlog/notes.txt", "Nor this\n"),
    ]);
    let env = env.start();
    env.wait_for("fix-add", "ready");
    for (name, cause) in [
        ("empty", "is empty"),
        ("conflicted", "conflict marker on line 1"),
        ("huge", "limit is 64 KiB"),
    ] {
        assert_mentions(&env.wait_for(name, "invalid")["reason"], cause);
    }
    assert_eq!(env.json(&["status"]).as_array().unwrap().len(), 4);

    env.repo.commit(&[("tasks/gardener-backlog/empty.md", "# Now it says something\n")]);
    assert_eq!(env.wait_for("empty", "ready")["title"], "Now it says something");
}

fn the_third_timeout_of_a_review_escalates(deployment: Deployment) {
    let env = TestEnv::new(deployment).with_models(fixes, |_| Answer::hang());
    let env = env.set("limits.review_timeout", "'1s'").start();
    let task = env.wait_for("fix-add", "escalated");
    assert_mentions(&task["reason"], "timed out 3 times in a row");
    assert_eq!(task["retries"], 0);
}

fn a_pause_stops_the_model_and_survives_a_restart_until_resume(deployment: Deployment) {
    let gardener =
        counting(|call, request| if call == 0 { Answer::hang() } else { fixes(request) });
    let env =
        TestEnv::new(deployment).with_models(gardener, passes).set("fleet.lease", "'5s'").start();
    env.wait_for_a_hung_call();
    env.cli(&["pause"]).exits(0);
    until("the job is handed back", || env.count_events("fix-add", "handed_back") == 1);
    until("the call has ended", || env.model().hanging() == 0);

    let env = env.kill();
    assert_mentions(env.run().exits(0).stdout, "Paused, until `hedgerow resume`");
    assert_eq!(env.calls_to("gardener"), 1);
    let env = env.start();
    env.cli(&["resume"]).exits(0);
    env.wait_for("fix-add", "ready");
    assert_eq!(env.count_events("fix-add", "crashed"), 0);
}

fn cancelling_stops_the_work_and_closes_the_pull_request(deployment: Deployment) {
    let env = TestEnv::new(deployment).with_models(fixes, |_| Answer::hang()).start();
    env.wait_for_a_hung_call();
    env.cli(&["cancel", "fix-add"]).exits(0);
    let task = env.wait_until("fix-add", |task| task["pr"]["state"] == "closed");
    assert_eq!(task["state"], "cancelled");
    until("the call has ended", || env.model().hanging() == 0);
    assert_mentions(env.cli(&["retry", "fix-add"]).exits(1).stderr, "is not opened again");
}
