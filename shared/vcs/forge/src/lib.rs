//! Pull requests, wherever they live. Every write is an "ensure": it looks, then acts, and may be
//! repeated at any point. It knows nothing of tasks, verdicts or the log.

mod address;
mod amends;
mod api;
mod error;
mod forges;
mod gitea;
mod github;
mod hosted;
mod kind;
mod plain;
mod pulls;
#[cfg(test)]
mod tests;
mod text;

pub use address::{RepoAddress, RepoAddressError, WebUrls};
pub use amends::{DesiredStateSource, LateWriteGuard};
use async_trait::async_trait;
pub use error::ForgeError;
pub use forges::{Forges, Throttle};
use hedgerow_domain::CommitId;
use hedgerow_git::Remote;
pub use kind::{ForgeFactory, ForgeProvider, PROVIDERS};
pub use pulls::{
    DesiredComment, DesiredPullRequest, FailedCheck, InlineComment, MaintainerRequest,
    OpenPullRequest, PublishedPullRequest, PullRequestRef, PullRequestState, RequestedAction,
};

#[async_trait]
pub trait Forge: Send + Sync {
    /// Where git fetches and pushes, with credentials that last for some minutes at least.
    async fn remote(&self) -> Result<Remote, ForgeError>;

    /// Makes the branch's pull request as wanted, opening one if it has never had one. One that
    /// is merged or closed is left as it is. `None`: there is none, and none was wanted.
    async fn publish(
        &self,
        wanted: &DesiredPullRequest,
    ) -> Result<Option<PublishedPullRequest>, ForgeError>;

    /// Waits for the writes whose callers have gone. Returns whether any write was ever sent.
    async fn finish_writes(&self) -> bool {
        false
    }

    /// Takes back what late writes did to a pull request that was once as wanted. It opens and
    /// posts nothing.
    async fn restore(&self, _: &DesiredPullRequest) -> Result<(), ForgeError> {
        Ok(())
    }

    async fn pull_state(&self, pull: &PullRequestRef<'_>) -> Result<PullRequestState, ForgeError>;

    /// Whether the branch's pull request was merged, even if the branch is gone. Such a branch
    /// gets no other.
    async fn was_merged(&self, branch: &str, base: &str) -> Result<bool, ForgeError>;

    /// Those from this repository's own branches whose names begin with `branch_prefix`.
    async fn open_pulls(&self, branch_prefix: &str) -> Result<Vec<OpenPullRequest>, ForgeError>;

    /// What people with write access have asked for on a pull request, oldest first.
    async fn requests(&self, number: u64) -> Result<Vec<MaintainerRequest>, ForgeError>;

    /// The CI checks whose latest run on this commit failed.
    async fn failed_checks(&self, commit: &CommitId) -> Result<Vec<FailedCheck>, ForgeError>;

    /// Whether rules guard the branch, even if these credentials could bypass them.
    async fn is_protected(&self, branch: &str) -> Result<bool, ForgeError>;
}
