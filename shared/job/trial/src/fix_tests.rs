//! Runs a past fix's tests: on the fix, on its parent, and on another attempt at it.

use hedgerow_context::{CheckIndex, CheckPurpose, Checker, ProgressSink, RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_evidence::{ChangeAnalysis, TestResults};
use hedgerow_formats::one_line;
use hedgerow_plan::CheckKind;
use hedgerow_prove::{files_between, variant_of};
use hedgerow_test_reports::TestOutcome;
use serde::Serialize;

use crate::PastFix;

/// The tests that decide whether an attempt is right.
pub(crate) struct DecidingTests {
    pub fixed: Vec<String>,
    pub kept: Vec<String>,
}

/// The deciding tests that do not pass on an attempt.
#[derive(Clone, Debug, Serialize)]
pub struct TestScore {
    /// Those that the real fix made pass.
    pub still_failing: Vec<String>,
    /// Those that passed before and after the real fix.
    pub broken: Vec<String>,
    /// Why some tests gave no result, if a command's failure explains it.
    pub cause: Option<String>,
}

impl TestScore {
    pub fn passes(&self) -> bool {
        self.still_failing.is_empty() && self.broken.is_empty()
    }
}

/// One fix's tests, ready to be laid over other commits.
pub(crate) struct FixTests<'a> {
    checker: Checker<'a>,
    commands: Vec<CheckIndex>,
    on_fix: TestResults,
}

#[derive(Default)]
struct OverlaidRun {
    results: TestResults,
    failure: Option<String>,
}

impl<'a> FixTests<'a> {
    /// Runs the tests on the fix, which supplies the build plan.
    pub(crate) async fn open(
        context: &'a mut RepoContext,
        fix: &CommitId,
        progress: ProgressSink<'a>,
    ) -> Result<Self> {
        context.refs.tip = fix.clone();
        let mut planned = context.plan().await?;
        for unit in &mut planned.plan.units {
            unit.checks.retain(|check| {
                check.may_test() || check.kinds().any(|kind| kind == CheckKind::Build)
            });
        }
        let checker = context.checker_for(planned, fix, CheckPurpose::Audit, progress).await?;
        let (mut on_fix, mut commands) = (TestResults::default(), Vec::new());
        for result in checker.base_report().results.iter().filter(|it| it.counts().passed > 0) {
            on_fix.add(result.each_test().filter(|test| !result.flaky.contains(&test.id)));
            commands.extend(checker.index_of(result));
        }
        Ok(Self { checker, commands, on_fix })
    }

    /// The inner error says why the commit cannot be used.
    pub(crate) async fn deciding(
        &mut self,
        parent: &CommitId,
    ) -> Result<std::result::Result<DecidingTests, String>> {
        if self.commands.is_empty() {
            let report =
                self.checker.slot.context.masked_checks(self.checker.base_report()).await?;
            return Ok(Err(match report.results.iter().find(|result| !result.passed) {
                Some(failure) => format!("no test passes on it: {}", failure.summary()),
                None => "no check on it gives a result for each test".to_owned(),
            }));
        }
        let commit = self.laid_over(parent).await?;
        let before = self.run(&commit).await?;
        let passing = Vec::from_iter(self.on_fix.with(TestOutcome::Passed).cloned());
        let failed = |id: &&String| before.results.outcome(id) == Some(TestOutcome::Failed);
        let mut fixed = Vec::from_iter(passing.iter().filter(failed).cloned());
        if fixed.is_empty() {
            // Tests that do not even load need more than the bug's fix, such as a new name.
            return Ok(Err(match before.failure {
                Some(cause) if passing.iter().any(|id| before.results.get(id).is_none()) => {
                    format!("its tests do not run without it: {cause}")
                }
                _ => "no test fails without it".to_owned(),
            }));
        }
        let again = self.run(&commit).await?.results;
        fixed.retain(|id| again.outcome(id) == Some(TestOutcome::Failed));
        if fixed.is_empty() {
            return Ok(Err("the tests that fail without it are flaky".to_owned()));
        }
        let kept = passing.into_iter().filter(|id| before.results.passed(id) && again.passed(id));
        Ok(Ok(DecidingTests { fixed, kept: kept.collect() }))
    }

    /// A test counts against the attempt only if it fails to pass twice.
    pub(crate) async fn score(&mut self, fix: &PastFix, attempt: &CommitId) -> Result<TestScore> {
        let commit = self.laid_over(attempt).await?;
        let (still_failing, broken) = (fix.fixed_tests.clone(), fix.kept_tests.clone());
        let mut score = TestScore { still_failing, broken, cause: None };
        for _ in 0..2 {
            let OverlaidRun { results, failure } = self.run(&commit).await?;
            score.still_failing.retain(|id| !results.passed(id));
            score.broken.retain(|id| !results.passed(id));
            let mut left = score.still_failing.iter().chain(&score.broken);
            score.cause = failure.filter(|_| left.any(|id| results.get(id).is_none()));
            if score.passes() {
                break;
            }
        }
        Ok(score)
    }

    /// `commit`'s code, with the fix's tests and test settings in place of its own.
    async fn laid_over(&self, commit: &CommitId) -> Result<CommitId> {
        let (context, ends) = (self.checker.slot.context, (&self.checker.base, commit));
        let checks = self.checker.slot.plan.checks();
        let commands = Vec::from_iter(checks.map(|check| check.step.command.clone()));
        let files = files_between(context, ends).await?;
        let edits = ChangeAnalysis::of(&files, &commands).base_tests();
        variant_of(context, ends, &files, &edits).await
    }

    async fn run(&mut self, commit: &CommitId) -> Result<OverlaidRun> {
        let (context, mut run) = (self.checker.slot.context, OverlaidRun::default());
        let (timeout, redactor) =
            (context.settings.limits.command_timeout, context.repository_redactor().await?);
        for index in &self.commands {
            let result = match self.checker.prepare_tests(commit, *index).await? {
                Ok(prepared) => self.checker.run_tests(&prepared, None, timeout).await?,
                Err(failure) => failure,
            };
            run.results.add(result.each_test());
            if !result.passed && run.failure.is_none() {
                // What fails to load is reported as a test that the fix does not have.
                let mut unknown = result.each_test().filter(|it| self.on_fix.get(&it.id).is_none());
                let message = unknown.find_map(|test| test.message.as_deref());
                let line = message.or(result.likely_error_line()).unwrap_or(&result.exit);
                run.failure = Some(one_line(&redactor.mask(line), 200));
            }
        }
        Ok(run)
    }
}
