//! The logic of `hedgerow trial`: which past bug fixes to try, what the gardener is told about
//! each, what may be spent, and whether an attempt solved the bug. It must not run a worker, call a
//! model or print: the command does that.
//!
//! Start reading at `picking.rs`, and then `attempt.rs`.

mod attempt;
mod bug_report;
mod fix_tests;
mod messages;
mod picking;
mod spending;

pub use attempt::{AttemptOutcome, FixAttempt, TrialTotals};
pub use fix_tests::TestScore;
pub use picking::{FixPicker, PastFix, PickedFixes, UnusableCommit};
pub use spending::SpendingCap;
