//! Sends webhooks. Each is tried once, in no particular order.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::payloads::merged;
use super::state::{GitLabState, ItemKind, Note, PROJECT_ID, PROJECT_PATH, User};

/// A webhook subscription.
pub struct Hook {
    pub url: String,
    pub secret: String,
    /// Whether `secret` is a signing token, and so is never sent.
    pub is_signed: bool,
}

impl GitLabState {
    pub fn deliver_item(&self, by: User, kind: ItemKind, iid: u64, action: &str) {
        let item = self.item(kind, iid);
        let object =
            json!({"iid": iid, "title": item.title, "state": item.state, "action": action});
        let labels = Vec::from_iter(item.labels.iter().map(|name| json!({"title": name})));
        let payload = json!({"object_attributes": object, "labels": labels});
        match kind {
            ItemKind::Issue => self.deliver("Issue Hook", "issue", by, payload),
            ItemKind::MergeRequest => {
                self.deliver("Merge Request Hook", "merge_request", by, payload)
            }
        }
    }

    pub fn deliver_note(&self, kind: ItemKind, iid: u64, note: &Note) {
        let object = json!({
            "id": note.id, "note": note.body, "noteable_type": kind.class(), "system": false,
            "position": note.position, "action": "create",
        });
        let on = if kind == ItemKind::Issue { "issue" } else { "merge_request" };
        let payload = json!({"object_attributes": object, on: {"iid": iid}});
        self.deliver("Note Hook", "note", note.author, payload);
    }

    pub fn deliver(&self, event: &str, kind: &str, by: User, payload: Value) {
        let project = json!({"id": PROJECT_ID, "path_with_namespace": PROJECT_PATH, "web_url": self.web_url()});
        let sender = match kind {
            "push" => json!({"user_id": by.id, "user_username": by.name}),
            _ => json!({"user": self.user_json(by)}),
        };
        let payload =
            merged(merged(payload, sender), json!({"object_kind": kind, "project": project}));
        for hook in &self.hooks {
            let (id, body) = (Uuid::new_v4().to_string(), payload.to_string());
            let request =
                self.client.http.post(&hook.url).header("content-type", "application/json");
            let request = request.header("x-gitlab-event", event).header("idempotency-key", &id);
            let request = if hook.is_signed {
                let key = BASE64_STANDARD.decode(hook.secret.trim_start_matches("whsec_"));
                let key =
                    hmac::Key::new(hmac::HMAC_SHA256, &key.expect("a signing token is base64"));
                let time = Timestamp::now().as_second();
                let signature = hmac::sign(&key, format!("{id}.{time}.{body}").as_bytes());
                request.header("webhook-id", id).header("webhook-timestamp", time).header(
                    "webhook-signature",
                    format!("v1,{}", BASE64_STANDARD.encode(signature)),
                )
            } else {
                request.header("x-gitlab-token", &hook.secret)
            };
            self.client.runtime.spawn(async move { request.body(body).send().await });
        }
    }
}
