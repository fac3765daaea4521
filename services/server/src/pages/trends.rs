//! Charts of outcomes over time.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use hedgerow_domain::{RepoId, plural};
use hedgerow_store::queries::TrendPeriod;

use super::chart::{BarChart, Series};
use super::{NavLink, PageFrame, link, render};
use crate::formatting::{FormatCount, ShortName};
use crate::queries::{QueryParams, TrendRange, TrendsQuery};
use crate::{HttpResult, ServerState};

const RANGES: [(TrendRange, &str, &str); 4] = [
    (TrendRange::Day, "day", "24 hours"),
    (TrendRange::Week, "week", "7 days"),
    (TrendRange::Month, "month", "30 days"),
    (TrendRange::Year, "year", "Year"),
];

#[derive(Template)]
#[template(path = "trends.html")]
struct TrendsPage {
    frame: PageFrame,
    query: TrendsQuery,
    repos: Vec<RepoId>,
    charts: Vec<BarChart>,
}

impl TrendsPage {
    fn ranges(&self) -> Vec<NavLink> {
        let choice = |(range, word, label)| {
            let href = link("/trends", &[("range", word), ("repo", &self.query.repo)]);
            NavLink::new(label, href, range == self.query.range)
        };
        RANGES.map(choice).into()
    }

    fn range(&self) -> &'static str {
        RANGES.iter().find(|(range, ..)| *range == self.query.range).map_or("", |it| it.1)
    }
}

pub async fn trends(
    State(server): ServerState,
    QueryParams(query): QueryParams<TrendsQuery>,
) -> HttpResult<Response> {
    let date_format = match query.range {
        TrendRange::Day => "%H:%M",
        TrendRange::Week => "%a %H:%M",
        TrendRange::Month => "%-d %b",
        TrendRange::Year => "%-d %b %Y",
    };
    let charts = Periods { each: &query.run(&server).await?, date_format }.charts();
    let frame = PageFrame::new(&server, "Trends", "/trends").await?;
    Ok(render(&TrendsPage { frame, query, repos: server.store().repo_ids().await?, charts }))
}

type PeriodMetric = fn(&TrendPeriod) -> u64;

struct Periods<'a> {
    each: &'a [TrendPeriod],
    /// The `strftime` format of a period's label.
    date_format: &'static str,
}

fn count(value: f64) -> String {
    (value.round() as u64).compact()
}

fn quotient(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Periods<'_> {
    fn charts(&self) -> Vec<BarChart> {
        let (merged, turned_down): (PeriodMetric, PeriodMetric) =
            (|it| it.merged, |it| it.turned_down);
        let (actions, blocked) = (self.sum(|it| it.actions), self.sum(|it| it.blocked));
        let outcomes = vec![
            self.counts("merged", "done", merged),
            self.counts("turned down", "quiet", turned_down),
            self.counts("escalated", "bad", |it| it.escalated),
        ];
        let feedback = vec![
            self.counts("blocked", "warn", |it| it.blocked),
            self.counts("allowed", "faint", |it| it.actions - it.blocked),
        ];
        let escalations = plural(self.sum(|it| it.escalated), "escalation");
        vec![
            BarChart {
                headline: self.sum(merged).grouped(),
                caption: format!("merged; {} turned down; {escalations}", self.sum(turned_down)),
                ..self.chart("Outcomes", outcomes, count)
            },
            BarChart {
                caption: "of the tasks that were merged or turned down".to_owned(),
                ..self.ratio(
                    ("Merged share", "merged", "done"),
                    (|it| 100 * it.merged, |it| it.merged + it.turned_down),
                    |share| format!("{share:.0}%"),
                )
            },
            BarChart {
                caption: format!("on average, over {}", plural(self.sum(|it| it.passed), "task")),
                ..self.ratio(
                    ("Rounds to pass", "rounds", "good"),
                    (|it| it.rounds, |it| it.passed),
                    |rounds| format!("{rounds:.1}"),
                )
            },
            BarChart {
                caption: "on average, from filing to merge".to_owned(),
                ..self.ratio(
                    ("Tokens per merged pull request", "tokens", "busy"),
                    (|it| it.merged_tokens, merged),
                    count,
                )
            },
            BarChart {
                headline: blocked.grouped(),
                caption: format!("blocked, of {} reviewed", plural(actions, "action")),
                ..self.chart("Action feedback", feedback, count)
            },
        ]
    }

    fn sum(&self, metric: PeriodMetric) -> u64 {
        self.each.iter().map(metric).sum()
    }

    fn counts(&self, name: &'static str, tone: &'static str, metric: PeriodMetric) -> Series {
        let values = self.each.iter().map(metric).map(|count| (count > 0).then_some(count as f64));
        Series { name, tone, values: values.collect() }
    }

    fn ratio(
        &self,
        (title, name, tone): (&'static str, &'static str, &'static str),
        (part, whole): (PeriodMetric, PeriodMetric),
        format_value: fn(f64) -> String,
    ) -> BarChart {
        let values = self.each.iter().map(|period| quotient(part(period), whole(period))).collect();
        let headline =
            quotient(self.sum(part), self.sum(whole)).map_or("–".to_owned(), format_value);
        BarChart {
            headline,
            ..self.chart(title, vec![Series { name, tone, values }], format_value)
        }
    }

    fn chart(
        &self,
        title: &'static str,
        series: Vec<Series>,
        format_value: fn(f64) -> String,
    ) -> BarChart {
        let labels =
            self.each.iter().map(|it| it.start.strftime(self.date_format).to_string()).collect();
        BarChart {
            title,
            headline: String::new(),
            caption: String::new(),
            series,
            labels,
            format_value,
        }
    }
}
