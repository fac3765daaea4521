//! Adds the desired labels to a pull request, and removes the unwanted ones.

use serde_json::json;

use super::Reconciler;
use crate::http::{retry_transient, url_encoded};
use crate::providers::models::{ApiLabel, ApiPull};
use crate::{DesiredPullRequest, Result};

impl Reconciler {
    pub(super) async fn ensure_labels(
        &self,
        pull: &ApiPull,
        desired: &DesiredPullRequest,
    ) -> Result<()> {
        let path = format!("/issues/{}/labels", pull.number);
        let among = |names: &[String], label: &ApiLabel| names.iter().any(|name| label.is(name));
        for label in &pull.labels {
            if among(&desired.unwanted_labels, label) && !among(&desired.labels, label) {
                let key = self.provider.label_key(label);
                let key = key.as_str().map_or_else(|| key.to_string(), url_encoded);
                let path = format!("{path}/{key}");
                retry_transient(|| self.api.delete(&path)).await?;
            }
        }
        let mut missing = Vec::new();
        for name in &desired.labels {
            if !pull.labels.iter().any(|label| label.is(name)) {
                missing.push(
                    self.provider.label_key(&retry_transient(|| self.ensure_label(name)).await?),
                );
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        // Adding a label that is there changes nothing.
        let fields = json!({"labels": missing});
        retry_transient(|| async { self.api.post(&path, &fields).await?.check() }).await
    }

    async fn ensure_label(&self, name: &str) -> Result<ApiLabel> {
        if let Some(label) = self.label(name).await? {
            return Ok(label);
        }
        let fields = json!({"name": name.trim(), "color": color(name)});
        let created = self.api.post("/labels", &fields).await?;
        // Another worker may have been first: GitHub then refuses, and Gitea keeps both.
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
