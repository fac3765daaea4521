use super::*;

fn started(limits: Limits, steps: usize) -> Streams {
    let mut world = Streams::with(limits);
    world.file("t", brief(steps, &[]));
    world
}

fn summary_of(world: &Streams) -> (Status, u32, Option<&'static str>) {
    let task = world.task("t");
    (task.status(), task.loops.retries, task.label())
}

fn reason(world: &Streams) -> String {
    world.task("t").reason().unwrap()
}

#[test]
fn a_one_step_task_gets_four_reviews_and_only_a_person_gives_it_more() {
    let mut world = started(Limits::default(), 0);
    for revision in 1..=3 {
        world.round("t", false);
        assert_eq!(summary_of(&world), (Status::Revising, revision, Some("needs-revision")));
        assert_eq!(reason(&world), format!("Sent back for revision {revision} of 3: Why."));
    }
    world.round("t", false);
    assert_eq!(summary_of(&world), (Status::Escalated, 3, Some("needs-human")));
    assert_eq!(world.task("t").job(), None);

    world.send("t", retry()).unwrap();
    world.publish("t");
    let head = world.task("t").commit().unwrap().clone();
    world.report("t", JobReport::Reviewed(review(&head, false)));
    world.round("t", true);
    assert_eq!(summary_of(&world), (Status::Ready, 1, Some("review-passed")));
}

#[test]
fn retries_are_shared_by_all_steps_and_only_the_last_pass_makes_it_ready() {
    let mut world = started(Limits::default(), 3);
    for (passed, step, status) in [
        (true, 2, Status::Working),
        (false, 2, Status::Revising),
        (true, 3, Status::Working),
        (true, 3, Status::Ready),
    ] {
        world.round("t", passed);
        assert_eq!((world.task("t").step, world.task("t").status()), (step, status));
    }
    assert_eq!(world.task("t").loops.retries, 1);
}

#[test]
fn a_verdict_is_not_reported_before_the_pull_request_shows_it() {
    let mut world = started(Limits::default(), 0);
    world.report("t", JobReport::Committed(change("a")));
    world.report("t", JobReport::Pushed);
    let report = JobReport::Reviewed(review(&CommitId::synthetic("a"), true));
    world.send("t", TaskCommand::Report { job: world.task("t").job_number, report }).unwrap();
    assert_eq!(world.task("t").status(), Status::Reviewing);
    world.publish("t");
    assert_eq!(world.task("t").status(), Status::Ready);
}

#[test]
fn a_persons_push_drops_the_verdict_but_the_gardeners_own_does_not() {
    let mut world = started(Limits::default(), 0);
    world.round("t", false);
    world.report("t", JobReport::Committed(change("ours")));
    world.observe("t", ForgeObservation::HeadMoved(head("ours")));
    assert_eq!(world.task("t").status(), Status::Revising);
    world.observe("t", ForgeObservation::HeadMoved(head("theirs")));
    assert_eq!(summary_of(&world), (Status::Reviewing, 1, None));
}

#[test]
fn a_revision_that_repeats_a_rejected_change_escalates_at_once() {
    let mut world = started(Limits::default(), 0);
    world.round("t", false);
    world.round("t", false);
    let again = Change {
        head: BranchHead { commit: CommitId::synthetic("new"), ..head("commit 0") },
        ..change("")
    };
    world.report("t", JobReport::Committed(again));
    assert_eq!(reason(&world), "The revision repeats the change that review 1 rejected.");
}

#[test]
fn the_third_timeout_and_the_fifth_crash_escalate_and_use_no_retry() {
    let timed_out = AttemptFailure::TimedOut { reason: "Slow.".into() };
    for (failure, limit) in
        [(timed_out, 3), (AttemptFailure::Crashed { reason: "Boom.".into() }, 5)]
    {
        let mut world = started(Limits::default(), 0);
        for _ in 0..limit {
            assert_eq!(world.task("t").escalation, None);
            world.report("t", waiting(WaitCause::Outage));
            world.report("t", JobReport::AttemptFailed(failure.clone()));
        }
        assert_eq!(
            (world.task("t").status(), world.task("t").loops.retries),
            (Status::Escalated, 0)
        );
        assert!(reason(&world).contains(&format!("{limit} times in a row")));
    }
}

#[test]
fn a_call_that_dies_with_its_worker_stays_charged_and_only_a_person_adds_tokens() {
    let limits = Limits { tokens: 250, ..Limits::default() };
    let mut world = started(limits, 0);
    for _ in 0..2 {
        world.report("t", JobReport::TurnStarted { estimate: CALL, is_turn: true });
        world.report("t", crashed());
    }
    world.report("t", JobReport::TurnStarted { estimate: CALL, is_turn: true });
    assert_eq!(
        reason(&world),
        "The token budget is spent: 200 of 250 used, and the next call needs about 100."
    );

    world.send("t", TaskCommand::Retry { limits, add_tokens: 50, note: None }).unwrap();
    world.report("t", JobReport::TurnStarted { estimate: CALL, is_turn: true });
    assert_eq!((world.task("t").status(), world.task("t").spent.tokens), (Status::Working, 300));
}

#[test]
fn an_outage_uses_no_turn_and_waiting_on_writes_nothing() {
    let mut world = started(Limits { turns: 1, ..Limits::default() }, 0);
    for _ in 0..3 {
        world.report("t", JobReport::TurnStarted { estimate: CALL, is_turn: true });
        world.report("t", turn_ended(true));
        world.report("t", waiting(WaitCause::Outage));
        assert_eq!(world.task("t").status(), Status::Waiting);
    }
    let (task, report) = (world.task("t"), waiting(WaitCause::Outage));
    assert!(!task.would_change(&TaskCommand::Report { job: task.job_number, report }));
}

#[test]
fn each_loop_after_ready_has_its_own_cap() {
    for (source, cap) in
        [(ChangeRequestSource::Ci, 2), (ChangeRequestSource::Conflict, 2), (person(), 5)]
    {
        let mut world = started(Limits::default(), 0);
        for count in 0..=cap {
            world.round("t", true);
            let user_command = UserCommand::Revise(rework(person()));
            world.observe(
                "t",
                match source == person() {
                    true => ForgeObservation::UserCommand {
                        id: count.to_string(),
                        by: "maintainer".into(),
                        user_command,
                        also_heard: vec![],
                    },
                    false => ForgeObservation::NeedsRepair(rework(source.clone())),
                },
            );
            let expected = if count < cap { Status::Revising } else { Status::Escalated };
            assert_eq!((world.task("t").status(), world.task("t").loops.retries), (expected, 0));
            assert_eq!(world.task("t").wants_draft(), source != person() || count == cap);
        }
    }
}

#[test]
fn a_repair_limit_of_zero_leaves_the_task_ready() {
    let mut world = started(Limits { ci_repairs: 0, ..Limits::default() }, 0);
    world.round("t", true);
    world.observe("t", ForgeObservation::NeedsRepair(rework(ChangeRequestSource::Ci)));
    assert_eq!(world.task("t").status(), Status::Ready);
}

#[test]
fn three_blocked_actions_in_a_row_or_ten_in_a_step_escalate() {
    let run = |approvals: &[bool]| {
        let mut world = started(Limits::default(), 0);
        approvals.iter().for_each(|approved| world.report("t", action("rm", *approved)));
        world.task("t").escalation.clone().unwrap_or_default()
    };
    assert_eq!(run(&[false, false, true, false, false]), "");
    assert_eq!(run(&[false; 3]), "3 actions in a row were blocked. Blocked: rm (it destroys).");
    assert!(run(&[true, false].repeat(10)).starts_with("10 actions were blocked in one step."));
}

#[test]
fn a_repository_learns_from_a_block_only_once_a_person_has_merged() {
    let mut world = started(Limits::default(), 0);
    let lessons = |world: &Streams| match &world.0[&Stream::Repo(repo())] {
        State::Repo(repo) => {
            repo.lessons.iter().map(|lesson| lesson.text.clone()).collect::<Vec<_>>()
        }
        _ => unreachable!(),
    };
    world.report("t", action("rm -rf ~", false));
    world.report("t", action("cargo clean", true));
    world.round("t", true);
    assert!(lessons(&world).is_empty());
    world.observe("t", ForgeObservation::Merged);
    assert_eq!(
        lessons(&world),
        ["Blocked: rm -rf ~ (it destroys). What worked instead: cargo clean"]
    );
}

#[test]
fn work_under_way_keeps_the_text_that_it_began_with() {
    let mut world = started(Limits::default(), 0);
    let rewritten = || {
        TaskCommand::Reread(ParsedTask::Valid(TaskSpec { title: "New".into(), ..brief(0, &[]) }))
    };
    world.send("t", rewritten()).unwrap();
    assert_eq!(world.task("t").title(), "Title");
    world.report("t", needs_person(""));
    world.send("t", rewritten()).unwrap();
    assert_eq!(world.task("t").title(), "New");
}

#[test]
fn hedgerow_never_opens_a_closed_pull_request_again() {
    let mut world = started(Limits::default(), 0);
    world.round("t", true);
    world.observe("t", ForgeObservation::Closed { reason: "Closed.".into() });
    assert!(
        matches!(world.send("t", retry()), Err(Refusal::Denied(why)) if why.contains("turned down"))
    );
    world.observe("t", ForgeObservation::HeadMoved(head("later")));
    assert_eq!((world.task("t").status(), world.task("t").job()), (Status::Closed, None));
}
