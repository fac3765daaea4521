//! The starting point of a recorded conversation with the built-in agent.

use serde::{Deserialize, Serialize};

use crate::{BlobId, CommitId};

/// What a rerun needs besides the turns themselves. It is recorded with a conversation's first
/// turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConversationStart {
    pub speaker: AgentRole,
    /// The commit of the default branch from which the settings were read.
    pub tip: CommitId,
    /// The workspace was this commit of the default branch, with the patch applied.
    pub base: CommitId,
    pub patch: Option<BlobId>,
    /// Whether a model reviewed actions, beside the rules.
    pub action_review: bool,
    pub strictness: String,
}

/// What the agent was doing in a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentRole {
    Planner,
    Gardener,
    Reviewer,
}

impl std::fmt::Display for AgentRole {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
