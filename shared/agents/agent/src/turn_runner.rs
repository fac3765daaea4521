//! Handles a model's reply: reviews and runs its tool calls, and adds their results.

use hedgerow_formats::strip_thinking;
use hedgerow_model::{Conversation, Message, ModelError, Reply, StopReason, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};

use crate::loop_detector::{LoopDetector, LoopStatus};
use crate::review::Negotiation;
use crate::tools::{EVIDENCE, ToolInput, ToolNeed, Tools, has_guidance};
use crate::{ActionReview, ActionVerdict, AgentAnswer, AgentError, AgentHooks, DecidedBy, Vetter};

/// How many empty, cut-off or refused replies in a row stop the run.
const MAX_USELESS_REPLIES: u32 = 3;

const NOT_RUN: &str = "Not run: your reply was cut off.";
const WAS_CUT_OFF: &str =
    "Your reply was cut off by the token limit. Go on in smaller pieces: several small edits.";
const WAS_EMPTY: &str = "No reply arrived. Go on with a tool call, or call finish.";
const WAS_DECLINED: &str = "That reply was a refusal, so the work was stopped for a person to see.";
const IS_REPEATING: &str =
    "You are repeating the same calls with the same outcome. Try something else, or finish.";
const FINISH_ALONE: &str =
    "Not finished: call finish last, in a turn where nothing failed. Read the results first.";
const ASK_ALONE: &str =
    "Not asked: call ask last, in a turn where nothing failed. Read the results first.";
const NO_QUESTION: &str = "Not asked: the question is empty.";
const EVIDENCE_FIRST: &str = "Not finished: read the evidence first.";
const GUIDANCE_FIRST: &str = "Not finished: read the folder's guidance first.";
pub(crate) const BLOCKED_BY_RULES: &str = "Not run: blocked by a rule. See the review feedback.";
pub(crate) const BLOCKED_BY_MODEL: &str = "Not run: blocked in review. See the review feedback.";
pub(crate) const FEEDBACK_FIRST: &str = "Not finished: read the review feedback first.";
/// The user messages that the agent loop writes itself, apart from review feedback.
pub(crate) const NUDGES: [&str; 4] = [WAS_CUT_OFF, WAS_EMPTY, WAS_DECLINED, IS_REPEATING];

/// The state needed to resume an agent. It is valid after any error, and after a dropped run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AgentSnapshot {
    pub(crate) conversation: Conversation,
    pub(crate) next: AgentStep,
    /// How many messages have been passed to the hooks.
    pub(crate) recorded: usize,
    /// The estimated tokens of the smallest prompt that has overflowed the context.
    pub(crate) overflowed_at: Option<u64>,
    pub(crate) useless_replies: u32,
    #[serde(rename = "watch")]
    pub(crate) loop_detector: LoopDetector,
    /// Review feedback on this turn's calls. It is sent once they all have their results.
    #[serde(default)]
    pub(crate) feedback: Vec<String>,
    #[serde(default)]
    pub(crate) negotiation: Negotiation,
    /// The caller's messages that wait for the end of the turn. The model must respond to `news`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) news: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) remarks: Vec<String>,
    /// The names of the tools that the conversation began with.
    #[serde(default)]
    pub(crate) tools: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AgentStep {
    #[default]
    Ask,
    Judge {
        stop: StopReason,
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refusal: Option<String>,
    },
    Act,
    Return(AgentAnswer),
}

pub(crate) struct TurnRunner {
    pub tools: Tools,
    /// `None` only for an agent that can neither write nor run a command.
    pub vetter: Option<Vetter>,
    pub state: AgentSnapshot,
}

impl TurnRunner {
    pub fn push_user(&mut self, text: String) {
        self.give_feedback();
        self.state.conversation.push(Message::User(text));
        self.state.next = AgentStep::Ask;
        self.state.useless_replies = 0;
        self.state.loop_detector = LoopDetector::default();
    }

    /// Adds the caller's waiting messages, if the turn is over.
    pub fn deliver_news(&mut self) {
        let state = &mut self.state;
        let is_due = match state.next {
            AgentStep::Ask => true,
            AgentStep::Return(_) => !state.news.is_empty(),
            AgentStep::Judge { .. } | AgentStep::Act => false,
        };
        if is_due {
            let waiting = Vec::from_iter(state.remarks.drain(..).chain(state.news.drain(..)));
            waiting.into_iter().for_each(|text| self.push_user(text));
        }
    }

    pub fn receive(&mut self, reply: &Result<Reply, ModelError>) {
        if let Ok(Reply { turn, stop, refusal, .. }) = reply {
            self.state.conversation.push(Message::Assistant(turn.clone()));
            let (text, refusal) = (strip_thinking(&turn.text), refusal.clone());
            self.state.next = AgentStep::Judge { stop: *stop, text, refusal };
        }
    }

    pub fn has_returned(&self) -> bool {
        matches!(self.state.next, AgentStep::Return(_))
    }

    /// Chooses the next step after a reply: run its calls, return, or ask again.
    pub fn judge(&mut self) -> Result<(), AgentError> {
        let state = &mut self.state;
        let AgentStep::Judge { stop, text, refusal } = state.next.clone() else { return Ok(()) };
        let cut_off = stop != StopReason::Complete;
        if cut_off {
            state.conversation.decline_calls(NOT_RUN);
        }
        if let Some(reason) = refusal {
            // If a person retries, the conversation must not end with the model's turn.
            state.conversation.push(Message::User(WAS_DECLINED.into()));
            state.next = AgentStep::Ask;
            return Err(AgentError::Stuck(reason));
        }
        if state.conversation.next_call().is_some() {
            (state.next, state.useless_replies) = (AgentStep::Act, 0);
            return Ok(());
        }
        if self.tools.is_read_only() || (!cut_off && !text.is_empty()) {
            state.next = AgentStep::Return(AgentAnswer { cut_off, ..AgentAnswer::new(text) });
            return Ok(());
        }
        let (nudge, fault) = match stop {
            StopReason::Complete => (WAS_EMPTY, "empty, only thinking, or a garbled tool call"),
            StopReason::CutOff => (WAS_CUT_OFF, "cut off by the token limit"),
            StopReason::Refused => (WAS_EMPTY, "stopped by the provider's filter"),
        };
        state.conversation.push(Message::User(nudge.into()));
        state.next = AgentStep::Ask;
        state.useless_replies += 1;
        if state.useless_replies >= MAX_USELESS_REPLIES {
            return Err(AgentError::Stuck(format!(
                "The model gave no usable reply {} times in a row; the last was {fault}.",
                state.useless_replies
            )));
        }
        Ok(())
    }

    /// Runs the calls of the last turn, in order. It stops at one that needs the caller.
    pub async fn act(&mut self, hooks: &dyn AgentHooks) -> Result<Option<ToolNeed>, AgentError> {
        while let Some(call) = self.state.conversation.next_call().cloned() {
            if let Some(need) = self.tools.need_of(&call) {
                return Ok(Some(need));
            }
            if let Some(need) = self.answer(call, hooks).await? {
                return Ok(Some(need));
            }
        }
        self.end_turn().map(|()| None)
    }

    /// Gives the caller's result to the call at which [`Self::act`] stopped.
    pub fn answer_with(&mut self, outcome: Result<String, String>) {
        if let Some(call) = self.state.conversation.next_call().cloned() {
            let outcome = outcome.map(|text| self.tools.mask(text));
            self.give_result(call, outcome, None);
        }
    }

    /// From now on, the calls run in `copy`, under the rules alone.
    pub fn move_to(&mut self, copy: Tools) {
        self.tools.move_to(copy);
        self.vetter = self.tools.rules().map(|rules| Vetter::new(rules, ActionReview::default()));
    }

    /// Reviews and runs one call. If the review fails, the call gets no result and is reviewed
    /// again on the next run. A call that the caller must run is returned once it is approved.
    pub async fn answer(
        &mut self,
        call: ToolCall,
        hooks: &dyn AgentHooks,
    ) -> Result<Option<ToolNeed>, AgentError> {
        let action = match self.tools.parse(&call) {
            Ok(action) => action,
            Err(fault) => {
                self.give_result(call, Err(fault), None);
                return Ok(None);
            }
        };
        let proposed = proposed(&call);
        let mut verdict = None;
        if let Some(vetter) = &self.vetter {
            let said = strip_thinking(last_text(&self.state.conversation));
            let negotiation = &mut self.state.negotiation;
            let decision = vetter.negotiate(&proposed, &said, negotiation, hooks).await?;
            if !decision.approved {
                let refusal = match decision.decided_by {
                    DecidedBy::Rules => BLOCKED_BY_RULES,
                    DecidedBy::Model => BLOCKED_BY_MODEL,
                };
                // Store the result before a hook can halt, so that no block is counted twice.
                self.give_result(call, Err(refusal.into()), Some(&decision));
                hooks.after_review(&decision).await?;
                return Ok(None);
            }
            hooks.after_review(&decision).await?;
            verdict = Some(decision);
        }
        hooks.before_tool(&proposed.describe());
        if let ToolInput::Dependency(call) = action {
            self.state.feedback.extend(verdict.as_ref().and_then(ActionVerdict::feedback));
            return Ok(Some(ToolNeed::Dependency(call)));
        }
        let guidance = self.tools.new_guidance(&call, &self.state.conversation).await;
        let outcome = self.carry_out(action).await;
        let outcome = outcome.map(|text| text + &guidance).map_err(|text| text + &guidance);
        self.give_result(call, outcome, verdict.as_ref());
        Ok(None)
    }

    pub fn end_turn(&mut self) -> Result<(), AgentError> {
        self.give_feedback();
        if self.has_returned() {
            return Ok(());
        }
        self.state.next = AgentStep::Ask;
        let (calls, results) = last_turn(&self.state.conversation);
        match self.state.loop_detector.observe(calls, &results) {
            LoopStatus::Moving => {}
            LoopStatus::Repeating => {
                self.state.conversation.push(Message::User(IS_REPEATING.into()))
            }
            LoopStatus::Stuck(reason) => return Err(AgentError::Stuck(reason)),
        }
        Ok(())
    }

    async fn carry_out(&mut self, action: ToolInput) -> Result<String, String> {
        if let Some(answer) = action.answer() {
            // A summary written before the model saw a failure would claim work that was not done.
            let (calls, results) = last_turn(&self.state.conversation);
            if results.len() + 1 < calls.len() || results.iter().any(|result| result.failed) {
                return Err(if answer.is_question { ASK_ALONE } else { FINISH_ALONE }.into());
            }
            if calls.iter().any(|call| call.name == EVIDENCE) {
                return Err(EVIDENCE_FIRST.into());
            }
            if results.iter().copied().any(has_guidance) {
                return Err(GUIDANCE_FIRST.into());
            }
            if !self.state.feedback.is_empty() {
                return Err(FEEDBACK_FIRST.into());
            }
            let answer = answer.cleaned(strip_thinking);
            if answer.is_question && answer.text.trim().is_empty() {
                return Err(NO_QUESTION.into());
            }
            self.state.next = AgentStep::Return(answer);
        }
        self.tools.perform(action).await
    }

    fn give_result(
        &mut self,
        call: ToolCall,
        outcome: Result<String, String>,
        verdict: Option<&ActionVerdict>,
    ) {
        let failed = outcome.is_err();
        let (Ok(text) | Err(text)) = outcome;
        let result = ToolResult { call_id: call.id, text, failed };
        self.state.conversation.push(Message::Result(result));
        self.state.feedback.extend(verdict.and_then(ActionVerdict::feedback));
    }

    fn give_feedback(&mut self) {
        for feedback in self.state.feedback.drain(..) {
            self.state.conversation.push(Message::User(feedback));
        }
        self.state.negotiation.feedback_delivered();
    }
}

pub(crate) fn proposed(call: &ToolCall) -> hedgerow_action_rules::Action {
    let arguments = call.parsed_arguments().unwrap_or_default().into();
    hedgerow_action_rules::Action { tool: call.name.clone(), arguments }
}

fn last_text(conversation: &Conversation) -> &str {
    let mut messages = conversation.messages().iter().rev();
    let text = messages.find_map(|message| match message {
        Message::Assistant(turn) => Some(turn.text.as_str()),
        _ => None,
    });
    text.unwrap_or_default()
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
