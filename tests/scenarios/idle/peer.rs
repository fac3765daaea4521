//! Runs `poller.py` on the same repositories, with no limits enforced.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use hedgerow_testkit::forge::TestForge;
use hedgerow_testkit::github::{GitHub, Limits};

use super::Cost;
use crate::harness::{cpu_time, resident_megabytes};

/// GitHub's secondary limit, which 304s count against.
const READS_A_MINUTE: f64 = 900.0;

/// The poller's hour has one poll with no ETags, as after a restart, and 59 that find no change.
pub fn report(github: &GitHub) {
    github.set_limits(Limits::none());
    let mut command = Command::new("python3");
    command.args(["-c", include_str!("poller.py"), "acme"]).envs(github.env());
    let mut poller = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (pid, mut answers) = (poller.id(), BufReader::new(poller.stdout.take().unwrap()).lines());
    let so_far = || Cost::so_far(github, [cpu_time(&[pid]), Default::default()]);
    let [(_, first), (changed, later)] = [(); 2].map(|()| {
        let before = so_far();
        writeln!(poller.stdin.as_mut().unwrap()).unwrap();
        (answers.next().expect("the poller answers").unwrap(), so_far().plus(-1.0, before))
    });
    assert_eq!(changed, "0", "the repositories were not idle");
    let hour = first.plus(59.0, later);
    println!(
        "\nA plain poller with ETags, once a minute\n  \
         first poll: {first}\n  later poll: {later}\n  \
         an hour with a restart: {}\n  memory: {:.1} MB\n  \
         a change is seen within {:.0} s, if it keeps to GitHub's {READS_A_MINUTE} reads a minute",
        hour.as_hour(),
        resident_megabytes(pid),
        60.0 * (later.calls / READS_A_MINUTE).max(1.0),
    );
    // This closes its input.
    assert!(poller.wait().unwrap().success());
}
