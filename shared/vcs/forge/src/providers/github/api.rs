//! The API calls that are specific to GitHub.

use async_trait::async_trait;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GitHubProvider, fingerprints};
use crate::http::{ApiAuth, ApiRequest, ApiResponse, RepoClient, owner_of, url_encoded};
use crate::providers::ForgeApi;
use crate::providers::github_like::GitHubLike;
use crate::providers::models::{ApiComment, ApiLabel, ApiPermission, ApiPull, ApiUser};
use crate::{ChangeSignal, FingerprintRequest, ForgeError, InlineComment, Result};

#[derive(Deserialize)]
struct ApiRepository {
    full_name: String,
}

#[derive(Deserialize)]
struct GitHubReviewComment {
    id: u64,
    pull_request_review_id: Option<u64>,
}

#[derive(Deserialize)]
struct ViewerResponse {
    data: ViewerData,
}

#[derive(Deserialize)]
struct ViewerData {
    viewer: Viewer,
}

#[derive(Deserialize)]
struct Viewer {
    login: String,
}

#[async_trait]
impl ForgeApi for GitHubProvider {
    async fn login(&self, api: &RepoClient) -> Result<String> {
        if let ApiAuth::App(app) = &api.endpoint.auth {
            return app.login(api).await;
        }
        let response = api.read_from_root("/user").await?;
        if response.status != StatusCode::FORBIDDEN {
            return Ok(response.json::<ApiUser>()?.login);
        }
        // The token of an Actions job is a bot's, and has no user.
        let response = graphql(api, json!({"query": "query { viewer { login } }"})).await?;
        let login = response.json::<ViewerResponse>()?.data.viewer.login;
        Ok(format!("{}[bot]", login.trim_end_matches("[bot]")))
    }

    async fn pulls_from(&self, api: &RepoClient, branch: &str, _: &str) -> Result<Vec<ApiPull>> {
        // After a transfer, the filter knows only the new owner.
        let ApiRepository { full_name } = api.get("").await?;
        let head = url_encoded(&format!("{}:{branch}", owner_of(&full_name)));
        api.list(&format!("/pulls?state=all&head={head}")).await
    }

    async fn set_draft(&self, api: &RepoClient, pull: &ApiPull, draft: bool) -> Result<bool> {
        if pull.draft == draft {
            return Ok(true);
        }
        let mutation =
            if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!(
            "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }} }}"
        );
        let response =
            graphql(api, json!({"query": query, "variables": {"id": pull.node_id}})).await?;
        match response.check() {
            // The wording of this refusal is not documented.
            Err(ForgeError::Rejected(_)) if draft => Ok(false),
            result => result.map(|()| true),
        }
    }

    async fn can_write(&self, api: &RepoClient, login: &str) -> Result<bool> {
        let path = format!("/collaborators/{}/permission", url_encoded(login));
        Ok(api.find::<ApiPermission>(&path).await?.is_some_and(|found| found.can_write()))
    }

    fn change_signal(&self, api: &RepoClient) -> ChangeSignal {
        ChangeSignal::Fingerprint { quota: api.quota.clone() }
    }

    async fn fingerprints(
        &self,
        api: &RepoClient,
        repos: &[FingerprintRequest],
    ) -> Result<Vec<Option<String>>> {
        fingerprints::read(api, repos).await
    }
}

#[async_trait]
impl GitHubLike for GitHubProvider {
    async fn open_draft(&self, api: &RepoClient, fields: &Value) -> Result<Option<ApiPull>> {
        let mut fields = fields.clone();
        fields["draft"] = true.into();
        let response = api.post("/pulls", &fields).await?;
        let unsupported = response.status == StatusCode::UNPROCESSABLE_ENTITY
            && response.message().contains("Draft pull requests are not supported");
        if unsupported { Ok(None) } else { response.json().map(Some) }
    }

    async fn issue_comments(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiComment>> {
        api.list(&format!("/issues/{number}/comments")).await
    }

    fn label_key(&self, label: &ApiLabel) -> Value {
        label.name.clone().into()
    }

    fn inline_comment_json(&self, note: &InlineComment) -> Value {
        json!({"path": note.path, "line": note.line, "side": "RIGHT", "body": note.body})
    }

    /// A submitted review cannot be deleted, but its inline comments can.
    async fn withdraw_review(&self, api: &RepoClient, number: u64, review: u64) -> Result<()> {
        for comment in comments_of(api, number, review).await? {
            api.delete(&format!("/pulls/comments/{}", comment.id)).await?;
        }
        Ok(())
    }
}

async fn comments_of(
    api: &RepoClient,
    number: u64,
    review: u64,
) -> Result<Vec<GitHubReviewComment>> {
    let mut comments: Vec<GitHubReviewComment> =
        api.list(&format!("/pulls/{number}/comments")).await?;
    comments.retain(|comment| comment.pull_request_review_id == Some(review));
    Ok(comments)
}

pub(super) async fn graphql(api: &RepoClient, body: Value) -> Result<ApiResponse> {
    // Enterprise Server serves it at `/api/graphql`, not under `/api/v3`.
    let url = format!("{}/graphql", api.endpoint.root.trim_end_matches("/v3"));
    api.send(&ApiRequest { method: Method::POST, url, body: Some(&body) }).await
}
