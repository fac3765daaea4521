//! The generated token, its sign-in link, and the rate limit on wrong tokens.

use std::os::unix::fs::PermissionsExt;

use reqwest::{Client, RequestBuilder, redirect};

use super::{generated_token, link};
use crate::harness::*;
use crate::webhooks::serve;

fn client() -> Client {
    http_client().redirect(redirect::Policy::none()).build().unwrap()
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn cookie(request: RequestBuilder) -> String {
    let response = request.send().await.unwrap();
    response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
}

#[tokio::test]
async fn with_no_token_set_one_is_made_and_a_local_process_is_refused_without_it() {
    let (mut env, client) = (TestEnv::embedded(), client());
    // These two start at once, on one data folder.
    let watch = env.spawn(&["run", ".", "--watch", "--listen", "127.0.0.1:0"]);
    let urls = [serve(&mut env), watch.wait_for_line("dashboard is at ")];
    let token = generated_token(&env);
    for url in &urls {
        for path in ["/", "/api/tasks", "/api/live", "/metrics"] {
            assert_eq!(status(client.get(format!("{url}{path}"))).await, 401, "{path}");
        }
        assert_eq!(status(client.post(format!("{url}/api/pause"))).await, 401);
        assert_eq!(status(client.get(format!("{url}/healthz"))).await, 200);
        assert_eq!(status(client.get(format!("{url}/api/tasks")).bearer_auth(&token)).await, 200);
    }
    let mode = env.path("home/dashboard-token").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let (link, tasks) = (link(&env), format!("{}/api/tasks", urls[0]));
    let code = link.split_once("code=").unwrap().1;
    let printed = env.processes[0].stderr() + &watch.stderr();
    assert!(!printed.contains(&token) && !token.contains(code), "{printed}");
    assert_eq!(status(client.get(&tasks).bearer_auth(code)).await, 401);
    assert_eq!(status(client.head(&link)).await, 303);
    let session = cookie(client.get(&link)).await;
    assert_eq!(status(client.get(&tasks).header("cookie", &session)).await, 200);
    assert_eq!(status(client.get(&link)).await, 401);

    let mut env = env.kill();
    let again = serve(&mut env);
    assert_eq!(status(client.get(format!("{again}/metrics")).bearer_auth(&token)).await, 200);
}

#[tokio::test]
async fn guesses_are_limited_and_lock_out_neither_a_session_nor_a_long_token() {
    for (token, is_long) in [("0123456789abcdef".repeat(2), true), ("too-short".to_owned(), false)]
    {
        let (mut env, client) = (TestEnv::embedded(), client());
        env.vars.insert("HEDGEROW_DASHBOARD_TOKEN".into(), token.clone());
        let url = serve(&mut env);
        let tasks = || client.get(format!("{url}/api/tasks"));
        let sign_in = |token: &str| {
            let form = client.post(format!("{url}/sign-in")).body(format!("token={token}"));
            form.header("content-type", "application/x-www-form-urlencoded")
        };
        let session = cookie(sign_in(&token)).await;
        let mut answers = Vec::new();
        for _ in 0..20 {
            answers.push(status(tasks().bearer_auth("a-guess")).await);
            answers.push(status(sign_in("a-guess")).await);
        }
        assert!(answers[..10] == [401; 10] && answers.contains(&429), "{answers:?}");
        assert_eq!(status(tasks().header("cookie", &session)).await, 200);
        assert_eq!(status(tasks()).await, 401);
        let mut answer = status(tasks().bearer_auth(&token)).await;
        while answer == 429 && !is_long {
            tokio::time::sleep(std::time::Duration::from_millis(150)).await;
            answer = status(tasks().bearer_auth(&token)).await;
        }
        assert_eq!(answer, 200);
        assert_eq!(env.processes[0].stderr().contains("Use a longer one"), !is_long);
        assert!(!env.path("home/dashboard-token").exists());
    }
}
