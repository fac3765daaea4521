//! Verifies GitLab's webhooks, and finds their project. A delivery only triggers a poll.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hedgerow_formats::LazyJson;
use hmac::{Hmac, Mac};
use http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::models::GitLabUser;
use crate::providers::webhook::header;
use crate::reconcile::text::marker_key;

/// Whether it carries `secret` as its secret token, or was signed with it as its signing token.
pub(super) fn is_authentic(secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool {
    let secret = secret.expose_secret();
    let token = headers.get("x-gitlab-token").map(|token| token.as_bytes()).unwrap_or_default();
    !secret.is_empty()
        && (token.ct_eq(secret.as_bytes()).into()
            || has_signature(secret, headers, body) == Some(true))
}

/// As in the Standard Webhooks specification. The time is not checked, since a repeat is harmless.
fn has_signature(secret: &str, headers: &HeaderMap, body: &[u8]) -> Option<bool> {
    let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok();
    let mac = Hmac::<Sha256>::new_from_slice(&key.filter(|key| !key.is_empty())?).ok()?;
    let (id, time) = (header(headers, "webhook-id")?, header(headers, "webhook-timestamp")?);
    let mac = mac.chain_update(format!("{id}.{time}.")).chain_update(body);
    let signatures = header(headers, "webhook-signature")?.split(' ');
    let mut signatures =
        signatures.filter_map(|it| BASE64_STANDARD.decode(it.strip_prefix("v1,")?).ok());
    Some(signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok()))
}

/// The project's path. `None` if the event is irrelevant or unreadable.
pub(super) fn project_to_poll(body: &[u8]) -> Option<String> {
    let [kind, project, reference, user, object] = LazyJson::parse(body).ok()?.fields([
        "object_kind",
        "project",
        "ref",
        "user",
        "object_attributes",
    ]);
    let text = |value: LazyJson<'_>| value.text().unwrap_or_default();
    let is_relevant = match text(kind).as_str() {
        "push" => text(reference).starts_with("refs/heads/"),
        "merge_request" | "issue" | "work_item" => true,
        // Any comment may be the answer to a question.
        "note" => {
            let author = GitLabUser { id: 0, username: text(user.field("username")) };
            marker_key(&text(object.field("note"))).is_none() && !author.is_bot()
        }
        "pipeline" => matches!(text(object.field("status")).as_str(), "success" | "failed"),
        _ => false,
    };
    project.field("path_with_namespace").text().filter(|_| is_relevant)
}
