//! The loop: ask the model, carry out its calls, and again.

use hedgerow_formats::strip_thinking;
use hedgerow_model::{
    Conversation, Message, Model, ModelError, Reply, Request, Stop, ToolCall, ToolResult,
};
use serde::{Deserialize, Serialize};

use crate::compact::{self, Latest};
use crate::stuck::{Progress, Watch};
use crate::tools::{Action, Tools};
use crate::{Exchange, Halt, Supervisor};

/// Replies in a row that are empty, cut off or refused.
const MAX_USELESS_REPLIES: u32 = 3;
/// Compactions in a row that the provider may find too little.
const MAX_OVERFLOWS: u32 = 4;
/// Where compaction starts, until an overflow shows that the model holds less.
const COMPACT_ABOVE_TOKENS: u64 = 120_000;

const NOT_RUN: &str = "Not run: your reply was cut off.";
const WAS_CUT_OFF: &str =
    "Your reply was cut off by the token limit. Go on in smaller pieces: several small edits.";
const WAS_EMPTY: &str = "No reply arrived. Go on with a tool call, or call finish.";
const IS_REPEATING: &str =
    "You are repeating the same calls with the same outcome. Try something else, or finish.";
const FINISH_ALONE: &str =
    "Not finished: call finish last, in a turn where nothing failed. Read the results first.";

pub struct Agent {
    model: Model,
    system: String,
    tools: Tools,
    state: Snapshot,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finished {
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

/// All that an agent needs to go on. It is valid after any error, and after a dropped run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    conversation: Conversation,
    next: Next,
    /// How many messages the supervisor has been given.
    recorded: usize,
    /// The smallest prompt that has overflowed.
    overflowed_at: Option<u64>,
    useless_replies: u32,
    watch: Watch,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Next {
    #[default]
    Ask,
    Judge {
        stop: Stop,
        text: String,
    },
    Act,
    Return(Finished),
}

impl Agent {
    pub fn new(model: Model, system_prompt: impl Into<String>, tools: Tools) -> Self {
        Self::resume(model, system_prompt, tools, Snapshot::default())
    }

    /// The prompt and tools must be those the snapshot was taken with: providers bind the
    /// model's thinking to them.
    pub fn resume(
        model: Model,
        system_prompt: impl Into<String>,
        tools: Tools,
        snapshot: Snapshot,
    ) -> Self {
        Self { model, system: system_prompt.into(), tools, state: snapshot }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.state.clone()
    }

    /// Adds a user message, for the next run to answer.
    pub fn say(&mut self, text: impl Into<String>) {
        self.state.conversation.push(Message::User(text.into()));
        self.state.next = Next::Ask;
        self.state.useless_replies = 0;
        self.state.watch = Watch::default();
    }

    /// Goes on until `finish`, or a reply with no call.
    pub async fn run(&mut self, supervisor: &dyn Supervisor) -> Result<Finished, AgentError> {
        loop {
            match self.state.next.clone() {
                Next::Ask => self.ask(supervisor).await?,
                Next::Judge { stop, text } => self.judge(stop, text)?,
                Next::Act => self.act(supervisor).await?,
                Next::Return(finished) => return Ok(finished),
            }
        }
    }

    /// Gets one reply, compacting the conversation if it is too long.
    async fn ask(&mut self, supervisor: &dyn Supervisor) -> Result<(), AgentError> {
        let room = self.state.overflowed_at.map_or(COMPACT_ABOVE_TOKENS, |tokens| tokens / 4 * 3);
        if self.request().estimated_tokens() > room {
            self.compact(Latest::Keep);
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
            self.state.overflowed_at =
                Some(estimate.min(self.state.overflowed_at.unwrap_or(estimate)));
            if overflows > MAX_OVERFLOWS || !self.compact(Latest::Shorten) {
                return Err(error.into());
            }
        }
    }

    /// Decides what a reply leads to.
    fn judge(&mut self, stop: Stop, text: String) -> Result<(), AgentError> {
        let state = &mut self.state;
        let cut_off = stop != Stop::Complete;
        if cut_off {
            state.conversation.decline_calls(NOT_RUN);
        }
        if state.conversation.next_call().is_some() {
            (state.next, state.useless_replies) = (Next::Act, 0);
            return Ok(());
        }
        if self.tools.is_read_only() || (!cut_off && !text.is_empty()) {
            state.next = Next::Return(Finished { text, cut_off });
            return Ok(());
        }
        let (nudge, fault) = match stop {
            Stop::Complete => (WAS_EMPTY, "empty, or only thinking"),
            Stop::CutOff => (WAS_CUT_OFF, "cut off by the token limit"),
            Stop::Refused => (WAS_EMPTY, "stopped by the provider's filter"),
        };
        state.conversation.push(Message::User(nudge.into()));
        state.next = Next::Ask;
        state.useless_replies += 1;
        if state.useless_replies >= MAX_USELESS_REPLIES {
            return Err(AgentError::Stuck(format!(
                "The model gave no usable reply {} times in a row; the last was {fault}.",
                state.useless_replies
            )));
        }
        Ok(())
    }

    /// Carries out the calls of the last turn, in order.
    async fn act(&mut self, supervisor: &dyn Supervisor) -> Result<(), AgentError> {
        while let Some(call) = self.state.conversation.next_call().cloned() {
            let outcome = self.carry_out(&call, supervisor).await;
            let failed = outcome.is_err();
            let (Ok(text) | Err(text)) = outcome;
            let result = ToolResult { call_id: call.id, text, failed };
            self.state.conversation.push(Message::Result(result));
        }
        if matches!(self.state.next, Next::Return(_)) {
            return Ok(());
        }
        self.state.next = Next::Ask;
        let (calls, results) = last_turn(&self.state.conversation);
        match self.state.watch.observe(calls, &results) {
            Progress::Moving => {}
            Progress::Repeating => self.state.conversation.push(Message::User(IS_REPEATING.into())),
            Progress::Stuck(reason) => return Err(AgentError::Stuck(reason)),
        }
        Ok(())
    }

    /// Every call passes through here, parsed but not yet run: the place to vet it.
    async fn carry_out(
        &mut self,
        call: &ToolCall,
        supervisor: &dyn Supervisor,
    ) -> Result<String, String> {
        let action = self.tools.parse(call)?;
        supervisor.acting(&action.describe());
        if let Action::Finish { summary } = &action {
            // A summary written before a failure was seen would claim work that was not done.
            let (calls, results) = last_turn(&self.state.conversation);
            if results.len() + 1 < calls.len() || results.iter().any(|result| result.failed) {
                return Err(FINISH_ALONE.into());
            }
            let text = strip_thinking(summary);
            self.state.next = Next::Return(Finished { text, cut_off: false });
        }
        self.tools.perform(action).await
    }

    fn request(&self) -> Request<'_> {
        let (tools, conversation) = (self.tools.definitions(), &self.state.conversation);
        Request { system: &self.system, tools, conversation }
    }

    /// Keeps the reply before the supervisor can halt, so that no paid turn is lost.
    fn record(&mut self, reply: Result<Reply, ModelError>, estimate: u64) -> Exchange {
        let state = &mut self.state;
        let system = (state.recorded == 0).then(|| self.system.clone());
        let added = state.conversation.messages().iter().skip(state.recorded).cloned().collect();
        let tokens = match &reply {
            Ok(Reply { turn, stop, usage }) => {
                state.conversation.push(Message::Assistant(turn.clone()));
                state.next = Next::Judge { stop: *stop, text: strip_thinking(&turn.text) };
                usage.total()
            }
            Err(ModelError::Outage { spent: true, .. }) => estimate,
            Err(_) => 0,
        };
        state.recorded = state.conversation.messages().len();
        Exchange { model: self.model.name().into(), system, added, reply, tokens }
    }

    /// False when there is nothing left to take out.
    fn compact(&mut self, latest: Latest) -> bool {
        let Some(shorter) = compact::halve(&self.state.conversation, latest) else { return false };
        (self.state.conversation, self.state.recorded) = (shorter, 0);
        true
    }
}

/// The last turn's calls, and their results so far.
fn last_turn(conversation: &Conversation) -> (&[ToolCall], Vec<&ToolResult>) {
    let mut results = Vec::new();
    for message in conversation.messages().iter().rev() {
        match message {
            Message::Result(result) => results.insert(0, result),
            Message::Assistant(turn) => return (&turn.calls, results),
            Message::User(_) => {}
        }
    }
    (&[], results)
}
