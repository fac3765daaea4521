//! The dashboard's pages. Templates escape whatever they are given, except rendered Markdown.

mod blob;
mod board;
mod chart;
mod controls;
mod fleet;
mod inbox;
mod new_task;
mod repo_table;
mod spending;
mod task;
mod task_header;
mod timeline;
mod trends;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;

use crate::session::local_path;
use crate::{DashboardServer, HttpError, HttpResult, Routes};

pub fn routes() -> Routes {
    Routes::new()
        .route("/", get(inbox::inbox))
        .route("/new", get(new_task::new_task))
        .route("/tasks", get(board::board))
        .route("/tasks/{task}", get(task::overview))
        .route("/tasks/{task}/transcript", get(task::transcript))
        .route("/blobs/{hash}", get(blob::blob))
        .route("/fleet", get(fleet::fleet))
        .route("/fleet/dead-letters", get(fleet::dead_letters))
        .route("/trends", get(trends::trends))
        .route("/spending", get(spending::spending))
}

pub fn render(page: &impl Template) -> Response {
    page.render().map(Html).map_err(HttpError::from).into_response()
}

/// The title, tabs and notices around every page.
#[derive(Default)]
struct PageFrame {
    title: String,
    /// The URL of the current tab. If it is empty, the page has no tabs.
    tab: &'static str,
    /// For a page that refreshes itself, the longest time between refreshes, in seconds.
    live: Option<u32>,
    can_sign_out: bool,
    paused: bool,
}

impl PageFrame {
    const TABS: [(&str, &str); 5] = [
        ("/", "Inbox"),
        ("/tasks", "Tasks"),
        ("/fleet", "Fleet"),
        ("/trends", "Trends"),
        ("/spending", "Spending"),
    ];

    async fn new(server: &DashboardServer, title: &str, tab: &'static str) -> HttpResult<Self> {
        let paused = server.store().fleet().await?.paused;
        Ok(Self { title: title.to_owned(), tab, live: None, can_sign_out: true, paused })
    }

    fn live(self, seconds: u32) -> Self {
        Self { live: Some(seconds), ..self }
    }

    fn tabs(&self) -> Vec<NavLink> {
        let tab = |(href, label): (&str, &str)| NavLink::new(label, href.into(), href == self.tab);
        Self::TABS.map(tab).into()
    }
}

/// One link in a row of tabs or filters.
struct NavLink {
    label: String,
    href: String,
    is_current: bool,
}

impl NavLink {
    fn new(label: impl ToString, href: String, is_current: bool) -> Self {
        Self { label: label.to_string(), href, is_current }
    }
}

/// Builds a URL, leaving out empty parameters.
fn link(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

/// An address from the forge, if it is HTTP or HTTPS and so safe to link to.
fn web_address(url: Option<&str>) -> Option<&str> {
    url.filter(|url| url.starts_with("https://") || url.starts_with("http://"))
}

/// The form that asks for the token. `next` is the path to open afterwards.
#[derive(Template)]
#[template(path = "sign_in.html")]
pub struct SignInPage<'a> {
    frame: PageFrame,
    next: &'a str,
    error: Option<&'a str>,
}

impl<'a> SignInPage<'a> {
    pub fn new(next: &'a str, error: Option<&'a str>) -> Self {
        let frame = PageFrame { title: "Sign in".to_owned(), ..PageFrame::default() };
        Self { frame, next: local_path(next), error }
    }
}

/// A failed request, as a browser sees it.
#[derive(Template)]
#[template(path = "error.html")]
pub struct ErrorPage<'a> {
    frame: PageFrame,
    message: &'a str,
}

impl<'a> ErrorPage<'a> {
    pub fn new(status: StatusCode, message: &'a str) -> Self {
        let title = match status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN | StatusCode::CONFLICT => "Refused",
            StatusCode::SERVICE_UNAVAILABLE => "Unavailable",
            _ => "That did not work",
        };
        Self { frame: PageFrame { title: title.to_owned(), ..PageFrame::default() }, message }
    }
}
