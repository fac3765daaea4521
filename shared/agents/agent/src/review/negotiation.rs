//! What the reviewing model has blocked, and how the agent answered.

use std::hash::{DefaultHasher, Hash, Hasher};

use hedgerow_action_rules::Action;
use hedgerow_formats::shorten;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ActionVerdict, DecidedBy};

const MAX_ANSWERS: u32 = 2;
const MAX_REMEMBERED_BLOCKS: usize = 32;
/// Of an earlier action, and of an answer.
const MAX_QUOTED_CHARS: usize = 2_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Negotiation {
    blocks: Vec<BlockedAction>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct BlockedAction {
    fingerprint: u64,
    arguments: String,
    said: String,
    vetting: ActionVerdict,
    stage: BlockStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BlockStage {
    /// The turn is not over, so no call can be an answer to it yet.
    Unheard,
    Open,
    /// The agent went another way. Sending the same action again takes it up where it was.
    Dropped,
    /// The answers are used up.
    Settled,
}

impl Negotiation {
    /// The agent has now been given the feedback on its last turn.
    pub fn feedback_delivered(&mut self) {
        self.advance(BlockStage::Unheard, BlockStage::Open);
    }

    /// The standing decision on an action that may not be argued again.
    pub(super) fn settled(&self, action: &Action) -> Option<ActionVerdict> {
        let same = fingerprint(action);
        let block = self.blocks.iter().rfind(|block| block.fingerprint == same)?;
        (block.stage == BlockStage::Settled)
            .then(|| ActionVerdict { answers_left: 0, ..block.vetting.clone() })
    }

    /// What the reviewer is shown, if this action answers a block.
    pub(super) fn exchange(&self, action: &Action, said: &str) -> Option<Value> {
        let describe = |BlockedAction { arguments, said, vetting, .. }: &BlockedAction| {
            json!({
                "tool": vetting.tool,
                "arguments": arguments,
                "agent_said": said,
                "your_objections": ([&vetting.warnings[..], &vetting.concerns].concat()),
                "your_recommendation": vetting.recommendation,
            })
        };
        let blocked: Vec<_> = self.answered_by(action).map(describe).collect();
        (!blocked.is_empty()).then(|| json!({"blocked": blocked, "answer": answer(action, said)}))
    }

    pub(super) fn record(&mut self, action: &Action, said: &str, vetting: &mut ActionVerdict) {
        if vetting.approved {
            // Looking around between a block and its answer is not the answer.
            if !matches!(action.tool.as_str(), "read_file" | "search" | "list_files") {
                self.advance(BlockStage::Open, BlockStage::Dropped);
            }
            return;
        }
        if vetting.decided_by == DecidedBy::Rules {
            return;
        }
        let left = self.answered_by(action).map(|block| block.vetting.answers_left).min();
        vetting.answers_left = left.map_or(MAX_ANSWERS, |left| left.saturating_sub(1));
        let stage =
            if vetting.answers_left == 0 { BlockStage::Settled } else { BlockStage::Unheard };
        if stage == BlockStage::Settled {
            self.advance(BlockStage::Open, BlockStage::Settled);
        }
        if self.blocks.len() == MAX_REMEMBERED_BLOCKS {
            self.blocks.remove(0);
        }
        self.blocks.push(BlockedAction {
            fingerprint: fingerprint(action),
            arguments: shorten(&without_reason(action).to_string(), MAX_QUOTED_CHARS),
            said: answer(action, said),
            vetting: vetting.clone(),
            stage,
        });
    }

    fn answered_by(&self, action: &Action) -> impl Iterator<Item = &BlockedAction> {
        let same = fingerprint(action);
        self.blocks.iter().filter(move |b| b.stage == BlockStage::Open || b.fingerprint == same)
    }

    fn advance(&mut self, from: BlockStage, to: BlockStage) {
        for block in self.blocks.iter_mut().filter(|block| block.stage == from) {
            block.stage = to;
        }
    }
}

/// The call's `reason`, and the text of the reply that made the call.
fn answer(action: &Action, said: &str) -> String {
    let reason = action.arguments["reason"].as_str().unwrap_or_default();
    shorten(format!("{reason}\n{said}").trim(), MAX_QUOTED_CHARS)
}

fn without_reason(action: &Action) -> Value {
    let mut arguments = action.arguments.clone();
    arguments.as_object_mut().map(|arguments| arguments.remove("reason"));
    arguments
}

fn fingerprint(action: &Action) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&action.tool, without_reason(action)).hash(&mut hasher);
    hasher.finish()
}
