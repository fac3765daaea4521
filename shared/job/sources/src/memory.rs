//! What experiments have shown. It is in the store, so every worker and `hedgerow audit` share it.

use std::time::Duration;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::BlobId;
use hedgerow_runtime::JobExit;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Values by key, for one repository. It is a cache: a lost entry only repeats an experiment.
/// Secrets in a value are redacted.
#[derive(Clone)]
pub struct SourceMemory<'a> {
    context: &'a RepoContext,
    scope: String,
}

impl<'a> SourceMemory<'a> {
    /// Entries are shared only by memories with the same `scope`.
    pub fn new(context: &'a RepoContext, scope: &str) -> Self {
        Self { context, scope: scope.to_owned() }
    }

    /// `None` if nothing is stored, or it has another type.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.get_with_age(key).await?.map(|(value, _)| value))
    }

    /// The value, and how long ago it was stored.
    pub async fn get_with_age<T: DeserializeOwned>(
        &self,
        key: &str,
    ) -> Result<Option<(T, Duration)>> {
        let found = self.context.store.recall(&self.context.repo, &self.full_key(key)).await?;
        Ok(found.and_then(|(json, age)| Some((serde_json::from_slice(&json).ok()?, age))))
    }

    pub async fn put(&self, key: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        let json = serde_json::to_vec(value).map_err(JobExit::crash)?;
        Ok(self.context.store.remember(&self.context.repo, &self.full_key(key), &json).await?)
    }

    fn full_key(&self, key: &str) -> BlobId {
        BlobId::of(format!("{}\0{key}", self.scope).as_bytes())
    }
}
