//! The routes that change something. The dashboard's buttons are forms that post to them.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use hedgerow_domain::{Priority, RepoId, Role, Task, plural};
use hedgerow_formats::MAX_TASK_FILE_BYTES;
use hedgerow_views::view::TaskView;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::auth::header_text;
use crate::error::wants_page;
use crate::session::local_path;
use crate::{DashboardServer, HttpError, HttpResult, Routes, ServerState};

/// Room for the largest task, of which a form may write each byte as three.
const MAX_ACTION_BYTES: usize = 4 * MAX_TASK_FILE_BYTES;

/// An action that a person asked for, through the dashboard or the API.
pub enum OperatorRequest {
    Retry {
        task: Box<Task>,
        add_tokens: u64,
        /// An answer to its question, or guidance.
        note: Option<String>,
    },
    Prioritise {
        task: Box<Task>,
        priority: Priority,
    },
    /// Accepts the gates' objections to the task's head.
    Allow {
        task: Box<Task>,
    },
    Cancel {
        task: Box<Task>,
    },
    /// Pauses or resumes one repository, or everything.
    Pause {
        repo: Option<RepoId>,
        paused: bool,
    },
    Audit {
        repo: RepoId,
    },
}

/// Carries out operators' requests. The command line implements it, so that a button and its
/// command behave alike.
#[async_trait]
pub trait OperatorActions: Send + Sync {
    /// Records the request in the log with `by` as its actor. Returns a message for the person.
    async fn decide(&self, by: &str, request: OperatorRequest) -> anyhow::Result<String>;

    /// Files a task with no commit. Returns it, and a message for the person.
    async fn file(&self, by: &str, repo: &RepoId, text: &str) -> anyhow::Result<(Task, String)>;
}

/// Why text that a person entered, such as a note or a task, cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(pub String);

pub fn routes() -> Routes {
    let pause = |paused| post(move |server, input| pause(server, input, paused));
    Routes::new()
        .route("/tasks", post(file))
        .route("/tasks/{task}/retry", post(retry))
        .route("/tasks/{task}/priority", post(prioritise))
        .route("/tasks/{task}/allow", post(allow))
        .route("/tasks/{task}/cancel", post(cancel))
        .route("/pause", pause(true))
        .route("/resume", pause(false))
        .route("/audit", post(audit))
        .route("/dead-letters/resend", post(resend))
        .layer(DefaultBodyLimit::max(MAX_ACTION_BYTES))
}

/// An action's request body: a JSON object, a form, or empty.
struct ActionInput<T> {
    fields: T,
    headers: HeaderMap,
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for ActionInput<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> HttpResult<Self> {
        // Otherwise `/api/pause?repo=…` would ignore the query, and pause every repository.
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
    note: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PriorityBody {
    priority: Priority,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewTaskBody {
    repo: String,
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RepoBody {
    repo: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AllowBody {
    /// The commit that the person was shown.
    commit: Option<String>,
}

async fn file(State(server): ServerState, input: ActionInput<NewTaskBody>) -> HttpResult<Response> {
    let (repo, text) = (server.repo(&input.fields.repo).await?, input.fields.text);
    let (by, actions) = (actor(&input.headers), Arc::clone(&server.actions));
    let (task, message) =
        tokio::spawn(async move { actions.file(by, &repo, &text).await }).await??;
    Ok(match wants_page(&input.headers) {
        true => Redirect::to(&format!("/tasks/{}", task.id)).into_response(),
        false => {
            Json(json!({ "message": message, "task": TaskView::brief(&task) })).into_response()
        }
    })
}

async fn retry(
    server: ServerState,
    task: Path<String>,
    input: ActionInput<RetryBody>,
) -> HttpResult<Response> {
    let (task, add_tokens) = (Box::new(server.task(&task).await?), input.fields.add_tokens);
    // A form sends its field even when it was left empty.
    let note = input.fields.note.filter(|note| !note.trim().is_empty());
    decide(&server, &input.headers, OperatorRequest::Retry { task, add_tokens, note }).await
}

async fn prioritise(
    server: ServerState,
    task: Path<String>,
    input: ActionInput<PriorityBody>,
) -> HttpResult<Response> {
    let (task, priority) = (Box::new(server.task(&task).await?), input.fields.priority);
    decide(&server, &input.headers, OperatorRequest::Prioritise { task, priority }).await
}

async fn allow(
    server: ServerState,
    task: Path<String>,
    input: ActionInput<AllowBody>,
) -> HttpResult<Response> {
    let task = Box::new(server.task(&task).await?);
    let head = task.commit().map(|head| head.as_str());
    if input.fields.commit.is_some_and(|shown| Some(&*shown) != head) {
        let message = format!("That is not the full id of the latest commit of {}.", task.name());
        return Err(HttpError::new(StatusCode::CONFLICT, message));
    }
    decide(&server, &input.headers, OperatorRequest::Allow { task }).await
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
    Ok(respond(&input.headers, &format!("Sent {} again.", plural(count, "dead letter"))))
}

async fn decide(
    server: &DashboardServer,
    headers: &HeaderMap,
    request: OperatorRequest,
) -> HttpResult<Response> {
    let (by, actions) = (actor(headers), Arc::clone(&server.actions));
    // Spawned, so that a closed tab cannot cancel it halfway.
    let message = tokio::spawn(async move { actions.decide(by, request).await }).await??;
    Ok(respond(headers, &message))
}

fn actor(headers: &HeaderMap) -> &'static str {
    if headers.contains_key(header::ORIGIN) { "the dashboard" } else { "the API" }
}

/// Answers with JSON, or redirects a browser without JavaScript to the page that it came from.
fn respond(headers: &HeaderMap, message: &str) -> Response {
    if !wants_page(headers) {
        return Json(json!({ "message": message })).into_response();
    }
    let from = header_text(headers, header::REFERER).and_then(|url| url.parse::<Uri>().ok());
    let path = from.as_ref().and_then(Uri::path_and_query).map_or("/", |path| path.as_str());
    Redirect::to(local_path(path)).into_response()
}
