//! Browser sessions. The cookie is an expiry time signed with the token, not the token itself. So
//! it expires, needs no table, and is valid on every server that shares the token.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::Form;
use axum::extract::{ConnectInfo, Query, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use hmac::{Hmac, Mac};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::auth::{PeerAddress, constant_time_eq, header_text, too_many_guesses};
use crate::guess_limit::AuthOutcome;
use crate::pages::{self, SignInPage};
use crate::{DashboardAuth, Routes, ServerState};

const SESSION_SECONDS: i64 = 7 * 24 * 60 * 60;
/// Short, because the link is printed and may end up in a log.
const LINK_SECONDS: i64 = 60 * 60;
const MAX_KNOWN_COOKIES: usize = 1000;

/// The in-memory part of sign-in: recently verified cookies, and the one-time link.
#[derive(Default)]
pub struct Sessions {
    /// Hashes of recently verified cookies. These skip the rate limit, so guessing cannot lock out
    /// someone who is signed in.
    known: Mutex<VecDeque<[u8; 32]>>,
    /// The one-time link's code and expiry time.
    link: Mutex<Option<(String, i64)>>,
}

pub fn routes() -> Routes {
    Routes::new()
        .route("/sign-in", post(sign_in).get(follow_link))
        .route("/sign-out", post(sign_out))
}

impl DashboardAuth {
    /// Returns the path of a link that signs in once. It reveals nothing about the token.
    pub fn new_link(&self) -> String {
        let code = Uuid::new_v4().simple().to_string();
        let path = format!("/sign-in?code={code}");
        *lock(&self.sessions.link) = Some((code, now() + LINK_SECONDS));
        path
    }

    fn use_link(&self, offered: &str, now: i64) -> bool {
        let is_good =
            |(code, expiry): &mut (String, i64)| *expiry > now && constant_time_eq(code, offered);
        lock(&self.sessions.link).take_if(is_good).is_some()
    }

    /// Anyone can sign a cookie with a guess at the token, so a wrong one counts as a guess.
    pub(crate) fn try_session(&self, from: IpAddr, headers: &HeaderMap) -> AuthOutcome {
        let (name, now) = (cookie_name(headers), now());
        let lines = headers.get_all(header::COOKIE).iter().map(|line| line.as_bytes());
        let cookies = lines.flat_map(|line| line.split(|byte| *byte == b';'));
        let cookies = cookies.filter_map(|it| str::from_utf8(it).ok()?.trim().split_once('='));
        let mut outcome = AuthOutcome::Wrong;
        for (_, value) in cookies.filter(|(key, value)| *key == name && is_current(value, now)) {
            if lock(&self.sessions.known).contains(&Sha256::digest(value).into()) {
                return AuthOutcome::Right;
            }
            outcome = self.rate_limit(from, is_signed(&self.token, value));
            if outcome == AuthOutcome::Right {
                self.remember(value);
                break;
            }
        }
        outcome
    }

    fn remember(&self, value: &str) {
        let mut known = lock(&self.sessions.known);
        known.truncate(MAX_KNOWN_COOKIES - 1);
        known.push_front(Sha256::digest(value).into());
    }

    fn start_session(&self, headers: &HeaderMap, next: &str) -> Response {
        // The random part stops a cookie signed with a guess from matching one in `known`.
        let payload = format!("{}.{}", now() + SESSION_SECONDS, Uuid::new_v4().simple());
        let value = sign(&self.token, &payload).unwrap_or_default();
        self.remember(&value);
        redirect_with_cookie(headers, &value, SESSION_SECONDS, next)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn now() -> i64 {
    Timestamp::now().as_second()
}

fn is_current(value: &str, now: i64) -> bool {
    value
        .split('.')
        .next()
        .and_then(|expiry| expiry.parse().ok())
        .is_some_and(|expiry: i64| expiry > now)
}

fn is_signed(token: &SecretString, offered: &str) -> bool {
    let expected = offered.rsplit_once('.').and_then(|(payload, _)| sign(token, payload));
    expected.is_some_and(|expected| constant_time_eq(&expected, offered))
}

fn sign(token: &SecretString, payload: &str) -> Option<String> {
    let signer = Hmac::<Sha256>::new_from_slice(token.expose_secret().as_bytes()).ok()?;
    let signature = signer.chain_update(format!("session until {payload}")).finalize();
    Some(format!("{payload}.{}", hex::encode(signature.into_bytes())))
}

/// The name includes the port, because a browser shares cookies between a host's ports.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = header_text(headers, header::HOST).and_then(|host| host.rsplit_once(':'));
    format!("hedgerow_{}", port.and_then(|(_, port)| port.parse::<u16>().ok()).unwrap_or(0))
}

fn redirect_with_cookie(headers: &HeaderMap, value: &str, seconds: i64, next: &str) -> Response {
    let is_tls = header_text(headers, header::ORIGIN).is_some_and(|it| it.starts_with("https:"));
    let cookie = format!(
        "{}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{}",
        cookie_name(headers),
        if is_tls { "; Secure" } else { "" }
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to(local_path(next))).into_response()
}

/// Returns `path`, or `/` if a redirect to it could leave this site.
pub fn local_path(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && path.starts_with('/') && !path.starts_with("//") { path } else { "/" }
}

#[derive(Deserialize)]
struct SignInForm {
    token: String,
    #[serde(default)]
    next: String,
}

async fn sign_in(
    State(server): ServerState,
    ConnectInfo(peer): PeerAddress,
    headers: HeaderMap,
    Form(form): Form<SignInForm>,
) -> Response {
    let (status, error) = match server.auth.try_token(peer.ip(), &form.token) {
        AuthOutcome::Right => return server.auth.start_session(&headers, &form.next),
        AuthOutcome::Wrong => (StatusCode::UNAUTHORIZED, "That is not the token.".to_owned()),
        AuthOutcome::TooMany => (StatusCode::TOO_MANY_REQUESTS, too_many_guesses()),
    };
    (status, pages::render(&SignInPage::new(&form.next, Some(&error)))).into_response()
}

#[derive(Deserialize)]
struct SignInLinkQuery {
    code: Option<String>,
}

async fn follow_link(
    State(server): ServerState,
    ConnectInfo(peer): PeerAddress,
    method: Method,
    headers: HeaderMap,
    Query(link): Query<SignInLinkQuery>,
) -> Response {
    match link.code.filter(|_| method == Method::GET) {
        Some(code) if server.auth.use_link(&code, now()) => {
            let mut response = server.auth.start_session(&headers, "/");
            // A redirect would still be cross-site, so the browser would not send the new cookie.
            if header_text(&headers, "sec-fetch-site") == Some("cross-site") {
                *response.status_mut() = StatusCode::OK;
                response
                    .headers_mut()
                    .insert(header::REFRESH, HeaderValue::from_static("0; url=/"));
            }
            response
        }
        Some(_) if server.auth.try_session(peer.ip(), &headers) != AuthOutcome::Right => {
            let page = SignInPage::new("/", Some("That link has been used, or has expired."));
            (StatusCode::UNAUTHORIZED, pages::render(&page)).into_response()
        }
        _ => Redirect::to("/").into_response(),
    }
}

async fn sign_out(headers: HeaderMap) -> Response {
    redirect_with_cookie(&headers, "", 0, "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_is_valid_for_its_own_token_until_it_expires() {
        let (token, other) = ("one".into(), "another".into());
        let value = sign(&token, "100.random").unwrap_or_default();
        let is_valid = |token, value: &str, now| is_current(value, now) && is_signed(token, value);
        assert!(is_valid(&token, &value, 99));
        assert!(!is_valid(&token, &value, 100) && !is_valid(&other, &value, 99));
        assert!(!is_valid(&token, &value.replacen("100.", "200.", 1), 99));
        assert!(!is_valid(&token, "100.", 99) && !is_valid(&token, "", 99));
    }

    #[test]
    fn a_link_works_once_and_for_an_hour() {
        let auth = DashboardAuth::new("a token".into());
        let link = auth.new_link();
        let code = link.trim_start_matches("/sign-in?code=");
        assert!(!auth.use_link("", now()) && !auth.use_link(code, now() + LINK_SECONDS));
        assert!(auth.use_link(code, now()) && !auth.use_link(code, now()));
    }

    #[test]
    fn a_cookie_is_a_guess_unless_it_has_been_let_in_before() {
        let (auth, from) = (DashboardAuth::new("short".into()), IpAddr::from([127, 0, 0, 1]));
        let signed_with = |token: &str, random: &str| {
            let value = sign(&token.into(), &format!("{}.{random}", i64::MAX)).unwrap_or_default();
            let cookie = format!("hedgerow_0={value}").parse().ok();
            let headers = HeaderMap::from_iter(cookie.map(|cookie| (header::COOKIE, cookie)));
            auth.try_session(from, &headers)
        };
        assert_eq!(signed_with("short", "known"), AuthOutcome::Right);
        assert!((0..100).any(|_| signed_with("a guess", "new") == AuthOutcome::TooMany));
        assert_eq!(signed_with("short", "new"), AuthOutcome::TooMany);
        assert_eq!(signed_with("short", "known"), AuthOutcome::Right);
    }

    #[test]
    fn signing_in_never_leads_elsewhere() {
        assert_eq!(local_path("/tasks/a?at=2"), "/tasks/a?at=2");
        for path in ["", "//site.example", "/\\site.example", "/\t/x", "https://site.example"] {
            assert_eq!(local_path(path), "/");
        }
    }
}
