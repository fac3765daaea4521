//! Asks each person or team for a review once.

use super::Reconciler;
use crate::http::retry_transient;
use crate::{ForgeError, Result};

impl Reconciler {
    /// Each is asked in a request of its own, since one name that is refused fails the rest.
    pub(super) async fn ensure_reviewers(&self, number: u64, reviewers: &[String]) -> Result<()> {
        for name in reviewers {
            match retry_transient(|| self.ask_once(number, name.trim_start_matches('@'))).await {
                Err(ForgeError::Denied(cause) | ForgeError::Rejected(cause)) => {
                    self.warn_once(format!("{name} was not asked for a review: {cause}")).await;
                }
                result => result?,
            }
        }
        Ok(())
    }

    async fn ask_once(&self, number: u64, name: &str) -> Result<()> {
        let short = name.split_once('/').map_or(name, |(_, team)| team);
        let asked = self.provider.asked_reviewers(&self.api, number).await?;
        if asked.iter().any(|other| other.eq_ignore_ascii_case(short))
            || name.eq_ignore_ascii_case(self.login().await?)
            || self.reviews(number).await?.iter().any(|review| review.user.is(name))
        {
            return Ok(());
        }
        self.provider.request_review(&self.api, number, name).await
    }
}
