//! Runs one test many times, alone and among the others in shuffled orders.

use std::time::{Duration, Instant};

use hedgerow_context::{Checker, Result};
use hedgerow_domain::CommitId;
use hedgerow_formats::shorten;
use hedgerow_test_reports::TestOutcome;
use serde::{Deserialize, Serialize};

use crate::workarounds::check_runs::base_checks;

/// For each way of running. The first runs happen however long they take.
const TIME: Duration = Duration::from_secs(90);
const LEAST_RUNS: u32 = 3;
const MAX_MESSAGES: usize = 3;

/// How many runs to make.
#[derive(Clone, Copy)]
pub(super) struct RunCounts {
    pub alone: u32,
    pub in_suite: u32,
}

/// The runs of a test in one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RunTally {
    pub runs: u32,
    /// With runs in which it was skipped or gave no result.
    pub failures: u32,
}

/// What a test did on one commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct FlakyRuns {
    pub alone: RunTally,
    /// Once in the runner's own order, and then in shuffled ones, which are the same on every commit.
    pub in_suite: RunTally,
    /// The first few distinct failures.
    pub messages: Vec<String>,
}

impl FlakyRuns {
    pub fn failures(&self) -> u32 {
        self.alone.failures + self.in_suite.failures
    }

    pub fn total(&self) -> u32 {
        self.alone.runs + self.in_suite.runs
    }

    /// The chance that a test which fails this often passes all of `later`'s runs.
    pub fn chance_of_passing(&self, later: &Self) -> f64 {
        self.alone.pass_rate().powf(later.alone.runs.into())
            * self.in_suite.pass_rate().powf(later.in_suite.runs.into())
    }

    /// A clause.
    pub fn summary(&self) -> String {
        let (alone, suite) = (self.alone, self.in_suite);
        format!(
            "failed in {} of {} runs alone, and in {} of {} runs of the whole suite in varied orders",
            alone.failures, alone.runs, suite.failures, suite.runs
        )
    }
}

impl RunTally {
    fn pass_rate(self) -> f64 {
        1.0 - f64::from(self.failures) / f64::from(self.runs.max(1))
    }

    /// How many runs a fix must pass, for luck to explain it less than once in a thousand times.
    pub fn runs_to_rule_out_luck(self, least: u32, most: u32) -> u32 {
        match self.failures {
            0 => least,
            _ => ((0.001_f64.ln() / self.pass_rate().ln()).ceil() as u32).clamp(least, most),
        }
    }
}

/// No runs if no check has the test on the base, or setup fails. With `stops_early`, the first failure
/// ends the runs.
pub(super) async fn run_test(
    checker: &mut Checker<'_>,
    (commit, id): (&CommitId, &str),
    counts: RunCounts,
    stops_early: bool,
) -> Result<FlakyRuns> {
    let mut seen = FlakyRuns::default();
    let check =
        base_checks(checker).into_iter().find(|it| it.result.each_test().any(|test| test.id == id));
    let Some(check) = check else { return Ok(seen) };
    let Ok(mut prepared) = checker.prepare_tests(commit, check.index).await? else {
        return Ok(seen);
    };
    let timeout = TIME + Duration::from_millis(check.result.duration_ms.unwrap_or(0)) * 3;
    let only = [id.to_owned()];
    for (only, count) in [(Some(&only[..]), counts.alone), (None, counts.in_suite)] {
        let (started, mut tally) = (Instant::now(), RunTally::default());
        while tally.runs < count
            && (tally.runs < LEAST_RUNS || started.elapsed() < TIME)
            && !(stops_early && tally.failures + seen.failures() > 0)
        {
            checker
                .slot
                .progress
                .set_activity(format!("running a flaky test ({})", seen.total() + tally.runs + 1));
            prepared.order = (only.is_none() && tally.runs > 0).then_some(tally.runs);
            let result = checker.run_tests(&prepared, only, timeout).await?;
            let test = result.each_test().find(|test| test.id == id);
            tally.runs += 1;
            if test.is_none_or(|test| test.outcome != TestOutcome::Passed) {
                tally.failures += 1;
                let message = test.and_then(|test| test.message.as_deref());
                let message = shorten(message.unwrap_or("It did not run to its end."), 1200);
                if !seen.messages.contains(&message) && seen.messages.len() < MAX_MESSAGES {
                    seen.messages.push(message);
                }
            }
        }
        *(if only.is_some() { &mut seen.alone } else { &mut seen.in_suite }) = tally;
    }
    let redactor = checker.slot.context.repository_redactor().await?;
    seen.messages = seen.messages.iter().map(|it| redactor.mask(it).into_owned()).collect();
    Ok(seen)
}
