//! Finds out whether the credentials may push, without pushing.

use hedgerow_domain::CommitId;

use crate::push::{PUSH, rejection};
use crate::{Mirror, PushError, Remote};

impl Mirror {
    /// Begins a push of `commit` and sends nothing, so no hook or branch rule is tried. Nor is a
    /// repository on this machine, which has no credentials to refuse.
    pub async fn try_push(&self, remote: &Remote, commit: &CommitId) -> Result<(), PushError> {
        if remote.local_path().is_some() {
            return Ok(());
        }
        let push = remote.connect(self.network()).git(PUSH).arg("--dry-run");
        let refspec = format!("{commit}:refs/heads/hedgerow-dry-run");
        let output = remote.address(push).arg(refspec).output().await?;
        // Git can refuse the name only once the remote has let it in.
        if output.success() || rejection(&output).is_some() {
            return Ok(());
        }
        Err(remote.failure("push", &output).into())
    }
}
