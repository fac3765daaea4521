//! Pull requests on GitHub, GitLab, Gitea and plain git, behind the [`Forge`] trait.
//!
//! Every write reads the current state first, so it can be repeated after a failure at any point.
//! This crate must not know about tasks, verdicts or the event log.
//!
//! - `reconcile` brings a hosted pull request to its desired state.
//! - `http` sends the requests.
//! - `providers` has what is specific to each forge, and the steps to add one.

mod address;
mod ci;
mod discussion;
mod error;
mod forges;
mod http;
mod listing;
mod polling;
mod providers;
mod pull_request;
mod reconcile;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use address::{RepoAddress, RepoAddressError, WebUrls};
use async_trait::async_trait;
pub use ci::{CiRun, CiState, ForgeAccess};
pub use discussion::{
    AuthorRole, ForgeAccount, ForgeItem, IssueDiscussion, IssueStart, Post, ReviewThread,
};
pub use error::ForgeError;
use error::Result;
pub use forges::{Forges, Throttle};
use hedgerow_domain::CommitId;
use hedgerow_git::{Mirror, Remote};
use jiff::Timestamp;
pub use listing::{ListedRepo, hosted_address_of, organisation_id};
pub use polling::{
    ChangeSignal, FINGERPRINT_BATCH, FingerprintRequest, QuotaReading, ReplyStore, SavedReply,
    WRITE_RESERVE_PERCENT,
};
pub use providers::{ForgeFactory, ForgeProvider, PROVIDERS};
pub use pull_request::{
    DesiredComment, DesiredPullRequest, DesiredReply, DesiredStatus, InlineComment,
    MaintainerRequest, OpenPullRequest, ProposedBranch, PublishedPullRequest, PullRequestRef,
    PullRequestState, RecentPullRequest,
};
pub use reconcile::{DesiredStateSource, LateWriteGuard};

/// One repository's forge: its git remote, pull requests, CI results and branch rules.
#[async_trait]
pub trait Forge: Send + Sync {
    /// Where git fetches and pushes, with credentials that last for some minutes at least.
    async fn remote(&self) -> Result<Remote>;

    fn change_signal(&self) -> ChangeSignal {
        ChangeSignal::Unknown
    }

    /// For each repository under this one's quota, a text that changes with what a poll reads.
    /// `None` for one that cannot be summed up.
    async fn fingerprints(&self, repos: &[FingerprintRequest]) -> Result<Vec<Option<String>>> {
        Ok(vec![None; repos.len()])
    }

    /// From now on, reads keep their replies in this store, and leave the reserve for writes alone.
    fn start_poll(&self, _: Arc<dyn ReplyStore>) {}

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

    /// Every open pull request, those from forks included.
    async fn proposed_branches(&self) -> Result<Vec<ProposedBranch>> {
        Ok(Vec::new())
    }

    /// Whether this account has write access. False if the forge will not say.
    async fn can_write(&self, _login: &str) -> Result<bool> {
        Ok(false)
    }

    /// What people with write access have said on a pull request in any state, oldest first.
    async fn requests(&self, number: u64) -> Result<Vec<MaintainerRequest>>;

    /// Those of the most recently updated pull requests whose branches start with `branch_prefix`.
    async fn recent_pulls(&self, _branch_prefix: &str) -> Result<Vec<RecentPullRequest>> {
        Ok(Vec::new())
    }

    /// Removes labels from a pull request in any state.
    async fn remove_labels(&self, _number: u64, _names: &[String]) -> Result<()> {
        Ok(())
    }

    /// Deletes a merged branch, unless it has moved on from `head`, an open pull request uses it,
    /// or the forge refuses.
    async fn delete_branch(&self, _: &Mirror, _branch: &str, _head: &CommitId) -> Result<()> {
        Ok(())
    }

    async fn account(&self) -> Result<Option<ForgeAccount>> {
        Ok(None)
    }

    /// The login of a commit's author, if the forge knows one.
    async fn commit_author(&self, _: &CommitId) -> Result<Option<String>> {
        Ok(None)
    }

    /// The open issues and the pull requests that a writer started, apart from the issues in `skip`.
    /// There are none, with a warning, if the credentials may not read issues.
    async fn started_issues(&self, _label: &str, _skip: &[u64]) -> Result<Vec<IssueStart>> {
        Ok(Vec::new())
    }

    /// Also reads a pull request. `None` if it is deleted, moved, confidential or of the other kind.
    async fn issue_discussion(&self, _: ForgeItem) -> Result<Option<IssueDiscussion>> {
        Ok(None)
    }

    /// The description of the pull request that `#NUMBER` refers to, if it refers to one.
    async fn pull_description(&self, _number: u64) -> Result<Option<String>> {
        Ok(None)
    }

    /// When an issue's title or text was last edited, as far as the forge tells.
    async fn issue_edited_at(&self, _number: u64) -> Result<Option<Timestamp>> {
        Ok(None)
    }

    /// Posts each comment once, on an issue or a pull request in any state.
    async fn comment_on_issue(&self, _: ForgeItem, _: &[DesiredComment]) -> Result<()> {
        Ok(())
    }

    /// Opens or updates hedgerow's one standing issue. One that a person closed is left as it is.
    async fn put_standing_issue(&self, _title: &str, _body: &str) -> Result<()> {
        Ok(())
    }

    /// The latest result of each CI job on this commit, sorted by name.
    async fn ci_runs(&self, _: &CommitId) -> Result<Vec<CiRun>> {
        Ok(Vec::new())
    }

    /// The job's log, or its last megabytes, redacted. `None` if it is another service's.
    async fn job_log(&self, _: &CiRun) -> Result<Option<String>> {
        Ok(None)
    }

    /// Reruns this job, or all that failed in its workflow, unless that was done before. Returns
    /// whether it is running again, which the forge or the credentials may not allow.
    async fn rerun(&self, _: &CiRun) -> Result<bool> {
        Ok(false)
    }

    /// Every repository of `owner` that the credentials reach, or an error: never only some. Open
    /// the forge with the slug `OWNER/*` for this.
    async fn list_repos(&self, owner: &str) -> Result<Vec<ListedRepo>> {
        Err(ForgeError::Rejected(format!("this forge cannot list the repositories of {owner}")))
    }

    /// The repository that is at `slug`, or that was there last. Only its id and slug are certain.
    async fn find_repo(&self, _slug: &str) -> Result<Option<ListedRepo>> {
        Ok(None)
    }

    /// Is denied if this kind of write would be. It changes nothing.
    async fn probe_access(&self, _: ForgeAccess) -> Result<()> {
        Ok(())
    }

    /// Is denied if the account may not push, where a dry run of git would not show that.
    async fn require_write_access(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the branch's rules forbid a direct push, even if these credentials can bypass them.
    async fn is_protected(&self, branch: &str) -> Result<bool>;
}
