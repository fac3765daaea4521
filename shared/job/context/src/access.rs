//! What a job may write: whether it can push at all, and whether its task may edit CI.

use hedgerow_domain::Task;

use crate::{RepoContext, Result};

const ALLOWANCE: &str = "editing ci";

impl RepoContext {
    /// Waits if the credentials may not push. Call it before any work that is paid for.
    pub async fn require_push_access(&self) -> Result<()> {
        self.forge.require_write_access().await?;
        Ok(self.mirror.try_push(&self.forge.remote().await?, &self.refs.tip).await?)
    }

    /// Lifts the protection of CI's files for this job, if both the operator and the task allow it.
    /// The gates, the action rules and the push all ask the settings what is protected.
    pub async fn allow_editing_ci_for(&mut self, task: &Task) -> Result<()> {
        if self.settings.ci.allow_editing {
            let text = self.trusted_text(task).await?;
            self.settings.protected.allows_editing_ci =
                text.is_some_and(|text| hedgerow_gates::allows(&text, ALLOWANCE));
        }
        Ok(())
    }
}
