//! Who may look and act: whoever has the token or, with none, whoever is on this machine. Never
//! another site, through someone's browser.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{Request, State};
use axum::http::header::{self, AsHeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Answer, Problem, Shared, session};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Access {
    pub(crate) token: Option<SecretString>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} can be reached from other machines, so the dashboard needs a token: set \
     HEDGEROW_DASHBOARD_TOKEN, to the output of `openssl rand -hex 32` say, or listen on 127.0.0.1"
)]
pub struct TokenNeeded(SocketAddr);

impl Access {
    pub fn at(address: SocketAddr, token: Option<SecretString>) -> Result<Self, TokenNeeded> {
        if token.is_none() && !address.ip().to_canonical().is_loopback() {
            return Err(TokenNeeded(address));
        }
        Ok(Self { token })
    }
}

/// By their hashes, so that the time taken tells nothing of the length either.
pub fn is_token(token: &SecretString, offered: &str) -> bool {
    Sha256::digest(token.expose_secret()).ct_eq(&Sha256::digest(offered.trim())).into()
}

pub fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub async fn require_token(
    State(server): Shared,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let Some(token) = &server.access.token else { return Ok(next.run(request).await) };
    let bearer = header_text(request.headers(), header::AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let message = match bearer {
        Some((_, offered)) if is_token(token, offered) => return Ok(next.run(request).await),
        _ if session::is_open(token, request.headers()) => return Ok(next.run(request).await),
        Some(_) => "That is not the value of HEDGEROW_DASHBOARD_TOKEN.",
        None => "Send the value of HEDGEROW_DASHBOARD_TOKEN as `Authorization: Bearer TOKEN`.",
    };
    Err(Problem::new(StatusCode::UNAUTHORIZED, message))
}

pub async fn refuse_other_sites(
    State(server): Shared,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let has_token = server.access.token.is_some();
    match objection(request.headers(), request.method().is_safe(), has_token) {
        Some(reason) => Err(Problem::new(StatusCode::FORBIDDEN, reason)),
        None => Ok(next.run(request).await),
    }
}

fn objection(headers: &HeaderMap, only_reads: bool, has_token: bool) -> Option<&'static str> {
    let host = header_text(headers, header::HOST).unwrap_or_default();
    // Any site can point a name of its own at 127.0.0.1.
    if !has_token && !is_loopback(host) {
        return Some(
            "With no HEDGEROW_DASHBOARD_TOKEN, this answers only as localhost or 127.0.0.1.",
        );
    }
    let is_ours = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, place)| place.eq_ignore_ascii_case(host))
    };
    // A cookie's SameSite does not tell ports apart, so this holds with a token too. The browser's
    // own word comes first, since a proxy may have rewritten the Host.
    let is_foreign = match header_text(headers, "sec-fetch-site") {
        Some("same-origin") => false,
        Some(_) if !only_reads => true,
        Some("none") => false,
        Some(_) => header_text(headers, "sec-fetch-dest") != Some("document"),
        None => !header_text(headers, header::ORIGIN).is_none_or(is_ours),
    };
    is_foreign.then_some("This request came from another site.")
}

fn is_loopback(host: &str) -> bool {
    let Ok(place) = host.parse::<Authority>() else { return false };
    let name = place.host().trim_matches(['[', ']']);
    let is_local = name.eq_ignore_ascii_case("localhost")
        || name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
    is_local && !host.contains('@')
}

pub async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(method: &str, has_token: bool, lines: &[(&'static str, &'static str)]) -> bool {
        let mut headers = HeaderMap::new();
        for (name, value) in [("host", "localhost:7878")].iter().chain(lines) {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        objection(&headers, method == "GET", has_token).is_none()
    }

    #[test]
    fn without_a_token_only_loopback_names_are_answered() {
        for host in ["localhost", "LOCALHOST:9", "127.0.0.1:7878", "127.8.0.1", "[::1]:7878"] {
            assert!(allows("GET", false, &[("host", host)]), "{host}");
        }
        for host in ["", "site.example", "localhost.example", "127.0.0.1.example", "a@localhost"] {
            assert!(!allows("GET", false, &[("host", host)]), "{host}");
            assert!(allows("GET", true, &[("host", host)]), "{host}");
        }
    }

    #[test]
    fn another_site_may_link_here_and_no_more() {
        let link = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
        let other_port = [("sec-fetch-site", "same-site"), ("sec-fetch-dest", "empty")];
        let proxied = [("sec-fetch-site", "same-origin"), ("origin", "https://hedge.example")];
        for has_token in [false, true] {
            assert!(allows("GET", has_token, &link) && !allows("POST", has_token, &link));
            for method in ["GET", "POST"] {
                assert!(allows(method, has_token, &[]) && allows(method, has_token, &proxied));
                assert!(allows(method, has_token, &[("origin", "http://localhost:7878")]));
                assert!(!allows(method, has_token, &other_port));
                for origin in ["null", "http://localhost:3000", "https://site.example"] {
                    assert!(!allows(method, has_token, &[("origin", origin)]), "{origin}");
                }
            }
        }
    }
}
