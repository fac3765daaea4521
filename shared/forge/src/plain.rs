//! Plain git has branches and nothing else. Its pull requests live in the caller's log.

use async_trait::async_trait;
use hedgerow_git::{Commit, Remote};

use crate::{FailedCheck, Fate, Forge, ForgeError, OpenPull, Published, Request, Wanted, Watched};

pub(crate) struct PlainGit {
    pub(crate) url: String,
}

#[async_trait]
impl Forge for PlainGit {
    async fn remote(&self) -> Result<Remote, ForgeError> {
        Ok(Remote::new(&self.url))
    }

    async fn publish(&self, wanted: &Wanted) -> Result<Option<Published>, ForgeError> {
        let number = wanted.number.or((!wanted.closed).then_some(wanted.serial));
        let fate = match wanted.closed {
            true => Fate::Closed { reason: "hedgerow closed it.".to_owned() },
            false => Fate::Open,
        };
        Ok(number.map(|number| Published { number, url: None, fate }))
    }

    async fn fate(&self, pull: &Watched<'_>) -> Result<Fate, ForgeError> {
        fate_of_branch(pull).await
    }

    /// Only the log has pull requests, so a new one can use the branch's name again.
    async fn was_merged(&self, _: &str, _: &str) -> Result<bool, ForgeError> {
        Ok(false)
    }

    async fn open_pulls(&self, _: &str) -> Result<Vec<OpenPull>, ForgeError> {
        Ok(Vec::new())
    }

    async fn requests(&self, _: u64) -> Result<Vec<Request>, ForgeError> {
        Ok(Vec::new())
    }

    async fn failed_checks(&self, _: &Commit) -> Result<Vec<FailedCheck>, ForgeError> {
        Ok(Vec::new())
    }

    /// A hook's refusal shows only when the push is tried.
    async fn is_protected(&self, _: &str) -> Result<bool, ForgeError> {
        Ok(false)
    }
}

pub(crate) async fn fate_of_branch(pull: &Watched<'_>) -> Result<Fate, ForgeError> {
    let Watched { branch, content, mirror, refs, .. } = pull;
    Ok(if mirror.has_landed(content, &refs.tip).await? {
        Fate::Merged
    } else if refs.branches.contains_key(*branch) {
        Fate::Open
    } else {
        Fate::Closed { reason: format!("The branch {branch} was deleted without being merged.") }
    })
}
