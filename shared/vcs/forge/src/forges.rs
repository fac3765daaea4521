//! Gives each repository its forge. One lives as long as its process.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_settings::Environment;

use crate::plain::PlainGit;
use crate::{Forge, ForgeError, ForgeFactory, PROVIDERS, RepoAddress};

/// Shares a forge's rate limits among all workers.
#[async_trait]
pub trait Throttle: Send + Sync {
    /// How much longer `key` is held, if it is.
    async fn remaining(&self, key: &str) -> Option<Duration>;

    async fn pause(&self, key: &str, duration: Duration);
}

/// Holds the connections, tokens and cached replies. A forge that cannot be used has the names of
/// the variables that it lacks instead.
pub struct Forges(HashMap<&'static str, Result<ForgeFactory, &'static str>>);

impl Forges {
    pub fn new(environment: &Environment) -> Self {
        Self(PROVIDERS.iter().map(|kind| (kind.id(), kind.factory(environment))).collect())
    }

    /// Contacts nobody.
    pub fn open(
        &self,
        address: &RepoAddress,
        throttle: Arc<dyn Throttle>,
    ) -> Result<Arc<dyn Forge>, ForgeError> {
        match address {
            RepoAddress::Git(url) => Ok(Arc::new(PlainGit { url: url.clone() })),
            RepoAddress::Hosted { kind, slug } => match self.0.get(kind) {
                Some(Ok(open)) => Ok(open(slug, throttle)),
                Some(Err(missing)) => {
                    Err(ForgeError::Denied(format!("cannot sign in for {address}: set {missing}")))
                }
                None => Err(ForgeError::Rejected(format!("hedgerow has no forge named {kind}"))),
            },
        }
    }
}
