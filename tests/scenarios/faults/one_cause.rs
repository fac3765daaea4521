//! One cause that would fail a whole backlog.

use super::*;

fn one_at_a_time(garden: &TestEnv) -> CliOutput {
    garden.cli(&["run", &garden.address, "--concurrency", "1"])
}

#[test]
fn it_stops_the_repository_at_the_third_task_and_retry_all_goes_on() {
    let mut garden = with_backlog(Deployment::Embedded, 5).with_models(writes_a_note, passes);
    let hook = refuse_pushes(&mut garden, "true");
    let said = one_at_a_time(&garden).exits(3).stdout;
    assert_eq!(states(&garden), ["escalated", "escalated", "escalated", "waiting", "waiting"]);
    assert_eq!(model_calls(&garden), 3);
    for words in ["one cause failed 3 tasks in a row", "is not allowed", "retry --all --repo"] {
        assert_mentions(&said, words);
    }
    assert_mentions(&garden.json(&["repo", "list"])[0]["trouble"], "Work is stopped");

    std::fs::remove_file(hook).unwrap();
    garden.cli(&["retry", "job-0", "--all"]).exits(2);
    garden.cli(&["retry", "--all", "--repo", "github:no/such"]).exits(2);
    assert_eq!(garden.json(&["retry", "--all", "--repo", "."]), json!([]), "another repository");
    assert_eq!(garden.json(&["retry", "--all"]).as_array().unwrap().len(), 3);
    garden.run().exits(0);
    assert_eq!(states(&garden), ["ready"; 5]);
}

#[test]
fn tasks_that_fail_review_stop_no_other() {
    let garden = with_backlog(Deployment::Embedded, 4).set("limits.retries", "0");
    let garden = garden.with_models(writes_a_note, |_| fails("It is the wrong note."));
    let said = one_at_a_time(&garden).exits(3).stdout;
    assert_eq!(states(&garden), ["escalated"; 4]);
    assert!(!said.contains("stopped"), "{said}");
}

#[test]
fn a_worker_that_crashes_every_task_stops_and_escalates_none() {
    let garden = with_backlog(Deployment::Embedded, 5).with_models(writes_a_note, passes);
    garden.cli(&["checks", "."]).exits(0);
    let cache = std::fs::read_dir(garden.path("home/repos")).unwrap().next().unwrap().unwrap();
    let in_the_way = cache.path().join("benches");
    std::fs::write(&in_the_way, "").unwrap();
    let ran = one_at_a_time(&garden).exits(3);
    assert_mentions(&ran.stdout, "No job is claimed for a while, as one cause failed 3 tasks");
    assert_mentions(&ran.stdout, "Cannot make a workspace");
    assert!(!states(&garden).contains(&"escalated".to_owned()));

    std::fs::remove_file(in_the_way).unwrap();
    garden.run().exits(0);
    assert_eq!(states(&garden), ["ready"; 5]);
}
