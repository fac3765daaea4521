//! Commands that read, check and move the history in the event log.

pub mod blobs;
pub mod log;
pub mod maintenance;
mod recordings;
pub mod replay;
pub mod rerun;
pub mod transfer;
