//! Runs the new and edited tests: on the base's code, to see which show the fix, and again on the
//! change, to see whether they are flaky.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use hedgerow_context::Result;
use hedgerow_domain::{CommitId, Measured, NewTestRun};
use hedgerow_evidence::{FileEdits, TestComparison, doc_test, is_from_file, without_case};
use hedgerow_gates::FileContent;
use hedgerow_test_reports::TestOutcome;

use crate::experiments::{Experiments, VariantRun};

/// New tests run this many times more, and then for as long as that is cheap.
const LEAST_REPEATS: usize = 2;
const MOST_REPEATS: usize = 10;
const REPEAT_TIME: Duration = Duration::from_secs(4);

/// What repeated runs of some tests showed.
#[derive(Default)]
pub(crate) struct Repeats {
    /// The first run of each command.
    pub first: VariantRun,
    /// They failed, and passed later.
    pub flaky: BTreeSet<String>,
    /// They did not pass in the last run.
    pub failing: BTreeSet<String>,
}

impl Experiments<'_, '_> {
    /// The tests whose result the change is most likely to decide.
    pub(crate) fn candidates(&self, tests: &TestComparison) -> Vec<String> {
        let repaired = [TestOutcome::Failed, TestOutcome::Skipped].map(|it| self.on_base.with(it));
        let repaired = repaired.into_iter().flatten().filter(|id| self.on_head.passed(id));
        let ids: BTreeSet<_> = tests.new.iter().chain(&tests.edited).chain(repaired).collect();
        ids.into_iter().cloned().collect()
    }

    /// Returns the tests that the change fixes too. `edits` put the base's code back.
    pub(crate) async fn new_tests(
        &mut self,
        edits: &FileEdits,
        tests: &TestComparison,
    ) -> Result<(Vec<String>, Measured<NewTestRun>)> {
        let mut ids = self.candidates(tests);
        let mut run = VariantRun::default();
        if !edits.is_empty() && ids.len() + tests.affected.len() > 0 {
            self.set_activity("running the new tests on the base's code");
            let commit = self.variant(edits).await?;
            let is_shown =
                |run: &VariantRun, ids: &[String]| ids.iter().any(|it| !run.results.passed(it));
            run = self.run(&commit, &ids, |run| is_shown(run, &ids)).await?;
            // The new case may be in a data file or a table that an unchanged test reads.
            if !is_shown(&run, &ids) && tests.affected.iter().any(|id| !ids.contains(id)) {
                ids = Vec::from_iter(BTreeSet::from_iter(
                    ids.into_iter().chain(tests.affected.clone()),
                ));
                run = self.run(&commit, &ids, |run| is_shown(run, &ids)).await?;
            }
            // In `a && b`, a failure in the first command keeps the second's tests from running.
            let stopped =
                Vec::from_iter(ids.iter().filter(|id| run.results.get(id).is_none()).cloned());
            if !stopped.is_empty() && !run.timed_out && ids.iter().any(|id| run.failed(id)) {
                let alone = self.run(&commit, &stopped, |_| true).await?;
                run.results.add(stopped.iter().filter_map(|id| alone.results.get(id)));
                (run.failure, run.interruption) = (alone.failure, alone.interruption);
            }
        }
        let (mut fixed, mut found) = (Vec::new(), NewTestRun::default());
        let is_changed = |id| tests.new.contains(id) || tests.edited.contains(id);
        // A test with no result may only have another id there, unless something explains it.
        let is_absent = |id: &String| {
            let mut added = self.files.iter().filter(|file| file.before == FileContent::Absent);
            tests.new.contains(id) && doc_test(id).is_some()
                || added.any(|it| edits.get(&it.path) == Some(&None) && is_from_file(id, &it.path))
        };
        let does_not_load = |id| {
            run.interruption.is_none() && is_changed(id) && (run.failure.is_some() || is_absent(id))
        };
        let unfinished = ids.iter().filter(|id| run.results.get(id).is_none());
        let hangs =
            run.timed_out && BTreeSet::from_iter(unfinished.map(|it| without_case(it))).len() == 1;
        for id in &ids {
            match run.results.outcome(id) {
                Some(TestOutcome::Failed) => fixed.push(id.clone()),
                None if hangs => fixed.push(id.clone()),
                None if does_not_load(id) => {
                    if tests.without_assertions.contains(id) {
                        found.assert_nothing.push(id.clone());
                    } else {
                        found.do_not_load.push(id.clone());
                    }
                }
                _ => {}
            }
        }
        fixed.extend(found.do_not_load.iter().cloned());
        fixed.sort();
        if let Some(cause) = run.interruption.clone().filter(|_| fixed.is_empty()) {
            return Ok((fixed, Measured::Unknown(cause)));
        }
        // The old cases of an edited test are worth naming only if there is nothing else to name.
        let named =
            if tests.new.is_empty() && fixed.is_empty() { &tests.edited } else { &tests.new };
        let either_way = named.iter().filter(|id| edits.is_empty() || run.results.passed(id));
        found.pass_either_way = either_way.cloned().collect();
        Ok((fixed, Measured::Done(found)))
    }

    /// Runs tests several times in one checkout, which saves building it each time.
    pub(crate) async fn repeat(&mut self, commit: &CommitId, ids: &[String]) -> Result<Repeats> {
        let (mut repeats, mut left) = (Repeats::default(), ids.to_vec());
        for command in 0..self.commands.len() {
            let mut own = self.ids_in(command, &left);
            own.retain(|id| self.on_head.passed(id));
            left.retain(|id| !own.contains(id));
            if own.is_empty() {
                continue;
            }
            let Some(prepared) = self.prepare(commit, command, &mut repeats.first).await? else {
                repeats.failing.extend(own);
                continue;
            };
            self.run_prepared(&prepared, command, &own, &mut repeats.first).await?;
            let has_failed = |id: &&String| !repeats.first.results.passed(id);
            let mut failing: BTreeSet<_> = own.iter().filter(has_failed).cloned().collect();
            let (started, loads) =
                (Instant::now(), own.iter().any(|it| repeats.first.results.get(it).is_some()));
            for count in 1..if loads { MOST_REPEATS } else { 0 } {
                if count >= LEAST_REPEATS && started.elapsed() > REPEAT_TIME {
                    break;
                }
                let mut run = VariantRun::default();
                self.run_prepared(&prepared, command, &own, &mut run).await?;
                repeats.flaky.extend(failing.iter().filter(|it| run.results.passed(it)).cloned());
                failing = own.iter().filter(|id| !run.results.passed(id)).cloned().collect();
            }
            repeats.failing.extend(failing);
        }
        Ok(repeats)
    }

    /// Finds out why tests did not always pass in `repeats`, which ran on code with probes and in a
    /// used checkout. Returns those that are flaky on a clean checkout of the change itself.
    pub(crate) async fn flaky_among(&mut self, repeats: &Repeats) -> Result<Vec<String>> {
        const CLEAN_RUNS: usize = 4;
        let mut flaky = repeats.flaky.clone();
        let doubtful = Vec::from_iter(repeats.failing.difference(&flaky).cloned());
        let mut passes = vec![0; doubtful.len()];
        for _ in 0..CLEAN_RUNS {
            let run = self.run(self.head, &doubtful, |_| true).await?;
            for (id, count) in doubtful.iter().zip(&mut passes) {
                *count += usize::from(run.results.passed(id));
            }
        }
        for (id, count) in doubtful.into_iter().zip(passes) {
            match count {
                CLEAN_RUNS => {}
                // The checks passed, so it needs the tests that run before it.
                0 => self.can_select = false,
                _ => drop(flaky.insert(id)),
            }
        }
        Ok(flaky.into_iter().collect())
    }
}
