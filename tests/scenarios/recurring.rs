//! Task files with a schedule.

use crate::harness::*;

fn scheduled(schedule: &str) -> String {
    format!("---\nschedule: {schedule}\n---\n# Fix add\n")
}

fn runs_of(env: &TestEnv) -> Vec<Value> {
    let tasks = env.json(&["status"]);
    let tasks = tasks.as_array().unwrap().iter();
    tasks.filter(|task| task["origin"]["kind"] == "scheduled").cloned().collect()
}

#[test]
fn nothing_to_do_is_a_normal_result_and_the_next_run_waits_for_its_time() {
    let env = TestEnv::embedded().with_models(|_| Answer::finish("All is in order."), passes);
    env.repo.commit(&[(TASK, &scheduled("'@yearly' # in January")), ("add.sh", FIXED)]);
    env.run().exits(0);
    env.run().exits(0);
    let runs = runs_of(&env);
    assert_eq!((runs.len(), env.model_calls()), (1, 1));
    assert_eq!((&runs[0]["state"], &runs[0]["pr"]), (&json!("done"), &Value::Null));
    assert_mentions(&runs[0]["reason"], "All is in order.");
}

#[test]
fn a_bad_schedule_is_named_and_the_file_stays_after_a_merge() {
    let env = TestEnv::succeeding();
    env.repo.commit(&[(TASK, &scheduled("next sprint"))]);
    env.run();
    assert_mentions(&env.task("fix-add")["reason"], "`schedule` must be five cron fields");

    env.repo.commit(&[(TASK, &scheduled("yearly"))]);
    env.run().exits(0);
    let name = runs_of(&env)[0]["name"].as_str().unwrap().to_owned();
    assert_eq!(env.task(&name)["state"], "ready");
    env.repo.git(&["merge", "--no-edit", &format!("gardener/{name}")]);
    env.run().exits(0);
    assert_eq!(env.task(&name)["state"], "done");
    assert_eq!((env.repo.read("HEAD", TASK).contains("yearly"), runs_of(&env).len()), (true, 1));
}
