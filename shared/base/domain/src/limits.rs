//! The limits that end every loop in a task's lifecycle.

use serde::{Deserialize, Serialize};

/// The limits that apply to a task. They are recorded in events, so that new settings cannot change
/// how a history replays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Limits {
    /// Pull requests that the repository may have open at once.
    pub open_prs: u32,
    /// Revisions after a failed review.
    pub retries: u32,
    /// Fixes of failing checks, per step or revision.
    pub debug_attempts: u32,
    /// Model calls, per step, revision or review.
    pub turns: u32,
    /// Repairs of failing CI.
    pub ci_repairs: u32,
    /// Repairs of conflicts with the default branch.
    pub conflict_repairs: u32,
    /// Revisions that people ask for.
    pub change_requests: u32,
    /// The task's budget in tokens.
    pub tokens: u64,
    /// The task's budget in millionths of a dollar, if it has one.
    pub micro_usd: Option<u64>,
    /// The number of blocked actions in a row that escalates the task.
    pub blocks_in_a_row: u32,
    /// The number of blocked actions in one step that escalates the task.
    pub blocks: u32,
    /// The number of unclear verdicts in a row that escalates the task.
    pub unclear_verdicts: u32,
    /// The number of timeouts in a row that escalates the task.
    pub timeouts: u32,
    /// The number of crashes in a row that escalates the task.
    pub crashes: u32,
}

/// These stand in until a stream records its limits, so changing them would change old replays.
/// The defaults that users get are in the settings.
impl Default for Limits {
    fn default() -> Self {
        Self {
            open_prs: 5,
            retries: 3,
            debug_attempts: 3,
            turns: 50,
            ci_repairs: 2,
            conflict_repairs: 2,
            change_requests: 5,
            tokens: 2_000_000,
            micro_usd: None,
            blocks_in_a_row: 3,
            blocks: 10,
            unclear_verdicts: 3,
            timeouts: 3,
            crashes: 5,
        }
    }
}
