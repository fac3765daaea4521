//! The libFuzzer program that `cargo fuzz` builds. `HEDGEROW_TEST_FUZZ_CORPUS` is a folder with the
//! name of the target to run.

#![no_main]
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use hedgerow_fuzz::{COMMON_WORDS, FuzzTarget, target_named};

static TARGET: OnceLock<Mutex<FuzzTarget>> = OnceLock::new();

/// Writes the target's seeds into the corpus, and its dictionary beside it, before libFuzzer reads
/// either.
fn prepare() {
    let corpus = PathBuf::from(std::env::var_os("HEDGEROW_TEST_FUZZ_CORPUS").unwrap());
    let name = corpus.file_name().unwrap().to_string_lossy();
    let target = target_named(&name).unwrap_or_else(|| panic!("no fuzz target is named {name}"));
    for (number, seed) in target.seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
    let entries = target.words.iter().chain(COMMON_WORDS).map(|word| {
        format!("\"{}\"\n", String::from_iter(word.bytes().map(|byte| format!("\\x{byte:02x}"))))
    });
    fs::write(corpus.with_extension("dict"), String::from_iter(entries)).unwrap();
    TARGET.get_or_init(|| Mutex::new(target));
}

libfuzzer_sys::fuzz_target!(init: prepare(), |bytes: &[u8]| {
    (TARGET.get().unwrap().lock().unwrap().run)(bytes);
});
