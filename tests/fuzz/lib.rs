//! Fuzz targets for the parsers: each one's valid inputs, and what must hold for any input.
//!
//! `tests/run fuzz` runs them under `cargo fuzz`. Among the ordinary tests, each target runs its
//! seeds and a few random edits of them, from a fixed random seed.
//!
//! To add a target, write a function that returns a [`FuzzTarget`], and add its name to `targets!`
//! below and to the list in `tests/run`.

#![allow(clippy::unwrap_used)]

mod event_stream;
mod import;
mod text;

use event_stream::event_stream;
use import::import;
use text::{pull_request_body, settings, task_file, verdict};

type Run = dyn FnMut(&[u8]) -> bool + Send;

/// One parser, ready to be fuzzed.
pub struct FuzzTarget {
    /// Inputs that the parser accepts.
    pub seeds: Vec<Vec<u8>>,
    /// Tokens that mean something to the parser: the fuzzer's dictionary.
    pub words: &'static [&'static str],
    /// Returns whether the parser accepted the input, and panics if it misbehaved.
    pub run: Box<Run>,
}

impl FuzzTarget {
    fn new(
        seeds: impl IntoIterator<Item: Into<Vec<u8>>>,
        words: &'static [&'static str],
        run: impl FnMut(&[u8]) -> bool + Send + 'static,
    ) -> Self {
        Self { seeds: seeds.into_iter().map(Into::into).collect(), words, run: Box::new(run) }
    }
}

macro_rules! targets {
    ($($name:ident),*) => {
        pub fn target_named(name: &str) -> Option<FuzzTarget> {
            match name {
                $(stringify!($name) => Some($name()),)*
                _ => None,
            }
        }

        #[cfg(test)]
        mod tests {
            $(#[test]
            fn $name() {
                super::quick_run(super::$name());
            })*
        }
    };
}

targets!(task_file, verdict, pull_request_body, settings, event_stream, import);

/// Text that tends to break any parser. It is part of every target's dictionary.
#[rustfmt::skip]
pub const COMMON_WORDS: &[&str] = &[
    "\n", "\r", "    ", "\t", "\0", "\x1b[", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "é", "İ",
    "٣", "：", "🌱", "\\", "\"", "`", "```", "- ", "> ", "..", "%", "-1", "1e999", "4294967295",
    "9223372036854775807", "18446744073709551615", "null", "[]", "{}", r#""\u0000""#,
];

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[cfg(test)]
fn quick_run(FuzzTarget { seeds, words, mut run }: FuzzTarget) {
    use proptest::sample::{Index, select};
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    for seed in &seeds {
        assert!(run(seed), "refused: {}", String::from_utf8_lossy(seed));
    }
    let words = select([words, COMMON_WORDS, &[""]].concat());
    let edits =
        proptest::collection::vec((proptest::prelude::any::<Index>(), 0..9_usize, words), 1..4);
    let (run, rng_seed) = (std::cell::RefCell::new(run), RngSeed::Fixed(1));
    let config = Config { cases: 100, rng_seed, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(0..seeds.len(), edits), |(seed, edits)| {
        let mut input = seeds[seed].clone();
        for (place, length, word) in edits {
            let start = place.index(input.len() + 1);
            input.splice(start..input.len().min(start + length), word.bytes());
        }
        run.borrow_mut()(&input);
        Ok(())
    });
    outcome.unwrap();
}
