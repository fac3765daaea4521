//! Gives each repository its forge. One lives as long as its process.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_settings::Environment;

use crate::plain::PlainGit;
use crate::{Address, Forge, ForgeError};

/// Shares a forge's rate limits among all workers.
#[async_trait]
pub trait Throttle: Send + Sync {
    /// How much longer `key` is held, if it is.
    async fn remaining(&self, key: &str) -> Option<Duration>;

    async fn hold(&self, key: &str, duration: Duration);
}

pub struct Forges;

impl Forges {
    pub fn new(_: &Environment) -> Self {
        Self
    }

    /// Contacts nobody.
    pub fn open(
        &self,
        address: &Address,
        _: Arc<dyn Throttle>,
    ) -> Result<Arc<dyn Forge>, ForgeError> {
        match address {
            Address::Git(url) => Ok(Arc::new(PlainGit { url: url.clone() })),
            Address::GitHub(_) | Address::Gitea(_) => {
                Err(ForgeError::Denied(format!("{address} is not supported yet; give its git URL")))
            }
        }
    }
}
