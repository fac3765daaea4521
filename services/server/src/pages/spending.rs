//! What spent the tokens: `hedgerow stats` as a page.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use hedgerow_domain::dollars;
use hedgerow_views::stats::{self, Grouping, Spending, Stats};

use super::{Choice, Frame, link, render};
use crate::queries::{Asked, StatsQuery, span};
use crate::words::Count;
use crate::{Answer, Shared};

const MOST_GROUPS: usize = 100;
const SPANS: [(&str, &str); 4] =
    [("1h", "1 hour"), ("12h", "12 hours"), ("7days", "7 days"), ("30days", "30 days")];
const GROUPINGS: [(Grouping, &str, &str); 3] = [
    (Grouping::Task, "task", "By task"),
    (Grouping::Repo, "repo", "By repository"),
    (Grouping::Role, "role", "By role"),
];

#[derive(Template)]
#[template(path = "spending.html")]
struct Page {
    frame: Frame,
    spans: Vec<Choice>,
    groupings: Vec<Choice>,
    stats: Stats,
    left_out: usize,
}

impl Page {
    fn cost(&self, spending: &Spending) -> String {
        if self.stats.total.usd > 0.0 { dollars(spending.spend.micro_usd) } else { String::new() }
    }
}

pub async fn spending(State(server): Shared, Asked(query): Asked<StatsQuery>) -> Answer<Response> {
    let (since, by) = (query.since.as_deref().unwrap_or("12h"), query.by.unwrap_or(Grouping::Task));
    let mut stats = stats::stats(server.store(), Some(span(since)?), by).await?;
    let left_out = stats.groups.len().saturating_sub(MOST_GROUPS);
    stats.groups.truncate(MOST_GROUPS);
    let word = GROUPINGS.iter().find(|(grouping, ..)| *grouping == by).map_or("", |it| it.1);
    let address = |since: &str, by: &str| link("/spending", &[("since", since), ("by", by)]);
    let spans = SPANS.map(|(span, label)| Choice::new(label, address(span, word), span == since));
    let groupings =
        GROUPINGS.map(|(it, word, label)| Choice::new(label, address(since, word), it == by));
    let frame = Frame::new(&server, "Spending", "/spending").await?;
    Ok(render(&Page { frame, spans: spans.into(), groupings: groupings.into(), stats, left_out }))
}
