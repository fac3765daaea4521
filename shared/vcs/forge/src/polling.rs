//! What makes polling cheap: fingerprints of repositories, saved replies, and the state of a quota.

use std::time::Duration;

use async_trait::async_trait;

/// How many repositories [`Forge::fingerprints`](crate::Forge::fingerprints) reads at the lowest
/// price. GitHub charges a point for every 100 lists, rounded, and each repository takes three.
pub const FINGERPRINT_BATCH: usize = 48;
/// Polls stop when less than this percentage of a quota is left. The rest is for writes.
pub const WRITE_RESERVE_PERCENT: u64 = 20;

/// How to tell, without a poll, that a repository has not changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeSignal {
    /// Nothing tells.
    Unknown,
    /// The repository has nothing but its branches.
    Branches,
    /// Its fingerprint, which can be read together with those of others under the same quota.
    Fingerprint { quota: String },
}

/// A repository whose fingerprint is wanted.
#[derive(Clone, Debug)]
pub struct FingerprintRequest {
    pub slug: String,
    /// Its previous fingerprint, which says what needs a closer look.
    pub previous: Option<String>,
}

/// A reply, kept so that the next request for it can be conditional.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedReply {
    pub etag: String,
    /// The `Link` header, which says whether there is a next page.
    pub link: Option<String>,
    pub body: String,
}

/// Keeps one repository's replies for every worker, by their path and query.
#[async_trait]
pub trait ReplyStore: Send + Sync {
    /// Is called once for each read that is sent.
    async fn get(&self, path: &str) -> Option<SavedReply>;

    /// Returns whether it was kept.
    async fn put(&self, path: &str, reply: SavedReply) -> bool;
}

/// A quota, as a reply's headers describe it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaReading {
    /// What the quota is for: `core` or `graphql`.
    pub resource: String,
    pub limit: u64,
    pub remaining: u64,
    /// When it is reset, in seconds on the forge's clock. That identifies its period.
    pub period: i64,
    pub resets_in: Duration,
}
