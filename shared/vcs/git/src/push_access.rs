//! Finds out whether the credentials may push, without pushing.

use hedgerow_domain::CommitId;

use crate::{Mirror, PushError, Remote};

impl Mirror {
    /// Begins a push of `commit` and sends nothing, so no hook or branch rule is tried. Nor is a
    /// repository on this machine, which has no credentials to refuse.
    pub async fn try_push(&self, remote: &Remote, commit: &CommitId) -> Result<(), PushError> {
        if remote.local_path().is_some() {
            return Ok(());
        }
        let push = remote
            .connect(self.network())
            .git("push --dry-run --porcelain --no-verify --no-signed --recurse-submodules=no");
        let refspec = format!("{commit}:refs/heads/hedgerow-dry-run");
        let output = remote.address(push).arg(refspec).output().await?;
        // Git can refuse the name only once the remote has let it in.
        if output.success() || output.stdout.split(|it| *it == b'\n').any(|it| it.starts_with(b"!"))
        {
            return Ok(());
        }
        Err(remote.failure("push", &output).into())
    }
}
