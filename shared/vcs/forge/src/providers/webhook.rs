//! Verifies a webhook's signature, and finds its repository. A delivery only triggers a poll:
//! nothing else in it is trusted.

use hedgerow_formats::LazyJson;
use hmac::{Hmac, Mac};
use http::HeaderMap;
use percent_encoding::percent_decode;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use crate::RepoAddress;
use crate::reconcile::status::is_own_status;
use crate::reconcile::text::marker_key;

/// A signature header's name, and the prefix before its hex digits.
type SignatureHeader = (&'static str, &'static str);

pub(crate) const HUB_SIGNATURE: SignatureHeader = ("x-hub-signature-256", "sha256=");

pub(crate) fn is_signed(
    signatures: &[SignatureHeader],
    secret: &SecretString,
    headers: &HeaderMap,
    body: &[u8],
) -> bool {
    let secret = secret.expose_secret();
    let signature = signatures
        .iter()
        .find_map(|(name, prefix)| hex::decode(header(headers, name)?.strip_prefix(prefix)?).ok());
    let Some(signature) = signature.filter(|_| !secret.is_empty()) else { return false };
    let signs = |bytes: &[u8]| {
        Hmac::<Sha256>::new_from_slice(secret.as_bytes())
            .is_ok_and(|mac| mac.chain_update(bytes).verify_slice(&signature).is_ok())
    };
    // For a form-encoded delivery, Gitea signs only the payload.
    signs(body) || form_payload(body).is_some_and(|payload| signs(&payload))
}

/// `names` lists the headers that may contain the event's name.
pub(crate) fn repo_to_poll(
    kind: &'static str,
    names: &[&str],
    headers: &HeaderMap,
    body: &[u8],
) -> Option<RepoAddress> {
    let event = names.iter().find_map(|name| header(headers, name))?;
    let form = form_payload(body);
    let payload = LazyJson::parse(form.as_deref().unwrap_or(body)).ok()?;
    let name = payload.field("repository").field("full_name").text()?;
    let address = RepoAddress::hosted(kind, &name).ok()?;
    is_relevant(event, payload).then_some(address)
}

fn is_relevant(event: &str, payload: LazyJson<'_>) -> bool {
    let [action, reference, ref_type, state, comment, review, context] =
        payload.fields(["action", "ref", "ref_type", "state", "comment", "review", "context"]);
    let text = |value: LazyJson<'_>| value.text().unwrap_or_default();
    match (event, text(action).as_str()) {
        ("push", _) => text(reference).starts_with("refs/heads/"),
        ("delete", _) => text(ref_type) == "branch",
        ("pull_request", action) => matches!(
            action,
            "opened"
                | "reopened"
                | "closed"
                | "edited"
                | "synchronize"
                | "synchronized"
                | "ready_for_review"
                | "converted_to_draft"
        ),
        ("issues", action) => {
            matches!(action, "opened" | "reopened" | "closed" | "labeled" | "label_updated")
        }
        // Any comment may be the answer to a question.
        ("issue_comment" | "pull_request_review_comment", "created" | "edited") => {
            marker_key(&text(comment.field("body"))).is_none()
                && text(comment.field("user").field("type")) != "Bot"
        }
        ("pull_request_review", "submitted" | "edited") => {
            marker_key(&text(review.field("body"))).is_none()
        }
        // Gitea's three kinds of review.
        ("pull_request_rejected" | "pull_request_approved" | "pull_request_comment", _) => {
            marker_key(&text(review.field("content"))).is_none()
        }
        ("status", _) if is_own_status(&text(context)) => false,
        ("status", _) => matches!(text(state).as_str(), "failure" | "error" | "success"),
        ("check_run" | "check_suite" | "workflow_run", "completed") => true,
        _ => false,
    }
}

/// The payload of a form. A form is recognised by its body, because the content type is not signed.
fn form_payload(body: &[u8]) -> Option<Vec<u8>> {
    if body.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    // `form_urlencoded` would keep up to three copies in memory.
    let encoded = body.split(|byte| *byte == b'&').find_map(|it| it.strip_prefix(b"payload="))?;
    let mut payload = Vec::with_capacity(encoded.len() + 1);
    for word in encoded.split(|byte| *byte == b'+') {
        payload.extend(percent_decode(word).chain([b' ']));
    }
    payload.pop();
    Some(payload)
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
