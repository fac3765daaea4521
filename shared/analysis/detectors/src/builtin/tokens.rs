//! Rolling hashes of a file's tokens, so that any range can be hashed without rereading it.

const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// FNV-1a, ignoring white space and quotes.
pub(super) const fn hash(mut bytes: &[u8]) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    while let [byte, rest @ ..] = bytes {
        if !matches!(*byte, b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'\'') {
            hash = (hash ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
        }
        bytes = rest;
    }
    hash
}

#[derive(Default)]
pub(super) struct TokenHashes(Vec<u64>);

impl TokenHashes {
    pub(super) fn push(&mut self, text: &str) {
        let hash = hash(text.as_bytes());
        self.0.push(self.before(self.len()).wrapping_mul(BASE).wrapping_add(hash ^ hash >> 32));
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn hash_of(&self, from: usize, to: usize) -> u64 {
        let shift = BASE.wrapping_pow((to - from) as u32);
        self.before(to).wrapping_sub(self.before(from).wrapping_mul(shift))
    }

    fn before(&self, at: usize) -> u64 {
        at.checked_sub(1).map_or(0, |last| self.0[last])
    }
}
