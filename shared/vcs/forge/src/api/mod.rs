//! Calls to a forge's API: signed in, throttled, conditional, and never sent twice blindly.

mod cache;
mod limits;
mod persist;
mod reply;
mod site;
mod transport;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Method, Response, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::RwLock;

pub(crate) use self::persist::retry_transient;
pub(crate) use self::reply::ApiResponse;
pub(crate) use self::site::{ApiAuth, ApiEndpoint, ApiProfile};
pub(crate) use self::transport::{HttpBackend, TransportError, plain_client};
use crate::{ForgeError, Throttle};

const MAX_PAGES: usize = 100;

pub(crate) struct ApiRequest<'a> {
    pub method: Method,
    pub url: String,
    pub body: Option<&'a Value>,
}

/// One repository's API. A `path` follows `/repos/OWNER/NAME`.
pub(crate) struct RepoClient {
    pub site: Arc<ApiEndpoint>,
    pub slug: String,
    throttle: Arc<dyn Throttle>,
    /// Names whoever shares one quota.
    quota: String,
    /// Each write that is under way holds it for reading.
    writing: Arc<RwLock<()>>,
    has_written: AtomicBool,
}

impl RepoClient {
    pub fn new(site: Arc<ApiEndpoint>, slug: &str, throttle: Arc<dyn Throttle>) -> Self {
        let identity = match &site.sign_in {
            ApiAuth::Token(token) => {
                format!("token-{}", hex::encode(&Sha256::digest(token.expose_secret())[..6]))
            }
            // An App has an installation, and so a quota, for each owner.
            ApiAuth::App(app) => format!("app-{}-{}", app.id, owner_of(slug)),
        };
        let host = site.web.split('/').nth(2).unwrap_or_default();
        let quota = format!("{}/{identity}", host.rsplit('@').next().unwrap_or(host));
        let (writing, has_written) = Default::default();
        Self { site, slug: slug.to_owned(), throttle, quota, writing, has_written }
    }

    /// Derived from the configured address, so that no reply can send the token elsewhere.
    pub fn clone_url(&self) -> String {
        format!("{}/{}.git", self.site.web, self.slug)
    }

    pub async fn token(&self) -> Result<SecretString, ForgeError> {
        match &self.site.sign_in {
            ApiAuth::Token(token) => Ok(token.clone()),
            ApiAuth::App(app) => app.token(self).await,
        }
    }

    pub fn at<'a>(&self, method: Method, path: &str, body: Option<&'a Value>) -> ApiRequest<'a> {
        ApiRequest { method, url: format!("{}/repos/{}{path}", self.site.root, self.slug), body }
    }

    pub async fn read(&self, path: &str) -> Result<ApiResponse, ForgeError> {
        self.send(&self.at(Method::GET, path, None)).await
    }

    /// `path` follows the API's root, and not the repository.
    pub async fn read_site(&self, path: &str) -> Result<ApiResponse, ForgeError> {
        let url = format!("{}{path}", self.site.root);
        self.send(&ApiRequest { method: Method::GET, url, body: None }).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ForgeError> {
        self.read(path).await?.json()
    }

    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ForgeError> {
        let reply = self.read(path).await?;
        if reply.status == StatusCode::NOT_FOUND { Ok(None) } else { reply.json().map(Some) }
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, ForgeError> {
        self.list_in(path, |page| page).await
    }

    /// Every page. They are counted here, as a `Link` may name an address that only browsers reach.
    pub async fn list_in<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items_of: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, ForgeError> {
        let (size_name, size) = self.site.dialect.page_size;
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let reply = self.read(&format!("{path}{joint}{size_name}={size}&page={page}")).await?;
            let found = items_of(reply.json()?);
            let count = found.len();
            items.extend(found);
            // A full page stays the same, cached `Link` and all, when another appears after it.
            if count == 0 || (count < size && !reply.promises_more_than(items.len())) {
                return Ok(items);
            }
        }
        Err(ForgeError::Rejected(format!(
            "{}{path} has more than {MAX_PAGES} pages, which is more than hedgerow reads",
            self.slug
        )))
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<ApiResponse, ForgeError> {
        self.send(&self.at(Method::POST, path, Some(body))).await
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Result<(), ForgeError> {
        self.send(&self.at(Method::PATCH, path, Some(body))).await?.check()
    }

    /// What is already gone counts as deleted.
    pub async fn delete(&self, path: &str) -> Result<(), ForgeError> {
        let reply = self.send(&self.at(Method::DELETE, path, None)).await?;
        if reply.status == StatusCode::NOT_FOUND { Ok(()) } else { reply.check() }
    }

    pub async fn send(&self, call: &ApiRequest<'_>) -> Result<ApiResponse, ForgeError> {
        let reply = self.send_with(&self.token().await?, call).await?;
        match &self.site.sign_in {
            // A 401 did nothing, so even a write can be sent again.
            ApiAuth::App(app) if reply.status == StatusCode::UNAUTHORIZED => {
                app.forget(&self.slug).await;
                self.send_with(&self.token().await?, call).await
            }
            _ => Ok(reply),
        }
    }

    /// Fails when the forge is unreachable or rate-limited. Any other reply is the caller's to judge.
    pub async fn send_with(
        &self,
        token: &SecretString,
        call: &ApiRequest<'_>,
    ) -> Result<ApiResponse, ForgeError> {
        if let Some(wait) = self.throttle.remaining(&self.quota).await {
            return Err(self.rate_limited(wait));
        }
        let site = &self.site;
        let is_read = call.method == Method::GET;
        let known = site.cache.get(&call.url).filter(|_| is_read);
        let etag = known.as_ref().and_then(|known| known.headers().get(http::header::ETAG));
        let mut response = Arc::new(match is_read {
            true => site.transport.send(site, call, token, etag).await?,
            false => self.write(token, call).await?,
        });
        match known {
            Some(known) if response.status() == StatusCode::NOT_MODIFIED => response = known,
            _ if is_read => site.cache.keep(&call.url, &response),
            _ => {}
        }
        let reply = ApiResponse::new(site.clone(), call, response);
        if let Some(wait) = site.limits.wait_after(&reply) {
            self.throttle.pause(&self.quota, wait).await;
            return Err(self.rate_limited(wait));
        }
        Ok(reply)
    }

    /// Goes on if its caller is cancelled, so that `finish_writes` can tell when it is over.
    async fn write(
        &self,
        token: &SecretString,
        call: &ApiRequest<'_>,
    ) -> Result<Response<String>, ForgeError> {
        let under_way = Arc::clone(&self.writing).read_owned().await;
        self.has_written.store(true, Ordering::Relaxed);
        let (site, token) = (Arc::clone(&self.site), token.clone());
        let (method, url, body) = (call.method.clone(), call.url.clone(), call.body.cloned());
        let sent = tokio::spawn(async move {
            let (call, _under_way) = (ApiRequest { method, url, body: body.as_ref() }, under_way);
            site.transport.send(&site, &call, &token, None).await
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
            self.site.dialect.name
        );
        ForgeError::Unavailable { message, retry_after: Some(wait) }
    }
}

pub(crate) fn owner_of(slug: &str) -> &str {
    slug.split('/').next().unwrap_or(slug)
}

/// As one segment of a path, or one value of a query.
pub(crate) fn escaped(text: &str) -> String {
    const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, SPECIAL).to_string()
}
