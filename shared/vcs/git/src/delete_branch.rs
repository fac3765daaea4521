//! Deletes a hosted remote's branch, by compare-and-swap.

use hedgerow_domain::CommitId;

use crate::{Mirror, Remote, Result};

impl Mirror {
    /// Deletes the branch if it is at `expected`. It is no error if the branch has moved or is
    /// gone, or if the remote refuses.
    pub async fn delete_branch(
        &self,
        remote: &Remote,
        branch: &str,
        expected: &CommitId,
    ) -> Result<()> {
        let push = remote
            .connect(self.network())
            .git("push --porcelain --no-verify --no-signed --recurse-submodules=no")
            .arg(format!("--force-with-lease=refs/heads/{branch}:{expected}"));
        let output = remote.address(push).arg(format!(":refs/heads/{branch}")).output().await?;
        let is_refused =
            String::from_utf8_lossy(&output.stdout).lines().any(|line| line.starts_with('!'));
        if output.success() || is_refused { Ok(()) } else { Err(remote.failure("push", &output)) }
    }
}
