//! Puts the log's facts into words and JSON, the same for the terminal and the dashboard.

pub mod advice;
pub mod paging;
pub mod story;
pub mod view;
