//! Sets hedgerow's own commit status.

use hedgerow_formats::one_line;

use super::Reconciler;
use crate::http::retry_transient;
use crate::providers::models::CommitStatus;
use crate::{DesiredStatus, ForgeError, Result};

pub(crate) const STATUS_NAME: &str = "hedgerow/evidence";
/// GitHub refuses a longer one.
const MAX_DESCRIPTION_CHARS: usize = 140;

/// Whether a status is hedgerow's, and so is not CI. GitHub ignores the case of a name.
pub(crate) fn is_own_status(name: &str) -> bool {
    name.eq_ignore_ascii_case(STATUS_NAME)
}

/// The state as GitHub spells it.
pub(crate) fn state_of(desired: &DesiredStatus) -> &'static str {
    if desired.is_success { "success" } else { "failure" }
}

pub(crate) fn is_same_status(status: &CommitStatus, desired: &DesiredStatus) -> bool {
    is_own_status(&status.context)
        && status.state == state_of(desired)
        && status.description.as_ref() == Some(&desired.description)
}

impl Reconciler {
    /// A refusal is not an error, because the review's comment has the same evidence.
    pub(super) async fn ensure_status(
        &self,
        number: u64,
        desired: Option<&DesiredStatus>,
    ) -> Result<()> {
        let Some(desired) = desired else { return Ok(()) };
        // GitHub refuses a description with a character of four bytes.
        let description = one_line(&desired.description, MAX_DESCRIPTION_CHARS)
            .replace(|c: char| c.len_utf8() == 4, "\u{fffd}");
        let desired = DesiredStatus { description, ..desired.clone() };
        match retry_transient(|| self.provider.ensure_status(&self.api, number, &desired)).await {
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
}
