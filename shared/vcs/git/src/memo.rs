//! Answers that git has given about objects. An object never changes, so neither do they, and
//! starting git costs far more than most of what it is asked.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use crate::GitError;

/// For all mirrors together, twice this is held at most.
const GENERATION_BYTES: usize = 2 * 1024 * 1024;
const MAX_ENTRY_BYTES: usize = GENERATION_BYTES / 2;
const ENTRY_OVERHEAD_BYTES: usize = 128;

static ANSWERS: LazyLock<Mutex<Generations>> = LazyLock::new(Mutex::default);

/// One mirror's part of what the process remembers.
#[derive(Clone, Debug, Default)]
pub(crate) struct ObjectCache(Arc<str>);

impl ObjectCache {
    /// A mirror that was deleted and made again has other objects, so it starts with nothing.
    pub(crate) fn of(git_dir: &Path) -> Result<Self, GitError> {
        let head = git_dir.join("HEAD").metadata().map_err(GitError::at(git_dir))?;
        let birth = format!("{} {} {}.{}", head.dev(), head.ino(), head.ctime(), head.ctime_nsec());
        Ok(Self(birth.into()))
    }

    pub(crate) fn get(&self, question: &[u8]) -> Option<Vec<u8>> {
        answers().get(self.key(question))
    }

    pub(crate) fn insert(&self, question: &[u8], answer: &[u8]) {
        if question.len() + answer.len() <= MAX_ENTRY_BYTES {
            answers().insert(self.key(question), answer.to_vec());
        }
    }

    fn key(&self, question: &[u8]) -> Vec<u8> {
        [self.0.as_bytes(), b"\0", question].concat()
    }
}

fn answers() -> MutexGuard<'static, Generations> {
    ANSWERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What is not asked for during a whole generation is dropped.
#[derive(Default)]
struct Generations {
    young: HashMap<Vec<u8>, Vec<u8>>,
    young_bytes: usize,
    old: HashMap<Vec<u8>, Vec<u8>>,
}

impl Generations {
    fn get(&mut self, key: Vec<u8>) -> Option<Vec<u8>> {
        if let Some(answer) = self.young.get(&key) {
            return Some(answer.clone());
        }
        let answer = self.old.remove(&key)?;
        self.insert(key, answer.clone());
        Some(answer)
    }

    fn insert(&mut self, key: Vec<u8>, answer: Vec<u8>) {
        let bytes = key.len() + answer.len() + ENTRY_OVERHEAD_BYTES;
        if self.young_bytes + bytes > GENERATION_BYTES {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += bytes;
        self.young.insert(key, answer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_stays_and_the_rest_is_bounded() {
        let mut answers = Generations::default();
        answers.insert(b"used".into(), b"answer".into());
        for number in 0..100_u8 {
            answers.insert(vec![number], vec![0; GENERATION_BYTES / 10]);
            assert_eq!(answers.get(b"used".into()).unwrap(), b"answer");
        }
        let held: usize = answers.young.values().chain(answers.old.values()).map(Vec::len).sum();
        assert!(held <= 2 * GENERATION_BYTES);
        assert_eq!(answers.get(vec![0]), None);
    }
}
