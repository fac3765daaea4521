//! Caches responses by URL, for conditional requests, which use no quota while nothing has changed.

use std::sync::Arc;

use http::Response;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

const MAX_BYTES: u64 = 64 << 20;
/// An allowance for an entry's URL and headers.
const ENTRY_OVERHEAD_BYTES: usize = 4 << 10;

type CachedResponse = Arc<Response<String>>;

pub(super) struct EtagCache(Cache<String, CachedResponse, ResponseSize>);

impl EtagCache {
    pub fn new() -> Self {
        // So low an estimate of the entries gives one shard, in which a large response fits.
        Self(Cache::with_weighter(32, MAX_BYTES, ResponseSize))
    }

    pub fn get(&self, url: &str) -> Option<CachedResponse> {
        self.0.get(url)
    }

    pub fn remove(&self, url: &str) {
        self.0.remove(url);
    }

    /// Ignores a failure, and a response with no ETag.
    pub fn insert(&self, url: &str, response: &CachedResponse) {
        if response.headers().contains_key(http::header::ETAG) && response.status().is_success() {
            self.0.insert(url.to_owned(), response.clone());
        }
    }
}

#[derive(Clone)]
struct ResponseSize;

impl Weighter<String, CachedResponse> for ResponseSize {
    fn weight(&self, _: &String, response: &CachedResponse) -> u64 {
        (response.body().len() + ENTRY_OVERHEAD_BYTES) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_stays_bounded_and_keeps_what_is_in_use() {
        let cache = EtagCache::new();
        let response = Response::builder().header("etag", "a").body("x".repeat(1 << 20));
        let response = Arc::new(response.unwrap());
        cache.insert("polled", &response);
        for url in 0..200 {
            cache.insert(&url.to_string(), &response);
            assert!(cache.get("polled").is_some());
        }
        assert!(((cache.0.len() as u64) << 20) <= MAX_BYTES);
    }
}
