//! The benchmarks run, and leave nothing behind. Their figures are not checked here.

use rustix::process::Signal;
use sqlx::{Connection, PgConnection};

use crate::harness::*;

fn env(deployment: Deployment) -> TestEnv {
    let mut env = TestEnv::empty(deployment);
    std::fs::create_dir(env.path("tmp")).unwrap();
    env.vars.insert("TMPDIR".into(), env.path("tmp").display().to_string());
    env
}

fn bench(env: &TestEnv, line: &str) -> Value {
    env.json(&["bench"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

#[track_caller]
fn assert_nothing_is_left(env: &TestEnv) {
    assert_eq!(std::fs::read_dir(env.path("tmp")).unwrap().count(), 0);
    assert!(!env.path("home").exists());
    let scratch = env.path("tmp").display().to_string();
    for process in std::fs::read_dir("/proc").unwrap().flatten() {
        let line = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&line).contains(&scratch), "{process:?} still runs");
    }
    let Some(database) = env.vars.get("HEDGEROW_DATABASE_URL") else { return };
    let host = env.vars["HEDGEROW_AMQP_URL"].rsplit('/').next().unwrap();
    let mut queues: url::Url =
        std::env::var("HEDGEROW_TEST_AMQP_MANAGEMENT_URL").unwrap().parse().unwrap();
    queues.set_path(&format!("api/queues/{host}"));
    let (tables, queues): (i64, Value) = runtime().block_on(async {
        let mut connection = PgConnection::connect(database).await.unwrap();
        let tables = sqlx::query_scalar("SELECT count(*) FROM pg_stat_user_tables");
        let client = http_client().build().unwrap();
        let queues = client.get(queues).send().await.unwrap().json().await.unwrap();
        (tables.fetch_one(&mut connection).await.unwrap(), queues)
    });
    assert_eq!((tables, queues), (0, json!([])));
}

#[test]
fn each_benchmark_reports_its_figures_and_cleans_up() {
    let env = env(Deployment::Fleet);
    let handoff = bench(&env, "handoff --tasks 2 --rounds 1");
    for figure in ["handoffs_per_s", "idle_p50_ms", "idle_p99_ms", "peak_rss_mb"] {
        assert!(handoff[figure].as_f64().unwrap() > 0.0, "{handoff}");
    }

    let longer = &bench(&env, "log --events 100")[1];
    assert!(longer["events"].as_u64().unwrap() >= 100, "{longer}");
    for figure in ["show_ms", "stats_ms", "idle_poll_ms", "full_poll_ms", "merge_ms", "claim_ms"] {
        assert!(longer[figure].as_f64().unwrap() > 0.0, "{longer}");
    }
    assert!(longer["pages_ms"]["/metrics"].as_f64().unwrap() > 0.0, "{longer}");
    assert!((1..=30).contains(&longer["merge_events"].as_u64().unwrap()), "{longer}");

    let scale = bench(&env, "scale --gardeners 2,1 --each 1 --call 0s");
    assert_eq!(scale["servers"], "PostgreSQL and RabbitMQ");
    let [one, two] = [0, 1].map(|index| &scale["trials"][index]);
    assert_eq!((&one["speedup"], &two["tasks"]), (&json!(1.0), &json!(2)));

    let ready = bench(&env, "ready --tasks 1 --files 30,1");
    let [small, large] = [0, 1].map(|index| &ready["sizes"][index]);
    assert_eq!((&small["files"], &large["files"]), (&json!(1), &json!(30)));
    assert_eq!(ready["ratio"], small["ratio"]);
    assert!(large["ratio"].as_f64().unwrap() > 0.0, "{ready}");
    assert!(large["hedgerow"]["first_ms"].as_f64().unwrap() > 0.0, "{ready}");
    assert_nothing_is_left(&env);
}

#[test]
fn a_benchmark_calls_a_model_only_with_the_flag_and_fails_if_a_task_waits() {
    let env = env(Deployment::Embedded).with_script(|_| Answer::status(401));
    let memory = bench(&env, "memory --tasks 2 --call 0s --idle 10ms");
    assert_eq!(memory["workers"][1]["role"], "gardener");
    assert!(memory["workers"][1]["peak_rss_mb"].as_f64().unwrap() > 0.0);
    assert!(env.model().requests().is_empty());

    let refused = env.cli(&["bench", "scale", "--each=1", "--model=anthropic/any"]).exits(1);
    assert_mentions(refused.stderr, "ANTHROPIC_API_KEY");
    assert_nothing_is_left(&env);
}

#[test]
fn an_interrupted_benchmark_cleans_up() {
    let env = env(Deployment::Fleet).with_script(|_| Answer::hang());
    let scale = env.spawn(&["bench", "scale", "--each=1", "--model=anthropic/any"]);
    env.wait_for_a_hung_call();
    scale.signal(Signal::INT);
    scale.finish().exits(130);

    let ready = env.spawn(&["bench", "ready", "--tasks=100000"]);
    until("it begins", || ready.stderr().contains("taking turns"));
    ready.signal(Signal::INT);
    ready.finish().exits(130);
    assert_nothing_is_left(&env);
}
