//! Caches answers about objects, such as git's output. Objects never change, so no answer does.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::{GitError, Result};

/// For all mirrors together.
const MAX_BYTES: usize = 4 << 20;
const MAX_ENTRY_BYTES: usize = MAX_BYTES / 4;
const ENTRY_OVERHEAD_BYTES: usize = 128;

type OutputCache = Cache<Vec<u8>, Vec<u8>, OutputSize>;

static OUTPUTS: LazyLock<OutputCache> = LazyLock::new(new_cache);

fn new_cache() -> OutputCache {
    // So low an estimate of the entries gives one shard, in which a large entry fits.
    Cache::with_weighter(32, MAX_BYTES as u64, OutputSize)
}

#[derive(Clone)]
struct OutputSize;

impl Weighter<Vec<u8>, Vec<u8>> for OutputSize {
    fn weight(&self, key: &Vec<u8>, output: &Vec<u8>) -> u64 {
        (key.len() + output.len() + ENTRY_OVERHEAD_BYTES) as u64
    }
}

/// One mirror's view of the process-wide cache: a prefix for its keys.
#[derive(Clone, Debug, Default)]
pub(crate) struct ObjectCache(Arc<str>);

impl ObjectCache {
    /// A mirror that was deleted and recreated has other objects, so it gets another prefix.
    pub(crate) fn of(git_dir: &Path) -> Result<Self> {
        let head = git_dir.join("HEAD").metadata().map_err(GitError::at(git_dir))?;
        let id = format!("{} {} {}.{}", head.dev(), head.ino(), head.ctime(), head.ctime_nsec());
        Ok(Self(id.into()))
    }

    pub(crate) fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        OUTPUTS.get(&self.prefixed(key))
    }

    pub(crate) fn insert(&self, key: &[u8], output: &[u8]) {
        if key.len() + output.len() <= MAX_ENTRY_BYTES {
            OUTPUTS.insert(self.prefixed(key), output.to_vec());
        }
    }

    fn prefixed(&self, key: &[u8]) -> Vec<u8> {
        [self.0.as_bytes(), b"\0", key].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_stays_bounded_and_keeps_what_is_in_use() {
        let (cache, used) = (new_cache(), b"used".to_vec());
        cache.insert(used.clone(), b"output".into());
        for number in 0..100_u8 {
            cache.insert(vec![number], vec![0; MAX_ENTRY_BYTES]);
            assert_eq!(cache.get(&used).unwrap(), b"output");
        }
        let sizes = (0..100_u8).filter_map(|number| Some(cache.get(&vec![number])?.len()));
        assert!((MAX_ENTRY_BYTES..=MAX_BYTES).contains(&sizes.sum()));
    }
}
