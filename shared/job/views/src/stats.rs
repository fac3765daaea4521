//! Totals of tasks, reviews, spending and action review, computed from the events.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use hedgerow_domain::{DayEvent, Event, Role, Spend, Stream, TaskEvent, TaskId};
use hedgerow_store::Store;
use hedgerow_store::queries::TaskSummary;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const MAX_CONCERNS: usize = 10;
/// The types of the events that [`StatsBuilder::count`] reads.
const COUNTED: [&str; 4] = ["reserved", "settled", "reviewed", "action_reviewed"];

/// A count for each name, such as each task state.
pub type CountsByName = BTreeMap<String, u64>;

/// How spending is split into groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpendingGrouping {
    Repo,
    Task,
    Role,
}

/// The totals that `hedgerow stats` and the dashboard's spending page show.
#[derive(Default, Serialize)]
pub struct Stats {
    pub since: Option<Timestamp>,
    /// The tasks that had an event in the period, by their current state.
    pub tasks: CountsByName,
    pub reviews_passed: u64,
    pub reviews_failed: u64,
    #[serde(flatten)]
    pub total: Spending,
    pub groups: Vec<SpendingGroup>,
    pub action_review: ActionReviewStats,
}

/// The number of model calls, and what they cost.
#[derive(Default, Serialize)]
pub struct Spending {
    pub calls: u64,
    pub tokens: u64,
    pub usd: f64,
    #[serde(skip)]
    pub spend: Spend,
}

/// The spending of one repository, task or role.
#[derive(Serialize)]
pub struct SpendingGroup {
    pub name: String,
    /// If the group is one task, its id. `state` is then its current state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(flatten)]
    pub spending: Spending,
}

/// Totals of the actions that were reviewed and blocked.
#[derive(Default, Serialize)]
pub struct ActionReviewStats {
    pub actions: u64,
    pub blocked: u64,
    pub block_rate: f64,
    /// Blocks after which the agent did something else that was allowed.
    pub changed_course: u64,
    pub concerns: Vec<ConcernCount>,
    /// The tasks that had an action blocked, by their current state.
    pub blocked_tasks: CountsByName,
}

/// How often action review raised one concern.
#[derive(Serialize)]
pub struct ConcernCount {
    pub text: String,
    pub count: u64,
}

impl Spending {
    fn add(&mut self, event: &DayEvent) {
        self.calls += u64::from(matches!(event, DayEvent::Reserved { .. }));
        self.set(event.applied_to(self.spend));
    }

    fn set(&mut self, spend: Spend) {
        (self.spend, self.tokens, self.usd) = (spend, spend.tokens, spend.micro_usd as f64 / 1e6);
    }
}

/// The totals for the last `span`, or for the whole log.
pub async fn stats(store: &Store, span: Option<Duration>, by: SpendingGrouping) -> Result<Stats> {
    let now = store.now().await?;
    let since = span.map(|span| now.checked_sub(span).unwrap_or(Timestamp::UNIX_EPOCH));
    let stats = Stats { since, ..Stats::default() };
    let mut builder = StatsBuilder { by, stats, totals: RunningTotals::default() };
    let start = since.unwrap_or(Timestamp::UNIX_EPOCH);
    let active = store.scan(start, &COUNTED, |stream, event| builder.count(stream, &event)).await?;
    let spenders = builder.totals.spending.keys().map(|(stream, _)| stream);
    let named = BTreeSet::from_iter(active.iter().chain(spenders).cloned());
    let labels = store.task_summaries(&Vec::from_iter(named)).await?.into_iter();
    Ok(builder.finish(&active, &labels.map(|label| (label.stream.clone(), label)).collect()))
}

type TaskSummaries = HashMap<Stream, TaskSummary>;

struct StatsBuilder {
    by: SpendingGrouping,
    stats: Stats,
    totals: RunningTotals,
}

#[derive(Default)]
struct RunningTotals {
    spending: HashMap<(Stream, Role), Spending>,
    concerns: CountsByName,
    /// For each task that had an action blocked, the blocks not yet followed by an allowed action.
    blocks: HashMap<Stream, u64>,
}

impl StatsBuilder {
    fn count(&mut self, stream: &Stream, event: &Event) {
        match event {
            Event::Day(event) => {
                let (DayEvent::Reserved { by, .. } | DayEvent::Settled { by, .. }) = event;
                self.stats.total.add(event);
                self.totals.spending.entry((by.stream.clone(), by.role)).or_default().add(event);
            }
            Event::Task(event) => self.count_task_event(stream, event),
            _ => {}
        }
    }

    fn count_task_event(&mut self, stream: &Stream, event: &TaskEvent) {
        let actions = &mut self.stats.action_review;
        match event {
            TaskEvent::Reviewed { review } if review.passed => self.stats.reviews_passed += 1,
            TaskEvent::Reviewed { .. } => self.stats.reviews_failed += 1,
            TaskEvent::ActionReviewed { review } => {
                actions.actions += 1;
                for concern in &review.concerns {
                    *self.totals.concerns.entry(concern.clone()).or_default() += 1;
                }
                if !review.approved {
                    actions.blocked += 1;
                    *self.totals.blocks.entry(stream.clone()).or_default() += 1;
                } else if let Some(open) =
                    self.totals.blocks.get_mut(stream).filter(|_| !review.is_read)
                {
                    actions.changed_course += std::mem::take(open);
                }
            }
            _ => {}
        }
    }

    fn group_of(&self, (stream, role): &(Stream, Role), tasks: &TaskSummaries) -> SpendingGroup {
        let label = tasks.get(stream);
        let name = match (self.by, label, stream) {
            (SpendingGrouping::Role, ..) => role.to_string(),
            (SpendingGrouping::Repo, Some(task), _) => task.repo.clone(),
            (SpendingGrouping::Task, Some(task), _) => format!("{} in {}", task.name, task.repo),
            (SpendingGrouping::Repo, None, Stream::Audit(repo)) => repo.to_string(),
            (SpendingGrouping::Task, None, Stream::Audit(repo)) => format!("audits of {repo}"),
            _ => stream.to_string(),
        };
        let (task, state) = match (self.by, label, stream) {
            (SpendingGrouping::Task, Some(label), Stream::Task(id)) => {
                (Some(id.clone()), Some(label.status.clone()))
            }
            _ => (None, None),
        };
        SpendingGroup { name, task, state, spending: Spending::default() }
    }

    fn finish(self, active: &[Stream], tasks: &TaskSummaries) -> Stats {
        let mut groups = BTreeMap::new();
        for (spender, spending) in &self.totals.spending {
            let group = self.group_of(spender, tasks);
            let sum = &mut groups.entry(group.name.clone()).or_insert(group).spending;
            sum.calls += spending.calls;
            sum.set(sum.spend.plus(spending.spend));
        }
        let Self { mut stats, totals, .. } = self;
        let by_state = |streams: &mut dyn Iterator<Item = &Stream>| {
            let mut counts = CountsByName::new();
            for task in streams.filter_map(|stream| tasks.get(stream)) {
                *counts.entry(task.status.clone()).or_default() += 1;
            }
            counts
        };
        stats.tasks = by_state(&mut active.iter());
        stats.groups = groups.into_values().collect();
        stats.groups.sort_by_key(|group| std::cmp::Reverse(group.spending.tokens));

        let actions = &mut stats.action_review;
        actions.blocked_tasks = by_state(&mut totals.blocks.keys());
        actions.block_rate = actions.blocked as f64 / actions.actions.max(1) as f64;
        actions.concerns =
            totals.concerns.into_iter().map(|(text, count)| ConcernCount { text, count }).collect();
        actions.concerns.sort_by_key(|concern| std::cmp::Reverse(concern.count));
        actions.concerns.truncate(MAX_CONCERNS);
        stats
    }
}
