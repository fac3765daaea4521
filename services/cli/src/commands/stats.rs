//! `stats`: totals of tasks, reviews, spending and action review.

use std::time::Duration;

use console::style;
use hedgerow_auditor::{MutedRule, muted_rules};
use hedgerow_domain::plural;
use hedgerow_formats::strip_control;
use hedgerow_views::stats::{
    self, ActionReviewStats, ConcernCount, CountsByName, SpendingGroup, SpendingGrouping, Stats,
};
use serde::Serialize;

use crate::context::CliContext;
use crate::error::Result;
use crate::output::{print, print_json};

#[derive(Serialize)]
struct StatsReport {
    #[serde(flatten)]
    stats: Stats,
    quiet_rules: Vec<MutedRule>,
}

pub async fn stats(app: &CliContext, since: Option<Duration>, by: SpendingGrouping) -> Result<()> {
    let store = app.store();
    let quiet_rules = muted_rules(store).await?;
    let report = StatsReport { stats: stats::stats(store, since, by).await?, quiet_rules };
    if app.json { print_json(&report) } else { show(&report) }
}

fn listed(counts: &CountsByName) -> String {
    let each: Vec<_> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    if each.is_empty() { "none".to_owned() } else { each.join(", ") }
}

fn show(StatsReport { stats, quiet_rules }: &StatsReport) -> Result<()> {
    let row = |label: &str, text: String| {
        print(format!("{}  {}", style(format!("{label:8}")).bold(), strip_control(&text)))
    };
    row("Tasks", listed(&stats.tasks))?;
    row("Reviews", format!("{} passed, {} failed", stats.reviews_passed, stats.reviews_failed))?;
    row("Models", format!("{} in {}", stats.total.spend, plural(stats.total.calls, "call")))?;
    for SpendingGroup { name, state, spending, .. } in &stats.groups {
        let (spent, calls) = (spending.spend.to_string(), plural(spending.calls, "call"));
        let state = state.as_ref().map(|state| format!(", now {state}")).unwrap_or_default();
        row("", format!("{spent:>24}  {calls:>10}  {name}{state}"))?;
    }
    for MutedRule { repo, detector, rule, turned_down, .. } in quiet_rules {
        row(
            "Muted",
            format!("{detector}'s {rule} in {repo}, turned down {}", plural(*turned_down, "time")),
        )?;
    }
    let ActionReviewStats { actions, blocked, block_rate, changed_course, concerns, blocked_tasks } =
        &stats.action_review;
    row("Actions", format!("{actions} reviewed, {blocked} blocked ({:.1}%)", block_rate * 100.0))?;
    if *blocked > 0 {
        row(
            "",
            format!(
                "The agent changed course after {changed_course}. Those tasks: {}",
                listed(blocked_tasks)
            ),
        )?;
    }
    concerns
        .iter()
        .try_for_each(|ConcernCount { text, count }| row("", format!("{count:>4} × {text}")))
}
