//! What every API call goes through: faults, parameters, pagination, ETags and traffic recording.

use std::sync::Mutex;

use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::git_http;
use super::state::{GitLabState, HEDGEROW, PROJECT_ID, User};
use crate::forge::{Fault, Faults, Reply, header, record_traffic};
use crate::loopback::lock;

/// One API request. As on GitLab, a parameter may be in the query, a form or a JSON body.
pub struct Call<'a> {
    pub by: User,
    pub method: &'a str,
    /// Decoded, so that one may hold a slash.
    pub segments: Vec<String>,
    pub params: Value,
}

impl Call<'_> {
    pub fn text(&self, name: &str) -> Option<String> {
        match &self.params[name] {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.text(name).is_some_and(|text| text.eq_ignore_ascii_case(value))
    }

    /// Whether a filter is absent or has this value.
    pub fn allows(&self, name: &str, value: &str) -> bool {
        self.text(name).is_none_or(|text| text == value)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.text(name)?.parse().ok()
    }

    /// A list, or a text with commas.
    pub fn list(&self, name: &str) -> Option<Vec<String>> {
        let joined = match &self.params[name] {
            Value::Array(items) => {
                let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
                Vec::from_iter(items.iter().map(text)).join(",")
            }
            _ => self.text(name)?,
        };
        Some(joined.split(',').map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect())
    }

    /// GitLab checks this before any permission.
    pub fn require(&self, names: &[&str]) -> Result<(), Reply> {
        let missing = names.iter().filter(|name| self.params[**name].is_null());
        match Vec::from_iter(missing.map(|name| format!("{name} is missing"))) {
            missing if missing.is_empty() => Ok(()),
            missing => Err(Reply::new(400, json!({"error": missing.join(", ")}))),
        }
    }

    /// One page of `all`, which is oldest first. Most lists are newest first unless `sort` says not.
    pub fn sorted_page(&self, mut all: Vec<Value>) -> Reply {
        if !self.is("sort", "asc") {
            all.reverse();
        }
        self.page(all)
    }

    /// Without a total, as for any list that GitLab finds too long to count.
    pub fn page(&self, all: impl IntoIterator<Item = Value>) -> Reply {
        let size = self.number("per_page").unwrap_or(20).clamp(1, 100) as usize;
        let (page, all) = (self.number("page").unwrap_or(1).max(1) as usize, Vec::from_iter(all));
        let next = if all.len() > page * size { (page + 1).to_string() } else { String::new() };
        Reply::new(200, all.into_iter().skip((page - 1) * size).take(size).collect())
            .with("x-page", page)
            .with("x-per-page", size)
            .with("x-next-page", next)
    }
}

pub fn refusal(status: u16, message: impl Into<Value>) -> Reply {
    Reply::new(status, json!({"message": message.into()}))
}

pub fn not_found(what: &str) -> Reply {
    refusal(404, format!("404 {what} Not Found"))
}

pub fn forbidden() -> Reply {
    refusal(403, "403 Forbidden")
}

pub fn answer(state: &Mutex<GitLabState>, faults: &Faults, parts: &Parts, body: &[u8]) -> Response {
    let mut state = lock(state);
    let Some(path) = parts.uri.path().strip_prefix("/api/v4") else {
        return git_http::answer(&mut state, parts, body);
    };
    let bearer = header(parts, "authorization").strip_prefix("Bearer ");
    let Some(by) = state.owner_of(bearer.unwrap_or(header(parts, "private-token"))) else {
        return refusal(401, "401 Unauthorized").into_response();
    };
    let (method, params) = (parts.method.as_str(), params_of(parts, body));
    let call = Call { by, method, segments: segments_of(path), params };
    let fault = (by == HEDGEROW).then(|| faults.intercept(method, path, body)).flatten();
    let mut reply = match fault {
        None => state.route(&call),
        Some(Fault::Instead(reply)) => return as_gitlab_fails(reply),
        Some(Fault::After(reply)) => {
            state.route(&call);
            return as_gitlab_fails(reply);
        }
    };
    let record = || {
        json!({
            "method": method, "path": path, "params": call.params,
            "status": reply.status, "reply": reply.body,
        })
    };
    record_traffic("HEDGEROW_TEST_GITLAB_TRAFFIC", &state.unique, record);
    if let Some(Value::String(trace)) = &reply.body {
        return trace.clone().into_response();
    }
    if let Some((_, next)) =
        reply.headers.iter().find(|it| it.0 == "x-next-page" && !it.1.is_empty())
    {
        let query = parts.uri.query().unwrap_or_default().split('&');
        let query = Vec::from_iter(query.filter(|pair| !pair.starts_with("page="))).join("&");
        let link = format!(r#"<{}/api/v4{path}?{query}&page={next}>; rel="next""#, state.url);
        reply = reply.with("link", link);
    }
    let mut response = reply.validated(parts).into_response();
    // python-gitlab reads a body as JSON only under exactly this type.
    if let Some(kind) = response.headers_mut().get_mut("content-type") {
        *kind = axum::http::HeaderValue::from_static("application/json");
    }
    response
}

/// A rate limit is a 429 with a body of plain text.
fn as_gitlab_fails(reply: Reply) -> Response {
    let wait = reply.headers.iter().find(|(name, _)| name == "retry-after");
    let Some(seconds) = wait.and_then(|(_, seconds)| seconds.parse::<i64>().ok()) else {
        return reply.into_response();
    };
    let reset = Timestamp::now().as_second() + seconds;
    let headers =
        [("retry-after", seconds), ("ratelimit-remaining", 0), ("ratelimit-reset", reset)];
    let headers = headers.map(|(name, value)| (name, value.to_string()));
    (axum::http::StatusCode::TOO_MANY_REQUESTS, headers, "Retry later\n").into_response()
}

fn segments_of(path: &str) -> Vec<String> {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
}

fn params_of(parts: &Parts, body: &[u8]) -> Value {
    let is_json = header(parts, "content-type").starts_with("application/json");
    let mut params: Map<String, Value> =
        is_json.then(|| serde_json::from_slice(body).ok()).flatten().unwrap_or_default();
    let query = parts.uri.query().unwrap_or_default().as_bytes();
    for encoded in [query].into_iter().chain((!is_json).then_some(body)) {
        let pairs = url::form_urlencoded::parse(encoded).into_owned();
        params.extend(pairs.map(|(name, value)| (name, value.into())));
    }
    params.into()
}

impl GitLabState {
    /// `path` is relative to the project's.
    pub fn call_as(&mut self, by: User, method: &str, path: &str, params: Value) -> Reply {
        let segments = segments_of(&format!("/projects/{PROJECT_ID}{path}"));
        self.route(&Call { by, method, segments, params })
    }
}
