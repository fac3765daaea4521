//! Replays a recorded conversation through the current tools and rules, without calling a model.

use std::path::Path;

use async_trait::async_trait;
use hedgerow_formats::{Redactor, pattern};
use hedgerow_model::{Conversation, Message, Reply, StopReason, ToolResult};
use serde::{Deserialize, Serialize};

use crate::limit_warning::is_limit_warning;
use crate::review::FEEDBACK_OPENING;
use crate::turn_runner::{
    AgentSnapshot, BLOCKED_BY_MODEL, BLOCKED_BY_RULES, FEEDBACK_FIRST, TurnRunner, proposed,
};
use crate::{ActionVerdict, AgentHooks, Exchange, Halt, ToolNeed, Tools, Vetter};

const TIMING: &str = r"\b[0-9]+(m ?[0-9]+)?(\.[0-9]+)? ?([nµum]?s|secs?|seconds?)\b";

const NOW_ALLOWED: &str = "The rules would now allow this. A rerun does not run what was blocked.";

/// A recorded conversation, as input to [`rerun`].
#[derive(Clone, Copy)]
pub struct Recording<'a> {
    /// The agent's exchanges, without the action reviewer's.
    pub exchanges: &'a [Exchange],
    /// Whether the last reply's calls are known to have run. No exchange records their results.
    pub is_complete: bool,
}

/// Repeats what the original caller did to the workspace.
#[async_trait]
pub trait RerunHooks: Sync {
    async fn after_answer(&self) {}

    /// Makes the change of a [`ToolNeed::Dependency`] again.
    async fn change_dependency(&self, _call: crate::DependencyCall) {}

    /// Meets [`ToolNeed::Copy`].
    async fn copy(&self) -> Option<Tools> {
        None
    }
}

impl RerunHooks for () {}

/// What a rerun found. Exchanges are numbered from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RerunOutcome {
    /// The rerun stops here, because later replies were written for a different conversation.
    pub difference: Option<RerunDifference>,
    /// The actions in the whole recording that the rules block at the vetter's strictness.
    pub blocked: Vec<RecordedAction>,
    /// The actions in the whole recording that this strictness would send to a reviewing model.
    pub for_the_model: Vec<RecordedAction>,
}

/// The first message that differs from the recording. `None` means that side has no message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RerunDifference {
    pub exchange: usize,
    pub recorded: Option<Message>,
    pub now: Option<Message>,
}

/// An action from a recording, with the rules' verdict on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedAction {
    /// The exchange whose reply proposed the action.
    pub exchange: usize,
    pub vetting: ActionVerdict,
}

/// The tools really run, so their workspace must be a copy of the one that the recording began
/// with.
///
/// Set the vetter's `enable_action_review` if the recording had a reviewing model. That model's
/// blocks are then kept, and feedback messages are not compared, because they quote it. An
/// `evidence` call gets its recorded result.
pub async fn rerun(
    recording: Recording<'_>,
    tools: Tools,
    mut vetter: Vetter,
    caller: &dyn RerunHooks,
) -> RerunOutcome {
    let mut rerun = RerunOutcome::default();
    let tools = tools.limited_to(recording.exchanges.first().and_then(|it| it.tools.as_deref()));
    let is_vetted = !tools.is_read_only();
    for (at, exchange) in recording.exchanges.iter().enumerate().filter(|_| is_vetted) {
        let Ok(Reply { turn, stop: StopReason::Complete, .. }) = &exchange.reply else { continue };
        let is_action = |call: &&_| tools.parse(call).is_ok() && tools.need_of(call).is_none();
        for call in turn.calls.iter().filter(is_action) {
            match vetter.by_rules(Path::new(""), &proposed(call)) {
                (vetting, true) => {
                    rerun.for_the_model.push(RecordedAction { exchange: at, vetting })
                }
                (vetting, _) if vetting.approved => {}
                (vetting, _) => rerun.blocked.push(RecordedAction { exchange: at, vetting }),
            }
        }
    }
    let had_reviewer = std::mem::take(&mut vetter.review.enable_action_review);
    let runner =
        TurnRunner { tools, vetter: is_vetted.then_some(vetter), state: AgentSnapshot::default() };
    rerun.difference = first_difference(recording, runner, had_reviewer, caller).await;
    rerun
}

async fn first_difference(
    Recording { exchanges, is_complete }: Recording<'_>,
    mut runner: TurnRunner,
    had_reviewer: bool,
    caller: &dyn RerunHooks,
) -> Option<RerunDifference> {
    let redactor = runner.tools.redactor().clone();
    let mut sent = 0;
    for (at, exchange) in exchanges.iter().enumerate() {
        // The conversation starts here, or restarts after compaction, so there is nothing to
        // compare.
        if exchange.system.is_some() {
            runner.state.conversation = Conversation::rewritten(exchange.added.clone());
        } else {
            caller_messages(&exchange.added).for_each(|text| runner.push_user(text.clone()));
            let root = runner.tools.real_root();
            let is_compared = |message: &&Message| {
                !(is_limit_warning(message) || (had_reviewer && is_feedback(message)))
            };
            let mut recorded = exchange.added.iter().filter(is_compared);
            let mut now = runner.state.conversation.messages()[sent..].iter().filter(is_compared);
            loop {
                match (recorded.next(), now.next()) {
                    (None, None) => break,
                    (Some(recorded), Some(now)) if is_same(recorded, now, &root, &redactor) => {}
                    (recorded, now) => {
                        let (recorded, now) = (recorded.cloned(), now.cloned());
                        return Some(RerunDifference { exchange: at, recorded, now });
                    }
                }
            }
        }
        runner.receive(&exchange.reply);
        sent = runner.state.conversation.messages().len();
        let outcomes = match exchanges.get(at + 1) {
            Some(next) => &next.added[..],
            None if is_complete => &[],
            None => break,
        };
        if exchange.reply.is_ok() {
            run_calls(&mut runner, outcomes, had_reviewer, caller).await;
        }
        if runner.has_returned() {
            caller.after_answer().await;
        }
    }
    None
}

/// Runs the last reply's tool calls. If the agent would stop as stuck, the recording decides what
/// follows.
async fn run_calls(
    runner: &mut TurnRunner,
    recorded: &[Message],
    had_reviewer: bool,
    caller: &dyn RerunHooks,
) {
    if runner.judge().is_err() || runner.state.conversation.next_call().is_none() {
        return;
    }
    while let Some(call) = runner.state.conversation.next_call().cloned() {
        let result = recorded.iter().rev().find_map(|message| match message {
            Message::Result(result) if result.call_id == call.id => Some(result),
            _ => None,
        });
        let then = result.map(|result| result.text.as_str());
        match runner.tools.need_of(&call) {
            Some(ToolNeed::Evidence) => {
                runner.answer_with(Ok(then.unwrap_or_default().to_owned()));
                continue;
            }
            Some(ToolNeed::Copy) => {
                caller.copy().await.into_iter().for_each(|it| runner.move_to(it))
            }
            Some(ToolNeed::Dependency(_)) | None => {}
        }
        let allows = |vetter: &Vetter| vetter.by_rules(Path::new(""), &proposed(&call)).0.approved;
        let refusal = match then {
            Some(text @ (BLOCKED_BY_MODEL | FEEDBACK_FIRST)) if had_reviewer => text,
            Some(BLOCKED_BY_RULES) if runner.vetter.as_ref().is_some_and(allows) => NOW_ALLOWED,
            _ => match runner.answer(call, &NoModelHooks).await {
                // A registry's answers change with time, so the recorded result stands.
                Ok(Some(ToolNeed::Dependency(call))) => {
                    caller.change_dependency(call).await;
                    let text = then.unwrap_or_default().to_owned();
                    let has_failed = result.is_some_and(|result| result.failed);
                    runner.answer_with(if has_failed { Err(text) } else { Ok(text) });
                    continue;
                }
                Ok(_) => continue,
                Err(_) => return,
            },
        };
        let result = ToolResult { call_id: call.id, text: refusal.to_owned(), failed: true };
        runner.state.conversation.push(Message::Result(result));
    }
    let _ = runner.end_turn();
}

/// The user messages that came from the caller, and not from the agent loop.
fn caller_messages(added: &[Message]) -> impl Iterator<Item = &String> {
    added.iter().filter(|it| !is_feedback(it) && !is_limit_warning(it)).filter_map(|message| {
        match message {
            Message::User(text) if !crate::turn_runner::NUDGES.contains(&text.as_str()) => {
                Some(text)
            }
            _ => None,
        }
    })
}

fn is_feedback(message: &Message) -> bool {
    matches!(message, Message::User(text) if text.starts_with(FEEDBACK_OPENING))
}

fn is_same(recorded: &Message, now: &Message, root: &str, redactor: &Redactor) -> bool {
    let (Message::Result(recorded), Message::Result(now)) = (recorded, now) else {
        return recorded == now;
    };
    // Older recordings contain unmasked secrets, or redactions without a placeholder.
    let recorded_text = redactor.redact(&recorded.text).into_owned();
    let now_text = redactor.redact(&now.text).replace(root, "\0");
    let [recorded_text, now_text] =
        [&recorded_text, &now_text].map(|t| pattern!(TIMING).replace_all(t, "…"));
    recorded.failed == now.failed && is_same_but_for_root(&recorded_text, &now_text)
}

/// Compares two texts, where each zero byte of `now` stands for the recording's unknown root path.
fn is_same_but_for_root(recorded: &str, now: &str) -> bool {
    let Some(start) = now.find('\0') else { return recorded == now };
    let places = now.matches('\0').count();
    let length = (recorded.len() + places).saturating_sub(now.len()) / places;
    let root = recorded.get(start..start + length).filter(|root| root.starts_with('/'));
    root.is_some_and(|root| !root.contains('\n') && now.replace('\0', root) == recorded)
}

struct NoModelHooks;

#[async_trait]
impl AgentHooks for NoModelHooks {
    async fn before_call(&self, _: u64) -> Result<(), Halt> {
        Err(Halt)
    }

    async fn after_call(&self, _: &Exchange) -> Result<(), Halt> {
        Err(Halt)
    }
}
