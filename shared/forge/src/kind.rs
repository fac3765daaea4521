//! The forges that have an API, and what the rest of hedgerow asks of each.

use std::sync::Arc;

use hedgerow_settings::Environment;
use http::HeaderMap;
use secrecy::SecretString;
use url::Url;

use crate::{Address, Forge, Throttle};

pub const KINDS: &[&dyn Kind] = &[&crate::github::GitHub, &crate::gitea::Gitea];

/// Gives the forge of an `owner/name`. It holds what a process's repositories share.
pub type Opener = Box<dyn Fn(&str, Arc<dyn Throttle>) -> Arc<dyn Forge> + Send + Sync>;

pub trait Kind: Sync {
    /// As in `WORD:OWNER/NAME` and `/webhooks/WORD`. The log keeps it, so it can never change.
    fn word(&self) -> &'static str;

    /// Where its pages are, if that is known.
    fn web(&self, environment: &Environment) -> Option<Url>;

    /// Contacts nobody. The error names the variables that are missing.
    fn opener(&self, environment: &Environment) -> Result<Opener, &'static str>;

    /// Whether a webhook was signed with `secret`. An empty secret signs nothing.
    fn is_signed(&self, secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool;

    /// The repository to look at again, unless the webhook cannot matter or cannot be read.
    fn hint(&self, headers: &HeaderMap, body: &[u8]) -> Option<Address>;
}
