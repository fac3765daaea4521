//! What every API call goes through: faults, pagination, the limits and traffic recording.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

use axum::http::request::Parts;
use axum::response::Response;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::limits::{Demand, Resource};
use super::site::Site;
use super::{git_http, points};
use crate::forge::{Fault, Reply, header, record_traffic};
use crate::loopback::lock;

/// A POST to a path that ends in one of these counts as creating content.
const CONTENT: [&str; 5] = ["pulls", "issues", "comments", "replies", "reviews"];

/// One API request.
pub struct Call<'a> {
    pub method: &'a str,
    /// Decoded, and without the Enterprise prefix.
    pub segments: Vec<Cow<'a, str>>,
    pub query: BTreeMap<String, String>,
    pub token: &'a str,
    pub body: Value,
    pub parts: &'a Parts,
}

impl Call<'_> {
    /// One page of `all`, as `show` renders it.
    pub fn page_in<T>(&self, all: Vec<T>, show: impl FnOnce(Vec<T>) -> Value) -> Reply {
        let number = |name, default: usize| {
            self.query.get(name).and_then(|text| text.parse().ok()).unwrap_or(default)
        };
        let (size, page) = (number("per_page", 30).clamp(1, 100), number("page", 1).max(1));
        let has_more = all.len() > page * size;
        let reply =
            Reply::new(200, show(all.into_iter().skip((page - 1) * size).take(size).collect()));
        if !has_more {
            return reply;
        }
        let mut next = self.query.clone();
        next.insert("page".to_owned(), (page + 1).to_string());
        let next = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(next).finish();
        // The client may know the server by the address of a relay.
        let (host, path) = (header(self.parts, "host"), self.parts.uri.path());
        reply.with("link", format!(r#"<http://{host}{path}?{next}>; rel="next""#))
    }

    pub fn page(&self, all: impl IntoIterator<Item = Value>) -> Reply {
        self.page_in(all.into_iter().collect(), Value::Array)
    }

    fn demand(&self) -> Result<Demand, String> {
        if self.segments == ["graphql"] {
            return points::demand_of(&self.body);
        }
        let is_content = self.segments.last().is_some_and(|last| CONTENT.contains(&&**last));
        let (is_write, creates) = (self.method != "GET", self.method == "POST" && is_content);
        Ok(Demand { resource: Resource::Core, cost: 1, is_write, creates })
    }
}

impl Site {
    pub fn answer(&self, parts: &Parts, body: &[u8]) -> Response {
        if let Some(response) = git_http::answer(self, parts, body) {
            return response;
        }
        let path = match (self.options.enterprise, parts.uri.path()) {
            (false, path) => Some(path),
            (true, "/api/graphql") => Some("/graphql"),
            (true, path) => path.strip_prefix("/api/v3").filter(|path| *path != "/graphql"),
        };
        let Some(path) = path else { return Reply::empty(404).into_response() };
        let segments = path.split('/').skip(1);
        let call = Call {
            method: parts.method.as_str(),
            segments: segments.map(|part| percent_decode_str(part).decode_utf8_lossy()).collect(),
            query: url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
            token: header(parts, "authorization").split_once(' ').unwrap_or_default().1,
            body: serde_json::from_slice(body).unwrap_or_default(),
            parts,
        };
        let fault = self.faults.intercept(call.method, path, body);
        let injected = fault.is_some();
        let reply = match fault {
            None => self.route_within_limits(&call),
            Some(Fault::Instead(reply)) => reply,
            Some(Fault::After(reply)) => {
                self.route_within_limits(&call);
                reply
            }
        };
        record_traffic("HEDGEROW_TEST_GITHUB_TRAFFIC", &self.unique, || {
            let versions = parts.headers.get_all("x-github-api-version");
            json!({
                "method": call.method, "path": path, "query": call.query, "request": call.body,
                "api_versions": Vec::from_iter(versions.iter().map(|it| it.to_str().ok())),
                "conditional": parts.headers.contains_key("if-none-match"),
                "status": reply.status, "reply": reply.body, "injected": injected,
            })
        });
        reply.into_response()
    }

    fn route_within_limits(&self, call: &Call<'_>) -> Reply {
        if header(call.parts, "user-agent").is_empty() {
            return Reply::error(403, "Please make sure your request has a User-Agent header");
        }
        let demand = match call.demand() {
            Ok(demand) => demand,
            Err(message) => return Reply::new(200, json!({"errors": [{"message": message}]})),
        };
        let in_flight = self.in_flight.fetch_add(1, SeqCst) + 1;
        let refusal = lock(&self.limiter).admit(demand, in_flight, Timestamp::now());
        let reply = refusal.unwrap_or_else(|| {
            let reply = self.route(call);
            lock(&self.limiter).charge(demand, reply, Timestamp::now())
        });
        self.in_flight.fetch_sub(1, SeqCst);
        reply
    }
}
