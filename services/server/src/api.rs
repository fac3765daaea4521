//! The dashboard's data, as JSON. Scripts depend on it: add fields, but never change or remove one.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use hedgerow_domain::Stream;
use hedgerow_views::inbox::{self, InboxView};
use hedgerow_views::next_steps::{self, Pauses};
use hedgerow_views::stats::SpendingGrouping;
use hedgerow_views::view::TaskView;
use hedgerow_views::{lookup, rounds, stats, transcript};
use serde_json::{Map, Value, json};

use crate::fleet::{self, FleetView};
use crate::queries::{
    BoardQuery, INBOX_SIZE, QueryParams, StatsQuery, TaskQuery, TrendsQuery, span,
};
use crate::{HttpResult, Routes, ServerState};

type JsonResult = HttpResult<Json<Value>>;

pub fn routes() -> Routes {
    Routes::new()
        .route("/inbox", get(inbox))
        .route("/tasks", get(tasks))
        .route("/tasks/{task}", get(task))
        .route("/tasks/{task}/events", get(events))
        .route("/tasks/{task}/rounds", get(task_rounds))
        .route("/tasks/{task}/transcript", get(task_transcript))
        .route("/blobs/{hash}", get(blob))
        .route("/fleet", get(fleet))
        .route("/dead-letters", get(dead_letters))
        .route("/trends", get(trends))
        .route("/stats", get(totals))
}

async fn inbox(State(server): ServerState) -> JsonResult {
    let entries = inbox::entries(server.store(), None).await?;
    let shown = &entries[..entries.len().min(INBOX_SIZE)];
    let tasks = InboxView::of_all(server.store(), shown).await?;
    Ok(Json(json!({ "tasks": tasks, "total": entries.len() })))
}

async fn tasks(
    State(server): ServerState,
    QueryParams(query): QueryParams<BoardQuery>,
) -> JsonResult {
    let (page, counts) = query.run(&server).await?;
    let counts: Map<_, _> =
        counts.into_iter().map(|(state, count)| (state.to_string(), count.into())).collect();
    Ok(Json(json!({ "tasks": page.tasks, "has_more": page.has_more, "counts": counts })))
}

async fn task(
    State(server): ServerState,
    Path(task): Path<String>,
    query: QueryParams<TaskQuery>,
) -> JsonResult {
    let store = server.store();
    let at_version = server.task_at(&task, query.0.at).await?;
    let mut view = TaskView::full(store, &at_version.task).await?;
    let mut explained = None;
    if at_version.is_latest() {
        view = view.with_pause(&Pauses::read(store).await?, &at_version.task);
        explained = Some(next_steps::explain(store, &at_version.task).await?);
    }
    let ((why, next), mut json) = (explained.unzip(), serde_json::to_value(view)?);
    (json["version"], json["latest"]) = (at_version.version().into(), at_version.latest.into());
    (json["why"], json["next"]) = (why.into(), next.into());
    Ok(Json(json))
}

/// This works even for a task whose events this version cannot read.
async fn events(State(server): ServerState, Path(task): Path<String>) -> JsonResult {
    let listed = lookup::find(server.store(), &server.web_urls, &task).await?;
    let stream = Stream::Task(lookup::identify(&listed).0.clone());
    Ok(Json(json!(server.store().history(&stream).await?)))
}

async fn task_rounds(
    State(server): ServerState,
    task: Path<String>,
    query: QueryParams<TaskQuery>,
) -> JsonResult {
    Ok(Json(json!(rounds::rounds(&server.task_at(&task, query.0.at).await?))))
}

async fn task_transcript(
    State(server): ServerState,
    task: Path<String>,
    QueryParams(TaskQuery { at, page }): QueryParams<TaskQuery>,
) -> JsonResult {
    let at_version = server.task_at(&task, at).await?;
    let entries = transcript::page(server.store(), &at_version, page.unwrap_or(1)).await?;
    let pages = transcript::pages(&at_version);
    Ok(Json(json!({ "entries": entries, "pages": pages })))
}

async fn blob(
    State(server): ServerState,
    Path(hash): Path<String>,
) -> HttpResult<impl IntoResponse> {
    let content = server.store().blob(&server.blob_id(&hash).await?).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], content))
}

async fn fleet(State(server): ServerState) -> JsonResult {
    Ok(Json(json!(FleetView::read(&server).await?)))
}

async fn dead_letters(State(server): ServerState) -> JsonResult {
    Ok(Json(json!(fleet::dead_letters(&server).await?)))
}

async fn trends(
    State(server): ServerState,
    QueryParams(query): QueryParams<TrendsQuery>,
) -> JsonResult {
    Ok(Json(json!(query.run(&server).await?)))
}

async fn totals(
    State(server): ServerState,
    QueryParams(query): QueryParams<StatsQuery>,
) -> JsonResult {
    let (span, by) = (query.since.as_deref().map(span).transpose()?, query.by);
    Ok(Json(json!(stats::stats(server.store(), span, by.unwrap_or(SpendingGrouping::Repo)).await?)))
}
