//! Setup that fails without any change. A file outside the repository stands for the registry.

use super::*;

/// Also returns the path of a file. The registry is up while that file exists.
fn with_registry(env: TestEnv) -> (TestEnv, std::path::PathBuf) {
    let folder = env.path("registry");
    std::fs::create_dir(&folder).unwrap();
    let up = folder.join("up");
    let setup =
        format!("test -e {} || {{ echo 'error: 503 from the registry'; exit 1; }}", up.display());
    let env = env.set("sandbox.read", &json!([folder]).to_string());
    (env.set("setup", &json!([setup]).to_string()), up)
}

#[test]
fn every_task_waits_at_no_cost_and_resumes_by_itself() {
    let env = with_backlog(Deployment::Embedded, 4).set("limits.open_prs", "3");
    let (env, up) = with_registry(env.with_models(writes_a_note, passes));
    assert_mentions(env.run().exits(3).stdout, "503 from the registry");
    assert_eq!((states(&env), env.model_calls()), (vec!["waiting".to_owned(); 4], 0));
    assert_mentions(env.cli(&["why", "job-0"]).stdout, "Allow: failing setup");
    assert_mentions(env.cli(&["status"]).stdout, "Setup fails on develop");
    let events = env.json(&["log", "job-0"]);
    env.run().exits(3);
    assert_eq!(
        env.json(&["log", "job-0"]),
        events,
        "a retry that fails for the same reason writes nothing"
    );

    let env = env.start();
    std::fs::write(up, "").unwrap();
    until("three are ready", || states(&env) == ["queued", "ready", "ready", "ready"]);
    assert_eq!(env.model_calls(), 6);
}

#[test]
fn an_outage_that_begins_in_mid_task_is_not_the_models_to_fix() {
    let (env, up) = with_registry(TestEnv::embedded());
    std::fs::write(&up, "").unwrap();
    let goes_down = up.clone();
    let gardener = move |request: &ModelRequest| {
        std::fs::remove_file(&goes_down).unwrap();
        fixes(request)
    };
    let env = env.with_models(gardener, passes);
    env.run().exits(3);
    assert_eq!(env.task("fix-add")["state"], "waiting");
    std::fs::write(up, "").unwrap();
    env.run().exits(0);
    assert_eq!((env.calls_to("gardener"), env.count_events("fix-add", "checks_failed")), (1, 0));
}

#[test]
fn a_task_that_says_so_may_repair_the_setup() {
    let env = project(&[("install.sh", "exit 1\n")]).set("setup", "['sh install.sh']");
    let env = env.set("checks", "['true']").with_edits(writes("install.sh", "exit 0\n"));
    env.run().exits(3);
    assert_eq!(env.model_calls(), 0);
    env.repo.commit(&[(TASK, "# Repair the setup\n\nAllow: failing setup\n")]);
    env.run_to_ready();
}

#[test]
fn no_model_is_asked_for_a_plan_while_setup_fails() {
    let env = project(&[ANSWER, ("spec/sums.py", ANSWER_TEST.1)]);
    let env = env.with_script(|_| Answer::text(r#"{"checks": []}"#));
    let (env, up) = with_registry(env.set("models.planner", "'openai/planner'"));
    env.run().exits(3);
    assert_eq!(env.model_calls(), 0);
    std::fs::write(up, "").unwrap();
    env.run();
    assert_eq!(env.calls_to("planner"), 1);
}

#[test]
fn a_projects_failing_setup_delays_only_changes_to_that_project() {
    let broken = "[package]\nname = 'a'\n[dependencies]\nb.path = 'gone'\n";
    let files = [
        ("tool/Cargo.toml", broken),
        ("tool/src/lib.rs", ""),
        ("app/requirements.txt", ""),
        ("app/answer.py", ANSWER.1),
        ("app/test_answer.py", ANSWER_TEST.1),
    ];
    project(&files).with_edits(writes("app/answer.py", "VALUE = 1  # one\n")).run_to_ready();

    let env = project(&files).with_edits(writes("tool/src/lib.rs", "//! A tool.\n"));
    for _ in 0..2 {
        assert_mentions(env.run().exits(3).stdout, "Setup fails on develop");
        assert_eq!(env.model_calls(), 1);
    }
}
