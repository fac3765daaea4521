//! The questions that only the tests can answer, in the order that lets them share runs.

use std::collections::BTreeSet;

use hedgerow_context::Result;
use hedgerow_domain::{ChangePurpose, Measured, TestFacts};
use hedgerow_evidence::{ChangeAnalysis, FileRole, TestComparison, TestSides};
use hedgerow_formats::{code_span, fenced};
use hedgerow_gates::{DeclaredTest, TestFate};
use hedgerow_project::{CheckReport, name_list};
use hedgerow_test_reports::TestOutcome;

use crate::coverage::add_declarations;
use crate::experiments::{Experiments, VariantRun};
use crate::gather::Gathering;
use crate::undo::UndoInputs;

impl Gathering {
    /// Sets each test's result beside the base's, and runs the base's tests on the new code.
    pub(crate) async fn compare_tests(
        &mut self,
        experiments: &mut Experiments<'_, '_>,
        report: &CheckReport,
    ) -> Result<TestComparison> {
        let (analysis, base, head) =
            (&self.change.analysis, &experiments.on_base, &experiments.on_head);
        let sides = TestSides {
            base,
            head,
            suite: &self.change.gates.suite,
            edits: &analysis.test_edits(),
            added_files: &self.change.added_files(),
            removed_functions: &analysis.removed_functions(),
        };
        let mut tests = sides.compare();
        tests.new.retain(|id| !experiments.without_base.contains(id));
        let (already_failing, failing): (Vec<_>, Vec<_>) =
            (head.with(TestOutcome::Failed).cloned())
                .partition(|id| base.outcome(id) == Some(TestOutcome::Failed));
        let flaky = report.flaky_tests();
        self.facts.tests = TestFacts {
            passed: head.with(TestOutcome::Passed).count(),
            skipped: head.with(TestOutcome::Skipped).count(),
            broken: failing.iter().filter(|id| base.passed(id)).cloned().collect(),
            new_flaky: flaky.iter().filter(|id| tests.new.contains(id)).cloned().collect(),
            flaky,
            already_failing,
            retired: tests.retired.clone(),
            followed: tests.followed,
            ..TestFacts::default()
        };
        if report.passed() && !failing.is_empty() {
            let line =
                format!("The checks exit with success, but {} failed", name_list(&failing, 10));
            let message = head.get(&failing[0]).and_then(|test| test.message.as_deref());
            self.feedback.push(format!("{line}.\n\n{}", fenced(message.unwrap_or_default())));
            self.facts.checks.failed.push(line);
        }
        // After a crash or a compile error, every test is missing for the same reason.
        if self.facts.checks.failed.is_empty() || !failing.is_empty() && report.passed() {
            self.follow_missing(experiments, &mut tests).await?;
        } else {
            self.facts.tests.missing = tests.missing.iter().map(|test| test.id.clone()).collect();
        }
        Ok(tests)
    }

    async fn follow_missing(
        &mut self,
        experiments: &mut Experiments<'_, '_>,
        tests: &mut TestComparison,
    ) -> Result<()> {
        let mut removed = Vec::new();
        for test in tests.missing.iter().filter_map(|test| test.removed.as_ref()) {
            removed.extend((!removed.contains(test)).then(|| test.clone()));
        }
        let dead = experiments.gone_with_their_code(&removed, &tests.missing, &self.change).await?;
        self.retire(tests, &dead);
        self.excuse_tests_that_never_passed(&removed);
        if !experiments.commands.is_empty() {
            let (edits, retired) = (self.change.analysis.base_tests(), &self.facts.tests.retired);
            self.facts.base_tests = experiments.base_tests(&edits, tests, retired).await?;
        }
        if self.facts.base_tests.result().is_some_and(|run| run.failures.is_empty())
            && !experiments.without_base.is_empty()
        {
            let names = name_list(&experiments.without_base, 3);
            self.facts.base_tests =
                Measured::Unknown(format!("the base gave no result for {names}"));
        }
        let broken = self.facts.base_tests.result().into_iter().flat_map(|run| &run.failures);
        let broken: BTreeSet<_> =
            broken.map(|it| it.test.clone()).chain(self.facts.tests.broken.drain(..)).collect();
        // The same text may test something else in another file or class. Then only one fails.
        let broke = |test: &DeclaredTest| {
            tests
                .missing
                .iter()
                .any(|it| it.removed.as_ref() == Some(test) && broken.contains(&it.id))
        };
        removed.retain(|test| !dead.contains(test) && !broke(test));
        let twins = experiments.twins(&removed).await?;
        self.retire(tests, &twins);

        // The gates have already objected to a test whose declaration is gone.
        for test in tests.missing.iter().filter(|test| test.removed.is_none()) {
            // People drop a table's row or an example as they work. If it would still pass, it
            // hides nothing, and is only a gap.
            if !(test.is_case && self.change.gates.is_for_branch() && !broken.contains(&test.id)) {
                self.change.gates.add_missing_test(&test.id, test.is_deleted);
            }
        }
        self.facts.tests.missing = tests.missing.iter().map(|test| test.id.clone()).collect();
        self.facts.tests.broken = broken.into_iter().collect();
        self.update_gates();
        Ok(())
    }

    /// No run can show what such a test covers, so it goes with the removed code that it names.
    fn excuse_tests_that_never_passed(&mut self, passed: &[DeclaredTest]) {
        let gone = self.change.analysis.removed_functions();
        for (test, fate) in self.change.gates.suite.before.clone() {
            if fate == TestFate::Gone && !passed.contains(&test) && !gone.is_disjoint(&test.words) {
                self.change.gates.excuse_removal(&test);
                self.facts.tests.retired.push(format!("{}::{}", test.path, test.name));
            }
        }
    }

    fn retire(&mut self, tests: &mut TestComparison, excused: &[DeclaredTest]) {
        excused.iter().for_each(|test| self.change.gates.excuse_removal(test));
        let retired = (tests.missing)
            .extract_if(.., |test| test.removed.as_ref().is_some_and(|it| excused.contains(it)));
        self.facts.tests.retired.extend(retired.map(|test| test.id));
    }

    /// Finds the tests that show the fix, the lines that tests run, and the hunks that they miss.
    pub(crate) async fn test_the_change(
        &mut self,
        experiments: &mut Experiments<'_, '_>,
        tests: &TestComparison,
    ) -> Result<()> {
        let analysis = &self.change.analysis;
        if let Some(path) = analysis.unreadable.first() {
            self.facts.new_tests = Measured::Unknown(format!("{} is too large", code_span(path)));
            return Ok(());
        }
        let base_code = analysis.base_code();
        let (mut fixed, mut new_tests) = experiments.new_tests(&base_code, tests).await?;
        let likely = experiments.candidates(tests).into_iter().chain(fixed.iter().cloned());
        let likely = Vec::from_iter(BTreeSet::from_iter(likely));

        // One variant serves twice: the repeats also show which lines the new tests run.
        experiments.set_activity("running the new tests again");
        let mut probed = experiments.probe(analysis.code.clone()).await?;
        let repeats = experiments.repeat(&probed.commit, &likely).await?;
        let flaky = experiments.flaky_among(&repeats).await?;
        probed.run = repeats.first;
        if !experiments.can_select {
            (fixed, new_tests) = experiments.new_tests(&base_code, tests).await?;
        }
        let facts = &mut self.facts;
        let is_new = |id: &&String| {
            tests.new.contains(id) || tests.edited.contains(id) && fixed.contains(id)
        };
        facts.tests.new_flaky.extend(flaky.iter().filter(is_new).cloned());
        facts.tests.flaky =
            BTreeSet::from_iter(facts.tests.flaky.drain(..).chain(flaky)).into_iter().collect();
        fixed.retain(|id| !facts.tests.flaky.contains(id));
        (facts.tests.fixed, facts.new_tests) = (fixed, new_tests);
        if !facts.tests.new_flaky.is_empty() {
            return Ok(());
        }

        let misses_the_code = probed.has_only_missed_probes() || changes_only_comments(analysis);
        facts.lines = experiments.coverage(&mut probed).await?;
        if let Measured::Done(run) = &mut facts.new_tests {
            run.miss_the_code = misses_the_code && !matches!(facts.lines, Measured::Unknown(_));
        }
        if matches!(facts.purpose, ChangePurpose::Findings { .. }) && facts.tests.fixed.is_empty() {
            add_declarations(&mut facts.lines, &analysis.code);
        }
        // With no fixed test, undoing the whole change has already gone unnoticed.
        let undos = if facts.tests.fixed.is_empty() { Vec::new() } else { analysis.undos() };
        if !undos.is_empty() {
            let unloaded = facts.new_tests.result().map_or(0, |run| run.do_not_load.len());
            let known = UndoInputs {
                likely: &Vec::from_iter(
                    likely.into_iter().filter(|it| !facts.tests.flaky.contains(it)),
                ),
                flaky: &facts.tests.flaky,
                probed: &probed,
                has_gap: facts
                    .lines
                    .result()
                    .into_iter()
                    .flatten()
                    .any(|it| !it.not_run.is_empty()),
                noticed: Some(&base_code).filter(|_| unloaded < facts.tests.fixed.len()),
            };
            facts.hunks = Measured::Done(experiments.undo_each(undos, &known).await?);
        }
        self.find_upgrades(experiments).await
    }

    /// Looks for each upgraded package in the environments in which tests pass.
    async fn find_upgrades(&mut self, experiments: &mut Experiments<'_, '_>) -> Result<()> {
        let ChangePurpose::Upgrade { packages } = &mut self.facts.purpose else { return Ok(()) };
        let passing = experiments.passing();
        for command in 0..experiments.commands.len() {
            let (ids, mut run) = (experiments.ids_in(command, &passing), VariantRun::default());
            if ids.is_empty() || packages.iter().all(|package| package.was_tested) {
                continue;
            }
            let Some(prepared) = experiments.prepare(experiments.head, command, &mut run).await?
            else {
                continue;
            };
            // A compiled language fetches and builds a package only once a test needs it.
            experiments.run_prepared(&prepared, command, &ids[..1], &mut run).await?;
            for package in packages.iter_mut() {
                package.was_tested |=
                    prepared.project.has_package(&prepared.unit, &package.name, &package.to);
            }
        }
        Ok(())
    }
}

/// Whether the change edits code, but only its tests can behave differently.
fn changes_only_comments(analysis: &ChangeAnalysis) -> bool {
    let is_known =
        |role| matches!(role, &FileRole::Code | FileRole::Test | FileRole::Documentation);
    let mut hunks = analysis.code.iter().flat_map(|file| &file.hunks).peekable();
    hunks.peek().is_some()
        && hunks.all(|hunk| hunk.is_inert)
        && analysis.roles.values().all(is_known)
}
