//! Opens the [`Forge`] for a repository's address.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_settings::Environment;

use crate::providers::plain::PlainGit;
use crate::{Forge, ForgeError, ForgeFactory, PROVIDERS, QuotaReading, RepoAddress, Result};

/// Shares a forge's rate limits among all workers.
#[async_trait]
pub trait Throttle: Send + Sync {
    /// How much longer requests under `key` are paused, if they are.
    async fn remaining(&self, key: &str) -> Option<Duration>;

    async fn pause(&self, key: &str, duration: Duration);

    async fn share_quota(&self, _key: &str, _: &QuotaReading) {}
}

/// The process's forges, with their connections, tokens and caches. For a forge that is not
/// configured, it keeps the names of the missing variables.
pub struct Forges(HashMap<&'static str, Result<ForgeFactory, &'static str>>);

impl Forges {
    pub fn new(environment: &Environment) -> Self {
        Self(PROVIDERS.iter().map(|kind| (kind.id(), kind.factory(environment))).collect())
    }

    /// Makes no request.
    pub fn open(
        &self,
        address: &RepoAddress,
        throttle: Arc<dyn Throttle>,
    ) -> Result<Arc<dyn Forge>> {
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
