//! Puts the log's facts into words and JSON, the same for the terminal and the dashboard.

pub mod advice;
pub mod diff;
pub mod excerpt;
pub mod lookup;
pub mod moment;
pub mod paging;
pub mod rounds;
pub mod stats;
pub mod story;
pub mod transcript;
pub mod view;
