//! Many tasks under random faults. Each must end as it would have undisturbed.
//!
//! A seed fixes the tasks, the faults, and how far the work has come when each strikes. It does
//! not fix the processes' timing.

mod director;
mod fleet;
mod orchard;
mod outcome;
mod plan;
mod servers;
mod takeovers;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::director::FaultScheduler;
use self::plan::Plan;

struct ChaosConfig {
    program: PathBuf,
    tasks: usize,
    repositories: usize,
    /// How often each kind of fault strikes a worker.
    rounds: usize,
    lease: Duration,
    poll: Duration,
    asserts_on_time: bool,
}

#[test]
fn a_few_tasks_survive_one_fault_of_each_kind() {
    let form = ChaosConfig {
        program: crate::harness::PROGRAM.into(),
        tasks: 12,
        repositories: 3,
        rounds: 1,
        lease: Duration::from_secs(3),
        poll: Duration::from_secs(2),
        asserts_on_time: false,
    };
    run_seeds(&form, &variable("SEEDS").unwrap_or("1".to_owned()));
}

#[test]
#[ignore = "takes minutes: tests/run chaos"]
fn hundreds_of_tasks_survive_dozens_of_faults() {
    let form = ChaosConfig {
        program: variable("PROGRAM").expect("run this with tests/run chaos").into(),
        tasks: variable("TASKS").map_or(200, |count| count.parse().expect("a number of tasks")),
        repositories: 8,
        rounds: 8,
        lease: Duration::from_secs(5),
        poll: Duration::from_secs(12),
        asserts_on_time: true,
    };
    run_seeds(&form, &variable("SEEDS").expect("run this with tests/run chaos"));
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("HEDGEROW_TEST_CHAOS_{name}")).ok()
}

fn run_seeds(form: &ChaosConfig, seeds: &str) {
    let seeds = seeds.split_whitespace().map(|seed| seed.parse().expect("a seed is a number"));
    let failed: Vec<u64> = seeds.filter(|&seed| !is_clean(form, seed)).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

fn is_clean(form: &ChaosConfig, seed: u64) -> bool {
    let mut folder =
        tempfile::Builder::new().prefix("chaos-").disable_cleanup(true).tempdir().unwrap();
    println!("seed {seed}: {} tasks, in {}", form.tasks, folder.path().display());
    let (plan, start) = (Plan::draw(seed, form), Instant::now());
    let (figures, findings) = FaultScheduler::new(form, &plan, folder.path()).run();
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

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}
