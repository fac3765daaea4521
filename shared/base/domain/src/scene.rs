//! Where a conversation with the built-in agent began.

use serde::{Deserialize, Serialize};

use crate::{BlobId, CommitId};

/// Recorded with a conversation's first turn: all that a rerun needs beside the turns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConversationStart {
    pub speaker: AgentRole,
    /// The default branch's head, whose settings held.
    pub tip: CommitId,
    /// The workspace was this commit of the default branch, with the patch applied.
    pub base: CommitId,
    pub patch: Option<BlobId>,
    /// Whether a model reviewed actions, beside the rules.
    pub action_review: bool,
    pub strictness: String,
}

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
