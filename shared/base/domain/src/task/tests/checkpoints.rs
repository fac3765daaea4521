//! What a conversation outlasts.

use super::*;

fn working(limits: Limits) -> Streams {
    let mut world = Streams::with(limits);
    world.file("t", brief(0, &[]));
    world
}

fn take_turn(world: &mut Streams, name: &str) {
    world.report("t", JobReport::TurnStarted { estimate: CALL, is_turn: true });
    if world.job("t").is_some() {
        world.report("t", checkpointing_turn_ended(name));
    }
}

fn work(world: &Streams) -> Option<(BlobId, bool)> {
    world.task("t").work_checkpoint().map(|saved| (saved.id.clone(), saved.dropped.is_some()))
}

#[test]
fn a_crash_does_not_raise_the_turn_limit_and_a_retry_goes_on() {
    let mut world = working(Limits { turns: 2, ..Limits::default() });
    take_turn(&mut world, "first");
    world.report("t", crashed());
    take_turn(&mut world, "second");
    take_turn(&mut world, "third");
    assert_eq!(world.task("t").status(), Status::Escalated);
    world.send("t", retry()).unwrap();
    assert_eq!(work(&world), Some((blob("second"), false)));
    assert_eq!(world.task("t").progress.attempt.turns, 0);
    world.report("t", JobReport::Committed(change("made")));
    assert_eq!(work(&world), Some((blob("second"), false)));
    world.report("t", JobReport::Pushed);
    assert_eq!(work(&world), None);
}

#[test]
fn only_crashes_with_no_turn_between_them_escalate_and_the_edits_are_kept() {
    let mut world = working(Limits::default());
    for _ in 0..Limits::default().crashes {
        take_turn(&mut world, "turn");
        world.report("t", crashed());
    }
    for _ in 1..Limits::default().crashes {
        assert_eq!(world.task("t").status(), Status::Working);
        world.report("t", crashed());
    }
    assert_eq!(world.task("t").status(), Status::Escalated);
    world.send("t", retry()).unwrap();
    assert_eq!(work(&world), Some((blob("turn"), true)));
}

#[test]
fn an_unfinished_revision_goes_on_without_paying_for_its_review_again() {
    for (model, job) in [(Some("m".to_owned()), JobKind::Work), (None, JobKind::Review)] {
        let mut world = working(Limits { turns: 1, ..Limits::default() });
        world.report("t", JobReport::Committed(change("first")));
        world.report("t", JobReport::Pushed);
        let failed = Review { model, ..review(&CommitId::synthetic("first"), false) };
        world.report("t", JobReport::Reviewed(failed));
        take_turn(&mut world, "revising");
        take_turn(&mut world, "refused");
        world.send("t", retry()).unwrap();
        world.publish("t");
        assert_eq!((world.job("t"), work(&world)), (Some(job), Some((blob("revising"), false))));
    }
}

#[test]
fn a_review_goes_on_only_for_the_same_commit() {
    let mut world = working(Limits::default());
    world.report("t", JobReport::Committed(change("first")));
    world.report("t", JobReport::Pushed);
    take_turn(&mut world, "reading");
    world.report("t", crashed());
    assert_eq!((world.task("t").review_checkpoint(), work(&world)), (Some(&blob("reading")), None));
    world.observe("t", ForgeObservation::HeadMoved(head("theirs")));
    assert_eq!(world.task("t").review_checkpoint(), None);
}
