//! Access control. A request needs the dashboard's token or a session cookie, and a browser's
//! request from another site is refused.

use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{self, AsHeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::guess_limit::{AuthOutcome, GUESS_INTERVAL, GuessLimiter};
use crate::session::Sessions;
use crate::{HttpError, HttpResult, ServerState};

/// A token this long cannot be guessed, so a request that has it is never rate-limited.
pub const LONG_TOKEN_CHARS: usize = 32;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The dashboard's token, its sessions, and the rate limit on wrong tokens.
pub struct DashboardAuth {
    pub(crate) token: SecretString,
    pub(crate) sessions: Sessions,
    guesses: GuessLimiter,
}

/// Extracts the client's address.
pub type PeerAddress = ConnectInfo<SocketAddr>;

impl DashboardAuth {
    pub fn new(token: SecretString) -> Self {
        Self { token, sessions: Sessions::default(), guesses: GuessLimiter::default() }
    }

    pub(crate) fn try_token(&self, from: IpAddr, offered: &str) -> AuthOutcome {
        self.rate_limit(from, constant_time_eq(self.token.expose_secret(), offered.trim()))
    }

    /// Applies the rate limit. Call this for every answer that reveals whether a token was right.
    pub(crate) fn rate_limit(&self, from: IpAddr, is_right: bool) -> AuthOutcome {
        if is_right && self.token.expose_secret().len() >= LONG_TOKEN_CHARS {
            return AuthOutcome::Right;
        }
        self.guesses.rate_limit(from, is_right, Instant::now())
    }
}

/// Compares hashes in constant time, so that timing reveals neither content nor length.
pub fn constant_time_eq(secret: &str, offered: &str) -> bool {
    Sha256::digest(secret).ct_eq(&Sha256::digest(offered)).into()
}

pub fn too_many_guesses() -> String {
    format!(
        "Too many wrong tokens came from this address. Wait {} seconds.",
        GUESS_INTERVAL.as_secs()
    )
}

pub fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub async fn require_token(
    State(server): ServerState,
    ConnectInfo(peer): PeerAddress,
    request: Request,
    next: Next,
) -> HttpResult<Response> {
    let (auth, headers) = (&server.auth, request.headers());
    let bearer = header_text(headers, header::AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let outcome = match (auth.try_session(peer.ip(), headers), bearer) {
        (AuthOutcome::Right, _) => AuthOutcome::Right,
        (_, Some((_, offered))) => auth.try_token(peer.ip(), offered),
        (outcome, None) => outcome,
    };
    let message = match (outcome, bearer) {
        (AuthOutcome::Right, _) => return Ok(next.run(request).await),
        (AuthOutcome::TooMany, _) => {
            return Err(HttpError::new(StatusCode::TOO_MANY_REQUESTS, too_many_guesses()));
        }
        (AuthOutcome::Wrong, Some(_)) => "That is not the dashboard's token.",
        (AuthOutcome::Wrong, None) => {
            "Send `Authorization: Bearer TOKEN`. The token is HEDGEROW_DASHBOARD_TOKEN, or else in \
             the file dashboard-token in hedgerow's data folder."
        }
    };
    Err(HttpError::new(StatusCode::UNAUTHORIZED, message))
}

pub async fn refuse_other_sites(request: Request, next: Next) -> HttpResult<Response> {
    match cross_site_reason(request.headers(), request.method().is_safe()) {
        Some(reason) => Err(HttpError::new(StatusCode::FORBIDDEN, reason)),
        None => Ok(next.run(request).await),
    }
}

/// Why the request must be refused as cross-site, if it must.
fn cross_site_reason(headers: &HeaderMap, only_reads: bool) -> Option<&'static str> {
    let host = header_text(headers, header::HOST).unwrap_or_default();
    let is_ours = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, place)| place.eq_ignore_ascii_case(host))
    };
    // SameSite cookies do not distinguish ports. `Sec-Fetch-Site` takes priority over `Origin`,
    // because a proxy may have rewritten `Host`.
    let is_foreign = match header_text(headers, "sec-fetch-site") {
        Some("same-origin") => false,
        Some(_) if !only_reads => true,
        Some("none") => false,
        Some(_) => header_text(headers, "sec-fetch-dest") != Some("document"),
        None => !header_text(headers, header::ORIGIN).is_none_or(is_ours),
    };
    is_foreign.then_some("This request came from another site.")
}

pub async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", CONTENT_SECURITY_POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    if response.status() == StatusCode::TOO_MANY_REQUESTS {
        response.headers_mut().insert(header::RETRY_AFTER, GUESS_INTERVAL.as_secs().into());
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(method: &str, lines: &[(&'static str, &'static str)]) -> bool {
        let mut headers = HeaderMap::new();
        for (name, value) in [("host", "localhost:7878")].iter().chain(lines) {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        cross_site_reason(&headers, method == "GET").is_none()
    }

    #[test]
    fn another_site_may_link_here_and_no_more() {
        let link = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
        let other_port = [("sec-fetch-site", "same-site"), ("sec-fetch-dest", "empty")];
        let proxied = [("sec-fetch-site", "same-origin"), ("origin", "https://hedge.example")];
        assert!(allows("GET", &link) && !allows("POST", &link));
        for method in ["GET", "POST"] {
            assert!(allows(method, &[]) && allows(method, &proxied));
            assert!(allows(method, &[("origin", "http://localhost:7878")]));
            assert!(!allows(method, &other_port));
            for origin in ["null", "http://localhost:3000", "https://site.example"] {
                assert!(!allows(method, &[("origin", origin)]), "{origin}");
            }
        }
    }
}
