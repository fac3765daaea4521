//! The HTTP client for forge APIs: authentication, rate limits, ETag caching and pagination.
//!
//! It never retries a request that may have taken effect. See [`retry_transient`].

mod cache;
mod conditional;
mod download;
mod endpoint;
mod quota;
mod rate_limit;
mod response;
mod retry;
mod transport;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{Method, Response, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::RwLock;

pub(crate) use self::endpoint::{ApiAuth, ApiEndpoint, ApiProfile};
pub(crate) use self::response::ApiResponse;
pub(crate) use self::retry::retry_transient;
pub(crate) use self::transport::{HttpBackend, TransportError, plain_client};
use crate::{ForgeError, QuotaReading, ReplyStore, Result, Throttle};

const MAX_PAGES: usize = 100;

pub(crate) struct ApiRequest<'a> {
    pub method: Method,
    pub url: String,
    pub body: Option<&'a Value>,
}

/// A client for one repository. Each `path` is relative to the repository's, such as
/// `/repos/OWNER/NAME`.
pub(crate) struct RepoClient {
    pub endpoint: Arc<ApiEndpoint>,
    pub slug: String,
    throttle: Arc<dyn Throttle>,
    /// The throttle's key: the host and the account whose rate limit applies.
    pub quota: String,
    /// Set during a poll.
    replies: OnceLock<Arc<dyn ReplyStore>>,
    /// False if other requests can go on when this client's quota is used up.
    is_essential: bool,
    /// Each write in flight holds a read lock, so `finish_writes` can wait for them all.
    writing: Arc<RwLock<()>>,
    has_written: AtomicBool,
}

impl RepoClient {
    pub fn new(endpoint: Arc<ApiEndpoint>, slug: &str, throttle: Arc<dyn Throttle>) -> Self {
        let identity = match &endpoint.auth {
            ApiAuth::Token(token) => {
                format!("token-{}", hex::encode(&Sha256::digest(token.expose_secret())[..6]))
            }
            // An App has an installation, and so a quota, for each owner.
            ApiAuth::App(app) => format!("app-{}-{}", app.id, owner_of(slug)),
        };
        let (slug, quota) = (slug.to_owned(), format!("{}/{identity}", endpoint.host()));
        let (replies, writing, has_written) = Default::default();
        Self { endpoint, slug, throttle, quota, replies, is_essential: true, writing, has_written }
    }

    /// A client that can read every repository under this one's quota.
    pub fn for_fingerprints(&self) -> Self {
        let slug = format!("{}/*", owner_of(&self.slug));
        let client = Self::new(self.endpoint.clone(), &slug, self.throttle.clone());
        Self { is_essential: false, ..client }
    }

    pub fn start_poll(&self, replies: Arc<dyn ReplyStore>) {
        self.replies.get_or_init(|| replies);
    }

    pub fn require_more_than_reserve(&self, resource: &str) -> Result<()> {
        let wait = self.endpoint.quotas.reserved_for(&self.quota, resource);
        wait.map_or(Ok(()), |wait| Err(ForgeError::quota_reserved(wait)))
    }

    /// Derived from the configured address, so that no reply can send the token elsewhere.
    pub fn clone_url(&self) -> String {
        self.page_url(".git")
    }

    /// `path` is relative to the repository's web page.
    pub fn page_url(&self, path: &str) -> String {
        format!("{}/{}{path}", self.endpoint.web, self.slug)
    }

    pub async fn token(&self) -> Result<SecretString> {
        match &self.endpoint.auth {
            ApiAuth::Token(token) => Ok(token.clone()),
            ApiAuth::App(app) => app.token(self).await,
        }
    }

    pub fn at<'a>(&self, method: Method, path: &str, body: Option<&'a Value>) -> ApiRequest<'a> {
        let repo = (self.endpoint.profile.repo_path)(&self.slug);
        ApiRequest { method, url: format!("{}{repo}{path}", self.endpoint.root), body }
    }

    pub async fn read(&self, path: &str) -> Result<ApiResponse> {
        self.send(&self.at(Method::GET, path, None)).await
    }

    /// `path` is relative to the API's root.
    pub async fn read_from_root(&self, path: &str) -> Result<ApiResponse> {
        let url = format!("{}{path}", self.endpoint.root);
        self.send(&ApiRequest { method: Method::GET, url, body: None }).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(path).await?.json()
    }

    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let response = self.read(path).await?;
        if response.status == StatusCode::NOT_FOUND { Ok(None) } else { response.json().map(Some) }
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_in(path, |page| page).await
    }

    pub async fn list_in<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items_of: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let url = self.at(Method::GET, path, None).url;
        self.list_from_root(url.strip_prefix(&self.endpoint.root).unwrap_or(&url), items_of).await
    }

    /// Reads every page. Pages are requested by number, because a `Link` header may name a host
    /// that only browsers can reach.
    pub async fn list_from_root<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items_of: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let (size_name, size) = self.endpoint.profile.page_size;
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let response = self
                .read_from_root(&format!("{path}{separator}{size_name}={size}&page={page}"))
                .await?;
            let found = items_of(response.json()?);
            let count = found.len();
            items.extend(found);
            // Always read past a full page: its cached `Link` is stale once another page appears.
            let is_last = count == 0 || (count < size && !response.has_more_than(items.len()));
            if is_last && !response.names_next_page() {
                return Ok(items);
            }
        }
        Err(ForgeError::Rejected(format!(
            "{path} has more than {MAX_PAGES} pages, which is more than hedgerow reads"
        )))
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<ApiResponse> {
        self.send(&self.at(Method::POST, path, Some(body))).await
    }

    /// `path` is relative to the API's root.
    pub async fn post_to_root(&self, path: &str, body: &Value) -> Result<ApiResponse> {
        let url = format!("{}{path}", self.endpoint.root);
        self.send(&ApiRequest { method: Method::POST, url, body: Some(body) }).await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result<()> {
        self.send(&self.at(Method::PUT, path, Some(body))).await?.check()
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Result<()> {
        self.send(&self.at(Method::PATCH, path, Some(body))).await?.check()
    }

    /// A 404 counts as success.
    pub async fn delete(&self, path: &str) -> Result<()> {
        let response = self.send(&self.at(Method::DELETE, path, None)).await?;
        if response.status == StatusCode::NOT_FOUND { Ok(()) } else { response.check() }
    }

    /// Fails if the forge is unreachable or rate-limited. The caller handles every other status.
    pub async fn send(&self, request: &ApiRequest<'_>) -> Result<ApiResponse> {
        if request.method == Method::GET && self.replies.get().is_some() {
            self.require_more_than_reserve("core")?;
        }
        let mut response = self.exchange(&self.token().await?, request).await?;
        // A 401 did nothing, so even a write can be sent again.
        if let ApiAuth::App(app) = &self.endpoint.auth
            && response.status == StatusCode::UNAUTHORIZED
        {
            app.forget(&self.slug).await;
            response = self.exchange(&self.token().await?, request).await?;
        }
        if let Some(quota) = &response.quota {
            if self.endpoint.quotas.update(&self.quota, quota) {
                self.throttle.share_quota(&self.quota, quota).await;
            }
            if !self.is_essential && quota.remaining == 0 {
                return Err(self.rate_limited(quota.resets_in));
            }
            if self.is_essential && quota.is_nearly_used_up() && response.status.is_success() {
                self.throttle.pause(&self.quota, quota.resets_in).await;
            }
        }
        self.unless_limited(response).await
    }

    /// For an App's own token, whose quota is not that of its installations.
    pub async fn send_with(
        &self,
        token: &SecretString,
        request: &ApiRequest<'_>,
    ) -> Result<ApiResponse> {
        self.unless_limited(self.exchange(token, request).await?).await
    }

    async fn exchange(
        &self,
        token: &SecretString,
        request: &ApiRequest<'_>,
    ) -> Result<ApiResponse> {
        if let Some(wait) = self.throttle.remaining(&self.quota).await {
            return Err(self.rate_limited(wait));
        }
        if request.method == Method::GET {
            return self.read_conditionally(token, request).await;
        }
        let response = self.write(token, request).await?;
        let quota = QuotaReading::of(response.headers());
        Ok(ApiResponse::new(self.endpoint.clone(), request, Arc::new(response), quota))
    }

    async fn unless_limited(&self, response: ApiResponse) -> Result<ApiResponse> {
        let Some(wait) = self.endpoint.limits.wait_after(&response) else { return Ok(response) };
        self.throttle.pause(&self.quota, wait).await;
        Err(self.rate_limited(wait))
    }

    /// The request continues if its caller is cancelled, so `finish_writes` can tell when it ended.
    async fn write(
        &self,
        token: &SecretString,
        request: &ApiRequest<'_>,
    ) -> Result<Response<String>> {
        let in_flight = Arc::clone(&self.writing).read_owned().await;
        self.has_written.store(true, Ordering::Relaxed);
        let (endpoint, token) = (Arc::clone(&self.endpoint), token.clone());
        let (method, url, body) =
            (request.method.clone(), request.url.clone(), request.body.cloned());
        let sent = tokio::spawn(async move {
            let (request, _in_flight) =
                (ApiRequest { method, url, body: body.as_ref() }, in_flight);
            endpoint.transport.send(&endpoint, &request, &token, None).await
        });
        sent.await.map_err(|error| ForgeError::unavailable(error.to_string()))?
    }

    pub async fn finish_writes(&self) -> bool {
        drop(self.writing.write().await);
        self.has_written.load(Ordering::Relaxed)
    }

    fn rate_limited(&self, wait: Duration) -> ForgeError {
        let message = format!(
            "{} has asked hedgerow to wait: its rate limit is reached",
            self.endpoint.profile.name
        );
        ForgeError::Unavailable { message, retry_after: Some(wait) }
    }
}

pub(crate) fn owner_of(slug: &str) -> &str {
    slug.split('/').next().unwrap_or(slug)
}

/// Percent-encodes one path segment or query value.
pub(crate) fn url_encoded(text: &str) -> String {
    const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, SPECIAL).to_string()
}
