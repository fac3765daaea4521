//! Signs in as a GitHub App, with a token for each repository that opens that repository alone.

use std::collections::HashMap;
use std::time::Duration;

use http::{Method, StatusCode};
use jiff::{SignedDuration, Timestamp};
use octocrab::EncodingKey;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use crate::ForgeError;
use crate::api::{ApiRequest, ApiResponse, RepoClient, retry_transient};

/// A token that is handed to git must outlast a slow fetch.
const MIN_TOKEN_LIFE: SignedDuration = SignedDuration::from_mins(15);
/// GitHub ends a token after an hour.
const REDACTED_FOR: Duration = Duration::from_secs(2 * 3600);

pub(crate) struct GitHubApp {
    pub id: u64,
    key: SecretString,
    /// By repository. Held while minting, so that callers at the same moment share a token.
    tokens: Mutex<HashMap<String, (SecretString, Timestamp)>>,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
    app_slug: String,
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

    pub async fn login(&self, api: &RepoClient) -> Result<String, ForgeError> {
        Ok(format!("{}[bot]", self.installation(api).await?.app_slug))
    }

    pub async fn token(&self, api: &RepoClient) -> Result<SecretString, ForgeError> {
        let mut tokens = self.tokens.lock().await;
        if let Some((token, end)) = tokens.get(&api.slug)
            && end.duration_since(Timestamp::now()) >= MIN_TOKEN_LIFE
        {
            return Ok(token.clone());
        }
        // A token that was minted and lost does no harm.
        let InstallationToken { token, expires_at } = retry_transient(|| self.mint(api)).await?;
        api.site.redactor.add_for(&token, REDACTED_FOR);
        let token = SecretString::from(token);
        tokens.insert(api.slug.clone(), (token.clone(), expires_at));
        Ok(token)
    }

    pub async fn forget(&self, slug: &str) {
        self.tokens.lock().await.remove(slug);
    }

    async fn mint(&self, api: &RepoClient) -> Result<InstallationToken, ForgeError> {
        let Installation { id, .. } = self.installation(api).await?;
        let url = format!("{}/app/installations/{id}/access_tokens", api.site.root);
        let body = json!({"repositories": [api.slug.rsplit('/').next()]});
        let reply =
            self.send(api, &ApiRequest { method: Method::POST, url, body: Some(&body) }).await?;
        // A former name is redirected in a path, but not in this list.
        if reply.status == StatusCode::UNPROCESSABLE_ENTITY {
            return Err(ForgeError::Denied(format!(
                "GitHub mints no token for {} ({}): if it was renamed, add it by its new name",
                api.slug,
                reply.message()
            )));
        }
        reply.json()
    }

    async fn installation(&self, api: &RepoClient) -> Result<Installation, ForgeError> {
        let reply = self.send(api, &api.at(Method::GET, "/installation", None)).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Err(ForgeError::Denied(format!(
                "GitHub App {} is not installed on {}: check the name, and install the App there",
                self.id, api.slug
            )));
        }
        reply.json()
    }

    async fn send(
        &self,
        api: &RepoClient,
        call: &ApiRequest<'_>,
    ) -> Result<ApiResponse, ForgeError> {
        // A key that went through a `.env` file often has its line breaks spelled out.
        let pem = self.key.expose_secret().replace("\\n", "\n");
        let jwt = EncodingKey::from_rsa_pem(pem.as_bytes())
            .and_then(|key| octocrab::auth::create_jwt(self.id.into(), &key))
            .map_err(|_| {
                ForgeError::Denied(
                    "GITHUB_APP_KEY_FILE does not hold an RSA private key: give it the .pem file \
                     from the App's settings page"
                        .to_owned(),
                )
            })?;
        api.send_with(&jwt.into(), call).await
    }
}
