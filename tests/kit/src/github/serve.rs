//! What every API call goes through: faults, pagination, ETags, the quota and traffic recording.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use axum::http::request::Parts;
use axum::response::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::git_http;
use super::state::GitHubState;
use crate::forge::{Fault, Faults, Reply, header, record_traffic};
use crate::loopback::lock;

const HOURLY_QUOTA: u64 = 5000;

/// One API request.
pub struct Call<'a> {
    pub method: &'a str,
    /// Without the Enterprise prefix, and still percent-encoded.
    pub path: &'a str,
    pub query: BTreeMap<String, String>,
    pub token: &'a str,
    pub body: Value,
    url: String,
}

impl Call<'_> {
    /// One page of `all`, in whatever `wrap` puts around it.
    pub fn page_in(&self, all: Vec<Value>, wrap: impl FnOnce(Vec<Value>) -> Value) -> Reply {
        let number = |name, default: usize| {
            self.query.get(name).and_then(|text| text.parse().ok()).unwrap_or(default)
        };
        let (size, page) = (number("per_page", 30).clamp(1, 100), number("page", 1).max(1));
        let has_more = all.len() > page * size;
        let reply =
            Reply::new(200, wrap(all.into_iter().skip((page - 1) * size).take(size).collect()));
        let mut next = self.query.clone();
        next.insert("page".to_owned(), (page + 1).to_string());
        let next = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(next).finish();
        if has_more {
            reply.with("link", format!(r#"<{}?{next}>; rel="next""#, self.url))
        } else {
            reply
        }
    }

    pub fn page(&self, all: impl IntoIterator<Item = Value>) -> Reply {
        self.page_in(all.into_iter().collect(), Value::Array)
    }
}

pub fn answer(state: &Mutex<GitHubState>, faults: &Faults, parts: &Parts, body: &[u8]) -> Response {
    if let Some(response) = git_http::answer(state, parts, body) {
        return response;
    }
    let mut state = lock(state);
    let path = match (state.options.enterprise, parts.uri.path()) {
        (false, path) => Some(path),
        (true, "/api/graphql") => Some("/graphql"),
        (true, path) => path.strip_prefix("/api/v3").filter(|path| *path != "/graphql"),
    };
    let Some(path) = path else { return Reply::empty(404).into_response() };
    let call = Call {
        method: parts.method.as_str(),
        path,
        query: url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
        token: header(parts, "authorization").split_once(' ').unwrap_or_default().1,
        body: serde_json::from_slice(body).unwrap_or_default(),
        url: format!("{}{}", state.url, parts.uri.path()),
    };
    let fault = faults.intercept(call.method, path, body);
    let injected = fault.is_some();
    let reply = match fault {
        None => state.route_with_quota(&call, parts),
        Some(Fault::Instead(reply)) => reply,
        Some(Fault::After(reply)) => {
            state.route_with_quota(&call, parts);
            reply
        }
    };
    let versions = parts.headers.get_all("x-github-api-version");
    let record = json!({
        "method": call.method, "path": path, "query": call.query, "request": call.body,
        "api_versions": versions.iter().map(|version| version.to_str().ok()).collect::<Vec<_>>(),
        "conditional": parts.headers.contains_key("if-none-match"),
        "status": reply.status, "reply": reply.body, "injected": injected,
    });
    record_traffic("HEDGEROW_TEST_GITHUB_TRAFFIC", &state.unique, &record);
    reply.into_response()
}

impl GitHubState {
    fn route_with_quota(&mut self, call: &Call<'_>, parts: &Parts) -> Reply {
        if header(parts, "user-agent").is_empty() {
            return Reply::error(403, "Please make sure your request has a User-Agent header");
        }
        let mut reply = self.route(call);
        if call.method == "GET" && reply.status == 200 {
            let mut hasher = DefaultHasher::new();
            reply.body.hash(&mut hasher);
            let etag = format!(r#"W/"{:016x}""#, hasher.finish());
            if header(parts, "if-none-match") == etag {
                reply = Reply::empty(304);
            }
            reply = reply.with("etag", etag);
        }
        self.quota_used += u64::from(reply.status != 304);
        reply
            .with("x-ratelimit-limit", HOURLY_QUOTA)
            .with("x-ratelimit-remaining", HOURLY_QUOTA.saturating_sub(self.quota_used))
            .with("x-ratelimit-reset", Timestamp::now().as_second() + 3600)
    }
}
