//! The loop: ask the model, carry out its calls, and again.

use hedgerow_model::{CompletionRequest, Model, ModelError, Reply};
use serde::{Deserialize, Serialize};

use crate::compact::{self, LastTurn};
use crate::work::{AgentSnapshot, AgentStep, TurnRunner};
use crate::{ActionReview, AgentHooks, Exchange, Halt, Tools, Vetter};

/// Compactions in a row that the provider may find too little.
const MAX_OVERFLOWS: u32 = 4;
/// Where compaction starts, until an overflow shows that the model holds less.
const COMPACT_ABOVE_TOKENS: u64 = 120_000;

pub struct Agent {
    model: Model,
    system: String,
    work: TurnRunner,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentAnswer {
    /// The summary given to `finish`, or the last reply, without thinking.
    pub text: String,
    /// A token limit or the provider's filter ended the reply. Only for read-only agents.
    pub cut_off: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AgentError {
    #[error("The agent was halted.")]
    Halted,
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("{0}")]
    Stuck(String),
}

impl From<Halt> for AgentError {
    fn from(Halt: Halt) -> Self {
        Self::Halted
    }
}

impl Agent {
    pub fn new(model: Model, system_prompt: impl Into<String>, tools: Tools) -> Self {
        Self::resume(model, system_prompt, tools, AgentSnapshot::default())
    }

    /// The prompt and tools must be those the snapshot was taken with: providers bind the
    /// model's thinking to them.
    pub fn resume(
        model: Model,
        system_prompt: impl Into<String>,
        tools: Tools,
        snapshot: AgentSnapshot,
    ) -> Self {
        let tools = tools.with_redactor(model.redactor().clone());
        let vetter = tools.rules().map(|rules| Vetter::new(rules, ActionReview::default()));
        Self {
            model,
            system: system_prompt.into(),
            work: TurnRunner { tools, vetter, state: snapshot },
        }
    }

    /// Without one, an agent that can write applies the rules alone. A snapshot does not hold it.
    pub fn with_vetter(mut self, mut vetter: Vetter) -> Self {
        vetter.review.model.get_or_insert_with(|| self.model.clone());
        self.work.vetter = Some(vetter);
        self
    }

    pub fn snapshot(&self) -> AgentSnapshot {
        self.work.state.clone()
    }

    /// Whether its next exchange will hold the whole conversation.
    pub fn is_unrecorded(&self) -> bool {
        self.work.state.recorded == 0
    }

    /// Adds a user message, for the next run to answer.
    pub fn push_user(&mut self, text: impl Into<String>) {
        self.work.push_user(text.into());
    }

    /// Goes on until `finish`, or a reply with no call.
    pub async fn run(&mut self, supervisor: &dyn AgentHooks) -> Result<AgentAnswer, AgentError> {
        loop {
            match self.work.state.next.clone() {
                AgentStep::Ask => self.ask(supervisor).await?,
                AgentStep::Judge { .. } => self.work.judge()?,
                AgentStep::Act => self.work.act(supervisor).await?,
                AgentStep::Return(finished) => return Ok(finished),
            }
        }
    }

    /// Gets one reply, compacting the conversation if it is too long.
    async fn ask(&mut self, supervisor: &dyn AgentHooks) -> Result<(), AgentError> {
        let room =
            self.work.state.overflowed_at.map_or(COMPACT_ABOVE_TOKENS, |tokens| tokens / 4 * 3);
        if self.request().estimated_tokens() > room {
            self.compact(LastTurn::Keep);
        }
        let mut overflows = 0;
        loop {
            let estimate = self.request().estimated_tokens();
            supervisor.before_call(estimate).await?;
            let reply = self.model.complete(&self.request()).await;
            let exchange = self.record(reply, estimate);
            supervisor.after_call(&exchange).await?;
            let Err(error) = exchange.reply else { return Ok(()) };
            if !matches!(error, ModelError::Overflow(_)) {
                return Err(error.into());
            }
            overflows += 1;
            self.work.state.overflowed_at =
                Some(estimate.min(self.work.state.overflowed_at.unwrap_or(estimate)));
            if overflows > MAX_OVERFLOWS || !self.compact(LastTurn::Shorten) {
                return Err(error.into());
            }
        }
    }

    fn request(&self) -> CompletionRequest<'_> {
        let (tools, conversation) = (self.work.tools.definitions(), &self.work.state.conversation);
        CompletionRequest { system: &self.system, tools, conversation }
    }

    /// Keeps the reply before the supervisor can halt, so that no paid turn is lost.
    fn record(&mut self, reply: Result<Reply, ModelError>, estimate: u64) -> Exchange {
        let state = &self.work.state;
        let system = (state.recorded == 0).then(|| self.system.clone());
        let added = state.conversation.messages().iter().skip(state.recorded).cloned().collect();
        self.work.receive(&reply);
        self.work.state.recorded = self.work.state.conversation.messages().len();
        Exchange::new(&self.model, system, added, reply, estimate)
    }

    /// False when there is nothing left to take out.
    fn compact(&mut self, latest: LastTurn) -> bool {
        let Some(shorter) = compact::halve(&self.work.state.conversation, latest) else {
            return false;
        };
        (self.work.state.conversation, self.work.state.recorded) = (shorter, 0);
        true
    }
}
