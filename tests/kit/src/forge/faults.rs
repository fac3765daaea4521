//! Makes a forge's API fail in chosen ways.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use serde_json::{Value, json};

use super::header;
use crate::loopback::lock;

/// The faults to inject into hedgerow's calls to a forge, and a record of those calls.
#[derive(Default)]
pub struct Faults(Mutex<Plan>);

#[derive(Default)]
struct Plan {
    /// The number of attempts at each write. `None` while writes are not set to fail.
    writes: Option<HashMap<(String, Vec<u8>), u32>>,
    limit_seconds: Option<u64>,
    limited_until: Option<Instant>,
    scripted: Vec<(String, Reply)>,
    injected: usize,
    calls: Vec<String>,
}

pub(crate) enum Fault {
    /// The call has no effect.
    Instead(Reply),
    /// The call takes effect, and its reply is lost.
    After(Reply),
}

pub(crate) struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Option<Value>,
}

impl Faults {
    /// Each distinct write fails once before it takes effect, and once after.
    pub fn fail_every_write_twice(&self) {
        lock(&self.0).writes.get_or_insert_default();
    }

    /// For this long from the next call, each gets 403 with `retry-after`.
    pub fn rate_limit(&self, seconds: u64) {
        lock(&self.0).limit_seconds = Some(seconds);
    }

    /// The next call whose `METHOD PATH` contains `call` gets this reply, and has no effect.
    pub fn answer_once(&self, call: &str, status: u16, headers: &[(&str, &str)], body: Value) {
        let reply = Reply::new(status, body);
        let reply = headers.iter().fold(reply, |reply, (name, value)| reply.with(name, value));
        lock(&self.0).scripted.push((call.to_owned(), reply));
    }

    /// How many calls got a fault.
    pub fn injected(&self) -> usize {
        lock(&self.0).injected
    }

    /// Every API call that hedgerow has made, as `METHOD PATH`.
    pub fn calls(&self) -> Vec<String> {
        lock(&self.0).calls.clone()
    }

    /// Records the call, and returns the fault to inject, if any.
    pub(crate) fn intercept(&self, method: &str, path: &str, body: &[u8]) -> Option<Fault> {
        let (mut plan, call) = (lock(&self.0), format!("{method} {path}"));
        plan.calls.push(call.clone());
        let is_query =
            path.ends_with("/graphql") && !String::from_utf8_lossy(body).contains("mutation");
        let fault = plan.fault(call, method != "GET" && !is_query, body);
        plan.injected += usize::from(fault.is_some());
        fault
    }
}

impl Plan {
    fn fault(&mut self, call: String, is_write: bool, body: &[u8]) -> Option<Fault> {
        let now = Instant::now();
        if let Some(seconds) = self.limit_seconds.take() {
            self.limited_until = Some(now + Duration::from_secs(seconds));
        }
        if let Some(end) = self.limited_until.filter(|end| now < *end) {
            let reply = Reply::error(403, "You have exceeded a secondary rate limit.");
            return Some(Fault::Instead(
                reply.with("retry-after", (end - now).as_secs_f64().ceil()),
            ));
        }
        if let Some(index) = self.scripted.iter().position(|(part, _)| call.contains(part)) {
            return Some(Fault::Instead(self.scripted.remove(index).1));
        }
        let tries =
            self.writes.as_mut().filter(|_| is_write)?.entry((call, body.to_vec())).or_default();
        *tries += 1;
        match tries {
            1 => Some(Fault::Instead(Reply::error(502, "Bad Gateway"))),
            2 => Some(Fault::After(Reply::error(500, "Server Error"))),
            _ => None,
        }
    }
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body: Some(body) }
    }

    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: None }
    }

    /// An error in GitHub's format, which is a superset of Gitea's.
    pub fn error(status: u16, message: &str) -> Self {
        let help = "https://docs.github.com/rest";
        Self::new(
            status,
            json!({"message": message, "documentation_url": help, "status": status.to_string()}),
        )
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// Gives the reply to a successful GET its ETag, and makes it a 304 if the client has that.
    pub fn validated(self, parts: &Parts) -> Self {
        if parts.method != "GET" || self.status != 200 {
            return self;
        }
        let mut hasher = DefaultHasher::new();
        self.body.hash(&mut hasher);
        let etag = format!(r#"W/"{:016x}""#, hasher.finish());
        let is_known = header(parts, "if-none-match") == etag;
        (if is_known { Self::empty(304) } else { self }).with("etag", etag)
    }

    pub fn into_response(self) -> Response {
        let mut response = Response::builder().status(self.status);
        if self.body.is_some() {
            response = response.header("content-type", "application/json; charset=utf-8");
        }
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        let body = self.body.map_or_else(Body::empty, |body| body.to_string().into());
        response.body(body).expect("a valid status and headers")
    }
}
