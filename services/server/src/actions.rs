//! What a person can do. The dashboard's buttons are forms that post to the API.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Path, Request, State};
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use hedgerow_domain::{RepoId, Role, Task, plural};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::access::header_text;
use crate::problem::wants_page;
use crate::session::local_path;
use crate::{Answer, Problem, Routes, Server, Shared};

pub enum Decision {
    Retry {
        task: Box<Task>,
        add_tokens: u64,
    },
    Cancel {
        task: Box<Task>,
    },
    /// Of one repository, or of all.
    Pause {
        repo: Option<RepoId>,
        paused: bool,
    },
    Audit {
        repo: RepoId,
    },
}

#[async_trait]
pub trait Desk: Send + Sync {
    /// Records it in the log under the name `by`, and says what will come of it.
    async fn decide(&self, by: &str, decision: Decision) -> anyhow::Result<String>;
}

pub fn routes() -> Routes {
    let pause = |paused| post(move |server, input| pause(server, input, paused));
    Routes::new()
        .route("/tasks/{task}/retry", post(retry))
        .route("/tasks/{task}/cancel", post(cancel))
        .route("/pause", pause(true))
        .route("/resume", pause(false))
        .route("/audit", post(audit))
        .route("/dead-letters/resend", post(resend))
}

/// A JSON object, a form, or nothing at all.
struct Input<T> {
    fields: T,
    headers: HeaderMap,
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Input<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        // Or `/api/pause?repo=…` would stop every repository.
        if request.uri().query().is_some() {
            return Err(Problem::bad_request("An action takes its fields in the request's body."));
        }
        let headers = request.headers().clone();
        let body = Bytes::from_request(request, state).await;
        let body = body.map_err(|refusal| Problem::new(refusal.status(), refusal.body_text()))?;
        let fields = if body.trim_ascii_start().starts_with(b"{") {
            serde_json::from_slice(&body).map_err(Problem::bad_request)?
        } else {
            let form = Request::post("/")
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(body.into())?;
            let form = axum::Form::from_request(form, state).await;
            form.map_err(|refusal| Problem::bad_request(refusal.body_text()))?.0
        };
        Ok(Self { fields, headers })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Allowance {
    #[serde(default)]
    add_tokens: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Place {
    repo: Option<String>,
}

async fn retry(server: Shared, task: Path<String>, input: Input<Allowance>) -> Answer<Response> {
    let (task, add_tokens) = (Box::new(server.task(&task).await?), input.fields.add_tokens);
    decide(&server, &input.headers, Decision::Retry { task, add_tokens }).await
}

async fn cancel(server: Shared, task: Path<String>, input: Input<Nothing>) -> Answer<Response> {
    let task = Box::new(server.task(&task).await?);
    decide(&server, &input.headers, Decision::Cancel { task }).await
}

async fn pause(server: Shared, input: Input<Place>, paused: bool) -> Answer<Response> {
    let repo = match &input.fields.repo {
        Some(text) => Some(server.repo(text).await?),
        None => None,
    };
    decide(&server, &input.headers, Decision::Pause { repo, paused }).await
}

async fn audit(server: Shared, input: Input<Place>) -> Answer<Response> {
    let text = input.fields.repo.ok_or_else(|| Problem::bad_request("Name a `repo` to audit."))?;
    let repo = server.repo(&text).await?;
    decide(&server, &input.headers, Decision::Audit { repo }).await
}

async fn resend(State(server): Shared, input: Input<Nothing>) -> Answer<Response> {
    let mut count = 0;
    for role in Role::ALL {
        count += server.log.bus().resend_dead_letters(role).await?;
    }
    Ok(done(&input.headers, &format!("Sent {} again.", plural(count, "dead letter"))))
}

async fn decide(server: &Server, headers: &HeaderMap, decision: Decision) -> Answer<Response> {
    let by = if headers.contains_key(header::ORIGIN) { "the dashboard" } else { "the API" };
    let desk = Arc::clone(&server.desk);
    // On a task of its own, so that a closed tab leaves nothing half done.
    let message = tokio::spawn(async move { desk.decide(by, decision).await }).await??;
    Ok(done(headers, &message))
}

/// A browser without scripts goes back to the page that it came from.
fn done(headers: &HeaderMap, message: &str) -> Response {
    if !wants_page(headers) {
        return Json(json!({ "message": message })).into_response();
    }
    let from = header_text(headers, header::REFERER).and_then(|url| url.parse::<Uri>().ok());
    let path = from.as_ref().and_then(Uri::path_and_query).map_or("/", |path| path.as_str());
    Redirect::to(local_path(path)).into_response()
}
