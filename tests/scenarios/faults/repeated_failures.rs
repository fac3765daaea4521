//! Work stops when one cause fails several tasks in a row, before it fails the whole backlog.

use super::*;

fn one_at_a_time(env: &TestEnv) -> CliOutput {
    env.cli(&["run", &env.address, "--concurrency", "1"])
}

#[test]
fn the_third_identical_failure_stops_the_repository_until_retry_all() {
    let mut env = with_backlog(Deployment::Embedded, 5).with_models(writes_a_note, passes);
    let hook = refuse_pushes(&mut env, "true");
    let printed = one_at_a_time(&env).exits(3).stdout;
    assert_eq!(states(&env), ["escalated", "escalated", "escalated", "waiting", "waiting"]);
    assert_eq!(env.model_calls(), 3);
    for words in ["one cause failed 3 tasks in a row", "is not allowed", "retry --all --repo"] {
        assert_mentions(&printed, words);
    }
    assert_mentions(&env.json(&["repo", "list"])[0]["trouble"], "Work is stopped");

    std::fs::remove_file(hook).unwrap();
    env.cli(&["retry", "job-0", "--all"]).exits(2);
    env.cli(&["retry", "--all", "--repo", "github:no/such"]).exits(2);
    assert_eq!(env.json(&["retry", "--all", "--repo", "."]), json!([]), "another repository");
    assert_eq!(env.json(&["retry", "--all"]).as_array().unwrap().len(), 3);
    env.run().exits(0);
    assert_eq!(states(&env), ["ready"; 5]);
}

#[test]
fn tasks_that_fail_review_stop_no_other() {
    let env = with_backlog(Deployment::Embedded, 4).set("limits.retries", "0");
    let env = env.with_models(writes_a_note, |_| fails("It is the wrong note."));
    let printed = one_at_a_time(&env).exits(3).stdout;
    assert_eq!(states(&env), ["escalated"; 4]);
    assert!(!printed.contains("stopped"), "{printed}");
}

#[test]
fn a_worker_that_crashes_every_task_stops_and_escalates_none() {
    let env = with_backlog(Deployment::Embedded, 5).with_models(writes_a_note, passes);
    env.cli(&["checks", "."]).exits(0);
    let cache = std::fs::read_dir(env.path("home/repos")).unwrap().next().unwrap().unwrap();
    let in_the_way = cache.path().join("benches");
    std::fs::write(&in_the_way, "").unwrap();
    let result = one_at_a_time(&env).exits(3);
    assert_mentions(
        &result.stdout,
        "No job is claimed for a while, because one cause failed 3 tasks",
    );
    assert_mentions(&result.stdout, "Cannot make a workspace");
    assert!(!states(&env).contains(&"escalated".to_owned()));

    std::fs::remove_file(in_the_way).unwrap();
    env.run().exits(0);
    assert_eq!(states(&env), ["ready"; 5]);
}
