//! The agent loop: call the model, run its tool calls, and repeat.

use hedgerow_model::{CompletionRequest, Model, ModelError, Reply};

use crate::compact::{self, LastTurn};
use crate::turn_runner::{AgentSnapshot, AgentStep, TurnRunner};
use crate::{
    ActionReview, AgentAnswer, AgentHooks, AgentProgress, Exchange, Halt, ToolNeed, Tools, Vetter,
};

/// How many context overflows in a row are handled by compacting before the run fails.
const MAX_OVERFLOWS: u32 = 4;
/// The prompt size that triggers compaction, until an overflow shows that the context is smaller.
const COMPACT_ABOVE_TOKENS: u64 = 120_000;
const UNAVAILABLE: &str = "That tool is not available here.";

/// The built-in agent: a model, a system prompt, tools, and the conversation so far.
pub struct Agent {
    model: Model,
    system: String,
    runner: TurnRunner,
}

/// Where a run returns to its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentStop {
    Answered(AgentAnswer),
    /// Meet the need with [`Agent::give_result`] or [`Agent::move_to`], and run again.
    Needs(ToolNeed),
}

/// Why a run ended without an answer. The agent can be run again afterwards.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AgentError {
    /// A hook returned [`Halt`].
    #[error("The agent was halted.")]
    Halted,
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The model keeps repeating itself, or keeps giving unusable replies.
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

    /// Continues from a snapshot. Providers tie the model's thinking to the prompt and the tools,
    /// so the prompt must be the one that it was taken with, and newer tools are left out.
    pub fn resume(
        model: Model,
        system_prompt: impl Into<String>,
        tools: Tools,
        mut snapshot: AgentSnapshot,
    ) -> Self {
        let mut tools = tools.with_redactor(model.redactor().clone());
        if !snapshot.conversation.messages().is_empty() {
            tools = tools.limited_to(snapshot.tools.as_deref());
        }
        snapshot.tools = Some(tools.names());
        let vetter = tools.rules().map(|rules| Vetter::new(rules, ActionReview::default()));
        Self {
            model,
            system: system_prompt.into(),
            runner: TurnRunner { tools, vetter, state: snapshot },
        }
    }

    /// Sets the action review. Without it, an agent that can write is checked by the rules alone.
    /// The vetter is not part of a snapshot.
    pub fn with_vetter(mut self, mut vetter: Vetter) -> Self {
        vetter.review.model.get_or_insert_with(|| self.model.clone());
        self.runner.vetter = Some(vetter);
        self
    }

    pub fn snapshot(&self) -> AgentSnapshot {
        self.runner.state.clone()
    }

    /// What has changed since the last exchange, or everything if `is_complete`.
    pub fn progress(&self, is_complete: bool) -> AgentProgress {
        let state = &self.runner.state;
        AgentProgress::since(if is_complete { 0 } else { state.recorded }, state)
    }

    /// Whether the next run would most likely return an answer, with no call.
    pub fn has_answer(&self) -> bool {
        let state = &self.runner.state;
        matches!(state.next, AgentStep::Judge { .. } | AgentStep::Return(_))
            && state.conversation.next_call().is_none()
            && state.news.is_empty()
    }

    /// Whether no exchange has been recorded since the conversation started or was compacted.
    pub fn is_unrecorded(&self) -> bool {
        self.runner.state.recorded == 0
    }

    /// Adds a user message, for the next run to answer.
    pub fn push_user(&mut self, text: impl Into<String>) {
        self.runner.push_user(text.into());
    }

    /// Like [`Self::push_user`], but the last reply's tool calls run first.
    pub fn tell(&mut self, text: String) {
        self.runner.state.news.push(text);
    }

    /// Like [`Self::tell`], but it is not worth a call of its own: an answer still ends the run.
    pub fn remark(&mut self, text: String) {
        self.runner.state.remarks.push(text);
    }

    /// Runs until the model calls `finish` or `ask`, or replies without a tool call. A call that
    /// needs the caller is refused.
    pub async fn run(&mut self, hooks: &dyn AgentHooks) -> Result<AgentAnswer, AgentError> {
        loop {
            match self.run_until_stop(hooks).await? {
                AgentStop::Answered(answer) => return Ok(answer),
                AgentStop::Needs(_) => self.runner.answer_with(Err(UNAVAILABLE.into())),
            }
        }
    }

    /// Like [`Self::run`], but also returns at a call that needs the caller.
    pub async fn run_until_stop(
        &mut self,
        hooks: &dyn AgentHooks,
    ) -> Result<AgentStop, AgentError> {
        loop {
            self.runner.deliver_news();
            match self.runner.state.next.clone() {
                AgentStep::Ask => self.ask(hooks).await?,
                AgentStep::Judge { .. } => self.runner.judge()?,
                AgentStep::Act => {
                    if let Some(need) = self.runner.act(hooks).await? {
                        return Ok(AgentStop::Needs(need));
                    }
                }
                AgentStep::Return(answer) => return Ok(AgentStop::Answered(answer)),
            }
        }
    }

    /// Meets a need with the result of its tool call.
    pub fn give_result(&mut self, outcome: Result<String, String>) {
        self.runner.answer_with(outcome);
    }

    /// Meets [`ToolNeed::Copy`], with the workspace and shell of `copy`.
    pub fn move_to(&mut self, copy: Tools) {
        self.runner.move_to(copy);
    }

    /// Gets one reply, compacting the conversation if it is too long.
    async fn ask(&mut self, hooks: &dyn AgentHooks) -> Result<(), AgentError> {
        let room =
            self.runner.state.overflowed_at.map_or(COMPACT_ABOVE_TOKENS, |tokens| tokens / 4 * 3);
        let mut estimate = self.request().estimated_tokens();
        if estimate > room && self.compact(LastTurn::Keep) {
            estimate = self.request().estimated_tokens();
        }
        let conversation = &mut self.runner.state.conversation;
        if let Some(warning) = hooks.near_limit(estimate).and_then(|it| it.warning(conversation)) {
            conversation.push(warning);
            estimate = self.request().estimated_tokens();
        }
        let (mut overflows, mut retries) = (0, self.model.retries());
        loop {
            hooks.before_call(estimate).await?;
            let reply = self.model.complete(&self.request()).await;
            let kept = self.runner.state.recorded;
            let exchange = self.record(reply, estimate);
            hooks.on_progress(AgentProgress::with_exchange(kept, &self.runner.state));
            hooks.after_call(&exchange).await?;
            let Err(error) = exchange.reply else { return Ok(()) };
            // The client does not repeat a call that may have spent tokens. It is now charged.
            if let ModelError::Outage { spent: true, retry_after, .. } = error
                && retries.wait(retry_after).await
            {
                continue;
            }
            if !matches!(error, ModelError::Overflow(_)) {
                return Err(error.into());
            }
            overflows += 1;
            self.runner.state.overflowed_at =
                Some(estimate.min(self.runner.state.overflowed_at.unwrap_or(estimate)));
            if overflows > MAX_OVERFLOWS || !self.compact(LastTurn::Shorten) {
                return Err(error.into());
            }
            estimate = self.request().estimated_tokens();
        }
    }

    fn request(&self) -> CompletionRequest<'_> {
        let (tools, conversation) =
            (self.runner.tools.definitions(), &self.runner.state.conversation);
        CompletionRequest { system: &self.system, tools, conversation }
    }

    /// Stores the reply before a hook can halt the run, so that a paid reply is never lost.
    fn record(&mut self, reply: Result<Reply, ModelError>, estimate: u64) -> Exchange {
        let state = &self.runner.state;
        let system = (state.recorded == 0).then(|| self.system.clone());
        let tools = state.tools.clone().filter(|_| system.is_some());
        let added = state.conversation.messages().iter().skip(state.recorded).cloned().collect();
        self.runner.receive(&reply);
        self.runner.state.recorded = self.runner.state.conversation.messages().len();
        Exchange { tools, ..Exchange::new(&self.model, system, added, reply, estimate) }
    }

    /// Returns false if nothing is left to remove.
    fn compact(&mut self, latest: LastTurn) -> bool {
        let Some(shorter) = compact::halve(&self.runner.state.conversation, latest) else {
            return false;
        };
        (self.runner.state.conversation, self.runner.state.recorded) = (shorter, 0);
        true
    }
}
