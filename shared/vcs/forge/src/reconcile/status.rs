//! Reads a commit's statuses, and sets hedgerow's own.

use hedgerow_domain::CommitId;
use hedgerow_formats::one_line;
use serde_json::json;

use super::Reconciler;
use crate::http::retry_transient;
use crate::providers::models::{CombinedStatus, CommitStatus};
use crate::{DesiredStatus, ForgeError, Result};

const STATUS_NAME: &str = "hedgerow/evidence";
/// GitHub refuses a longer one.
const MAX_DESCRIPTION_CHARS: usize = 140;

/// Whether a status is hedgerow's, and so is not CI. GitHub ignores the case of a name.
pub(crate) fn is_own_status(name: &str) -> bool {
    name.eq_ignore_ascii_case(STATUS_NAME)
}

impl Reconciler {
    /// The latest status of each name.
    pub(super) async fn statuses(&self, commit: &CommitId) -> Result<Vec<CommitStatus>> {
        let path = format!("/commits/{commit}/status");
        self.api.list_in(&path, |page: CombinedStatus| page.statuses).await
    }

    /// A refusal is not an error, because the review's comment has the same evidence.
    pub(super) async fn ensure_status(&self, desired: Option<&DesiredStatus>) -> Result<()> {
        let Some(desired) = desired else { return Ok(()) };
        match retry_transient(|| self.set_status(desired)).await {
            Err(ForgeError::Denied(cause) | ForgeError::Rejected(cause)) => {
                // A cause names its commit, so it is no part of what makes the warning new.
                if self.is_new_warning(STATUS_NAME).await {
                    let repo = &self.api.slug;
                    tracing::warn!(repo, "the commit status {STATUS_NAME} is not set: {cause}");
                }
                Ok(())
            }
            result => result,
        }
    }

    async fn set_status(&self, desired: &DesiredStatus) -> Result<()> {
        let state = if desired.is_success { "success" } else { "failure" };
        // GitHub refuses a description with a character of four bytes.
        let description = one_line(&desired.description, MAX_DESCRIPTION_CHARS)
            .replace(|c: char| c.len_utf8() == 4, "\u{fffd}");
        let is_set = self.statuses(&desired.commit).await?.iter().any(|status| {
            is_own_status(&status.context)
                && status.state == state
                && status.description.as_ref() == Some(&description)
        });
        if is_set {
            return Ok(());
        }
        let fields = json!({"context": STATUS_NAME, "state": state, "description": description});
        self.api.post(&format!("/statuses/{}", desired.commit), &fields).await?.check()
    }
}
