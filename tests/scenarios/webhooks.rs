//! Which webhooks `serve` accepts.

use hmac::{Hmac, Mac};
use sha2::Sha256;

use crate::harness::*;

pub const SECRET: &str = "a secret for webhooks";

/// Starts the server, and returns its URL.
pub fn serve(env: &mut TestEnv) -> String {
    env.vars.insert("HEDGEROW_WEBHOOK_SECRET".into(), SECRET.into());
    let server = env.spawn(&["serve", "--listen", "127.0.0.1:0"]);
    let url = server.wait_for_line("listening on ");
    env.processes.push(server);
    url
}

#[tokio::test]
async fn only_a_signed_body_of_a_sane_size_is_read_and_any_shape_is_acknowledged() {
    let mut env = TestEnv::embedded();
    let url = serve(&mut env);
    let client = http_client().build().unwrap();
    let post = async |event: &str, body: &[u8], secret: Option<&str>| {
        let mut request =
            client.post(format!("{url}/webhooks/github")).header("x-github-event", event);
        if let Some(secret) = secret {
            let signature = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
                .unwrap()
                .chain_update(body)
                .finalize();
            request = request.header(
                "x-hub-signature-256",
                format!("sha256={}", hex::encode(signature.into_bytes())),
            );
        }
        request.body(body.to_vec()).send().await.unwrap().status().as_u16()
    };
    let push = br#"{"ref": "refs/heads/main", "repository": {"full_name": "acme/tool"}}"#;
    assert_eq!(post("push", push, None).await, 401);
    assert_eq!(post("push", push, Some("another secret")).await, 401);
    assert_eq!(post("push", push, Some(SECRET)).await, 202);
    assert_eq!(post("push", b"[1, 2", Some(SECRET)).await, 200);
    assert_eq!(post("never_heard_of", push, Some(SECRET)).await, 200);
    assert_eq!(post("push", &vec![b' '; (25 << 20) + 1], None).await, 413);
    assert_eq!(client.get(format!("{url}/healthz")).send().await.unwrap().status(), 200);
    assert_eq!(env.json(&["repo", "list"]), json!([]));
}
