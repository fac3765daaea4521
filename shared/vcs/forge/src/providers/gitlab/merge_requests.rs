//! Merge requests, with their labels and reviewers.

use async_trait::async_trait;
use hedgerow_formats::escape_quick_actions;
use http::StatusCode;
use serde_json::json;

use super::models::{GitLabUser, MergeRequest};
use super::{GitLabProvider, access, item_path};
use crate::http::{ApiResponse, RepoClient, url_encoded};
use crate::providers::ForgeApi;
use crate::providers::calls::{ItemEdit, NewPull, PullApi};
use crate::providers::models::{ApiLabel, ApiPull};
use crate::reconcile::text::DraftMarks;
use crate::{ForgeAccess, ForgeError, ForgeItem, Result};

#[async_trait]
impl ForgeApi for GitLabProvider {
    async fn login(&self, api: &RepoClient) -> Result<String> {
        Ok(api.read_from_root("/user").await?.json::<GitLabUser>()?.username)
    }

    async fn pulls_from(&self, api: &RepoClient, branch: &str, _: &str) -> Result<Vec<ApiPull>> {
        list(api, &format!("state=all&source_branch={}", url_encoded(branch))).await
    }

    async fn can_write(&self, api: &RepoClient, login: &str) -> Result<bool> {
        match access::user_named(api, login).await? {
            Some(user) => access::is_developer(api, &api.slug, &user).await,
            None => Ok(false),
        }
    }
}

#[async_trait]
impl PullApi for GitLabProvider {
    fn draft_marks(&self) -> DraftMarks {
        DraftMarks(&["Draft:", "[Draft]", "(Draft)"])
    }

    fn inert(&self, text: &str) -> String {
        escape_quick_actions(text)
    }

    async fn pull(&self, api: &RepoClient, number: u64) -> Result<ApiPull> {
        Ok(read(api, number).await?.into())
    }

    async fn open_pulls(&self, api: &RepoClient) -> Result<Vec<ApiPull>> {
        list(api, "state=opened").await
    }

    async fn recent_pulls(&self, api: &RepoClient) -> Result<Vec<ApiPull>> {
        let path = "/merge_requests?state=all&order_by=updated_at&sort=desc&per_page=50";
        Ok(api.get::<Vec<MergeRequest>>(path).await?.into_iter().map(ApiPull::from).collect())
    }

    async fn open_pull(&self, api: &RepoClient, new: &NewPull<'_>) -> Result<ApiPull> {
        let fields = json!({
            "source_branch": new.branch,
            "target_branch": new.base,
            "title": self.draft_marks().title(&new.title, new.is_draft),
            "description": escape_quick_actions(&new.body),
        });
        let response = api.post("/merge_requests", &fields).await?;
        // GitLab learns of a push in the background, and until then refuses the branch.
        let is_early = response.status == StatusCode::CONFLICT
            || response.status.is_client_error() && response.message().contains("does not exist");
        if is_early {
            return Err(ForgeError::unavailable(format!(
                "GitLab cannot open a merge request from {} yet: {}",
                new.branch,
                response.message()
            )));
        }
        Ok(response.json::<MergeRequest>()?.into())
    }

    async fn edit(&self, api: &RepoClient, item: ForgeItem, edit: &ItemEdit) -> Result<()> {
        let fields = [
            ("title", edit.title.clone()),
            ("description", edit.body.as_deref().map(escape_quick_actions)),
            ("state_event", edit.closes.then(|| "close".to_owned())),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        api.put(&item_path(item), &fields.collect()).await
    }

    async fn create_label(&self, api: &RepoClient, name: &str, color: &str) -> Result<ApiResponse> {
        api.post("/labels", &json!({"name": name, "color": format!("#{color}")})).await
    }

    async fn add_labels(&self, api: &RepoClient, number: u64, labels: &[ApiLabel]) -> Result<()> {
        let names = Vec::from_iter(labels.iter().map(|label| label.name.as_str()));
        api.put(&item_path(ForgeItem::Pull(number)), &json!({"add_labels": names.join(",")})).await
    }

    async fn remove_label(&self, api: &RepoClient, number: u64, label: &ApiLabel) -> Result<()> {
        api.put(&item_path(ForgeItem::Pull(number)), &json!({"remove_labels": label.name})).await
    }

    async fn request_review(&self, api: &RepoClient, number: u64, name: &str) -> Result<()> {
        let user = if name.contains('/') { None } else { access::user_named(api, name).await? };
        let Some(user) = user else {
            return Err(ForgeError::Rejected(format!(
                "GitLab has no user named {name}, and a group cannot be a reviewer"
            )));
        };
        // The list replaces the reviewers. The free edition keeps only its first.
        let reviewers = read(api, number).await?.reviewers;
        let ids = Vec::from_iter(reviewers.iter().chain([&user]).map(|it| it.id));
        api.put(&item_path(ForgeItem::Pull(number)), &json!({"reviewer_ids": ids})).await
    }

    async fn try_write(&self, api: &RepoClient, kind: ForgeAccess) -> Result<()> {
        access::require(api, kind).await
    }
}

pub(super) async fn read(api: &RepoClient, number: u64) -> Result<MergeRequest> {
    api.get(&item_path(ForgeItem::Pull(number))).await
}

async fn list(api: &RepoClient, query: &str) -> Result<Vec<ApiPull>> {
    let found: Vec<MergeRequest> = api.list(&format!("/merge_requests?{query}")).await?;
    Ok(found.into_iter().map(ApiPull::from).collect())
}
