//! Reads the branch counters that `instrument` compiles in. An ordinary build has none.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

const CHUNK: usize = 128;

static START: AtomicPtr<u8> = AtomicPtr::new(ptr::dangling_mut());
static LENGTH: AtomicUsize = AtomicUsize::new(0);

/// LLVM's code calls this before `main`, with the bounds of all the program's counters.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_cov_8bit_counters_init(start: *mut u8, end: *mut u8) {
    START.store(start, Relaxed);
    LENGTH.store(end.addr() - start.addr(), Relaxed);
}

/// The counters are the whole process's, so only one target at a time can be guided.
pub struct Coverage {
    /// For each branch, a bit for each power of two that its count has reached.
    seen: Vec<u8>,
    counts: Vec<u8>,
}

impl Coverage {
    pub fn new() -> Self {
        let length = LENGTH.load(Relaxed);
        Self { seen: vec![0; length], counts: vec![0; length] }
    }

    /// Whether `run` took a new branch, or a known one a new number of times.
    pub fn grows_by(&mut self, run: impl FnOnce()) -> bool {
        let (start, length) = (START.load(Relaxed), self.counts.len());
        // SAFETY: the counters are `length` static bytes to which no reference exists. A count
        // that another thread changes meanwhile only misjudges one input.
        unsafe { ptr::write_bytes(start, 0, length) };
        run();
        // SAFETY: as above.
        unsafe { ptr::copy_nonoverlapping(start, self.counts.as_mut_ptr(), length) };

        let mut has_grown = false;
        // Most are zero, and comparing a chunk is fast even in an unoptimised build.
        let chunks = self.counts.chunks(CHUNK).zip(self.seen.chunks_mut(CHUNK));
        for (counts, seen) in chunks.filter(|(counts, _)| *counts != [0; CHUNK]) {
            for (count, seen) in counts.iter().zip(seen).filter(|(count, _)| **count > 0) {
                let bit = 1 << count.ilog2();
                has_grown |= *seen & bit == 0;
                *seen |= bit;
            }
        }
        has_grown
    }

    pub fn branches(&self) -> usize {
        self.seen.iter().filter(|seen| **seen > 0).count()
    }
}
