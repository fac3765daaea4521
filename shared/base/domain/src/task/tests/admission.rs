use super::*;

fn statuses(world: &Streams, names: &[&str]) -> Vec<Status> {
    names.iter().map(|name| world.task(name).status()).collect()
}

fn one_slot() -> Streams {
    let mut world = Streams::with(Limits { open_prs: 1, ..Limits::default() });
    world.file("a", brief(0, &[]));
    world.file("b", brief(0, &[]));
    world
}

#[test]
fn a_task_keeps_its_slot_until_the_merge() {
    let mut world = one_slot();
    world.round("a", true);
    assert!(world.task("b").reason().unwrap().contains("limit of 1 open pull request"));
    world.observe("a", ForgeObservation::Merged);
    assert_eq!(statuses(&world, &["a", "b"]), [Status::Merged, Status::Working]);
}

#[test]
fn two_tasks_that_name_one_file_are_never_open_at_once() {
    let mut world = Streams::with(Limits::default());
    world.file("a", brief(0, &["x", "y"]));
    world.file("b", brief(0, &["y"]));
    world.file("c", brief(0, &["z"]));
    assert_eq!(
        statuses(&world, &["a", "b", "c"]),
        [Status::Working, Status::Queued, Status::Working]
    );
    assert_eq!(
        world.task("b").reason().unwrap(),
        "Held back until a is merged or closed, as both change y."
    );
    world.send("a", TaskCommand::Cancel { by: "someone".into() }).unwrap();
    assert_eq!(world.task("b").status(), Status::Working);
}

#[test]
fn a_freed_file_or_slot_changes_the_reasons_of_the_next_tasks_only() {
    let mut world = Streams::with(Limits { open_prs: 1, ..Limits::default() });
    world.file("first", brief(0, &["x"]));
    world.file("other", brief(0, &["y"]));
    (0..100).for_each(|number| world.file(&format!("t{number}"), brief(0, &["x"])));
    for (name, events) in [("first", 3), ("other", 3), ("t0", 3)] {
        let release = RepoCommand::Release(world.task(name).id.clone());
        assert_eq!(world.repo().decide(release).len(), events, "{name}");
        world.send(name, TaskCommand::Cancel { by: "ann".into() }).unwrap();
    }
    assert_eq!(
        ["t2", "t99"].map(|name| world.task(name).reason().unwrap()),
        [
            "Held back until t1 is merged or closed, as both change x.",
            "Held back behind other queued tasks that change x."
        ]
    );
}

#[test]
fn a_task_that_stops_with_no_pull_request_gives_its_slot_back_and_queues_for_it_again() {
    let mut world = one_slot();
    world.report("a", waiting(WaitCause::NoModel));
    assert_eq!(statuses(&world, &["a", "b"]), [Status::Waiting, Status::Working]);
    world.report("a", JobReport::TurnStarted { estimate: CALL, is_turn: true });
    assert_eq!((world.task("a").status(), world.task("a").spent.tokens), (Status::Queued, 0));
    world.report("b", needs_person(""));
    assert_eq!(statuses(&world, &["a", "b"]), [Status::Working, Status::Escalated]);
    world.send("b", retry()).unwrap();
    assert_eq!(world.task("b").status(), Status::Queued);
}

#[test]
fn an_escalated_pull_request_keeps_its_slot() {
    let mut world = one_slot();
    (0..4).for_each(|_| world.round("a", false));
    assert_eq!(statuses(&world, &["a", "b"]), [Status::Escalated, Status::Queued]);
}

#[test]
fn any_number_of_requests_for_one_slot_start_one_audit() {
    let mut audit = State::initial(&Stream::Audit(repo()));
    let mut send = |command| {
        let events = audit.decide(Command::Audit(repo(), command)).unwrap();
        audit.apply_events(&events, Timestamp::UNIX_EPOCH);
        events.len()
    };
    assert_eq!([0, 0].map(|after| send(AuditCommand::Request { after })), [1, 0]);
    let outcome = AuditOutcome {
        commit: CommitId::synthetic("a"),
        findings: 0,
        need_model: 0,
        failures: vec![],
        searches: vec![],
    };
    let report = AuditReport::Finished { outcome, tasks: vec![], proposal_branch: None };
    send(AuditCommand::Report { job: 1, report });
    assert_eq!([0, 1].map(|after| send(AuditCommand::Request { after })), [0, 1]);
}

#[test]
fn the_queue_is_in_order_of_priority_and_a_person_can_change_it() {
    let mut world = one_slot();
    for (name, priority) in
        [("low", Priority::Low), ("high", Priority::High), ("raised", Priority::Low)]
    {
        world.file(name, TaskSpec { priority, ..brief(0, &[]) });
    }
    world.send("raised", TaskCommand::Prioritise(Priority::High)).unwrap();
    for name in ["a", "high", "raised", "b", "low"] {
        assert_eq!(world.task(name).status(), Status::Working, "{name}");
        world.send(name, TaskCommand::Cancel { by: "ann".into() }).unwrap();
    }
    assert!(matches!(
        world.send("b", TaskCommand::Prioritise(Priority::High)),
        Err(Refusal::Denied(_))
    ));
}
