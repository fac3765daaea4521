//! The spending page: `hedgerow stats` for a browser.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use hedgerow_domain::dollars;
use hedgerow_views::stats::{self, Spending, SpendingGrouping, Stats};

use super::{NavLink, PageFrame, link, render};
use crate::formatting::FormatCount;
use crate::queries::{QueryParams, StatsQuery, span};
use crate::{HttpResult, ServerState};

const MAX_GROUPS: usize = 100;
const SPANS: [(&str, &str); 4] =
    [("1h", "1 hour"), ("12h", "12 hours"), ("7days", "7 days"), ("30days", "30 days")];
const GROUPINGS: [(SpendingGrouping, &str, &str); 3] = [
    (SpendingGrouping::Task, "task", "By task"),
    (SpendingGrouping::Repo, "repo", "By repository"),
    (SpendingGrouping::Role, "role", "By role"),
];

#[derive(Template)]
#[template(path = "spending.html")]
struct SpendingPage {
    frame: PageFrame,
    spans: Vec<NavLink>,
    groupings: Vec<NavLink>,
    stats: Stats,
    left_out: usize,
}

impl SpendingPage {
    fn cost(&self, spending: &Spending) -> String {
        if self.stats.total.usd > 0.0 { dollars(spending.spend.micro_usd) } else { String::new() }
    }
}

pub async fn spending(
    State(server): ServerState,
    QueryParams(query): QueryParams<StatsQuery>,
) -> HttpResult<Response> {
    let (since, by) =
        (query.since.as_deref().unwrap_or("12h"), query.by.unwrap_or(SpendingGrouping::Task));
    let mut stats = stats::stats(server.store(), Some(span(since)?), by).await?;
    let left_out = stats.groups.len().saturating_sub(MAX_GROUPS);
    stats.groups.truncate(MAX_GROUPS);
    let word = GROUPINGS.iter().find(|(grouping, ..)| *grouping == by).map_or("", |it| it.1);
    let address = |since: &str, by: &str| link("/spending", &[("since", since), ("by", by)]);
    let spans = SPANS.map(|(span, label)| NavLink::new(label, address(span, word), span == since));
    let groupings =
        GROUPINGS.map(|(it, word, label)| NavLink::new(label, address(since, word), it == by));
    let frame = PageFrame::new(&server, "Spending", "/spending").await?;
    Ok(render(&SpendingPage {
        frame,
        spans: spans.into(),
        groupings: groupings.into(),
        stats,
        left_out,
    }))
}
