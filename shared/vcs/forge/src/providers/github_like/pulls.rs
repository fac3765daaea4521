//! Pull requests and their labels.

use async_trait::async_trait;
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::GitHubLike;
use crate::http::{ApiResponse, RepoClient, url_encoded};
use crate::providers::calls::{ItemEdit, NewPull, PullApi};
use crate::providers::models::{ApiLabel, ApiPull};
use crate::reconcile::text::DraftMarks;
use crate::{ForgeAccess, ForgeError, ForgeItem, Result};

#[derive(Deserialize)]
struct RepositoryFeatures {
    has_issues: bool,
}

#[async_trait]
impl<T: GitHubLike> PullApi for T {
    fn draft_marks(&self) -> DraftMarks {
        DraftMarks::WIP
    }

    async fn pull(&self, api: &RepoClient, number: u64) -> Result<ApiPull> {
        api.get(&format!("/pulls/{number}")).await
    }

    async fn open_pulls(&self, api: &RepoClient) -> Result<Vec<ApiPull>> {
        api.list("/pulls?state=open").await
    }

    async fn recent_pulls(&self, api: &RepoClient) -> Result<Vec<ApiPull>> {
        api.get(&format!("/pulls?state=all&{}", self.recent_pulls_query())).await
    }

    async fn open_pull(&self, api: &RepoClient, new: &NewPull<'_>) -> Result<ApiPull> {
        let mut fields =
            json!({"head": new.branch, "base": new.base, "title": new.title, "body": new.body});
        if new.is_draft {
            if let Some(pull) = self.open_draft(api, &fields).await? {
                return Ok(pull);
            }
            fields["title"] = self.draft_marks().title(&new.title, true).into();
        }
        api.post("/pulls", &fields).await?.json()
    }

    async fn edit(&self, api: &RepoClient, item: ForgeItem, edit: &ItemEdit) -> Result<()> {
        let path = match item {
            ForgeItem::Issue(number) => format!("/issues/{number}"),
            ForgeItem::Pull(number) => format!("/pulls/{number}"),
        };
        let state = edit.closes.then(|| "closed".to_owned());
        let fields = [("title", &edit.title), ("body", &edit.body), ("state", &state)];
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value.clone()?)));
        api.patch(&path, &fields.collect()).await
    }

    async fn create_label(&self, api: &RepoClient, name: &str, color: &str) -> Result<ApiResponse> {
        api.post("/labels", &json!({"name": name, "color": color})).await
    }

    async fn add_labels(&self, api: &RepoClient, number: u64, labels: &[ApiLabel]) -> Result<()> {
        let keys = Vec::from_iter(labels.iter().map(|label| self.label_key(label)));
        api.post(&format!("/issues/{number}/labels"), &json!({"labels": keys})).await?.check()
    }

    async fn remove_label(&self, api: &RepoClient, number: u64, label: &ApiLabel) -> Result<()> {
        let key = self.label_key(label);
        let key = key.as_str().map_or_else(|| key.to_string(), url_encoded);
        api.delete(&format!("/issues/{number}/labels/{key}")).await
    }

    async fn request_review(&self, api: &RepoClient, number: u64, name: &str) -> Result<()> {
        let fields = match name.split_once('/') {
            Some((_, team)) => json!({"team_reviewers": [team]}),
            None => json!({"reviewers": [name]}),
        };
        api.post(&format!("/pulls/{number}/requested_reviewers"), &fields).await?.check()
    }

    /// Asks for something with no name. The forge checks the permission first, and then refuses that
    /// as invalid.
    async fn try_write(&self, api: &RepoClient, access: ForgeAccess) -> Result<()> {
        let (path, nameless) = match access {
            ForgeAccess::PullRequests => ("/pulls", json!({"title": "", "head": "", "base": ""})),
            ForgeAccess::Labels => ("/labels", json!({"name": ""})),
            ForgeAccess::Issues if !api.get::<RepositoryFeatures>("").await?.has_issues => {
                return Err(ForgeError::Denied(format!("{} has issues turned off", api.slug)));
            }
            ForgeAccess::Issues => ("/issues", json!({"title": ""})),
        };
        let response = api.post(path, &nameless).await?;
        match response.status {
            StatusCode::UNPROCESSABLE_ENTITY => Ok(()),
            _ => response.check(),
        }
    }
}
