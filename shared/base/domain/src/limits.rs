//! The bound on every loop. They are recorded in events, so new settings cannot alter a replay.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Limits {
    pub open_prs: u32,
    /// Revisions after a failed review.
    pub retries: u32,
    /// Fixes of failing checks, per step or revision.
    pub debug_attempts: u32,
    /// Model calls, per step, revision or review.
    pub turns: u32,
    pub ci_repairs: u32,
    pub conflict_repairs: u32,
    pub change_requests: u32,
    pub tokens: u64,
    pub micro_usd: Option<u64>,
    /// The blocked action that escalates: counted in a row, and over a step.
    pub blocks_in_a_row: u32,
    pub blocks: u32,
    /// The unclear verdict, the timeout and the crash, counted in a row, that escalates.
    pub unclear_verdicts: u32,
    pub timeouts: u32,
    pub crashes: u32,
}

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
