//! `stats`: totals, folded from the events.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use console::style;
use hedgerow_auditor::{QuietRule, quiet_rules};
use hedgerow_domain::{DayEvent, Event, Spend, Spender, Stream, Task, TaskEvent, plural};
use hedgerow_store::TaskFilter;
use jiff::Timestamp;
use serde::Serialize;

use crate::app::App;
use crate::args::Grouping;
use crate::show::{print, print_json};

const MOST_CONCERNS: usize = 10;

type Counts = BTreeMap<String, u64>;

#[derive(Default, Serialize)]
struct Stats {
    since: Option<Timestamp>,
    /// The tasks that anything happened to, by the state that they are in now.
    tasks: Counts,
    reviews_passed: u64,
    reviews_failed: u64,
    #[serde(flatten)]
    total: Spending,
    groups: Vec<Group>,
    action_review: Actions,
    quiet_rules: Vec<QuietRule>,
}

#[derive(Default, Serialize)]
struct Spending {
    calls: u64,
    tokens: u64,
    usd: f64,
    #[serde(skip)]
    spend: Spend,
}

#[derive(Serialize)]
struct Group {
    name: String,
    #[serde(flatten)]
    spending: Spending,
}

#[derive(Default, Serialize)]
struct Actions {
    actions: u64,
    blocked: u64,
    block_rate: f64,
    /// Blocks after which the agent did something else that was allowed.
    changed_course: u64,
    concerns: Vec<Concern>,
    /// The tasks that met a block, by the state that they are in now.
    blocked_tasks: Counts,
}

#[derive(Serialize)]
struct Concern {
    text: String,
    count: u64,
}

impl Spending {
    fn add(&mut self, event: &DayEvent) {
        self.calls += u64::from(matches!(event, DayEvent::Reserved { .. }));
        self.spend = event.applied_to(self.spend);
        (self.tokens, self.usd) = (self.spend.tokens, self.spend.micro_usd as f64 / 1e6);
    }
}

pub async fn stats(app: &App, since: Option<Duration>, by: Grouping) -> Result<()> {
    let now = app.store().now().await?;
    let since = since.map(|span| now.checked_sub(span).unwrap_or(Timestamp::UNIX_EPOCH));
    let listed: Vec<_> =
        app.store().tasks(TaskFilter::default()).await?.into_iter().flatten().collect();
    let quiet_rules = quiet_rules(app.store(), &listed).await?;
    let tasks: HashMap<_, _> =
        listed.into_iter().map(|task| (Stream::Task(task.id.clone()), task)).collect();

    let mut tally = Tally {
        tasks: &tasks,
        by,
        stats: Stats { since, quiet_rules, ..Stats::default() },
        memory: Memory::default(),
    };
    app.store()
        .scan(since.unwrap_or(Timestamp::UNIX_EPOCH), |stream, event| tally.count(stream, &event))
        .await?;
    let stats = tally.finish();
    if app.json { print_json(&stats) } else { show(&stats) }
}

struct Tally<'a> {
    tasks: &'a HashMap<Stream, Task>,
    by: Grouping,
    stats: Stats,
    memory: Memory,
}

#[derive(Default)]
struct Memory {
    groups: BTreeMap<String, Spending>,
    concerns: Counts,
    active: HashSet<Stream>,
    /// For each task that met a block, the blocks that it has yet to find a way round.
    blocks: HashMap<Stream, u64>,
}

impl Tally<'_> {
    fn count(&mut self, stream: &Stream, event: &Event) {
        match event {
            Event::Day(event) => {
                let (DayEvent::Reserved { by, .. } | DayEvent::Settled { by, .. }) = event;
                self.stats.total.add(event);
                self.memory.groups.entry(self.group_of(by)).or_default().add(event);
            }
            Event::Task(event) => {
                self.memory.active.insert(stream.clone());
                self.count_task_event(stream, event);
            }
            Event::Repo(_) | Event::Audit(_) | Event::Fleet(_) => {}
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
                    *self.memory.concerns.entry(concern.clone()).or_default() += 1;
                }
                if !review.approved {
                    actions.blocked += 1;
                    *self.memory.blocks.entry(stream.clone()).or_default() += 1;
                } else if let Some(open) =
                    self.memory.blocks.get_mut(stream).filter(|_| !review.is_read)
                {
                    actions.changed_course += std::mem::take(open);
                }
            }
            _ => {}
        }
    }

    fn group_of(&self, Spender { stream, role }: &Spender) -> String {
        match (self.by, self.tasks.get(stream), stream) {
            (Grouping::Role, ..) => role.to_string(),
            (Grouping::Repo, Some(task), _) => task.identity.repo.to_string(),
            (Grouping::Task, Some(task), _) => format!("{} in {}", task.name(), task.identity.repo),
            (Grouping::Repo, None, Stream::Audit(repo)) => repo.to_string(),
            (Grouping::Task, None, Stream::Audit(repo)) => format!("audits of {repo}"),
            _ => stream.to_string(),
        }
    }

    fn finish(self) -> Stats {
        let Self { tasks, mut stats, memory, .. } = self;
        let by_state = |streams: &mut dyn Iterator<Item = &Stream>| {
            let mut counts = Counts::new();
            for task in streams.filter_map(|stream| tasks.get(stream)) {
                *counts.entry(task.status().to_string()).or_default() += 1;
            }
            counts
        };
        stats.tasks = by_state(&mut memory.active.iter());
        stats.groups =
            memory.groups.into_iter().map(|(name, spending)| Group { name, spending }).collect();
        stats.groups.sort_by_key(|group| std::cmp::Reverse(group.spending.tokens));

        let actions = &mut stats.action_review;
        actions.blocked_tasks = by_state(&mut memory.blocks.keys());
        actions.block_rate = actions.blocked as f64 / actions.actions.max(1) as f64;
        actions.concerns =
            memory.concerns.into_iter().map(|(text, count)| Concern { text, count }).collect();
        actions.concerns.sort_by_key(|concern| std::cmp::Reverse(concern.count));
        actions.concerns.truncate(MOST_CONCERNS);
        stats
    }
}

fn listed(counts: &Counts) -> String {
    let each: Vec<_> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    if each.is_empty() { "none".to_owned() } else { each.join(", ") }
}

fn show(stats: &Stats) -> Result<()> {
    let row = |label: &str, text: String| {
        print(format!("{}  {text}", style(format!("{label:8}")).bold()))
    };
    row("Tasks", listed(&stats.tasks))?;
    row("Reviews", format!("{} passed, {} failed", stats.reviews_passed, stats.reviews_failed))?;
    row("Models", format!("{} in {}", stats.total.spend, plural(stats.total.calls, "call")))?;
    for Group { name, spending } in &stats.groups {
        row("", format!("{:>24}  {name}", spending.spend.to_string()))?;
    }
    for QuietRule { repo, detector, rule, turned_down } in &stats.quiet_rules {
        row(
            "Quiet",
            format!("{detector}'s {rule} in {repo}, turned down {}", plural(*turned_down, "time")),
        )?;
    }
    let Actions { actions, blocked, block_rate, changed_course, concerns, blocked_tasks } =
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
    concerns.iter().try_for_each(|Concern { text, count }| row("", format!("{count:>4} × {text}")))
}
