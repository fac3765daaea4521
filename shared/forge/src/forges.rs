//! Gives each repository its forge. One lives as long as its process.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_settings::{Environment, GitHubAuth};

use crate::api::{Api, SignIn, Site};
use crate::gitea::Gitea;
use crate::github::{App, GitHub};
use crate::hosted::{Host, Hosted};
use crate::plain::PlainGit;
use crate::{Address, Forge, ForgeError, Hosts};

/// Shares a forge's rate limits among all workers.
#[async_trait]
pub trait Throttle: Send + Sync {
    /// How much longer `key` is held, if it is.
    async fn remaining(&self, key: &str) -> Option<Duration>;

    async fn hold(&self, key: &str, duration: Duration);
}

/// A forge with an API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    /// Forgejo too.
    Gitea,
}

impl Kind {
    pub(crate) fn url_variable(self) -> &'static str {
        match self {
            Self::GitHub => "GITHUB_API_URL",
            Self::Gitea => "GITEA_URL",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GitHub => "GitHub",
            Self::Gitea => "Gitea",
        })
    }
}

/// Holds the connections, tokens and cached replies. A forge that cannot be used has the names of
/// the variables that it lacks instead.
pub struct Forges {
    github: Result<Arc<Site>, &'static str>,
    gitea: Result<Arc<Site>, &'static str>,
}

impl Forges {
    pub fn new(environment: &Environment) -> Self {
        Self { github: github(environment).map(Arc::new), gitea: gitea(environment).map(Arc::new) }
    }

    /// Contacts nobody.
    pub fn open(
        &self,
        address: &Address,
        throttle: Arc<dyn Throttle>,
    ) -> Result<Arc<dyn Forge>, ForgeError> {
        let (site, host): (_, &'static dyn Host) = match address {
            Address::Git(url) => return Ok(Arc::new(PlainGit { url: url.clone() })),
            Address::GitHub(_) => (&self.github, &GitHub),
            Address::Gitea(_) => (&self.gitea, &Gitea),
        };
        let site = site.clone().map_err(|missing| {
            ForgeError::Denied(format!("cannot sign in for {address}: set {missing}"))
        })?;
        Ok(Arc::new(Hosted { api: Api::new(site, address.key(), throttle), host }))
    }
}

fn github(environment: &Environment) -> Result<Site, &'static str> {
    let sign_in = match environment.github.auth.clone() {
        Some(GitHubAuth::Token(token)) => SignIn::Token(token),
        Some(GitHubAuth::App { id, key }) => SignIn::App(App::new(id, key)),
        None => return Err("GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_KEY_FILE"),
    };
    let (web, root) = (Hosts::of(environment).github, environment.github.api_url.as_str());
    Ok(Site::new(Kind::GitHub, &web, root, sign_in, environment.redactor()))
}

fn gitea(environment: &Environment) -> Result<Site, &'static str> {
    match (&environment.gitea.url, environment.gitea.token.clone()) {
        (Some(web), Some(token)) => {
            let root = format!("{}/api/v1", web.as_str().trim_end_matches('/'));
            Ok(Site::new(Kind::Gitea, web, &root, SignIn::Token(token), environment.redactor()))
        }
        (Some(_), None) => Err("GITEA_TOKEN"),
        (None, Some(_)) => Err("GITEA_URL"),
        (None, None) => Err("GITEA_URL and GITEA_TOKEN"),
    }
}
