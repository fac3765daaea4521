//! Each repository's plan, tests, pull requests and cost, for `doctor` and the dashboard. The number
//! of queries does not depend on the number of repositories.

use std::collections::HashMap;

use anyhow::Result;
use hedgerow_domain::{BaselineSummary, RepoId, Spend, Status, Stream, dollars, plural};
use hedgerow_plan::{BuildPlan, Check};
use hedgerow_store::Store;
use jiff::ToSpan;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::repos::{self, RepoView};

/// How many UTC days, today included, a repository's cost covers.
pub const COST_DAYS: i32 = 30;

/// A maintained repository's state, as far as the log has it.
#[derive(Serialize)]
pub struct RepoOverview {
    #[serde(flatten)]
    pub view: RepoView,
    /// Whether it was imported, and nobody has released it.
    pub unreleased: bool,
    /// The commands of its build plan's checks. `None` until a job has read the plan.
    pub checks: Option<Vec<String>>,
    /// The latest results on its default branch.
    pub tests: Option<BaselineSummary>,
    pub flaky_tests: usize,
    pub ready: u64,
    pub escalated: u64,
    pub merged: u64,
    /// The tasks that a person closed without a merge.
    pub closed: u64,
    /// `merged` as a share of the merged and the closed.
    pub merged_share: Option<f64>,
    /// What its tasks and audits spent on models in the last [`COST_DAYS`] days.
    pub cost: Spend,
}

/// Sorted by address.
pub async fn read(store: &Store) -> Result<Vec<RepoOverview>> {
    let repos = repos::with_states(store).await?;
    let plans = Vec::from_iter(repos.iter().filter_map(|(_, repo)| repo.build.plan.as_ref()));
    let plans = store.blobs(&plans).await?;
    let (counts, imported) = (store.task_counts().await?, store.held_imports().await?);
    let costs = costs(store).await?;
    let overviews = repos.into_iter().map(|(view, repo)| {
        let count = |statuses: &[Status]| {
            let own = counts.get(&repo.id).into_iter().flatten();
            own.filter(|(status, _)| statuses.contains(status)).map(|(_, count)| count).sum::<u64>()
        };
        let (merged, closed) = (count(&[Status::Merged, Status::Done]), count(&[Status::Closed]));
        RepoOverview {
            view,
            unreleased: imported.contains(&Stream::Repo(repo.id.clone())),
            checks: repo.build.plan.as_ref().and_then(|id| checks_of(plans.get(id)?)),
            tests: repo.build.baseline.clone(),
            flaky_tests: repo.build.flaky.len(),
            ready: count(&[Status::Ready]),
            escalated: count(&[Status::Escalated]),
            merged,
            closed,
            merged_share: (merged + closed > 0).then(|| merged as f64 / (merged + closed) as f64),
            cost: costs.get(&repo.id).copied().unwrap_or_default(),
        }
    });
    Ok(overviews.collect())
}

async fn costs(store: &Store) -> Result<HashMap<RepoId, Spend>> {
    let today = TimeZone::UTC.to_datetime(store.now().await?).date();
    let mut costs = HashMap::<_, Spend>::new();
    for day in store.days_since(today.saturating_sub((COST_DAYS - 1).days())).await? {
        for (repo, spent) in day.by_repo {
            let total = costs.entry(repo).or_default();
            *total = total.plus(spent);
        }
    }
    Ok(costs)
}

fn checks_of(plan: &[u8]) -> Option<Vec<String>> {
    let plan: BuildPlan = serde_json::from_slice(plan).ok()?;
    let shown = |check: Check| check.shown_as.unwrap_or(check.step.command);
    let units = plan.units.into_iter().filter(|unit| unit.fallback_for.is_empty());
    Some(units.flat_map(|unit| unit.checks).map(shown).collect())
}

impl RepoOverview {
    pub fn needs_attention(&self) -> bool {
        let is_held_up = self.view.trouble.is_some() || self.unreleased || self.escalated > 0;
        is_held_up || self.fails_on_base() || !self.vulnerabilities().is_empty()
    }

    /// The possible vulnerabilities that its last audit knew of.
    pub fn vulnerabilities(&self) -> Vec<&String> {
        self.view.searches.iter().flat_map(|search| &search.vulnerabilities).collect()
    }

    /// Whether a test or a check does not pass on the default branch.
    pub fn fails_on_base(&self) -> bool {
        self.tests.as_ref().is_some_and(|tests| tests.failed > 0 || !tests.problems.is_empty())
    }

    /// A sentence for each thing that keeps work from going on, or that waits for a person.
    pub fn notes(&self) -> Vec<String> {
        let notes = [
            self.view.paused.then(|| "Paused.".to_owned()),
            self.unreleased.then(|| "Imported, and waiting for `hedgerow release`.".to_owned()),
            self.view.trouble.clone(),
            (self.escalated > 0).then(|| format!("{} escalated.", plural(self.escalated, "task"))),
            (!self.vulnerabilities().is_empty()).then(|| {
                "Its audit knows of a possible vulnerability: see `hedgerow audit`.".to_owned()
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    pub fn plan_text(&self) -> String {
        self.checks.as_ref().map_or("not read yet".to_owned(), |it| plural(it.len(), "check"))
    }

    pub fn tests_text(&self) -> String {
        let Some(tests) = &self.tests else { return "not run yet".to_owned() };
        let counts = [(tests.passed, "pass"), (tests.failed, "fail"), (self.flaky_tests, "flaky")];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let mut parts = Vec::from_iter(counts.map(|(count, what)| format!("{count} {what}")));
        if tests.failed == 0 && !tests.problems.is_empty() {
            parts.push(format!("{} not passing", plural(tests.problems.len(), "check")));
        }
        if parts.is_empty() { "none counted".to_owned() } else { parts.join(", ") }
    }

    pub fn merged_text(&self) -> String {
        let Some(share) = self.merged_share else { return "none yet".to_owned() };
        format!("{} of {} ({:.0}%)", self.merged, self.merged + self.closed, share * 100.0)
    }

    /// In dollars, unless the models have no price.
    pub fn cost_text(&self) -> String {
        match self.cost {
            Spend { tokens: 0, micro_usd: 0 } => "none".to_owned(),
            Spend { tokens, micro_usd: 0 } => plural(tokens, "token"),
            Spend { micro_usd, .. } => dollars(micro_usd),
        }
    }
}
