//! The conversations of an audit's search for bugs, which share a tenth of the day's budget.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use hedgerow_agent::{Agent, AgentHooks, Exchange, Halt, NearLimit, Tools};
use hedgerow_context::{Checker, JobError, JobFuture, RepoContext, Result};
use hedgerow_domain::{Spend, State, Stream, plural};
use hedgerow_runtime::JobExit;
use hedgerow_settings::ModelRole;
use jiff::tz::TimeZone;

use crate::hooks::LoggingHooks;
use crate::role_tools::tools_in_checkout;

const DAY_PARTS: u64 = 10;
/// With this much of the share spent, a model is told to finish and no new search starts. The rest
/// is for second readings.
const NEARLY_SPENT: f64 = 0.75;

/// Why a conversation ended without an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BugSearchStop {
    /// Another day may do better.
    Budget,
    /// Asking again would most likely end in the same way. The reason is a clause.
    Failed(String),
}

/// An agent that reads the default branch, and runs commands in a throwaway checkout of it.
pub struct BugSearchAgent<'a> {
    agent: Agent,
    hooks: SearchHooks<'a>,
}

impl<'a> BugSearchAgent<'a> {
    /// `turns` is for all of its answers together.
    pub fn new(checker: &Checker<'a>, role: ModelRole, system: String, turns: u32) -> Result<Self> {
        let context = checker.slot.context;
        let model = context.model(role)?;
        let model = model.ok_or_else(|| RepoContext::no_model("Finding bugs needs a model."))?;
        let hooks = SearchHooks {
            context,
            logging: LoggingHooks::new(context, None, role).for_bug_search(),
            turns,
            taken: AtomicU32::new(0),
            is_nearly_spent: AtomicBool::new(false),
            stop: Mutex::default(),
        };
        let tools = Tools::reviewing(checker.slot.workspace.dir());
        Ok(Self { agent: Agent::new(model, system, tools), hooks })
    }

    /// Whether enough is left of today's share to start a search.
    pub async fn may_start(context: &RepoContext) -> Result<bool> {
        Ok(share_spent(context, 0).await? < NEARLY_SPENT)
    }

    /// Starts from a clean checkout. An error is one that may clear, such as an outage.
    pub fn answer<'f>(
        &'f mut self,
        checker: &'f mut Checker<'_>,
        message: String,
    ) -> JobFuture<'f, std::result::Result<String, BugSearchStop>> {
        Box::pin(async move {
            let (context, base) = (self.hooks.context, checker.base.clone());
            self.agent.move_to(tools_in_checkout(checker, &base).await?);
            self.agent.push_user(context.repository_redactor().await?.mask(&message));
            let outcome = self.agent.run(&self.hooks).await;
            let stop = self.hooks.stop.lock().unwrap_or_else(PoisonError::into_inner).take();
            if let Some(stop) = stop {
                return stop.map(Err);
            }
            match self.hooks.logging.to_job_error(outcome) {
                Ok(answer) => Ok(Ok(answer.text)),
                Err(JobError(exit)) if exit.wait_cause().is_some() => Err(exit.into()),
                Err(JobError(JobExit::Over)) => Err(JobExit::Over.into()),
                Err(error) => {
                    let why = format!("the model failed. {error}");
                    Ok(Err(BugSearchStop::Failed(why.trim_end_matches('.').to_owned())))
                }
            }
        })
    }
}

/// How much of the share the whole fleet has spent today, with `tokens` more. 1 is all of it.
async fn share_spent(context: &RepoContext, tokens: u64) -> Result<f64> {
    let today = TimeZone::UTC.to_datetime(context.store.now().await?).date();
    let spent = match context.store.state(&Stream::Day(today)).await? {
        State::Day(day) => day.bug_search,
        _ => Spend::default(),
    };
    let part = |spent: u64, budget: u64| spent as f64 / (budget as f64 / DAY_PARTS as f64);
    let budget = &context.settings.budget;
    let dollars = budget.day_usd.map_or(0.0, |usd| part(spent.micro_usd, usd.micros));
    Ok(part(spent.tokens.saturating_add(tokens), budget.day_tokens).max(dollars))
}

struct SearchHooks<'a> {
    context: &'a RepoContext,
    logging: LoggingHooks<'a>,
    turns: u32,
    taken: AtomicU32,
    is_nearly_spent: AtomicBool,
    /// Why these hooks halted the agent.
    stop: Mutex<Option<Result<BugSearchStop>>>,
}

impl SearchHooks<'_> {
    async fn reason_to_stop(&self, estimate: u64) -> Result<Option<BugSearchStop>> {
        if self.taken.fetch_add(1, Ordering::Relaxed) >= self.turns {
            let why = format!("the model did not finish within {}", plural(self.turns, "turn"));
            return Ok(Some(BugSearchStop::Failed(why)));
        }
        let spent = share_spent(self.context, estimate).await?;
        self.is_nearly_spent.store(spent >= NEARLY_SPENT, Ordering::Relaxed);
        Ok((spent > 1.0).then_some(BugSearchStop::Budget))
    }
}

#[async_trait]
impl AgentHooks for SearchHooks<'_> {
    async fn before_call(&self, estimate: u64) -> std::result::Result<(), Halt> {
        let Some(stop) = self.reason_to_stop(estimate).await.transpose() else {
            return self.logging.before_call(estimate).await;
        };
        *self.stop.lock().unwrap_or_else(PoisonError::into_inner) = Some(stop);
        Err(Halt)
    }

    fn near_limit(&self, _estimate: u64) -> Option<NearLimit> {
        let taken = self.taken.load(Ordering::Relaxed);
        let left = self.turns.saturating_sub(taken);
        if taken > 0 && NearLimit::TURNS_LEFT.contains(&left) {
            return Some(NearLimit::Turns { left });
        }
        self.is_nearly_spent.load(Ordering::Relaxed).then_some(NearLimit::Budget)
    }

    async fn after_call(&self, exchange: &Exchange) -> std::result::Result<(), Halt> {
        self.logging.after_call(exchange).await
    }
}
