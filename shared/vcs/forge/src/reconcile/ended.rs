//! Follows pull requests after their merge or close, and deletes merged branches.

use hedgerow_domain::CommitId;
use hedgerow_git::Mirror;

use super::Reconciler;
use crate::providers::models::ApiPull;
use crate::{Forge, RecentPullRequest, Result};

impl Reconciler {
    pub(super) async fn read_recent(&self, branch_prefix: &str) -> Result<Vec<RecentPullRequest>> {
        let mut pulls = self.provider.recent_pulls(&self.api).await?;
        pulls.retain(|it| !it.is_from_a_fork() && it.head.branch().starts_with(branch_prefix));
        let recent = |pull: ApiPull| RecentPullRequest {
            number: pull.number,
            state: pull.state(),
            closed_at: pull.closed_at.filter(|_| !pull.is_open()),
            updated_at: pull.updated_at,
            labels: pull.labels.into_iter().map(|label| label.name).collect(),
        };
        Ok(pulls.into_iter().map(recent).collect())
    }

    pub(super) async fn delete_unused_branch(
        &self,
        mirror: &Mirror,
        branch: &str,
        head: &CommitId,
    ) -> Result<()> {
        // The forge would close a pull request from the branch, or into it.
        let open = self.provider.open_pulls(&self.api).await?;
        let uses_it = |pull: &ApiPull| {
            pull.base.branch() == branch || (pull.head.branch() == branch && !pull.is_from_a_fork())
        };
        if !open.iter().any(uses_it) {
            // No API can delete a branch only if it is at a given commit.
            mirror.delete_branch(&self.remote().await?, branch, head).await?;
        }
        Ok(())
    }
}
