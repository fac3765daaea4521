//! The API calls about CI and branch rules in which hosted forges differ.

use async_trait::async_trait;
use hedgerow_domain::CommitId;

use super::models::CommitStatus;
use crate::http::RepoClient;
use crate::reconcile::paragraphs;
use crate::{CiRun, CiState, Result};

/// What the reconciler needs from each forge to read CI, and to tell where it may push.
#[async_trait]
pub(crate) trait CiApi: Send + Sync {
    /// The CI results that are not reported as commit statuses.
    async fn runs(&self, _: &RepoClient, _: &CommitId) -> Result<Vec<CiRun>> {
        Ok(Vec::new())
    }

    /// `None` for a job that was skipped.
    fn run_of(&self, _: &CommitId, status: CommitStatus) -> Option<CiRun> {
        plain_run_of(status)
    }

    /// Whether the branch's rules forbid adding a commit to it directly.
    async fn forbids_pushes(&self, api: &RepoClient, branch: &str) -> Result<bool>;

    /// Fails if the account may not push, where a dry run of git would not show that.
    async fn require_write_access(&self, _: &RepoClient) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn plain_run_of(status: CommitStatus) -> Option<CiRun> {
    let state = match status.state.as_str() {
        "failure" | "error" => CiState::Failed,
        "pending" => CiState::Running,
        "skipped" => return None,
        _ => CiState::Passed,
    };
    let text = paragraphs([status.description, status.target_url]);
    Some(CiRun { text, updated_at: status.updated_at, ..CiRun::new(status.context, state) })
}
