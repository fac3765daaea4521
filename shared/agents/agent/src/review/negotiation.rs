//! What the reviewing model has blocked, and how the agent answered.

use std::hash::{DefaultHasher, Hash, Hasher};

use hedgerow_action_rules::Action;
use hedgerow_formats::shorten;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ActionVerdict, DecidedBy};

const MAX_ANSWERS: u32 = 2;
const MAX_REMEMBERED_BLOCKS: usize = 32;
/// The limit on each earlier action and answer that is quoted to the reviewer.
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
    #[serde(rename = "vetting")]
    verdict: ActionVerdict,
    stage: BlockStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BlockStage {
    /// The agent has not read the feedback yet, so its calls are not answers to this block.
    Unheard,
    /// The agent has read the feedback and may answer.
    Open,
    /// The agent did something else. If it sends the same action again, the negotiation resumes.
    Dropped,
    /// The agent has used all its answers.
    Settled,
}

impl Negotiation {
    /// Call this when the agent has been given the feedback on its last turn.
    pub fn feedback_delivered(&mut self) {
        self.advance(BlockStage::Unheard, BlockStage::Open);
    }

    /// The final verdict on this action, if the agent has used all its answers.
    pub(super) fn settled(&self, action: &Action) -> Option<ActionVerdict> {
        let same = fingerprint(action);
        let block = self.blocks.iter().rfind(|block| block.fingerprint == same)?;
        (block.stage == BlockStage::Settled)
            .then(|| ActionVerdict { answers_left: 0, ..block.verdict.clone() })
    }

    /// The history to show the reviewer, if this action answers a block.
    pub(super) fn exchange(&self, action: &Action, said: &str) -> Option<Value> {
        let describe = |BlockedAction { arguments, said, verdict, .. }: &BlockedAction| {
            json!({
                "tool": verdict.tool,
                "arguments": arguments,
                "agent_said": said,
                "your_objections": ([&verdict.warnings[..], &verdict.concerns].concat()),
                "your_recommendation": verdict.recommendation,
            })
        };
        let blocked: Vec<_> = self.answered_by(action).map(describe).collect();
        (!blocked.is_empty()).then(|| json!({"blocked": blocked, "answer": answer(action, said)}))
    }

    pub(super) fn record(&mut self, action: &Action, said: &str, verdict: &mut ActionVerdict) {
        if verdict.approved {
            // Reading files after a block does not count as an answer to it.
            if !matches!(action.tool.as_str(), "read_file" | "search" | "list_files") {
                self.advance(BlockStage::Open, BlockStage::Dropped);
            }
            return;
        }
        if verdict.decided_by == DecidedBy::Rules {
            return;
        }
        let left = self.answered_by(action).map(|block| block.verdict.answers_left).min();
        verdict.answers_left = left.map_or(MAX_ANSWERS, |left| left.saturating_sub(1));
        let stage =
            if verdict.answers_left == 0 { BlockStage::Settled } else { BlockStage::Unheard };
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
            verdict: verdict.clone(),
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
