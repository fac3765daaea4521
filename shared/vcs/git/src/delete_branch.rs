//! Deletes a hosted remote's branch, by compare-and-swap.

use hedgerow_domain::CommitId;

use crate::push::{PUSH, rejection};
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
            .git(PUSH)
            .arg(format!("--force-with-lease=refs/heads/{branch}:{expected}"));
        let output = remote.address(push).arg(format!(":refs/heads/{branch}")).output().await?;
        let is_refused = rejection(&output).is_some();
        if output.success() || is_refused { Ok(()) } else { Err(remote.failure("push", &output)) }
    }
}
