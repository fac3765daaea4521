//! A browser's sign-in. Its cookie is a signed date and not the token, so it runs out, and it needs
//! no table and holds on every server that shares the token.

use axum::Form;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use hmac::{Hmac, Mac};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::access::{header_text, is_token};
use crate::pages::{self, SignIn};
use crate::{Routes, Shared};

const LASTS_SECONDS: i64 = 7 * 24 * 60 * 60;

pub fn routes() -> Routes {
    Routes::new()
        .route("/sign-in", post(sign_in).get(async || Redirect::to("/")))
        .route("/sign-out", post(sign_out))
}

pub fn is_open(token: &SecretString, headers: &HeaderMap) -> bool {
    let (name, now) = (cookie_name(headers), Timestamp::now().as_second());
    let lines = headers.get_all(header::COOKIE).iter().map(|line| line.as_bytes());
    let cookies = lines.flat_map(|line| line.split(|byte| *byte == b';'));
    cookies
        .filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().split_once('='))
        .any(|(key, value)| key == name && is_valid(token, value, now))
}

fn is_valid(token: &SecretString, offered: &str, now: i64) -> bool {
    let ends = offered.split('.').next().and_then(|ends| ends.parse().ok());
    let expected = ends.filter(|ends| *ends > now).and_then(|ends| pass(token, ends));
    expected.is_some_and(|expected| expected.as_bytes().ct_eq(offered.as_bytes()).into())
}

fn pass(token: &SecretString, ends: i64) -> Option<String> {
    let signer = Hmac::<Sha256>::new_from_slice(token.expose_secret().as_bytes()).ok()?;
    let signature = signer.chain_update(format!("session until {ends}")).finalize();
    Some(format!("{ends}.{}", hex::encode(signature.into_bytes())))
}

/// A browser keeps one jar for all of a host's ports.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = header_text(headers, header::HOST).and_then(|host| host.rsplit_once(':'));
    format!("hedgerow_{}", port.and_then(|(_, port)| port.parse::<u16>().ok()).unwrap_or(0))
}

fn leaving(headers: &HeaderMap, value: &str, seconds: i64, next: &str) -> Response {
    let is_tls = header_text(headers, header::ORIGIN).is_some_and(|it| it.starts_with("https:"));
    let cookie = format!(
        "{}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{}",
        cookie_name(headers),
        if is_tls { "; Secure" } else { "" }
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to(local_path(next))).into_response()
}

/// Whatever could lead to another site leads to the board.
pub fn local_path(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && path.starts_with('/') && !path.starts_with("//") { path } else { "/" }
}

#[derive(Deserialize)]
struct Offer {
    token: String,
    #[serde(default)]
    next: String,
}

async fn sign_in(State(server): Shared, headers: HeaderMap, Form(offer): Form<Offer>) -> Response {
    let Some(token) = &server.access.token else { return Redirect::to("/").into_response() };
    let ends = Timestamp::now().as_second() + LASTS_SECONDS;
    match pass(token, ends).filter(|_| is_token(token, &offer.token)) {
        Some(pass) => leaving(&headers, &pass, LASTS_SECONDS, &offer.next),
        None => {
            let page = pages::render(&SignIn::new(&offer.next, true));
            (StatusCode::UNAUTHORIZED, page).into_response()
        }
    }
}

async fn sign_out(headers: HeaderMap) -> Response {
    leaving(&headers, "", 0, "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_holds_for_its_own_token_until_its_own_date() {
        let (token, other) = ("one".into(), "another".into());
        let pass = pass(&token, 100).unwrap_or_default();
        assert!(is_valid(&token, &pass, 99));
        assert!(!is_valid(&token, &pass, 100) && !is_valid(&other, &pass, 99));
        assert!(!is_valid(&token, &pass.replacen("100.", "200.", 1), 99));
        assert!(!is_valid(&token, "100.", 99) && !is_valid(&token, "", 99));
    }

    #[test]
    fn signing_in_never_leads_elsewhere() {
        assert_eq!(local_path("/tasks/a?at=2"), "/tasks/a?at=2");
        for path in ["", "//site.example", "/\\site.example", "/\t/x", "https://site.example"] {
            assert_eq!(local_path(path), "/");
        }
    }
}
