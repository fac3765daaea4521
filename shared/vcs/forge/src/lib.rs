//! Pull requests on GitHub, Gitea and plain git, behind the [`Forge`] trait.
//!
//! Every write reads the current state first, so it can be repeated after a failure at any point.
//! This crate must not know about tasks, verdicts or the event log.
//!
//! - `reconcile` brings a hosted pull request to its desired state.
//! - `http` sends the requests.
//! - `providers` has what is specific to each forge, and the steps to add one.

mod address;
mod error;
mod forges;
mod http;
mod providers;
mod pull_request;
mod reconcile;
#[cfg(test)]
mod tests;

pub use address::{RepoAddress, RepoAddressError, WebUrls};
use async_trait::async_trait;
pub use error::ForgeError;
use error::Result;
pub use forges::{Forges, Throttle};
use hedgerow_domain::CommitId;
use hedgerow_git::Remote;
pub use providers::{ForgeFactory, ForgeProvider, PROVIDERS};
pub use pull_request::{
    DesiredComment, DesiredPullRequest, DesiredStatus, FailedCheck, InlineComment,
    MaintainerRequest, OpenPullRequest, PublishedPullRequest, PullRequestRef, PullRequestState,
};
pub use reconcile::{DesiredStateSource, LateWriteGuard};

/// One repository's forge: its git remote, pull requests, CI results and branch rules.
#[async_trait]
pub trait Forge: Send + Sync {
    /// Where git fetches and pushes, with credentials that last for some minutes at least.
    async fn remote(&self) -> Result<Remote>;

    /// Brings the branch's pull request to the desired state, and opens one if it never had one. A
    /// merged or closed one is left as it is. `None` if none exists and `closed` was asked for.
    async fn publish(&self, desired: &DesiredPullRequest) -> Result<Option<PublishedPullRequest>>;

    /// Waits for writes whose callers were cancelled. Returns whether any write was ever sent.
    async fn finish_writes(&self) -> bool {
        false
    }

    /// Undoes what late writes did to a published pull request. It opens and posts nothing.
    async fn restore(&self, _: &DesiredPullRequest) -> Result<()> {
        Ok(())
    }

    async fn pull_state(&self, pull: &PullRequestRef<'_>) -> Result<PullRequestState>;

    /// Whether the branch's pull request was merged, even if the branch is gone. Such a branch
    /// never gets another pull request.
    async fn was_merged(&self, branch: &str, base: &str) -> Result<bool>;

    /// The open pull requests from this repository's own branches that start with `branch_prefix`.
    async fn open_pulls(&self, branch_prefix: &str) -> Result<Vec<OpenPullRequest>>;

    /// What people with write access have asked for on a pull request, oldest first.
    async fn requests(&self, number: u64) -> Result<Vec<MaintainerRequest>>;

    /// The CI checks whose latest run on this commit failed.
    async fn failed_checks(&self, commit: &CommitId) -> Result<Vec<FailedCheck>>;

    /// Whether the branch is protected, even if these credentials could bypass the rules.
    async fn is_protected(&self, branch: &str) -> Result<bool>;
}
