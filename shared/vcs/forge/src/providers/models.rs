//! The parts of API responses that hedgerow reads. GitHub and Gitea share these shapes, and
//! GitLab's are converted to them.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::PullRequestState;

/// A forge writes `null` for an empty text or list, and for a deleted account.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct ApiUser {
    pub login: String,
    pub(super) id: i64,
    #[serde(default, rename = "type")]
    pub(super) kind: String,
}

impl ApiUser {
    pub fn person(login: &str) -> Self {
        Self { login: login.to_owned(), id: 1, kind: "User".to_owned() }
    }

    pub fn is(&self, login: &str) -> bool {
        self.login.eq_ignore_ascii_case(login)
    }

    pub fn is_app(&self) -> bool {
        self.kind == "Bot"
    }

    /// Not a bot or a deleted account. Gitea gives those negative ids.
    pub fn is_person(&self) -> bool {
        self.id > 0 && self.kind != "Bot"
    }
}

#[derive(Deserialize)]
pub(crate) struct ApiPull {
    pub number: u64,
    /// Only GitHub has it.
    #[serde(default)]
    pub node_id: String,
    pub html_url: String,
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(default)]
    pub draft: bool,
    #[serde(deserialize_with = "or_default")]
    pub user: ApiUser,
    #[serde(deserialize_with = "or_default")]
    pub labels: Vec<ApiLabel>,
    pub head: ApiBranchRef,
    pub base: ApiBranchRef,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub(super) state: String,
    pub(super) merged_at: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct ApiBranchRef {
    #[serde(rename = "ref")]
    pub(super) reference: String,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) label: String,
    #[serde(default, deserialize_with = "or_default")]
    pub sha: String,
    pub(super) repo: Option<ApiRepoId>,
}

#[derive(Deserialize, PartialEq)]
pub(super) struct ApiRepoId {
    pub(super) id: i64,
}

impl ApiBranchRef {
    /// Once the branch is deleted, Gitea keeps its name only as the label.
    pub fn branch(&self) -> &str {
        if self.reference.starts_with("refs/pull/") { &self.label } else { &self.reference }
    }
}

impl ApiPull {
    pub fn is_from_a_fork(&self) -> bool {
        self.head.repo.is_none() || self.head.repo != self.base.repo
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn state(&self) -> PullRequestState {
        match self.merged_at {
            Some(_) => PullRequestState::Merged,
            None if self.is_open() => PullRequestState::Open,
            None => PullRequestState::Closed {
                reason: format!("Pull request {} was closed without being merged.", self.number),
            },
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct ApiLabel {
    pub id: u64,
    pub name: String,
}

impl ApiLabel {
    pub fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.trim().to_lowercase()
    }
}

#[derive(Deserialize)]
pub(crate) struct ApiComment {
    pub id: u64,
    #[serde(deserialize_with = "or_default")]
    pub user: ApiUser,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub html_url: String,
    pub created_at: Timestamp,
    pub updated_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub(crate) struct ApiReview {
    pub id: u64,
    #[serde(deserialize_with = "or_default")]
    pub user: ApiUser,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    /// On Gitea, this is when the review was begun.
    pub submitted_at: Option<Timestamp>,
    /// Only Gitea has these two.
    pub updated_at: Option<Timestamp>,
    #[serde(default)]
    pub comments_count: u32,
    pub(super) state: String,
    #[serde(default)]
    pub(super) dismissed: bool,
}

impl ApiReview {
    pub fn is_active(&self) -> bool {
        !self.dismissed && self.state != "DISMISSED" && !self.is_pending()
    }

    pub fn is_pending(&self) -> bool {
        self.state == "PENDING"
    }

    pub fn approves(&self) -> bool {
        self.state == "APPROVED"
    }

    pub fn requests_changes(&self) -> bool {
        matches!(self.state.as_str(), "CHANGES_REQUESTED" | "REQUEST_CHANGES")
    }
}

#[derive(Deserialize)]
pub(crate) struct ApiPermission {
    permission: String,
}

impl ApiPermission {
    pub fn can_write(&self) -> bool {
        allows_writing(&self.permission)
    }
}

pub(crate) fn allows_writing(level: &str) -> bool {
    matches!(level, "write" | "admin" | "owner")
}

#[derive(Deserialize)]
pub(crate) struct CombinedStatus {
    #[serde(deserialize_with = "or_default")]
    pub statuses: Vec<CommitStatus>,
}

#[derive(Deserialize)]
pub(crate) struct CommitStatus {
    pub context: String,
    #[serde(alias = "status")]
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub updated_at: Option<Timestamp>,
}
