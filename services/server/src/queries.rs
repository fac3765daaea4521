//! Query and path parameters. A page and its JSON route take the same ones.

use std::num::NonZeroU64;
use std::time::Duration;

use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use hedgerow_domain::{BlobId, RepoId, Status, Task};
use hedgerow_store::queries::{TaskRowFilter, TrendPeriod};
use hedgerow_views::lookup;
use hedgerow_views::paging::{self, PAGE_SIZE, TaskPage, parse_state};
use hedgerow_views::stats::SpendingGrouping;
use hedgerow_views::task_at_version::TaskAtVersion;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{DashboardServer, HttpError, HttpResult};

/// How many tasks the inbox shows. The task list has the rest.
pub const INBOX_SIZE: usize = 25;
const MAX_PAGE_SIZE: u64 = 1000;
const HOUR: Duration = Duration::from_secs(60 * 60);

/// Like axum's `Query`, but a bad query string becomes an [`HttpError`].
pub struct QueryParams<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for QueryParams<T> {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> HttpResult<Self> {
        if parts.uri.query().is_some_and(|query| query.contains("%00")) {
            return Err(HttpError::bad_request("The URL contains a null character."));
        }
        Ok(Self(Query::try_from_uri(&parts.uri)?.0))
    }
}

fn repo_id(text: &str) -> Option<RepoId> {
    (!text.is_empty()).then(|| RepoId::new(text))
}

/// The task list's filters and page. `state` is a comma-separated list, and `q` is search text.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct BoardQuery {
    pub state: String,
    pub repo: String,
    pub q: String,
    pub page: Option<NonZeroU64>,
    pub limit: Option<NonZeroU64>,
}

impl BoardQuery {
    /// A page of tasks, and the counts for every state.
    pub async fn run(
        &self,
        server: &DashboardServer,
    ) -> HttpResult<(TaskPage, Vec<(Status, u64)>)> {
        let states = self.state.split(',').filter(|word| !word.is_empty()).map(parse_state);
        let states: Vec<_> = states.collect::<Result<_, _>>().map_err(HttpError::bad_request)?;
        let limit = self.limit.map_or(PAGE_SIZE, NonZeroU64::get);
        if limit > MAX_PAGE_SIZE {
            return Err(HttpError::bad_request(format!("limit can be {MAX_PAGE_SIZE} at most")));
        }
        let (repo, text) = (repo_id(&self.repo), Some(self.q.trim()).filter(|q| !q.is_empty()));
        let filter = TaskRowFilter { states: &[], repo: repo.as_ref(), text };
        let counts = server.store().count_by_state(filter).await?;
        let (filter, page) = (TaskRowFilter { states: &states, ..filter }, self.page());
        Ok((paging::page(server.store(), filter, page, limit).await?, counts))
    }

    pub fn page(&self) -> NonZeroU64 {
        self.page.unwrap_or(NonZeroU64::MIN)
    }
}

/// The parameters of a task's pages.
#[derive(Clone, Copy, Deserialize)]
pub struct TaskQuery {
    /// Show the task as it was after this event.
    pub at: Option<i64>,
    /// The page of the transcript.
    pub page: Option<usize>,
}

/// How far back the trends go.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrendRange {
    Day,
    Week,
    #[default]
    Month,
    Year,
}

/// The parameters of the trends page. An empty `repo` means all repositories.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TrendsQuery {
    pub range: TrendRange,
    pub repo: String,
}

impl TrendsQuery {
    pub async fn run(&self, server: &DashboardServer) -> HttpResult<Vec<TrendPeriod>> {
        let (hours, count) = match self.range {
            TrendRange::Day => (1, 24),
            TrendRange::Week => (6, 28),
            TrendRange::Month => (24, 30),
            TrendRange::Year => (7 * 24, 52),
        };
        Ok(server.store().trends(repo_id(&self.repo).as_ref(), HOUR * hours, count).await?)
    }
}

/// The parameters of the spending page.
#[derive(Deserialize)]
pub struct StatsQuery {
    pub since: Option<String>,
    pub by: Option<SpendingGrouping>,
}

pub fn span(since: &str) -> HttpResult<Duration> {
    humantime::parse_duration(since).map_err(|error| {
        HttpError::bad_request(format!("since must be a duration such as 12h: {error}"))
    })
}

impl DashboardServer {
    pub(crate) async fn task(&self, text: &str) -> HttpResult<Task> {
        lookup::find(self.store(), &self.web_urls, text).await?.map_err(|unreadable| {
            HttpError::new(
                StatusCode::CONFLICT,
                format!("{}: {}", unreadable.name, unreadable.reason),
            )
        })
    }

    pub(crate) async fn task_at(&self, text: &str, at: Option<i64>) -> HttpResult<TaskAtVersion> {
        Ok(TaskAtVersion::of(self.store(), &self.task(text).await?.id, at).await?)
    }

    /// Accepts only a known repository, so a request cannot make hedgerow contact a new address.
    pub(crate) async fn repo(&self, text: &str) -> HttpResult<RepoId> {
        let known = self.store().repo_ids().await?.into_iter().find(|id| id.as_str() == text);
        known.ok_or_else(|| {
            HttpError::not_found(format!(
                "`{text}` is not known here; /api/fleet lists those that are"
            ))
        })
    }

    pub(crate) async fn blob_id(&self, prefix: &str) -> HttpResult<BlobId> {
        let is_hash = prefix.bytes().all(|byte| byte.is_ascii_hexdigit());
        let found = if is_hash { self.store().blobs_starting(prefix).await? } else { Vec::new() };
        match found.as_slice() {
            [only] => Ok(only.clone()),
            [] => Err(HttpError::not_found("There is no such blob. It may have been pruned.")),
            _ => Err(HttpError::bad_request(
                "Several blobs have that prefix. Give more of the hash.",
            )),
        }
    }
}
