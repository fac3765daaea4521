//! Gives each repository its forge. One lives as long as its process.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_settings::Environment;

use crate::plain::PlainGit;
use crate::{Address, Forge, ForgeError, KINDS, Opener};

/// Shares a forge's rate limits among all workers.
#[async_trait]
pub trait Throttle: Send + Sync {
    /// How much longer `key` is held, if it is.
    async fn remaining(&self, key: &str) -> Option<Duration>;

    async fn hold(&self, key: &str, duration: Duration);
}

/// Holds the connections, tokens and cached replies. A forge that cannot be used has the names of
/// the variables that it lacks instead.
pub struct Forges(HashMap<&'static str, Result<Opener, &'static str>>);

impl Forges {
    pub fn new(environment: &Environment) -> Self {
        Self(KINDS.iter().map(|kind| (kind.word(), kind.opener(environment))).collect())
    }

    /// Contacts nobody.
    pub fn open(
        &self,
        address: &Address,
        throttle: Arc<dyn Throttle>,
    ) -> Result<Arc<dyn Forge>, ForgeError> {
        match address {
            Address::Git(url) => Ok(Arc::new(PlainGit { url: url.clone() })),
            Address::Hosted { kind, slug } => match self.0.get(kind) {
                Some(Ok(open)) => Ok(open(slug, throttle)),
                Some(Err(missing)) => {
                    Err(ForgeError::Denied(format!("cannot sign in for {address}: set {missing}")))
                }
                None => Err(ForgeError::Rejected(format!("hedgerow has no forge named {kind}"))),
            },
        }
    }
}
