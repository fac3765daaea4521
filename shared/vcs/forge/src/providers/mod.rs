//! What is specific to each forge.
//!
//! To add a forge:
//! 1. Add its URL and token variables to `hedgerow_settings::Environment`, and list the token with
//!    the secrets there, so that it is redacted. Add them to `docker-compose.yml`, `.env.example`
//!    and `docs/reference/settings.md` too.
//! 2. Add a module here that implements [`ForgeProvider`]. `gitea.rs` is the shortest example.
//! 3. Give it an `ApiProfile`, implement [`ForgeApi`] with its supertraits, and return
//!    `reconcile::factory`. If its API is shaped like GitHub's, `GitHubLike` supplies most of those.
//!    `gitlab` is an example of one that is not.
//! 4. List it in [`PROVIDERS`], which gives it addresses, a webhook route and a line in `--help`.
//! 5. Add its CI folder, if it has its own, to the protected paths in `hedgerow-settings`.
//! 6. Add a stand-in or a real server to `tests/kit`, and run `src/tests/conformance.rs` on it.
//! 7. Write its guide in `docs/guides`.

mod api;
pub(crate) mod calls;
mod ci_api;
pub(crate) mod gitea;
mod gitea_ci;
mod gitea_listing;
mod gitea_people;
pub(crate) mod github;
mod github_like;
pub(crate) mod gitlab;
mod listing;
pub(crate) mod models;
pub(crate) mod people;
pub(crate) mod plain;
mod webhook;

use std::sync::Arc;

use hedgerow_settings::Environment;
use http::HeaderMap;
use secrecy::SecretString;
use url::Url;

pub(crate) use self::api::ForgeApi;
use crate::{Forge, RepoAddress, Throttle};

/// Every hosted forge. Address parsing, webhook routes and `--help` are built from this list.
pub const PROVIDERS: &[&dyn ForgeProvider] =
    &[&github::GitHubProvider, &gitea::GiteaProvider, &gitlab::GitLabProvider];

/// Opens the [`Forge`] for an `owner/name`. It owns the state that a process's repositories share.
pub type ForgeFactory = Box<dyn Fn(&str, Arc<dyn Throttle>) -> Arc<dyn Forge> + Send + Sync>;

/// One kind of hosted forge: how it is named and configured, and how its webhooks are read.
pub trait ForgeProvider: Sync {
    /// As in `ID:OWNER/NAME` and `/webhooks/ID`. The event log stores it, so it can never change.
    fn id(&self) -> &'static str;

    /// Whether an owner's name can have several segments.
    fn has_subgroups(&self) -> bool {
        false
    }

    /// What stands before a pull request's number in a reference to it.
    fn pull_sign(&self) -> char {
        '#'
    }

    /// The base URL of its web pages, if it is configured.
    fn web_url(&self, environment: &Environment) -> Option<Url>;

    /// Whether a URL below that one names a repository on the forge, and not a plain git remote.
    fn owns_web_urls(&self) -> bool {
        true
    }

    /// Makes no request. The error names the variables that are missing.
    fn factory(&self, environment: &Environment) -> Result<ForgeFactory, &'static str>;

    /// Whether a webhook was signed with `secret`. Always false for an empty secret.
    fn is_signed(&self, secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool;

    /// The repository that a webhook is about. `None` if the event is irrelevant or unreadable.
    fn repo_to_poll(&self, headers: &HeaderMap, body: &[u8]) -> Option<RepoAddress>;
}
