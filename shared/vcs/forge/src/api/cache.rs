//! Keeps replies by URL, so that asking again costs no quota while nothing has changed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use http::Response;

const MAX_BYTES: usize = 64 << 20;
/// Stands for an entry's URL and headers.
const ENTRY_BYTES: usize = 4 << 10;

type Kept = Arc<Response<String>>;

/// Whatever is not used while half of the room fills up is dropped.
#[derive(Default)]
pub(super) struct EtagCache(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    recent: HashMap<String, Kept>,
    recent_bytes: usize,
    older: HashMap<String, Kept>,
}

impl EtagCache {
    pub fn get(&self, url: &str) -> Option<Kept> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(response) = kept.older.remove(url) {
            kept.insert(url, response);
        }
        kept.recent.get(url).cloned()
    }

    pub fn keep(&self, url: &str, response: &Kept) {
        let has_tag = response.headers().contains_key(http::header::ETAG);
        if has_tag && response.status().is_success() && size(response) <= MAX_BYTES / 2 {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(url, response.clone());
        }
    }
}

impl Generations {
    fn insert(&mut self, url: &str, response: Kept) {
        self.older.remove(url);
        self.recent_bytes -= self.recent.remove(url).as_ref().map_or(0, size);
        if self.recent_bytes + size(&response) > MAX_BYTES / 2 {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += size(&response);
        self.recent.insert(url.to_owned(), response);
    }
}

fn size(response: &Kept) -> usize {
    response.body().len() + ENTRY_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_stays_bounded_and_keeps_what_is_in_use() {
        let cache = EtagCache::default();
        let response = Response::builder().header("etag", "a").body("x".repeat(1 << 20));
        let response = Arc::new(response.unwrap());
        cache.keep("polled", &response);
        for url in 0..200 {
            cache.keep(&url.to_string(), &response);
            assert!(cache.get("polled").is_some());
        }
        let kept = cache.0.lock().unwrap();
        assert!(
            kept.recent.values().chain(kept.older.values()).map(size).sum::<usize>() <= MAX_BYTES
        );
    }
}
