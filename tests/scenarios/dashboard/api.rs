//! The JSON API and the metrics, and who may call them.

use reqwest::{Client, RequestBuilder};

use super::{TOKEN, generated_token, watch_url};
use crate::harness::*;
use crate::webhooks::serve;

/// Sends the request, and returns the status and the body.
fn send(request: impl FnOnce(Client) -> RequestBuilder) -> (u16, String) {
    runtime().block_on(async {
        let response = request(http_client().build().unwrap()).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

#[test]
fn cross_origin_requests_are_refused() {
    let env = TestEnv::embedded().start();
    let (url, token) = (watch_url(&env), generated_token(&env));
    let taken = env.cli(&["run", ".", "--watch", "--listen", &url["http://".len()..]]).exits(1);
    assert_mentions(taken.stderr, "cannot listen on");

    let get = |path: &str, name: &str, value: &str| {
        send(|client| client.get(format!("{url}{path}")).bearer_auth(&token).header(name, value)).0
    };
    for path in ["/", "/api/tasks", "/metrics"] {
        assert_eq!(get(path, "host", "localhost:9"), 200);
        assert_eq!(get(path, "origin", "https://site.example"), 403);
    }
    assert_eq!(get("/healthz", "host", "server:7878"), 200);
    let pause = |origin: &str| {
        send(|client| {
            client.post(format!("{url}/api/pause")).bearer_auth(&token).header("origin", origin)
        })
        .0
    };
    env.wait_for("fix-add", "waiting");
    for action in ["tasks", "tasks/fix-add/priority", "tasks/fix-add/retry"] {
        let post = |client: Client| client.post(format!("{url}/api/{action}"));
        assert_eq!(send(post).0, 401);
        let foreign = |client| post(client).bearer_auth(&token).header("origin", "null");
        assert_eq!(send(foreign).0, 403);
    }
    assert_eq!(pause("http://127.0.0.1:1"), 403);
    assert_eq!(env.json(&["repo", "list"])[0]["paused"], false);
    assert_eq!(pause(&url), 200);
    assert_eq!(env.json(&["repo", "list"])[0]["paused"], true);
}

#[test]
fn the_api_reads_measures_and_controls_a_fleet_with_its_token() {
    let reviewer = fails_once("Untidy.");
    let mut env = TestEnv::new(Deployment::Fleet).with_models(fixes, reviewer);
    env.repo.commit(&[("tasks/gardener-backlog/blank.md", "")]);
    env.vars.insert("HEDGEROW_DASHBOARD_TOKEN".into(), TOKEN.into());
    let mut env = env.start();
    let url = serve(&mut env);
    let task = env.wait_for("fix-add", "ready");
    let get = |path: &str| send(|client| client.get(format!("{url}{path}")).bearer_auth(TOKEN));
    let post = |path: &str, body: Value| {
        send(|client| client.post(format!("{url}{path}")).bearer_auth(TOKEN).json(&body))
    };
    let read = |path: &str| serde_json::from_str::<Value>(&get(path).1).unwrap();

    for path in ["/", "/api/tasks", "/api/live", "/metrics", &format!("/metrics?token={TOKEN}")] {
        assert_eq!(send(|client| client.get(format!("{url}{path}"))).0, 401, "{path}");
        assert_eq!(send(|client| client.get(format!("{url}{path}")).bearer_auth("a")).0, 401);
    }
    assert_eq!(send(|client| client.post(format!("{url}/api/pause"))).0, 401);
    assert_eq!(send(|client| client.get(format!("{url}/healthz"))).0, 200);
    for page in
        ["/", "/new", "/tasks", "/tasks/1", "/fleet", "/fleet/dead-letters", "/trends", "/spending"]
    {
        assert_eq!(get(page).0, 200, "{page}");
    }

    let inbox = read("/api/inbox");
    assert_eq!([0, 1].map(|index| inbox["tasks"][index]["need"].clone()), ["invalid", "ready"]);
    let first = read("/api/tasks?limit=1");
    assert_eq!((&first["tasks"][0]["name"], &first["has_more"]), (&json!("blank"), &json!(true)));
    assert_eq!(first["counts"]["ready"], 1);
    assert_eq!(env.json(&["status", "--limit", "1", "--page", "2"])[0]["name"], "fix-add");
    assert_eq!(env.json(&["status", "--state", "done,closed"]), json!([]));
    let (shown, why) = (read("/api/tasks/1"), env.json(&["why", "#1"]));
    assert_eq!((&shown["pr"], &shown["next"]), (&task["pr"], &why["next"]));
    assert_eq!(read("/api/tasks/fix-add?at=1")["state"], "queued");
    assert_eq!(read("/api/tasks/fix-add/events")[0]["type"], "filed");
    assert_mentions(&read("/api/tasks/fix-add/transcript")["entries"][0], "write_file add.sh");
    let rounds = read("/api/tasks/fix-add/rounds");
    assert_eq!([0, 1].map(|round| rounds[round]["review"]["passed"].clone()), [false, true]);
    let patch = rounds[1]["head"]["patch"].as_str().unwrap();
    assert_mentions(get(&format!("/api/blobs/{patch}")).1, FIXED);
    let spenders = &read("/api/stats?since=12h&by=task")["groups"];
    assert_eq!(spenders, &env.json(&["stats", "--since", "12h", "--by", "task"])["groups"]);
    assert_eq!((&spenders[0]["task"], &spenders[0]["tokens"]), (&task["id"], &task["tokens"]));
    assert_eq!(read("/api/fleet")["repos"][0]["repo"], task["repo"]);

    until("cleanup has checked in", || get("/metrics").1.contains(r#"workers{role="cleanup"} 1"#));
    let metrics = get("/metrics").1;
    for line in [
        r#"hedgerow_tasks{state="ready"} 1"#,
        r#"hedgerow_retries_total{cause="sent_back"} 1"#,
        r#"hedgerow_dead_letters{role="gardener"} 0"#,
        r#"hedgerow_lease_takeovers_total{role="gardener"} 0"#,
        r#"hedgerow_queue_depth{role="cleanup"} 0"#,
        r#"hedgerow_job_age_seconds{role="gardener"} 0"#,
        &format!(r#"hedgerow_tokens{{period="all"}} {}"#, task["tokens"]),
    ] {
        assert_mentions(&metrics, &format!("{line}\n"));
    }

    let file = |repo: &Value, text: &str| post("/api/tasks", json!({ "repo": repo, "text": text }));
    for (answer, status, words) in [
        (get("/api/tasks?state=lost"), 400, "the states are escalated"),
        (get("/api/tasks?page=0"), 400, "page"),
        (get("/api/tasks?repo=%00"), 400, "null character"),
        (get("/api/tasks/nothing"), 404, "there is no task"),
        (get("/api/tasks/fix-add?at=999"), 404, "numbered from 1"),
        (get("/api/stats?since=last+night"), 400, "such as 12h"),
        (post("/api/tasks/fix-add/retry", json!({})), 409, "only an escalated task"),
        (post("/api/pause", json!({ "repos": "a" })), 400, "unknown field `repos`"),
        (post("/api/pause?repo=a", json!({})), 400, "body"),
        (post("/api/audit", json!({ "repo": "/elsewhere" })), 404, "not known here"),
        (post("/api/tasks/1/priority", json!({ "priority": "top" })), 400, "`high`"),
        (post("/api/tasks/1/priority", json!({ "priority": "low" })), 200, "low priority"),
        (file(&json!("/elsewhere"), "Add more"), 404, "not known here"),
        (file(&task["repo"], &"é".repeat(40_000)), 400, "too large"),
        (file(&task["repo"], &format!("# Long\n\n{}", "é".repeat(30_000))), 200, "Filed long."),
        (post("/api/tasks/1/cancel", json!({})), 200, "Cancelled fix-add."),
    ] {
        assert_eq!(answer.0, status, "{}", answer.1);
        assert_mentions(answer.1, words);
    }
    assert_mentions(&env.wait_for("fix-add", "cancelled")["reason"], "by the API");
}

#[test]
fn the_fleet_page_says_what_the_last_audit_looked_for_and_left() {
    let env = crate::typos::misspelt(Deployment::Embedded);
    env.repo.commit(&[("a.md", "It is in [the other](gone.md).\n")]);
    let env = env.start();
    env.wait_for("fix-typos", "ready");
    let (url, token) = (watch_url(&env), generated_token(&env));
    let page = send(|client| client.get(format!("{url}/fleet")).bearer_auth(&token)).1;
    assert_mentions(&page, "typos looked for misspelt words and broken links in 3 files: 1 task.");
    assert_mentions(&page, "Proposed: Fix a typo and a broken link in README.md");
    assert_mentions(&page, "Left the link to gone.md in a.md: it leads nowhere");
}
