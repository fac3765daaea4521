//! One forge's API: where it is, how it is spoken, and who signs in.

use hedgerow_formats::Redactor;
use http::Method;
use secrecy::SecretString;
use tokio::sync::OnceCell;
use url::Url;

use super::cache::EtagCache;
use super::limits::RateLimits;
use super::transport::{Connect, ForgeTransport};
use crate::github::GitHubApp;

pub(crate) struct ApiProfile {
    /// As people write it.
    pub name: &'static str,
    pub url_variable: &'static str,
    pub token_variable: &'static str,
    /// The parameter that sets the size of a page, and its largest value.
    pub page_size: (&'static str, usize),
    /// What a request to a path takes, in the words of the forge's settings page.
    pub permission: fn(&Method, &str) -> String,
    pub connect: Connect,
}

pub(crate) enum ApiAuth {
    Token(SecretString),
    App(GitHubApp),
}

/// What all of a process's repositories on one forge share.
pub(crate) struct ApiEndpoint {
    pub dialect: &'static ApiProfile,
    /// The API's address, with no slash at its end.
    pub root: String,
    pub sign_in: ApiAuth,
    pub redactor: Redactor,
    /// The account that the credentials act as.
    pub login: OnceCell<String>,
    /// Where pages and git are, with no slash at its end.
    pub(super) web: String,
    pub(super) transport: ForgeTransport,
    pub(super) cache: EtagCache,
    pub(super) limits: RateLimits,
}

impl ApiEndpoint {
    pub fn new(
        dialect: &'static ApiProfile,
        web: &Url,
        root: &str,
        sign_in: ApiAuth,
        redactor: Redactor,
    ) -> Self {
        Self {
            dialect,
            root: root.trim_end_matches('/').to_owned(),
            sign_in,
            redactor,
            login: OnceCell::new(),
            web: web.as_str().trim_end_matches('/').to_owned(),
            transport: ForgeTransport::default(),
            cache: EtagCache::default(),
            limits: RateLimits::default(),
        }
    }
}
