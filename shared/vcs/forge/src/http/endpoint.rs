//! The connection to one forge: its address, credentials, cache and rate limits.

use std::collections::HashSet;

use hedgerow_formats::Redactor;
use http::Method;
use jiff::Timestamp;
use quick_cache::sync::Cache;
use secrecy::SecretString;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::cache::EtagCache;
use super::quota::SharedReadings;
use super::rate_limit::RateLimits;
use super::transport::{ConnectBackend, ForgeTransport};
use crate::ForgeAccount;
use crate::providers::github::GitHubApp;
use crate::providers::people::Labelling;

const MAX_LABELLINGS: usize = 4096;
const MAX_HUNKS: usize = 1024;
const MAX_WITH_BRANCHES: usize = 4096;

/// The constants in which forges' HTTP APIs differ.
pub(crate) struct ApiProfile {
    /// The name to use in messages.
    pub name: &'static str,
    pub url_variable: &'static str,
    pub token_variable: &'static str,
    /// The user name that git sends with the token.
    pub git_user: &'static str,
    /// A repository's path below the API's root, from its slug.
    pub repo_path: fn(&str) -> String,
    /// The parameter that sets the size of a page, and its largest value.
    pub page_size: (&'static str, usize),
    /// The permission that a request needs, as the forge's settings page names it.
    pub permission: fn(&Method, &str) -> String,
    pub connect: ConnectBackend,
}

pub(crate) enum ApiAuth {
    Token(SecretString),
    App(GitHubApp),
}

/// What all of a process's repositories on one forge share.
pub(crate) struct ApiEndpoint {
    pub profile: &'static ApiProfile,
    /// The API's address, with no slash at its end.
    pub root: String,
    pub auth: ApiAuth,
    pub redactor: Redactor,
    /// The account that the credentials act as.
    pub login: OnceCell<String>,
    pub account: OnceCell<ForgeAccount>,
    /// By issue, its time of update and label.
    pub labellings: Cache<(String, Timestamp, u64), Labelling>,
    /// The part of a diff that ends at a line, by its commits and place.
    pub hunks: Cache<String, String>,
    /// The repositories that were seen to have a branch, by their id and the time of their last push.
    pub with_branches: Cache<(u64, Option<String>), ()>,
    /// The warnings that have been logged, each with its repository.
    pub warned: Mutex<HashSet<(String, String)>>,
    /// The base URL of web pages and git, with no slash at its end.
    pub(super) web: String,
    pub(super) transport: ForgeTransport,
    pub(super) cache: EtagCache,
    pub(super) limits: RateLimits,
    pub(super) quotas: SharedReadings,
}

impl ApiEndpoint {
    /// The host of its web pages.
    pub fn host(&self) -> String {
        let web = Url::parse(&self.web).ok();
        web.as_ref().and_then(Url::host_str).unwrap_or_default().to_owned()
    }

    pub fn new(
        profile: &'static ApiProfile,
        web: &Url,
        root: &str,
        auth: ApiAuth,
        redactor: Redactor,
    ) -> Self {
        Self {
            profile,
            root: root.trim_end_matches('/').to_owned(),
            auth,
            redactor,
            login: OnceCell::new(),
            account: OnceCell::new(),
            labellings: Cache::new(MAX_LABELLINGS),
            hunks: Cache::new(MAX_HUNKS),
            with_branches: Cache::new(MAX_WITH_BRANCHES),
            warned: Mutex::default(),
            web: web.as_str().trim_end_matches('/').to_owned(),
            transport: ForgeTransport::default(),
            cache: EtagCache::new(),
            limits: RateLimits::default(),
            quotas: SharedReadings::default(),
        }
    }
}
