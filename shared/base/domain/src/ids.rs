//! Identifiers. Each is its own type, so that they cannot be mixed up.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id! {
    /// A repository's address, in its canonical form.
    RepoId
}
text_id! {
    /// A task's id: a UUID derived from its repository and its name.
    TaskId
}
text_id! {
    /// The SHA-256 of a blob: content that is too large for an event, and is stored separately.
    BlobId
}

impl TaskId {
    /// Derived from the name, so that two workers who find the same task write to one stream.
    pub fn of(repo: &RepoId, name: &str) -> Self {
        let key = format!("{repo}\n{name}");
        Self(Uuid::new_v5(&Uuid::NAMESPACE_URL, key.as_bytes()).to_string())
    }
}

/// A git commit's full hash. It is always 40 hex digits, so it is safe as an argument of git.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CommitId(String);

/// The text is not a [`CommitId`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a commit hash: give all 40 hex digits")]
pub struct InvalidCommitId(String);

impl CommitId {
    /// A made-up commit, for histories that have no repository, as in benchmarks and tests.
    pub fn synthetic(label: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(&Sha256::digest(label)[..20]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

impl TryFrom<String> for CommitId {
    type Error = InvalidCommitId;

    fn try_from(text: String) -> Result<Self, InvalidCommitId> {
        match text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            true => Ok(Self(text.to_ascii_lowercase())),
            false => Err(InvalidCommitId(text)),
        }
    }
}

impl FromStr for CommitId {
    type Err = InvalidCommitId;

    fn from_str(text: &str) -> Result<Self, InvalidCommitId> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl BlobId {
    pub fn of(content: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(content)))
    }
}

/// The name of one sequence of events in the log, such as `task:ID` or `repo:ADDRESS`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Stream {
    Task(TaskId),
    Repo(RepoId),
    Audit(RepoId),
    Organisation(RepoId),
    Day(Date),
    Fleet,
    /// Pauses one imported task, repository or organisation until a person releases it.
    Import(Box<Stream>),
}

impl Stream {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Task(_) => "task",
            Self::Repo(_) => "repo",
            Self::Audit(_) => "audit",
            Self::Organisation(_) => "org",
            Self::Day(_) => "day",
            Self::Fleet => "fleet",
            Self::Import(_) => "import",
        }
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(id) => write!(f, "task:{id}"),
            Self::Repo(id) | Self::Audit(id) | Self::Organisation(id) => {
                write!(f, "{}:{id}", self.kind())
            }
            Self::Day(date) => write!(f, "day:{date}"),
            Self::Fleet => f.write_str("fleet"),
            Self::Import(held) => write!(f, "import:{held}"),
        }
    }
}

impl From<Stream> for String {
    fn from(stream: Stream) -> Self {
        stream.to_string()
    }
}

/// The error for text that is not the name of a [`Stream`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` does not name a stream")]
pub struct UnknownStream(String);

impl TryFrom<String> for Stream {
    type Error = UnknownStream;

    fn try_from(text: String) -> Result<Self, UnknownStream> {
        match text.split_once(':') {
            Some(("task", id)) => Ok(Self::Task(TaskId::new(id))),
            Some(("repo", id)) => Ok(Self::Repo(RepoId::new(id))),
            Some(("audit", id)) => Ok(Self::Audit(RepoId::new(id))),
            Some(("org", id)) => Ok(Self::Organisation(RepoId::new(id))),
            Some(("day", date)) => date.parse().map(Self::Day).map_err(|_| UnknownStream(text)),
            Some(("import", held))
                if matches!(held.split_once(':'), Some(("task" | "repo" | "org", _))) =>
            {
                Ok(Self::Import(Box::new(held.to_owned().try_into()?)))
            }
            None if text == "fleet" => Ok(Self::Fleet),
            _ => Err(UnknownStream(text)),
        }
    }
}
