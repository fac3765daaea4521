//! Fetches a pull request's commits, which for a fork are on no branch of the repository.

use hedgerow_domain::CommitId;

use crate::{GitError, Mirror, Remote, Result};

impl Mirror {
    /// Whether the mirror now has `commit`, which is or was the head of that pull request.
    pub async fn fetch_pull_commit(
        &self,
        remote: &Remote,
        number: u64,
        commit: &CommitId,
    ) -> Result<bool> {
        let heads = ["pull", "merge-requests"].map(|kind| format!("refs/{kind}/{number}/head"));
        // After a force-push, only a server that hands out any commit by its id still has it.
        for source in heads.into_iter().chain([commit.to_string()]) {
            if self.has_commit(commit).await? {
                return Ok(true);
            }
            let _lock = self.lock().await?;
            match self
                .download_commits(remote, &[&format!("+{source}:refs/change/pull-{number}")])
                .await
            {
                Ok(()) | Err(GitError::Failed { .. }) => {}
                Err(GitError::Unreachable { message, .. }) if message.contains("not our ref") => {}
                Err(error) => return Err(error),
            }
        }
        self.has_commit(commit).await
    }
}
