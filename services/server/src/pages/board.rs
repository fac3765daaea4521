//! The task list, grouped by state. Tasks that need a person come first.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use hedgerow_domain::{RepoId, Status};
use hedgerow_views::paging::{TaskListItem, TaskPage};

use super::{NavLink, PageFrame, link, render};
use crate::formatting::{FormatCount, FormatTime, ShortName, Tone};
use crate::markdown::RenderMarkdown;
use crate::queries::{BoardQuery, QueryParams};
use crate::{HttpResult, ServerState};

#[derive(Template)]
#[template(path = "board.html")]
struct BoardPage {
    frame: PageFrame,
    query: BoardQuery,
    repos: Vec<RepoId>,
    counts: Vec<(Status, u64)>,
    found: TaskPage,
}

struct BoardSection<'a> {
    name: &'static str,
    /// The section's size over all pages.
    count: u64,
    rows: &'a [TaskListItem],
}

fn group_of(state: Status) -> &'static str {
    match state {
        Status::Escalated | Status::Invalid | Status::Ready => "Needs a person",
        Status::Waiting => "Waiting",
        Status::Revising | Status::Reviewing | Status::Working | Status::Merged => "Under way",
        Status::Queued => "Queued",
        Status::Done | Status::Closed | Status::Cancelled | Status::Stale => "Finished",
    }
}

pub async fn board(
    State(server): ServerState,
    QueryParams(query): QueryParams<BoardQuery>,
) -> HttpResult<Response> {
    let (found, counts) = query.run(&server).await?;
    let frame = PageFrame::new(&server, "Tasks", "/tasks").await?.live(60);
    Ok(render(&BoardPage { frame, query, repos: server.store().repo_ids().await?, counts, found }))
}

impl BoardPage {
    fn total(&self) -> u64 {
        self.counts.iter().map(|(_, count)| count).sum()
    }

    fn is_blank(&self) -> bool {
        self.total() == 0 && self.query.repo.is_empty() && self.query.q.is_empty()
    }

    fn is_chosen(&self, state: Status) -> bool {
        self.query.state.split(',').any(|chosen| chosen == state.to_string())
    }

    fn address(&self, state: &str, page: u64) -> String {
        let BoardQuery { repo, q, limit, .. } = &self.query;
        let page = if page > 1 { page.to_string() } else { String::new() };
        let limit = limit.map(|limit| limit.to_string()).unwrap_or_default();
        link(
            "/tasks",
            &[("state", state), ("repo", repo), ("q", q), ("limit", &limit), ("page", &page)],
        )
    }

    /// The links that filter by state, each with its colour class and its count.
    fn chips(&self) -> Vec<(NavLink, &'static str, u64)> {
        let all = NavLink::new("all", self.address("", 1), self.query.state.is_empty());
        let shown =
            self.counts.iter().filter(|(state, count)| *count > 0 || self.is_chosen(*state));
        let states = shown.map(|&(state, count)| {
            let href = self.address(&state.to_string(), 1);
            (NavLink::new(state, href, self.is_chosen(state)), state.tone(), count)
        });
        [(all, "plain", self.total())].into_iter().chain(states).collect()
    }

    fn groups(&self) -> Vec<BoardSection<'_>> {
        let is_shown = |state| self.query.state.is_empty() || self.is_chosen(state);
        let runs =
            self.found.tasks.chunk_by(|a, b| group_of(a.task.state) == group_of(b.task.state));
        runs.map(|rows| {
            let name = group_of(rows[0].task.state);
            let counts = self.counts.iter().filter(|it| group_of(it.0) == name && is_shown(it.0));
            BoardSection { name, count: counts.map(|(_, count)| count).sum(), rows }
        })
        .collect()
    }

    fn previous(&self) -> Option<String> {
        let page = self.query.page().get();
        (page > 1).then(|| self.address(&self.query.state, page - 1))
    }

    fn next(&self) -> Option<String> {
        let page = self.query.page().get().saturating_add(1);
        self.found.has_more.then(|| self.address(&self.query.state, page))
    }
}
