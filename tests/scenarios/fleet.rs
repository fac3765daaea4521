//! A fleet's dead letters and JSON logs.

use crate::harness::*;

/// Publishes through RabbitMQ's HTTP API, as any other client of the broker could.
fn publish_invalid_message(env: &TestEnv) -> Result<(), String> {
    let host = env.vars["HEDGEROW_AMQP_URL"].rsplit('/').next().unwrap();
    let api = std::env::var("HEDGEROW_TEST_AMQP_MANAGEMENT_URL").unwrap();
    let message = json!({
        "routing_key": "task.rubbish.gardener",
        "payload": "\u{1b}[31mnot an event",
        "payload_encoding": "string",
        "properties": {},
    });
    let client = http_client().build().unwrap();
    let post = client.post(format!("{api}/api/exchanges/{host}/hedgerow.events/publish"));
    let answer =
        runtime().block_on(async { post.json(&message).send().await?.text().await }).unwrap();
    if answer.contains("true") { Ok(()) } else { Err(answer) }
}

#[test]
fn dead_letters_stop_nothing_and_json_logs_name_the_task_and_the_job() {
    let mut env = TestEnv::new(Deployment::Fleet).with_models(fixes, passes);
    env.vars.insert("HEDGEROW_LOG_FORMAT".into(), "json".into());
    assert_eq!(env.json(&["dead-letters", "list"]), json!([]));
    eventually(|| publish_invalid_message(&env));
    let env = env.start();
    let task = env.wait_for("fix-add", "ready");

    let one_is_dead = || {
        until("a letter is dead", || env.json(&["dead-letters", "list"])[0]["role"] == "gardener")
    };
    one_is_dead();
    assert_eq!(
        env.cli(&["dead-letters", "list"]).stdout,
        "gardener  rejected        not an event\n"
    );
    until("it is sent again", || env.json(&["dead-letters", "resend"]) == json!({ "resent": 1 }));
    until("it is read again", || env.processes[1].stderr().matches("dead-lettered").count() == 2);
    until("it is dropped", || {
        env.json(&["dead-letters", "drop", "gardener"]) == json!({ "dropped": 1 })
    });

    let log = env.processes[1].stderr();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let job = &lines.iter().find(|line| line["span"]["task"] == "fix-add").expect(&log)["span"];
    assert!(
        job["id"].as_str().unwrap().starts_with(&format!("task:{}@", task["id"].as_str().unwrap()))
    );
    assert_eq!((&job["repo"], &job["kind"]), (&task["repo"], &json!("Publish")));

    let failure: Value =
        serde_json::from_str(&env.cli(&["show", "nothing"]).exits(1).stderr).unwrap();
    assert_eq!(failure["level"], "ERROR");
}
