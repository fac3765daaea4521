//! The loop: mutate an input, run it, and keep it if it reached something new.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;

use crate::coverage::Coverage;
use crate::mutate::mutate;

const QUICK_RUNS: u64 = 100;

/// `target` says whether the parser accepted the input, and panics if it misbehaved.
pub fn fuzz(
    name: &str,
    seeds: impl IntoIterator<Item: Into<Vec<u8>>>,
    words: &[&str],
    mut target: impl FnMut(&[u8]) -> bool,
) {
    let seconds = env::var("HEDGEROW_TEST_FUZZ_SECONDS").ok().map(|it| it.parse().unwrap());
    let mut rng = if seconds.is_some() { Rng::new() } else { Rng::with_seed(1) };
    let saved = Saved(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.input")));
    if let Ok(unfinished) = fs::read(&saved.0) {
        target(&unfinished);
    }

    let (mut coverage, mut slowest) = (Coverage::new(), Duration::ZERO);
    let mut corpus: Vec<Vec<u8>> = seeds.into_iter().map(Into::into).collect();
    for seed in &corpus {
        coverage.grows_by(|| assert!(target(seed), "refused: {}", String::from_utf8_lossy(seed)));
    }
    let mut valid = corpus.clone();
    let (from_seeds, began) = (coverage.branches(), Instant::now());
    let (mut runs, mut accepted) = (0, 0);
    while seconds.map_or(runs < QUICK_RUNS, |seconds| began.elapsed().as_secs() < seconds) {
        // What was refused seldom has offspring that get further.
        let parents = if rng.u8(..4) == 0 { &corpus } else { &valid };
        let mut input = parents[rng.usize(..parents.len())].clone();
        for _ in 0..[1, 1, 2, 4][rng.usize(..4)] {
            let donor = &corpus[rng.usize(..corpus.len())];
            mutate(&mut rng, &mut input, donor, words);
        }
        fs::write(&saved.0, &input).unwrap();
        let (start, mut is_accepted) = (Instant::now(), false);
        if coverage.grows_by(|| is_accepted = target(&input)) {
            valid.extend(is_accepted.then(|| input.clone()));
            corpus.push(input);
        }
        accepted += u64::from(is_accepted);
        (runs, slowest) = (runs + 1, slowest.max(start.elapsed()));
    }
    println!(
        "{runs} executions, {accepted} accepted, {} inputs kept, \
         {from_seeds} -> {} branches, slowest {slowest:.0?}",
        corpus.len(),
        coverage.branches()
    );
}

/// The file that holds each input while it runs, so that a hang or an abort leaves it behind too.
struct Saved(PathBuf);

impl Drop for Saved {
    fn drop(&mut self) {
        if !thread::panicking() {
            let _ = fs::remove_file(&self.0);
        } else if self.0.exists() {
            eprintln!("The input is in {}, and the next run starts with it.", self.0.display());
        }
    }
}
