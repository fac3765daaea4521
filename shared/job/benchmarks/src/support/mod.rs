//! What several benchmarks share: temporary deployments, repositories, workers and statistics.

pub mod fleet;
pub mod model;
pub mod noop_tasks;
pub mod process;
pub mod repo;
pub mod scratch;

use std::time::Duration;

use hedgerow_runtime::WorkerPool;
use tokio_util::sync::CancellationToken;

/// Runs the pool until `work` finishes, then waits for its workers to stop.
pub async fn with_workers<T>(pool: WorkerPool, work: impl Future<Output = T>) -> T {
    let shutdown = CancellationToken::new();
    let work = async {
        let _stop_workers = shutdown.clone().drop_guard();
        work.await
    };
    tokio::join!(pool.run(&shutdown), work).1
}

/// This process's peak memory, without its children's. `None` except on Linux.
pub fn peak_rss_mb() -> Option<u64> {
    process::ProcessProbe(std::process::id()).peak_resident_mb().ok().map(|mb| mb as u64)
}

pub fn percentile_ms(samples: &mut [Duration], percent: usize) -> f64 {
    samples.sort();
    let sample = samples.get(samples.len() * percent / 100).or(samples.last());
    sample.map_or(0.0, |sample| rounded(sample.as_secs_f64() * 1e3))
}

/// Rounds to two decimal places.
pub fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
