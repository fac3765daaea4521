//! Adds the desired labels to a pull request, and removes the unwanted ones.

use super::Reconciler;
use crate::http::retry_transient;
use crate::providers::models::{ApiLabel, ApiPull};
use crate::{DesiredPullRequest, Result};

impl Reconciler {
    pub(super) async fn ensure_labels(
        &self,
        pull: &ApiPull,
        desired: &DesiredPullRequest,
    ) -> Result<()> {
        let among = |names: &[String], label: &ApiLabel| names.iter().any(|name| label.is(name));
        for label in &pull.labels {
            if among(&desired.unwanted_labels, label) && !among(&desired.labels, label) {
                retry_transient(|| self.provider.remove_label(&self.api, pull.number, label))
                    .await?;
            }
        }
        let mut missing = Vec::new();
        for name in &desired.labels {
            if !pull.labels.iter().any(|label| label.is(name)) {
                missing.push(retry_transient(|| self.ensure_label(name)).await?);
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        retry_transient(|| self.provider.add_labels(&self.api, pull.number, &missing)).await
    }

    async fn ensure_label(&self, name: &str) -> Result<ApiLabel> {
        if let Some(label) = self.label(name).await? {
            return Ok(label);
        }
        let created = self.provider.create_label(&self.api, name.trim(), color(name)).await?;
        // Another worker may have been first: Gitea then keeps both, and the others refuse.
        self.label(name).await?.map_or_else(|| created.json(), Ok)
    }

    async fn label(&self, name: &str) -> Result<Option<ApiLabel>> {
        let labels: Vec<ApiLabel> = self.api.list("/labels").await?;
        Ok(labels.into_iter().filter(|label| label.is(name)).min_by_key(|label| label.id))
    }
}

fn color(name: &str) -> &'static str {
    match name {
        "review-passed" => "2da44e",
        "needs-revision" => "d4a72c",
        "needs-human" => "cf222e",
        _ => "8c959f",
    }
}
