use super::*;

const OBJECTION: &str = "`a.py:3` suppresses a lint";

fn id(commit: &str) -> CommitId {
    CommitId::synthetic(commit)
}

/// A task whose commit `a` got this review.
fn reviewed(limits: Limits, review: Review) -> Streams {
    let mut world = Streams::with(limits);
    world.file("t", brief(0, &[]));
    push(&mut world, change("a"));
    world.report("t", JobReport::Reviewed(review));
    world
}

fn objection_to(commit: &str) -> Review {
    let evidence = EvidenceRecord { headline: OBJECTION.into(), ..evidence(&id(commit), true) };
    Review { evidence: Some(evidence), ..review(&id(commit), false) }
}

fn disputed() -> Streams {
    reviewed(Limits::default(), objection_to("a"))
}

fn ready() -> Streams {
    reviewed(Limits::default(), review(&id("a"), true))
}

fn push(world: &mut Streams, change: Change) {
    world.report("t", JobReport::Committed(change));
    world.report("t", JobReport::Pushed);
}

/// Another commit with the change of `a`.
fn repeat_of_a(commit: &str) -> Change {
    let head = BranchHead { commit: id(commit), ..head("a") };
    Change { head, summary: "It is needed".into(), ..change("") }
}

fn allow(world: &mut Streams) -> Result<(), Refusal> {
    let head = world.task("t").commit().cloned();
    world.send("t", TaskCommand::Allow { head, by: "ann".into() })?;
    world.publish("t");
    Ok(())
}

fn job(world: &Streams) -> Option<JobKind> {
    world.job("t")
}

#[test]
fn evidence_outlasts_an_outage_and_a_crash_but_not_its_commit() {
    let mut world = Streams::with(Limits::default());
    world.file("t", brief(0, &[]));
    push(&mut world, change("a"));
    let gathered = evidence(&id("a"), false);
    for report in
        [JobReport::EvidenceGathered(gathered.clone()), waiting(WaitCause::Outage), crashed()]
    {
        world.report("t", report);
        assert_eq!(world.task("t").progress.evidence.as_ref(), Some(&gathered));
    }
    world.observe("t", ForgeObservation::HeadMoved(head("b")));
    assert_eq!(world.task("t").progress.evidence, None);
    let (job, report) = (world.task("t").job_number, JobReport::EvidenceGathered(gathered));
    assert_eq!(world.send("t", TaskCommand::Report { job, report }), Err(Refusal::Stale));
}

#[test]
fn a_gardener_that_stands_by_its_change_asks_a_person_at_once() {
    let unchanged = unchanged("It is needed");
    for answer in [unchanged, JobReport::Committed(repeat_of_a("b"))] {
        let mut world = disputed();
        world.report("t", answer);
        let reason = world.task("t").escalation.clone().unwrap();
        let expected = format!(
            "The gardener stands by a change that a gate refuses. {OBJECTION}. The gardener said: \
             It is needed. To accept the change, run `hedgerow allow t`."
        );
        assert_eq!(reason, expected);
        let escalated = TaskEvent::Escalated { reason };
        assert_eq!(TaskFailure::from_events(world.task("t"), &[&escalated]), None);
        assert!(world.task("t").retained_blobs().contains(&&blob("evidence")));
    }
}

#[test]
fn going_back_to_a_refused_change_makes_it_the_head_that_a_person_can_allow() {
    let mut world = disputed();
    world.round("t", false);
    push(&mut world, repeat_of_a("c"));
    world.report("t", JobReport::Reviewed(objection_to("c")));
    assert!(world.task("t").reason().unwrap().contains("stands by"));
    assert_eq!(world.task("t").allowable().unwrap().commit, id("c"));
}

#[test]
fn allow_covers_one_commit_and_costs_no_revision() {
    for is_escalated in [false, true] {
        let mut world = Streams::with(Limits::default());
        world.file("t", brief(0, &[]));
        push(&mut world, Change { evidence: Some(evidence(&id("a"), true)), ..change("a") });
        world.report("t", JobReport::Reviewed(objection_to("a")));
        if is_escalated {
            world.report("t", unchanged(""));
        }
        allow(&mut world).unwrap();
        let task = world.task("t").clone();
        assert_eq!((task.status(), task.allowed_by()), (Status::Reviewing, Some("ann")));
        assert_eq!((task.loops.retries, &task.head_change().unwrap().evidence), (1, &None));
        allow(&mut world).unwrap();
        assert_eq!(world.task("t"), &task);

        world.report("t", JobReport::Reviewed(review(&id("a"), false)));
        push(&mut world, change("b"));
        assert_eq!(world.task("t").allowed_by(), None);
    }
}

#[test]
fn a_refusal_says_why() {
    let refusal = |mut world| allow(&mut world).unwrap_err().to_string();
    let failed =
        |evidence| reviewed(Limits::default(), Review { evidence, ..review(&id("a"), false) });
    assert!(refusal(ready()).contains("passed its review"));
    assert!(refusal(failed(None)).contains("another reason"));
    assert!(
        refusal(failed(Some(evidence(&id("a"), false)))).contains("cannot be allowed: Refused.")
    );
    let mut world = disputed();
    world.report("t", JobReport::Committed(change("b")));
    assert!(refusal(world).contains("a newer commit is replacing"));
    let mut world = disputed();
    push(&mut world, change("b"));
    let stale = TaskCommand::Allow { head: Some(id("a")), by: String::new() };
    assert_eq!(world.send("t", stale), Err(Refusal::Stale));
    assert!(refusal(world).contains("has not been reviewed"));
}

#[test]
fn a_comment_does_not_cover_a_commit_that_came_after_it() {
    let mut world = disputed();
    push(&mut world, change("b"));
    world.report("t", JobReport::Reviewed(objection_to("b")));
    let working = world.task("t").clone();
    world.comment("t", "old", UserCommand::Allow { comments_before: 1 });
    assert_eq!(world.task("t"), &working, "the refusal waits for the job to end");

    world.report("t", unchanged(""));
    world.comment("t", "old", UserCommand::Allow { comments_before: 1 });
    let task = world.task("t");
    assert!(matches!(task.notes.last(), Some(CommentSource::Refusal { .. })));
    assert_eq!((task.status(), task.allowed_by()), (Status::Escalated, None));
    world.comment("t", "new", UserCommand::Allow { comments_before: 2 });
    assert_eq!(world.task("t").allowed_by(), Some("ann"));
}

#[test]
fn a_comment_does_not_cover_what_a_later_review_of_the_same_commit_found() {
    let mut world = disputed();
    let edit = TaskSpec { text: blob("edited"), ..brief(0, &[]) };
    world.send("t", TaskCommand::Reread(ParsedTask::Valid(edit))).unwrap();
    world.publish("t");
    world.report("t", JobReport::Reviewed(objection_to("a")));
    world.comment("t", "old", UserCommand::Allow { comments_before: 1 });
    assert_eq!(world.task("t").allowed_by(), None);
    world.comment("t", "new", UserCommand::Allow { comments_before: 2 });
    assert_eq!(world.task("t").allowed_by(), Some("ann"));
}

#[test]
fn an_edited_task_file_has_the_same_commit_judged_again_before_or_after_the_retry() {
    let edit = TaskSpec { text: blob("Allow: suppressing lints"), ..brief(0, &[]) };
    let edit = TaskCommand::Reread(ParsedTask::Valid(edit));
    for commands in [[edit.clone(), retry()], [retry(), edit]] {
        let mut world = disputed();
        world.report("t", unchanged(""));
        commands.into_iter().for_each(|command| world.send("t", command).unwrap());
        world.publish("t");
        assert_eq!(job(&world), Some(JobKind::Review));
    }
}

#[test]
fn a_retry_gives_the_linter_another_turn_while_there_is_no_model() {
    let mut world = Streams::with(Limits::default());
    world.file("t", brief(0, &[]));
    world.report("t", JobReport::LinterGaveUp { reason: "No test runs it.".into() });
    world.report("t", waiting(WaitCause::NoModel));
    world.send("t", retry()).unwrap();
    let task = world.task("t");
    assert_eq!((&task.linter_gave_up, task.status()), (&None, Status::Working));
}

fn move_base(world: &mut Streams, tip: &str) {
    world.observe("t", ForgeObservation::BaseMoved { tip: id(tip) });
}

#[test]
fn each_tip_is_checked_once_and_the_reviews_own_tip_not_again() {
    let evidence = EvidenceRecord { merged_with: Some(id("one")), ..evidence(&id("a"), false) };
    let passed = Review { evidence: Some(evidence), ..review(&id("a"), true) };
    let mut world = reviewed(Limits::default(), passed);
    move_base(&mut world, "one");
    assert_eq!(job(&world), None);
    move_base(&mut world, "two");
    assert_eq!((job(&world), world.task("t").status()), (Some(JobKind::CheckMerge), Status::Ready));
    world.report("t", JobReport::MergeChecked { tip: id("two"), repair: None });
    move_base(&mut world, "two");
    assert_eq!((job(&world), world.task("t").notes.len()), (None, 1));
}

#[test]
fn a_failing_merge_is_repaired_like_a_conflict() {
    let mut world = ready();
    for (tip, status) in
        [("1", Status::Revising), ("2", Status::Revising), ("3", Status::Escalated)]
    {
        move_base(&mut world, tip);
        let repair = Some(rework(ChangeRequestSource::FailingMerge));
        world.report("t", JobReport::MergeChecked { tip: id(tip), repair });
        assert_eq!((world.task("t").status(), world.task("t").loops.retries), (status, 0));
        assert!(world.task("t").starts_from_merge());
        if status == Status::Revising {
            world.round("t", true);
        }
    }
}

#[test]
fn a_review_that_fails_on_the_merge_is_revised_from_it_and_may_keep_its_change() {
    let evidence = EvidenceRecord { fails_when_merged: true, ..evidence(&id("a"), false) };
    let failed = Review { evidence: Some(evidence), ..review(&id("a"), false) };
    let mut world = reviewed(Limits::default(), failed);
    assert!(world.task("t").starts_from_merge());
    push(&mut world, repeat_of_a("merge"));
    assert_eq!(job(&world), Some(JobKind::Review));
}

#[test]
fn a_merge_that_cannot_be_checked_stays_ready_and_says_so() {
    let mut world = ready();
    move_base(&mut world, "one");
    for report in [waiting(WaitCause::Setup)].into_iter().chain(vec![crashed(); 5]) {
        world.report("t", report);
        assert_eq!(
            (world.task("t").status(), world.task("t").wants_draft()),
            (Status::Ready, false)
        );
    }
    assert_eq!(job(&world), None);
    assert!(world.task("t").reason().unwrap().contains("could not be checked"));
}

#[test]
fn a_persons_request_does_not_wait_for_the_check_of_a_merge() {
    let mut world = ready();
    move_base(&mut world, "one");
    let request = rework(ChangeRequestSource::Person { name: "ann".into() });
    world.comment("t", "1", UserCommand::Revise(request));
    assert_eq!(job(&world), Some(JobKind::Work));
}
