//! Authenticates as a GitHub App, with a separate token scoped to each repository. The slug `OWNER/*`
//! gets a token that can only read, for all of the installation's repositories.

use std::collections::HashMap;
use std::time::Duration;

use http::{Method, StatusCode};
use jiff::{SignedDuration, Timestamp};
use octocrab::EncodingKey;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use crate::http::{ApiRequest, ApiResponse, RepoClient, retry_transient};
use crate::{ForgeError, Result};

/// A token that is handed to git must outlast a slow fetch.
const MIN_TOKEN_LIFE: SignedDuration = SignedDuration::from_mins(15);
/// Longer than a token's life, which is an hour.
const REDACTED_FOR: Duration = Duration::from_secs(2 * 3600);
/// What listings and fingerprints read. A token cannot ask for more than its installation has.
const READ_FOR_OWNER: [&str; 6] =
    ["actions", "checks", "contents", "issues", "pull_requests", "statuses"];

pub(crate) struct GitHubApp {
    pub id: u64,
    key: SecretString,
    /// By repository. Locked while minting, so that concurrent callers share one token.
    tokens: Mutex<HashMap<String, (SecretString, Timestamp)>>,
}

#[derive(Deserialize)]
struct AppInstallation {
    id: u64,
    app_slug: String,
    #[serde(default)]
    permissions: HashMap<String, String>,
}

#[derive(Deserialize)]
struct InstallationToken {
    token: String,
    expires_at: Timestamp,
}

impl GitHubApp {
    pub fn new(id: u64, key: SecretString) -> Self {
        Self { id, key, tokens: Mutex::default() }
    }

    pub async fn login(&self, api: &RepoClient) -> Result<String> {
        Ok(format!("{}[bot]", self.installation(api).await?.app_slug))
    }

    /// Whether the installation may push branches and open pull requests.
    pub async fn may_write(&self, api: &RepoClient) -> Result<bool> {
        let AppInstallation { permissions, .. } = self.installation(api).await?;
        let writes = |name| permissions.get(name).is_some_and(|level| level == "write");
        Ok(writes("contents") && writes("pull_requests"))
    }

    pub async fn token(&self, api: &RepoClient) -> Result<SecretString> {
        let mut tokens = self.tokens.lock().await;
        if let Some((token, end)) = tokens.get(&api.slug)
            && end.duration_since(Timestamp::now()) >= MIN_TOKEN_LIFE
        {
            return Ok(token.clone());
        }
        // Safe to retry: a token whose response was lost is simply never used.
        let InstallationToken { token, expires_at } = retry_transient(|| self.mint(api)).await?;
        api.endpoint.redactor.add_for(&token, REDACTED_FOR);
        let token = SecretString::from(token);
        tokens.insert(api.slug.clone(), (token.clone(), expires_at));
        Ok(token)
    }

    pub async fn forget(&self, slug: &str) {
        self.tokens.lock().await.remove(slug);
    }

    async fn mint(&self, api: &RepoClient) -> Result<InstallationToken> {
        let AppInstallation { id, permissions, .. } = self.installation(api).await?;
        let url = format!("{}/app/installations/{id}/access_tokens", api.endpoint.root);
        let body = match api.slug.rsplit('/').next() {
            Some("*") => {
                let granted = READ_FOR_OWNER.into_iter().filter(|it| permissions.contains_key(*it));
                let reads = granted.chain(["metadata"]).map(|name| (name, "read"));
                json!({"permissions": serde_json::Value::from_iter(reads)})
            }
            name => json!({"repositories": [name]}),
        };
        let response =
            self.send(api, &ApiRequest { method: Method::POST, url, body: Some(&body) }).await?;
        // GitHub redirects a repository's former name in a path, but rejects it in `repositories`.
        if response.status == StatusCode::UNPROCESSABLE_ENTITY {
            return Err(ForgeError::Denied(format!(
                "GitHub refused to create a token for {} ({}): if it was renamed, add it by its new name",
                api.slug,
                response.message()
            )));
        }
        response.json()
    }

    async fn installation(&self, api: &RepoClient) -> Result<AppInstallation> {
        let of_account = |kind: &str, owner: &str| ApiRequest {
            method: Method::GET,
            url: format!("{}/{kind}/{owner}/installation", api.endpoint.root),
            body: None,
        };
        let response = match api.slug.strip_suffix("/*") {
            None => self.send(api, &api.at(Method::GET, "/installation", None)).await?,
            Some(owner) => match self.send(api, &of_account("orgs", owner)).await? {
                found if found.status != StatusCode::NOT_FOUND => found,
                _ => self.send(api, &of_account("users", owner)).await?,
            },
        };
        if response.status == StatusCode::NOT_FOUND {
            return Err(ForgeError::Denied(format!(
                "GitHub App {} is not installed on {}: check the name, and install the App there",
                self.id, api.slug
            )));
        }
        response.json()
    }

    async fn send(&self, api: &RepoClient, request: &ApiRequest<'_>) -> Result<ApiResponse> {
        // A key from a `.env` file often has `\n` in place of its line breaks.
        let pem = self.key.expose_secret().replace("\\n", "\n");
        let jwt = EncodingKey::from_rsa_pem(pem.as_bytes())
            .and_then(|key| octocrab::auth::create_jwt(self.id.into(), &key))
            .map_err(|_| {
                ForgeError::Denied(
                    "GITHUB_APP_KEY_FILE does not contain an RSA private key: give it the .pem file \
                     from the App's settings page"
                        .to_owned(),
                )
            })?;
        api.send_with(&jwt.into(), request).await
    }
}
