//! Many tasks under random faults. Each must end as it would have undisturbed.
//!
//! A seed fixes the tasks, the faults, and the progress at which each fault is injected. It does
//! not fix the processes' timing.

mod fleet;
mod growth;
mod outcome;
mod plan;
mod repos;
mod scheduler;
mod servers;
mod soak;
mod takeovers;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::plan::Plan;
use self::scheduler::FaultScheduler;
use self::soak::Soak;
use crate::harness::{PROGRAM, test_variable};

struct ChaosConfig {
    program: PathBuf,
    tasks: usize,
    repositories: usize,
    /// How many times each kind of worker fault is injected.
    rounds: usize,
    lease: Duration,
    poll: Duration,
    /// Whether a slow takeover fails the run.
    checks_takeover_time: bool,
    soak: Option<Soak>,
}

#[test]
fn a_few_tasks_survive_one_fault_of_each_kind() {
    let config = ChaosConfig {
        program: PROGRAM.into(),
        tasks: 12,
        repositories: 3,
        rounds: 1,
        lease: Duration::from_secs(3),
        poll: Duration::from_secs(2),
        checks_takeover_time: false,
        soak: None,
    };
    run_seeds(&config, &test_variable("CHAOS_SEEDS", "1".to_owned()));
}

#[test]
#[ignore = "takes minutes: tests/run chaos"]
fn hundreds_of_tasks_survive_dozens_of_faults() {
    let config = ChaosConfig {
        program: test_variable("CHAOS_PROGRAM", PROGRAM.into()),
        tasks: test_variable("CHAOS_TASKS", 200),
        repositories: 8,
        rounds: 8,
        lease: Duration::from_secs(5),
        poll: Duration::from_secs(12),
        checks_takeover_time: true,
        soak: None,
    };
    run_seeds(&config, &test_variable("CHAOS_SEEDS", "1".to_owned()));
}

fn run_seeds(config: &ChaosConfig, seeds: &str) {
    let seeds = seeds.split_whitespace().map(|seed| seed.parse().expect("a seed is a number"));
    let failed: Vec<u64> = seeds.filter(|&seed| !is_clean(config, seed)).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

fn is_clean(config: &ChaosConfig, seed: u64) -> bool {
    let mut folder =
        tempfile::Builder::new().prefix("chaos-").disable_cleanup(true).tempdir().unwrap();
    println!("seed {seed}: {} tasks, in {}", config.tasks, folder.path().display());
    let (plan, start) = (Plan::generate(seed, config), Instant::now());
    let (figures, findings) = FaultScheduler::new(config, &plan, folder.path()).run();
    println!("seed {seed}: {} s, {figures}", start.elapsed().as_secs());
    findings.iter().for_each(|finding| println!("seed {seed}: WRONG: {finding}"));
    if findings.is_empty() {
        folder.disable_cleanup(false);
        println!("seed {seed}: clean");
    } else {
        println!("seed {seed}: the events and the logs are kept in {}", folder.path().display());
    }
    findings.is_empty()
}
