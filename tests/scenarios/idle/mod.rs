//! The benchmark of an organisation in which nothing happens: `tests/run idle`.

mod installation;
mod peer;
mod seed;

use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hedgerow_testkit::forge::{Encoding, TestForge};
use hedgerow_testkit::github::{GitHub, Limits};
use jiff::Timestamp;

use self::installation::Installation;
use crate::harness::*;
use crate::webhooks::SECRET;

const DEFAULT_POLL: Duration = Duration::from_secs(60);
/// Polls are paced by `fleet.poll`, so a short one gets through the full polls quickly.
const QUICK_POLL: &str = "fleet.poll = '1s'\n";
/// A new value for a setting makes hedgerow poll every repository in full. This one is in no event.
const NEW_SETTING: &str = "ci.rerun = false\n";
/// The least time between two full polls of an unchanged repository, in units of `fleet.poll`.
const POLLS_BETWEEN_FULL_POLLS: f64 = 180.0;
const POLLS_BETWEEN_LISTINGS: f64 = 5.0;
/// The lengths of the two measured periods, in units of `fleet.poll`. Both end just after a poll.
const RESTART_POLLS: f64 = 1.1;
const IDLE_POLLS: f64 = 2.0;
/// How many repositories change, for each way of seeing that.
const CHANGES: usize = 5;

#[test]
fn a_few_idle_repositories_cost_only_graphql_queries() {
    let [restart, idle] = measure(PROGRAM, 3, Duration::from_secs(2));
    assert!(restart.rest <= 1.0, "a restart may ask who is signed in, and no more: {restart}");
    assert_eq!(idle.rest, 0.0);
    assert!(idle.graphql > 0.0);
}

#[test]
#[ignore = "takes minutes: tests/run idle"]
fn hundreds_of_idle_repositories() {
    measure(
        &test_variable("IDLE_PROGRAM", PROGRAM.to_owned()),
        test_variable("IDLE_REPOSITORIES", 500),
        Duration::from_secs(test_variable("IDLE_POLL", DEFAULT_POLL.as_secs())),
    );
}

/// Prints the figures, and returns the costs of a restart and of two idle polls.
fn measure(program: &str, repositories: usize, poll: Duration) -> [Cost; 2] {
    let began = Instant::now();
    let say = |line: String| println!("[{:3} s] {line}", began.elapsed().as_secs());
    let plants = |it: &ModelRequest| then_finishes(writes(&format!("{}.txt", it.index), "bed\n"));
    let mut env = TestEnv::empty(Deployment::Embedded).with_models(plants, passes);
    let github = &seed::first_repository(&env.repo);
    env.vars.extend(github.env());
    github.set_limits(Limits::none());
    let mut hedgerow = Installation::new(program, env);
    let copies = seed::organisation(&mut hedgerow, github, repositories);
    say(format!("{repositories} repositories have {} ready pull requests each", seed::PULLS));

    let first = full_polls(&mut hedgerow, github, repositories, QUICK_POLL);
    say(format!("the first polls, with no mirrors or validators: {first}"));
    let full = full_polls(&mut hedgerow, github, repositories, &[QUICK_POLL, NEW_SETTING].concat());
    say(format!("a full poll of every repository: {full}"));

    hedgerow.stop();
    github.set_limits(Limits { hour: 60 * poll, ..Limits::all() });
    let (before, events) = (Cost::so_far(github, hedgerow.cpu_times()), events_in(&hedgerow));
    let own_poll = format!("fleet.poll = '{}s'\n", poll.as_secs());
    hedgerow.start(&[NEW_SETTING, if poll == DEFAULT_POLL { "" } else { &own_poll }].concat());
    let cost_since = |before| Cost::so_far(github, hedgerow.cpu_times()).plus(-1.0, before);
    sleep(poll.mul_f64(RESTART_POLLS));
    let restart = cost_since(before);
    say(format!("a restart, and {RESTART_POLLS} periods: {restart}"));
    sleep(poll.mul_f64(IDLE_POLLS));
    let idle = cost_since(before.plus(1.0, restart));
    say(format!("{IDLE_POLLS} idle periods: {idle}"));
    let memory = hedgerow.memory();
    assert_eq!(events_in(&hedgerow), events, "an idle fleet wrote events");
    assert_eq!(hedgerow.ready_tasks(), seed::PULLS * repositories);

    let before = Cost::so_far(github, hedgerow.cpu_times());
    // A poll has just ended, so these changes wait for most of a period.
    let changed = Vec::from_iter(copies.iter().step_by(copies.len().div_ceil(CHANGES)));
    let by_polling = time_to_see(&hedgerow, &changed, 1);
    await_quiet(github, poll / 20);
    say(format!("a poll that finds {} changes: {}", changed.len(), cost_since(before)));

    let before = Cost::so_far(github, hedgerow.cpu_times());
    hedgerow.list_now();
    let listing = cost_since(before);
    say(format!("a listing of the organisation: {listing}"));

    changed.iter().for_each(|it| it.add_webhook(&hedgerow.webhook_url(), SECRET, Encoding::Json));
    await_quiet(github, poll / 20);
    let by_webhook = time_to_see(&hedgerow, &changed, 2);
    until("the closings are published", || hedgerow.is_at_rest());
    hedgerow.stop();

    let hour = restart
        .plus((60.0 - RESTART_POLLS) / IDLE_POLLS, idle)
        .plus(60.0 / POLLS_BETWEEN_LISTINGS, listing)
        .plus(60.0 / POLLS_BETWEEN_FULL_POLLS, full);
    let usage = github.usage();
    println!(
        "\nhedgerow: four workers and `serve`\n  \
         an hour with a restart, the listings and the full polls: {}\n  \
         memory in MB: {memory}\n  \
         changes were seen after {by_polling:.1?} by polling, and {by_webhook:.1?} by webhook\n  \
         GitHub refused {} requests",
        hour.as_hour(),
        usage.refused + usage.throttled,
    );
    peer::report(github);
    say(format!("the stand-in and this benchmark used {:.0?} of CPU", own_cpu_time()));
    [restart, idle]
}

fn events_in(hedgerow: &Installation) -> usize {
    hedgerow.count("SELECT count(*) FROM events")
}

/// Restarts hedgerow, and waits until it has polled every repository in full.
fn full_polls(hedgerow: &mut Installation, github: &GitHub, count: usize, settings: &str) -> Cost {
    hedgerow.stop();
    let (before, start) = (Cost::so_far(github, hedgerow.cpu_times()), Timestamp::now());
    hedgerow.start(settings);
    until("every repository is polled", || hedgerow.polled_since(start) == count);
    await_quiet(github, Duration::from_secs(2));
    Cost::so_far(github, hedgerow.cpu_times()).plus(-1.0, before)
}

/// Waits until nothing has been fetched for this long. Every full poll fetches.
fn await_quiet(github: &GitHub, quiet: Duration) {
    let mut last = (github.usage().git, Instant::now());
    while last.1.elapsed() < quiet {
        sleep(quiet / 10);
        if github.usage().git != last.0 {
            last = (github.usage().git, Instant::now());
        }
    }
}

/// Closes a pull request in each repository, and waits until the log has all of that.
fn time_to_see(hedgerow: &Installation, repositories: &[&GitHub], number: u64) -> Duration {
    let closed = || hedgerow.count("SELECT count(*) FROM streams WHERE status = 'closed'");
    let (expected, start) = (closed() + repositories.len(), Instant::now());
    repositories.iter().for_each(|repository| repository.close(number));
    until("the changes are seen", || closed() == expected);
    start.elapsed()
}

/// What was used in some period.
#[derive(Clone, Copy)]
struct Cost {
    rest: f64,
    graphql: f64,
    /// API calls, whether charged or free.
    calls: f64,
    cpu_seconds: f64,
    /// PostgreSQL's and RabbitMQ's.
    server_seconds: f64,
}

impl Cost {
    fn so_far(github: &GitHub, cpu: [Duration; 2]) -> Self {
        let (usage, [cpu_seconds, server_seconds]) =
            (github.usage(), cpu.map(|it| it.as_secs_f64()));
        let [rest, graphql, calls] = [usage.rest, usage.graphql, usage.calls()].map(|it| it as f64);
        Self { rest, graphql, calls, cpu_seconds, server_seconds }
    }

    fn plus(self, times: f64, other: Self) -> Self {
        Self {
            rest: self.rest + times * other.rest,
            graphql: self.graphql + times * other.graphql,
            calls: self.calls + times * other.calls,
            cpu_seconds: self.cpu_seconds + times * other.cpu_seconds,
            server_seconds: self.server_seconds + times * other.server_seconds,
        }
    }

    fn as_hour(self) -> String {
        let [own, servers] = [self.cpu_seconds, self.server_seconds].map(|it| 100.0 * it / 3600.0);
        format!(
            "{:.0} charged of {:.0} API calls, {own:.1}% of one core, and {servers:.1}% in servers",
            self.rest + self.graphql,
            self.calls
        )
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rest, graphql, calls, cpu_seconds, server_seconds } = self;
        write!(
            out,
            "{calls} API calls, charged {rest} REST and {graphql} GraphQL; \
             {cpu_seconds:.2} s of CPU, and {server_seconds:.2} s in servers"
        )
    }
}
