//! Plain git, which has only branches. Its pull requests exist only in the caller's event log.

use async_trait::async_trait;
use hedgerow_git::Remote;

use crate::{
    ChangeSignal, DesiredPullRequest, Forge, MaintainerRequest, OpenPullRequest,
    PublishedPullRequest, PullRequestRef, PullRequestState, Result,
};

pub(crate) struct PlainGit {
    pub(crate) url: String,
}

#[async_trait]
impl Forge for PlainGit {
    async fn remote(&self) -> Result<Remote> {
        Ok(Remote::new(&self.url))
    }

    fn change_signal(&self) -> ChangeSignal {
        ChangeSignal::Branches
    }

    async fn publish(&self, desired: &DesiredPullRequest) -> Result<Option<PublishedPullRequest>> {
        let number = desired.number.or((!desired.closed).then_some(desired.serial));
        let state = match desired.closed {
            true => PullRequestState::Closed { reason: "hedgerow closed it.".to_owned() },
            false => PullRequestState::Open,
        };
        Ok(number.map(|number| PublishedPullRequest { number, url: None, state }))
    }

    async fn pull_state(&self, pull: &PullRequestRef<'_>) -> Result<PullRequestState> {
        state_of_branch(pull).await
    }

    /// Plain git keeps no pull requests, so a new one can reuse the branch's name.
    async fn was_merged(&self, _: &str, _: &str) -> Result<bool> {
        Ok(false)
    }

    async fn open_pulls(&self, _: &str) -> Result<Vec<OpenPullRequest>> {
        Ok(Vec::new())
    }

    async fn requests(&self, _: u64) -> Result<Vec<MaintainerRequest>> {
        Ok(Vec::new())
    }

    /// Plain git has no branch rules to read. A hook can still refuse the push.
    async fn is_protected(&self, _: &str) -> Result<bool> {
        Ok(false)
    }
}

pub(crate) async fn state_of_branch(pull: &PullRequestRef<'_>) -> Result<PullRequestState> {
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
