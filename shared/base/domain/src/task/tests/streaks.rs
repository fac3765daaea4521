use super::*;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn four_tasks() -> Streams {
    let mut world = Streams::with(Limits::default());
    NAMES.iter().for_each(|name| world.file(name, brief(0, &[])));
    world
}

fn give_up(world: &mut Streams, name: &str, reason: &str) {
    world.report(name, needs_person(reason));
}

fn stop(world: &Streams) -> Option<String> {
    world.repo().stopped.clone()
}

#[test]
fn one_cause_stops_the_repository_at_the_third_task_until_a_retry() {
    let mut world = four_tasks();
    for (number, name) in NAMES[..3].iter().enumerate() {
        assert_eq!(stop(&world), None);
        give_up(&mut world, name, &format!("The hook refused 12ab{number} on gardener/{name}."));
    }
    assert!(stop(&world).unwrap().contains("(a, b, c): The hook refused"));
    world.round("d", true);
    assert!(stop(&world).is_some(), "only a person lifts it");
    world.send("a", retry()).unwrap();
    assert_eq!(stop(&world), None);
}

#[test]
fn a_success_or_another_cause_in_between_stops_nothing() {
    for succeeds in [true, false] {
        let mut world = four_tasks();
        ["a", "b"].iter().for_each(|name| give_up(&mut world, name, "Refused."));
        if succeeds {
            world.round("c", true)
        } else {
            give_up(&mut world, "c", "Too large.")
        }
        give_up(&mut world, "d", "Refused.");
        assert_eq!(stop(&world), None);
    }
}

#[test]
fn failed_reviews_and_different_tests_are_each_tasks_own() {
    let (mut reviewed, mut checked) = (four_tasks(), four_tasks());
    for (number, name) in NAMES.iter().enumerate() {
        for _ in 0..4 {
            reviewed.round(name, false);
            let summary = format!("test_{number} fails.");
            checked.report(name, JobReport::ChecksFailed { summary, output: blob("") });
        }
    }
    for world in [reviewed, checked] {
        assert_eq!((world.task("d").status(), stop(&world)), (Status::Escalated, None));
    }
}
