//! The parts of GitLab's responses that several modules read.

use hedgerow_formats::pattern;
use jiff::Timestamp;
use serde::Deserialize;

use super::item_path;
use crate::ForgeItem;
use crate::http::RepoClient;
use crate::providers::models::{
    ApiBranchRef, ApiComment, ApiLabel, ApiPull, ApiRepoId, ApiUser, or_default,
};

#[derive(Clone, Default, Deserialize)]
pub(super) struct GitLabUser {
    pub id: i64,
    pub username: String,
}

impl GitLabUser {
    /// Only the name tells the account of an access token, or a service account, from a person's.
    pub fn is_bot(&self) -> bool {
        pattern!(r"^(?:(?:project|group)_[0-9]+_bot|service_account_)").is_match(&self.username)
    }
}

impl From<GitLabUser> for ApiUser {
    fn from(user: GitLabUser) -> Self {
        let kind = if user.is_bot() { "Bot" } else { "User" };
        Self { login: user.username, id: user.id, kind: kind.to_owned() }
    }
}

#[derive(Deserialize)]
pub(super) struct MergeRequest {
    pub iid: u64,
    web_url: String,
    title: String,
    #[serde(default, deserialize_with = "or_default")]
    description: String,
    #[serde(default)]
    draft: bool,
    #[serde(deserialize_with = "or_default")]
    author: GitLabUser,
    #[serde(default, deserialize_with = "or_default")]
    pub reviewers: Vec<GitLabUser>,
    labels: Vec<String>,
    source_branch: String,
    target_branch: String,
    /// `None` once the fork is deleted.
    source_project_id: Option<i64>,
    target_project_id: i64,
    #[serde(default, deserialize_with = "or_default")]
    pub sha: String,
    state: String,
    updated_at: Timestamp,
    closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>,
    /// Lists leave out these two, and a new merge request lacks them for a moment.
    pub diff_refs: Option<DiffRefs>,
    pub head_pipeline: Option<Pipeline>,
}

impl MergeRequest {
    /// One is `locked` while it is being merged.
    pub fn is_open(&self) -> bool {
        matches!(self.state.as_str(), "opened" | "locked")
    }
}

impl From<MergeRequest> for ApiPull {
    fn from(request: MergeRequest) -> Self {
        let state = if request.is_open() { "open" } else { "closed" };
        // An old or imported one has no time of merging.
        let merged_at =
            (request.state == "merged").then(|| request.merged_at.unwrap_or(request.updated_at));
        let branch = |reference, sha, project: Option<i64>| ApiBranchRef {
            reference,
            label: String::new(),
            sha,
            repo: project.map(|id| ApiRepoId { id }),
        };
        Self {
            number: request.iid,
            node_id: String::new(),
            html_url: request.web_url,
            title: request.title,
            body: request.description,
            draft: request.draft,
            user: request.author.into(),
            labels: labels_named(request.labels),
            head: branch(request.source_branch, request.sha, request.source_project_id),
            base: branch(request.target_branch, String::new(), Some(request.target_project_id)),
            updated_at: request.updated_at,
            closed_at: merged_at.or(request.closed_at),
            state: state.to_owned(),
            merged_at: merged_at.map(|at| at.to_string()),
        }
    }
}

/// GitLab identifies a label by its name.
pub(super) fn labels_named(names: Vec<String>) -> Vec<ApiLabel> {
    names.into_iter().map(|name| ApiLabel { id: 0, name }).collect()
}

/// The commits that one version of a merge request's diff is between.
#[derive(Clone, Deserialize)]
pub(super) struct DiffRefs {
    #[serde(default, deserialize_with = "or_default")]
    pub base_sha: String,
    #[serde(default, deserialize_with = "or_default")]
    pub start_sha: String,
    #[serde(default, deserialize_with = "or_default")]
    pub head_sha: String,
}

#[derive(Clone, Deserialize)]
pub(super) struct Pipeline {
    pub id: u64,
    pub project_id: u64,
    pub sha: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub status: String,
    /// What started it, such as `push`.
    #[serde(default, deserialize_with = "or_default")]
    pub source: String,
    pub web_url: String,
    pub updated_at: Option<Timestamp>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Note {
    pub id: u64,
    #[serde(deserialize_with = "or_default")]
    pub author: GitLabUser,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub created_at: Timestamp,
    updated_at: Option<Timestamp>,
    /// GitLab's own record of what the author did.
    pub system: bool,
    #[serde(default, deserialize_with = "or_default")]
    internal: bool,
    /// The older name of `internal`.
    #[serde(default, deserialize_with = "or_default")]
    confidential: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub resolved: bool,
    pub position: Option<NotePosition>,
    pub noteable_type: String,
    pub noteable_iid: Option<u64>,
}

impl Note {
    /// Whether a person wrote it for everyone. A model could repeat an internal note in public.
    pub fn is_said_openly(&self) -> bool {
        !(self.system || self.internal || self.confidential)
    }

    pub fn is_plain_comment(&self) -> bool {
        self.is_said_openly() && self.position.is_none()
    }

    pub fn to_comment(&self, api: &RepoClient, on: ForgeItem) -> ApiComment {
        ApiComment {
            id: self.id,
            user: self.author.clone().into(),
            body: self.body.clone(),
            html_url: api.page_url(&format!("/-{}#note_{}", item_path(on), self.id)),
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }
}

/// Where in a diff a note is. One on a whole file or an image has no line.
#[derive(Clone, Deserialize)]
pub(super) struct NotePosition {
    #[serde(flatten)]
    pub refs: DiffRefs,
    pub new_path: Option<String>,
    pub old_path: Option<String>,
    pub new_line: Option<u32>,
    pub old_line: Option<u32>,
    pub line_range: Option<LineRange>,
}

#[derive(Clone, Deserialize)]
pub(super) struct LineRange {
    pub start: Option<RangeEnd>,
}

#[derive(Clone, Deserialize)]
pub(super) struct RangeEnd {
    pub new_line: Option<u32>,
}

#[derive(Deserialize)]
pub(super) struct Project {
    pub id: u64,
    pub path_with_namespace: String,
    #[serde(default)]
    pub archived: bool,
    #[serde(default)]
    pub empty_repo: bool,
    /// Whether it only copies another repository. The free edition leaves this out.
    #[serde(default)]
    pub mirror: bool,
    pub marked_for_deletion_on: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub topics: Vec<String>,
    pub forked_from_project: Option<serde::de::IgnoredAny>,
    #[serde(default, deserialize_with = "or_default")]
    pub merge_requests_enabled: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub issues_enabled: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub only_allow_merge_if_pipeline_succeeds: bool,
    builds_access_level: Option<String>,
}

impl Project {
    pub fn has_ci(&self) -> bool {
        self.builds_access_level.as_deref() != Some("disabled")
    }
}
