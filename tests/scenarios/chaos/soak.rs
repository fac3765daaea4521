//! The chaos run over a whole organisation on GitHub, with its rate limits enforced.

use std::time::Duration;

use hedgerow_testkit::github::{Limits, Usage};

use super::{ChaosConfig, run_seeds};
use crate::harness::{PROGRAM, cpu_time, own_cpu_time, test_variable};

/// What a soak adds to a chaos run.
pub struct Soak {
    /// How long GitHub's hour lasts.
    pub hour: Duration,
    /// Each worker's `fleet.max_cache`, in bytes.
    pub max_cache: usize,
    /// Whether the run is long enough to tell if memory and disk level off.
    pub checks_growth: bool,
}

/// Less than a build slot takes, so that slots are evicted throughout the run.
const CACHE_BYTES_PER_REPOSITORY: usize = 32_000;
/// A process's memory takes some tasks to settle.
const TASKS_TO_LEVEL_OFF: usize = 300;
/// Polls cannot be sped up as much as the hour is, so too few of them are charged. This much of the
/// GraphQL quota is withheld in their place, which is more than a real hour's polls cost.
const POINTS_FOR_POLLS: u64 = 1000;

#[test]
fn a_small_organisation_stays_within_its_limits() {
    let config = config(PROGRAM, 4, 3, [60, 1]);
    run_seeds(&ChaosConfig { rounds: 0, ..config }, "1");
}

#[test]
#[ignore = "takes a quarter of an hour: tests/run soak"]
fn a_large_organisation_stays_within_its_limits() {
    let config = config(
        &test_variable("SOAK_PROGRAM", PROGRAM.to_owned()),
        test_variable("SOAK_REPOSITORIES", 500),
        test_variable("SOAK_TASKS", 1000),
        [test_variable("SOAK_HOUR", 90), test_variable("SOAK_POLL", 10)],
    );
    run_seeds(&config, &test_variable("SOAK_SEEDS", "1".to_owned()));
}

fn config(program: &str, repositories: usize, tasks: usize, seconds: [u64; 2]) -> ChaosConfig {
    let [hour, poll] = seconds.map(Duration::from_secs);
    println!(
        "{repositories} repositories, polled every {poll:?}. GitHub's clock is scaled: its hour \
         lasts {hour:?}, and its minute {:?}.",
        hour / 60
    );
    ChaosConfig {
        program: program.into(),
        tasks,
        repositories,
        rounds: tasks.div_ceil(25).min(8),
        // The workers keep every core busy, and a late heartbeat must not pass for a fault.
        lease: Duration::from_secs(10),
        poll,
        checks_takeover_time: false,
        soak: Some(Soak {
            hour,
            max_cache: repositories * CACHE_BYTES_PER_REPOSITORY,
            checks_growth: tasks >= TASKS_TO_LEVEL_OFF,
        }),
    }
}

impl Soak {
    /// The day's budget is not under test.
    pub fn settings(&self) -> String {
        format!("budget.day_tokens = 1e12\nfleet.max_cache = '{} B'\n", self.max_cache)
    }

    pub fn limits(&self) -> Limits {
        let all = Limits::all();
        Limits { hour: self.hour, graphql: all.graphql - POINTS_FOR_POLLS, ..all }
    }

    /// Prints what was used of the quotas, and returns the problem if one ran out.
    pub fn judge(&self, usage: &Usage) -> Option<String> {
        let Usage { rest, graphql, not_modified, created, throttled, exhausted, .. } = usage;
        let ([most_rest, most_graphql], limits) = (usage.busiest_hour, self.limits());
        println!(
            "GitHub charged {rest} REST requests and {graphql} GraphQL points. {not_modified} more \
             requests got 304, and {created} created content.\n\
             The busiest hours used {most_rest} of {} requests and {most_graphql} of {} points. \
             The secondary limits refused {throttled} requests.",
            limits.rest, limits.graphql
        );
        let all = cpu_time(&[std::process::id()]);
        println!(
            "The run used {all:.0?} of CPU, and the test's own process {:.0?}.",
            own_cpu_time()
        );
        (*exhausted > 0).then(|| {
            format!("a quota ran out {exhausted} times, and refused {} requests", usage.refused)
        })
    }
}
