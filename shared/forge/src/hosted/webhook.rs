//! Checks a webhook's signature, and says which repository it is about. A delivery is only ever a
//! hint to look again, so nothing else is taken from it.

use std::borrow::Cow;

use hedgerow_formats::SlashCommand;
use hmac::{Hmac, Mac};
use http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sha2::Sha256;

use crate::Address;
use crate::text::key_of;

/// A header, and what comes before its hex digits.
type Signature = (&'static str, &'static str);

pub(crate) const HUB_SIGNATURE: Signature = ("x-hub-signature-256", "sha256=");

pub(crate) fn is_signed(
    signatures: &[Signature],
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
    // Of a form, Gitea signs the payload alone.
    signs(body) || form_payload(body).is_some_and(|payload| signs(payload.as_bytes()))
}

/// `names` are those of the headers that may name the event.
pub(crate) fn hint(
    kind: &'static str,
    names: &[&str],
    headers: &HeaderMap,
    body: &[u8],
) -> Option<Address> {
    let event = names.iter().find_map(|name| header(headers, name))?;
    let form = form_payload(body);
    let payload: Value =
        serde_json::from_slice(form.as_deref().map_or(body, str::as_bytes)).ok()?;
    let address = Address::hosted(kind, payload["repository"]["full_name"].as_str()?).ok()?;
    matters(event, &payload).then_some(address)
}

fn matters(event: &str, payload: &Value) -> bool {
    let text = |pointer| payload.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let commands = |body| key_of(body).is_none() && SlashCommand::of(body).is_some();
    match (event, text("/action")) {
        ("push", _) => text("/ref").starts_with("refs/heads/"),
        ("delete", _) => text("/ref_type") == "branch",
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
        ("issue_comment", "created" | "edited") => {
            !payload["issue"]["pull_request"].is_null() && commands(text("/comment/body"))
        }
        ("pull_request_review", "submitted" | "edited") => key_of(text("/review/body")).is_none(),
        // Gitea's three kinds of review.
        ("pull_request_rejected" | "pull_request_approved" | "pull_request_comment", _) => {
            key_of(text("/review/content")).is_none()
        }
        ("status", _) => matches!(text("/state"), "failure" | "error" | "success"),
        ("check_run" | "check_suite", "completed") => true,
        _ => false,
    }
}

/// The body decides and not its content type, which is not signed.
fn form_payload(body: &[u8]) -> Option<Cow<'_, str>> {
    if body.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    url::form_urlencoded::parse(body).find(|(name, _)| name == "payload").map(|(_, json)| json)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
