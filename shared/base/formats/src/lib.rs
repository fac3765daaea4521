//! Parsers and writers for the text that people and models exchange with hedgerow: task files,
//! verdicts, comments and configuration files. It also finds and redacts secrets in any text.
//!
//! This crate must not do I/O, or know about a task's lifecycle or any forge's API.

mod cited_lines;
mod closing_references;
mod decode;
mod editable_file;
mod escape;
mod host_pattern;
mod ini;
mod json;
mod lazy_json;
mod markdown;
mod paths;
mod placeholders;
mod priority;
mod redactor;
mod report_text;
mod schedule;
mod secret_patterns;
mod slash_command;
mod task_file;
mod task_reference;
mod text;
mod thinking;
mod verdict;
pub mod yaml;

pub use cited_lines::{CitedLine, cited_lines};
pub use closing_references::closing_references;
pub use decode::{DecodeError, decode};
pub use editable_file::EditableFile;
pub use escape::{
    close_fence, code_span, escape_for_commit, escape_for_forge, escape_line, escape_quick_actions,
    fenced, quoted,
};
pub use host_pattern::HostPattern;
pub use ini::{Ini, parse_ini};
pub use json::extract_json;
pub use lazy_json::LazyJson;
pub use markdown::strip_outer_fence;
pub use paths::{
    BACKLOG_DIR, DONE_DIR, LOCK_FILES, done_path, file_name, is_in_task_folder, is_task_path,
    task_name,
};
pub use placeholders::{Placeholders, placeholder_for, placeholders_in};
pub use priority::{Priority, UnknownPriority};
pub use redactor::{MIN_SECRET_CHARS, REDACTED, Redactor};
pub use report_text::{quoted_report, report_title, visible_markdown};
pub use schedule::{Schedule, ScheduleError};
pub use secret_patterns::{SecretKind, SecretMatch, is_stock_password};
pub use slash_command::{SlashCommand, mentions};
pub use task_file::{MAX_TASK_FILE_BYTES, TaskFile, TaskFileError};
pub use task_reference::{TaskPathError, find_task_path};
pub use text::{in_list, one_line, pattern, shorten, single_spaced, strip_control};
pub use thinking::strip_thinking;
pub use verdict::{Verdict, without_verdict};

#[cfg(test)]
mod tests;
