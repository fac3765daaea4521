//! The errors of reading settings.

use std::path::PathBuf;

use hedgerow_formats::DecodeError;

use crate::file::MAX_FILE_BYTES;

/// Why the settings cannot be used. No message contains a secret.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("can't read {what} at {}: {reason}; check the path and its permissions", path.display())]
    Unreadable { what: String, path: PathBuf, reason: std::io::Error },
    #[error("{file} is too large: the limit is {} KiB; check that it is the right file", MAX_FILE_BYTES / 1024)]
    TooLarge { file: String },
    #[error("{file} can't be read: {reason}")]
    Undecodable { file: String, reason: DecodeError },
    #[error("{file}, line {line}: this is not valid TOML: {message}")]
    Syntax { file: String, line: usize, message: String },
    #[error("{file}: unknown key `{key}`; the nearest known one is `{nearest}`")]
    UnknownKey { file: String, key: String, nearest: String },
    #[error("{file}: a repository can't set {what}; move it to the operator's file (--config)")]
    OperatorOnly { file: String, what: String },
    #[error("{file}: `{key}` {problem}")]
    Value { file: String, key: String, problem: String },
    /// An environment variable or a flag.
    #[error("{name} {problem}")]
    Variable { name: String, problem: String },
}

impl SettingsError {
    pub(crate) fn variable(name: &str, problem: impl Into<String>) -> Self {
        Self::Variable { name: name.to_owned(), problem: problem.into() }
    }
}
