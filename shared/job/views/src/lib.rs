//! Turns the event log into sentences and JSON, the same for the terminal and the dashboard.
//!
//! It only reads the store. It knows nothing of terminals, HTTP, the workers or the settings.

pub mod diff;
pub mod event_text;
pub mod evidence;
pub mod excerpt;
pub mod inbox;
pub mod lookup;
pub mod next_steps;
pub mod organisations;
pub mod origin;
pub mod paging;
pub mod repo_overview;
pub mod repos;
pub mod rounds;
pub mod stats;
pub mod task_at_version;
pub mod transcript;
pub mod view;

pub use evidence::{evidence_markdown, evidence_text};
