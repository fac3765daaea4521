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
use crate::{DashboardServer, HttpError, HttpResult, Routes, ServerState};

pub enum OperatorRequest {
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
pub trait OperatorActions: Send + Sync {
    /// Records it in the log under the name `by`, and says what will come of it.
    async fn decide(&self, by: &str, decision: OperatorRequest) -> anyhow::Result<String>;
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
struct ActionInput<T> {
    fields: T,
    headers: HeaderMap,
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for ActionInput<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> HttpResult<Self> {
        // Or `/api/pause?repo=…` would stop every repository.
        if request.uri().query().is_some() {
            return Err(HttpError::bad_request(
                "An action takes its fields in the request's body.",
            ));
        }
        let headers = request.headers().clone();
        let body = Bytes::from_request(request, state).await;
        let body = body.map_err(|refusal| HttpError::new(refusal.status(), refusal.body_text()))?;
        let fields = if body.trim_ascii_start().starts_with(b"{") {
            serde_json::from_slice(&body).map_err(HttpError::bad_request)?
        } else {
            let form = Request::post("/")
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(body.into())?;
            let form = axum::Form::from_request(form, state).await;
            form.map_err(|refusal| HttpError::bad_request(refusal.body_text()))?.0
        };
        Ok(Self { fields, headers })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EmptyBody {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RetryBody {
    #[serde(default)]
    add_tokens: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RepoBody {
    repo: Option<String>,
}

async fn retry(
    server: ServerState,
    task: Path<String>,
    input: ActionInput<RetryBody>,
) -> HttpResult<Response> {
    let (task, add_tokens) = (Box::new(server.task(&task).await?), input.fields.add_tokens);
    decide(&server, &input.headers, OperatorRequest::Retry { task, add_tokens }).await
}

async fn cancel(
    server: ServerState,
    task: Path<String>,
    input: ActionInput<EmptyBody>,
) -> HttpResult<Response> {
    let task = Box::new(server.task(&task).await?);
    decide(&server, &input.headers, OperatorRequest::Cancel { task }).await
}

async fn pause(
    server: ServerState,
    input: ActionInput<RepoBody>,
    paused: bool,
) -> HttpResult<Response> {
    let repo = match &input.fields.repo {
        Some(text) => Some(server.repo(text).await?),
        None => None,
    };
    decide(&server, &input.headers, OperatorRequest::Pause { repo, paused }).await
}

async fn audit(server: ServerState, input: ActionInput<RepoBody>) -> HttpResult<Response> {
    let text =
        input.fields.repo.ok_or_else(|| HttpError::bad_request("Name a `repo` to audit."))?;
    let repo = server.repo(&text).await?;
    decide(&server, &input.headers, OperatorRequest::Audit { repo }).await
}

async fn resend(State(server): ServerState, input: ActionInput<EmptyBody>) -> HttpResult<Response> {
    let mut count = 0;
    for role in Role::ALL {
        count += server.log.bus().resend_dead_letters(role).await?;
    }
    Ok(done(&input.headers, &format!("Sent {} again.", plural(count, "dead letter"))))
}

async fn decide(
    server: &DashboardServer,
    headers: &HeaderMap,
    decision: OperatorRequest,
) -> HttpResult<Response> {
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
