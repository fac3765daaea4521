//! The forges that have an API, and what the rest of hedgerow asks of each.

use std::sync::Arc;

use hedgerow_settings::Environment;
use http::HeaderMap;
use secrecy::SecretString;
use url::Url;

use crate::{Forge, RepoAddress, Throttle};

pub const PROVIDERS: &[&dyn ForgeProvider] =
    &[&crate::github::GitHubProvider, &crate::gitea::GiteaProvider];

/// Gives the forge of an `owner/name`. It holds what a process's repositories share.
pub type ForgeFactory = Box<dyn Fn(&str, Arc<dyn Throttle>) -> Arc<dyn Forge> + Send + Sync>;

pub trait ForgeProvider: Sync {
    /// As in `WORD:OWNER/NAME` and `/webhooks/WORD`. The log keeps it, so it can never change.
    fn id(&self) -> &'static str;

    /// Where its pages are, if that is known.
    fn web_url(&self, environment: &Environment) -> Option<Url>;

    /// Contacts nobody. The error names the variables that are missing.
    fn factory(&self, environment: &Environment) -> Result<ForgeFactory, &'static str>;

    /// Whether a webhook was signed with `secret`. An empty secret signs nothing.
    fn is_signed(&self, secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool;

    /// The repository to look at again, unless the webhook cannot matter or cannot be read.
    fn repo_to_poll(&self, headers: &HeaderMap, body: &[u8]) -> Option<RepoAddress>;
}
