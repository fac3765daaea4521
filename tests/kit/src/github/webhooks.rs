//! Signs and sends webhooks. Each is tried once, in no particular order, as on GitHub.

use aws_lc_rs::hmac;
use serde_json::Value;
use uuid::Uuid;

use super::state::GitHubState;
use crate::forge::Encoding;

/// A webhook subscription.
pub struct Hook {
    pub url: String,
    pub secret: String,
    pub encoding: Encoding,
}

impl GitHubState {
    pub fn deliver(&self, event: &str, sender: &str, mut payload: Value) {
        for hook in &self.hooks {
            payload["repository"] = self.repository_json(false);
            payload["sender"] = self.user_json(sender);
            let json = payload.to_string();
            let (content_type, body) = match hook.encoding {
                Encoding::Json => ("application/json", json),
                Encoding::Form => {
                    let escaped: String =
                        url::form_urlencoded::byte_serialize(json.as_bytes()).collect();
                    ("application/x-www-form-urlencoded", format!("payload={escaped}"))
                }
            };
            let key = hmac::Key::new(hmac::HMAC_SHA256, hook.secret.as_bytes());
            let signature = hex::encode(hmac::sign(&key, body.as_bytes()));
            let request = self
                .client
                .http
                .post(&hook.url)
                .header("content-type", content_type)
                .header("user-agent", "GitHub-Hookshot/stand-in")
                .header("x-github-event", event)
                .header("x-github-delivery", Uuid::new_v4().to_string())
                .header("x-hub-signature-256", format!("sha256={signature}"))
                .body(body);
            self.client.runtime.spawn(async move { request.send().await });
        }
    }
}
