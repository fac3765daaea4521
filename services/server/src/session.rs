//! A browser's sign-in. Its cookie is a signed date and not the token, so it runs out, and it needs
//! no table and holds on every server that shares the token.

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

use crate::access::{PeerAddress, header_text, is_same, too_many_guesses};
use crate::guesses::AuthOutcome;
use crate::pages::{self, SignInPage};
use crate::{DashboardAuth, Routes, ServerState};

const LASTS_SECONDS: i64 = 7 * 24 * 60 * 60;
/// A link is printed, and so may lie in a log.
const LINK_LASTS_SECONDS: i64 = 60 * 60;
const MOST_KNOWN: usize = 1000;

#[derive(Default)]
pub struct Sessions {
    /// The hashes of the latest good cookies. Those are no guesses, so no guesser holds them up.
    known: Mutex<VecDeque<[u8; 32]>>,
    /// The code that signs in once, and when it runs out.
    link: Mutex<Option<(String, i64)>>,
}

pub fn routes() -> Routes {
    Routes::new()
        .route("/sign-in", post(sign_in).get(follow_link))
        .route("/sign-out", post(sign_out))
}

impl DashboardAuth {
    /// The path of a link that signs in once. It tells nothing of the token.
    pub fn new_link(&self) -> String {
        let code = Uuid::new_v4().simple().to_string();
        let path = format!("/sign-in?code={code}");
        *lock(&self.sessions.link) = Some((code, now() + LINK_LASTS_SECONDS));
        path
    }

    fn use_link(&self, offered: &str, now: i64) -> bool {
        let is_good = |(code, ends): &mut (String, i64)| *ends > now && is_same(code, offered);
        lock(&self.sessions.link).take_if(is_good).is_some()
    }

    /// Anyone can sign a cookie with a guess at the token, so a wrong one counts as a guess.
    pub(crate) fn try_session(&self, from: IpAddr, headers: &HeaderMap) -> AuthOutcome {
        let (name, now) = (cookie_name(headers), now());
        let lines = headers.get_all(header::COOKIE).iter().map(|line| line.as_bytes());
        let cookies = lines.flat_map(|line| line.split(|byte| *byte == b';'));
        let cookies = cookies.filter_map(|it| str::from_utf8(it).ok()?.trim().split_once('='));
        let mut verdict = AuthOutcome::Wrong;
        for (_, pass) in cookies.filter(|(key, pass)| *key == name && is_current(pass, now)) {
            if lock(&self.sessions.known).contains(&Sha256::digest(pass).into()) {
                return AuthOutcome::Right;
            }
            verdict = self.judge(from, is_signed(&self.token, pass));
            if verdict == AuthOutcome::Right {
                self.remember(pass);
                break;
            }
        }
        verdict
    }

    fn remember(&self, pass: &str) {
        let mut known = lock(&self.sessions.known);
        known.truncate(MOST_KNOWN - 1);
        known.push_front(Sha256::digest(pass).into());
    }

    fn let_in(&self, headers: &HeaderMap, next: &str) -> Response {
        // The random part keeps a guess from matching a cookie that is known.
        let terms = format!("{}.{}", now() + LASTS_SECONDS, Uuid::new_v4().simple());
        let pass = pass(&self.token, &terms).unwrap_or_default();
        self.remember(&pass);
        leaving(headers, &pass, LASTS_SECONDS, next)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn now() -> i64 {
    Timestamp::now().as_second()
}

fn is_current(pass: &str, now: i64) -> bool {
    pass.split('.').next().and_then(|ends| ends.parse().ok()).is_some_and(|ends: i64| ends > now)
}

fn is_signed(token: &SecretString, offered: &str) -> bool {
    let expected = offered.rsplit_once('.').and_then(|(terms, _)| pass(token, terms));
    expected.is_some_and(|expected| is_same(&expected, offered))
}

fn pass(token: &SecretString, terms: &str) -> Option<String> {
    let signer = Hmac::<Sha256>::new_from_slice(token.expose_secret().as_bytes()).ok()?;
    let signature = signer.chain_update(format!("session until {terms}")).finalize();
    Some(format!("{terms}.{}", hex::encode(signature.into_bytes())))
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
struct SignInForm {
    token: String,
    #[serde(default)]
    next: String,
}

async fn sign_in(
    State(server): ServerState,
    ConnectInfo(peer): PeerAddress,
    headers: HeaderMap,
    Form(offer): Form<SignInForm>,
) -> Response {
    let (status, trouble) = match server.access.try_token(peer.ip(), &offer.token) {
        AuthOutcome::Right => return server.access.let_in(&headers, &offer.next),
        AuthOutcome::Wrong => (StatusCode::UNAUTHORIZED, "That is not the token.".to_owned()),
        AuthOutcome::TooMany => (StatusCode::TOO_MANY_REQUESTS, too_many_guesses()),
    };
    (status, pages::render(&SignInPage::new(&offer.next, Some(&trouble)))).into_response()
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
        Some(code) if server.access.use_link(&code, now()) => {
            let mut response = server.access.let_in(&headers, "/");
            // A redirect would still count as the other site's request, and go without the cookie.
            if header_text(&headers, "sec-fetch-site") == Some("cross-site") {
                *response.status_mut() = StatusCode::OK;
                response
                    .headers_mut()
                    .insert(header::REFRESH, HeaderValue::from_static("0; url=/"));
            }
            response
        }
        Some(_) if server.access.try_session(peer.ip(), &headers) != AuthOutcome::Right => {
            let page = SignInPage::new("/", Some("That link has been used, or has run out."));
            (StatusCode::UNAUTHORIZED, pages::render(&page)).into_response()
        }
        _ => Redirect::to("/").into_response(),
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
        let pass = pass(&token, "100.random").unwrap_or_default();
        let is_valid = |token, pass: &str, now| is_current(pass, now) && is_signed(token, pass);
        assert!(is_valid(&token, &pass, 99));
        assert!(!is_valid(&token, &pass, 100) && !is_valid(&other, &pass, 99));
        assert!(!is_valid(&token, &pass.replacen("100.", "200.", 1), 99));
        assert!(!is_valid(&token, "100.", 99) && !is_valid(&token, "", 99));
    }

    #[test]
    fn a_link_holds_once_and_for_an_hour() {
        let access = DashboardAuth::new("a token".into());
        let link = access.new_link();
        let code = link.trim_start_matches("/sign-in?code=");
        assert!(!access.use_link("", now()) && !access.use_link(code, now() + LINK_LASTS_SECONDS));
        assert!(access.use_link(code, now()) && !access.use_link(code, now()));
    }

    #[test]
    fn a_cookie_is_a_guess_unless_it_has_been_let_in_before() {
        let (access, from) = (DashboardAuth::new("short".into()), IpAddr::from([127, 0, 0, 1]));
        let signed_with = |token: &str, random: &str| {
            let pass = pass(&token.into(), &format!("{}.{random}", i64::MAX)).unwrap_or_default();
            let cookie = format!("hedgerow_0={pass}").parse().ok();
            let headers = HeaderMap::from_iter(cookie.map(|cookie| (header::COOKIE, cookie)));
            access.try_session(from, &headers)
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
