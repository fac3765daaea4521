//! Plain git has branches and nothing else. Its pull requests live in the caller's log.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_git::Remote;

use crate::{
    DesiredPullRequest, FailedCheck, Forge, ForgeError, MaintainerRequest, OpenPullRequest,
    PublishedPullRequest, PullRequestRef, PullRequestState,
};

pub(crate) struct PlainGit {
    pub(crate) url: String,
}

#[async_trait]
impl Forge for PlainGit {
    async fn remote(&self) -> Result<Remote, ForgeError> {
        Ok(Remote::new(&self.url))
    }

    async fn publish(
        &self,
        wanted: &DesiredPullRequest,
    ) -> Result<Option<PublishedPullRequest>, ForgeError> {
        let number = wanted.number.or((!wanted.closed).then_some(wanted.serial));
        let fate = match wanted.closed {
            true => PullRequestState::Closed { reason: "hedgerow closed it.".to_owned() },
            false => PullRequestState::Open,
        };
        Ok(number.map(|number| PublishedPullRequest { number, url: None, state: fate }))
    }

    async fn pull_state(&self, pull: &PullRequestRef<'_>) -> Result<PullRequestState, ForgeError> {
        fate_of_branch(pull).await
    }

    /// Only the log has pull requests, so a new one can use the branch's name again.
    async fn was_merged(&self, _: &str, _: &str) -> Result<bool, ForgeError> {
        Ok(false)
    }

    async fn open_pulls(&self, _: &str) -> Result<Vec<OpenPullRequest>, ForgeError> {
        Ok(Vec::new())
    }

    async fn requests(&self, _: u64) -> Result<Vec<MaintainerRequest>, ForgeError> {
        Ok(Vec::new())
    }

    async fn failed_checks(&self, _: &CommitId) -> Result<Vec<FailedCheck>, ForgeError> {
        Ok(Vec::new())
    }

    /// A hook's refusal shows only when the push is tried.
    async fn is_protected(&self, _: &str) -> Result<bool, ForgeError> {
        Ok(false)
    }
}

pub(crate) async fn fate_of_branch(
    pull: &PullRequestRef<'_>,
) -> Result<PullRequestState, ForgeError> {
    let PullRequestRef { branch, content, mirror, refs, .. } = pull;
    Ok(if mirror.is_merged_into(content, &refs.tip).await? {
        PullRequestState::Merged
    } else if refs.branches.contains_key(*branch) {
        PullRequestState::Open
    } else {
        PullRequestState::Closed {
            reason: format!("The branch {branch} was deleted without being merged."),
        }
    })
}
