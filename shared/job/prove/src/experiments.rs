//! Runs chosen tests on a variant of the change: a temporary commit that is never pushed.

use std::collections::BTreeSet;
use std::time::Duration;

use hedgerow_context::{CheckIndex, Checker, PreparedTests, RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_evidence::{FileEdits, TestResults, is_from_file};
use hedgerow_formats::{Redactor, code_span, one_line};
use hedgerow_gates::ChangedFile;
use hedgerow_project::{CheckReport, CheckResult, ProbeHits};
use hedgerow_test_reports::TestOutcome;

use crate::variants::{variant_of, with_files};

/// A variant may loop for ever, so it gets this long plus a few times what its check took.
const LEAST_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT_FACTOR: u32 = 3;

/// A check that gave a result for each test.
pub(crate) struct TestCommand {
    pub index: CheckIndex,
    /// The tests that it ran, on the base or on the change.
    ids: BTreeSet<String>,
    took: Duration,
    timeout: Duration,
}

pub(crate) struct Experiments<'a, 'c> {
    pub checker: &'a mut Checker<'c>,
    pub head: &'a CommitId,
    pub files: &'a [ChangedFile],
    pub commands: Vec<TestCommand>,
    pub on_base: TestResults,
    pub on_head: TestResults,
    /// Tests that the change does not touch, from a command that gave no results on the base.
    pub without_base: BTreeSet<String>,
    /// Cleared once a test is seen to pass only when the others run too.
    pub can_select: bool,
    redactor: &'a Redactor,
}

/// What the tests did on one variant.
#[derive(Default)]
pub(crate) struct VariantRun {
    pub results: TestResults,
    /// One for each command that ran.
    pub hits: Vec<ProbeHits>,
    /// Why a command failed, which is all that explains a test with no result.
    pub failure: Option<String>,
    /// Set if a command could not start or finish, so that a missing result means nothing.
    pub interruption: Option<String>,
    pub timed_out: bool,
}

impl VariantRun {
    pub(crate) fn has_hit(&self, probe: u32) -> bool {
        self.hits.iter().any(|hits| hits.has(probe))
    }

    pub(crate) fn failed(&self, id: &str) -> bool {
        self.results.outcome(id) == Some(TestOutcome::Failed)
    }
}

impl<'a, 'c> Experiments<'a, 'c> {
    /// `report` has the checks' results on `head`. A command that gave no results there is run on
    /// the base only if the change `may_silence` its tests.
    pub(crate) async fn new(
        checker: &'a mut Checker<'c>,
        (head, files): (&'a CommitId, &'a [ChangedFile]),
        report: &CheckReport,
        may_silence: bool,
        redactor: &'a Redactor,
    ) -> Result<Self> {
        let context = checker.slot.context;
        let (mut on_base, mut on_head) = (TestResults::default(), TestResults::default());
        let (mut commands, mut without_base) = (Vec::new(), BTreeSet::new());
        for result in &report.results {
            let index = checker.index_of(result);
            let Some(index) = index.filter(|_| result.tests.is_some() || may_silence) else {
                continue;
            };
            let base = checker.base_result(index).await?.unwrap_or_default();
            if base.each_test().next().is_none() {
                let is_changed = |id: &str| files.iter().any(|file| is_from_file(id, &file.path));
                let others = result.each_test().filter(|test| !is_changed(&test.id));
                without_base.extend(others.map(|test| test.id.clone()));
            }
            on_base.add(base.each_test());
            on_head.add(result.each_test());
            let ids: BTreeSet<_> =
                base.each_test().chain(result.each_test()).map(|test| test.id.clone()).collect();
            let limit = context.settings.limits.command_timeout;
            let took = result.duration_ms.max(base.duration_ms).map(Duration::from_millis);
            let timeout =
                took.map_or(limit, |took| limit.min(LEAST_TIMEOUT + took * TIMEOUT_FACTOR));
            let took = took.unwrap_or_default();
            commands.extend((!ids.is_empty()).then_some(TestCommand { index, ids, took, timeout }));
        }
        without_base.retain(|id| on_base.get(id).is_none());
        let can_select = true;
        Ok(Self {
            checker,
            head,
            files,
            commands,
            on_base,
            on_head,
            without_base,
            can_select,
            redactor,
        })
    }

    pub(crate) fn context(&self) -> &'c RepoContext {
        self.checker.slot.context
    }

    pub(crate) fn set_activity(&self, activity: impl Into<String>) {
        self.checker.slot.progress.set_activity(activity);
    }

    /// How long one run of every test takes.
    pub(crate) fn suite_time(&self) -> Duration {
        self.commands.iter().map(|command| command.took).sum()
    }

    /// The tests that pass on the change.
    pub(crate) fn passing(&self) -> Vec<String> {
        self.on_head.with(TestOutcome::Passed).cloned().collect()
    }

    /// The start of a test's output on one line, without a stack trace or the repository's secrets.
    pub(crate) fn excerpt(&self, text: &str) -> String {
        let text = self.redactor.mask(text);
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let is_trace = |line: &&str| line.starts_with("Traceback (") || line.starts_with("at ");
        let lines = lines.enumerate().take_while(|(index, line)| *index == 0 || !is_trace(line));
        one_line(&Vec::from_iter(lines.take(3).map(|(_, line)| line)).join(" "), 240)
    }

    /// The head commit with these edits.
    pub(crate) async fn variant(&self, edits: &FileEdits) -> Result<CommitId> {
        variant_of(self.context(), (&self.checker.base, self.head), self.files, edits).await
    }

    /// A child of `parent` with these files written.
    pub(crate) async fn written(
        &self,
        parent: &CommitId,
        edits: Vec<(&String, &Option<Vec<u8>>)>,
    ) -> Result<CommitId> {
        with_files(self.context(), parent, edits).await
    }

    /// Runs each of the tests once. A command that would only repeat them, perhaps with other
    /// features or another interpreter, runs too unless the results so far are `enough`.
    pub(crate) async fn run(
        &mut self,
        commit: &CommitId,
        ids: &[String],
        enough: impl Fn(&VariantRun) -> bool,
    ) -> Result<VariantRun> {
        let (mut run, mut tried) = (VariantRun::default(), BTreeSet::new());
        for command in 0..self.commands.len() {
            let own = self.ids_in(command, ids);
            if own.is_empty() || own.iter().all(|id| tried.contains(id)) && enough(&run) {
                continue;
            }
            if let Some(prepared) = self.prepare(commit, command, &mut run).await? {
                self.run_prepared(&prepared, command, &own, &mut run).await?;
            }
            tried.extend(own);
        }
        Ok(run)
    }

    /// Leaves out of `failed`, which failed on `commit`, a test that is flaky, or that fails on
    /// `control` too when it runs without the rest.
    pub(crate) async fn confirmed(
        &mut self,
        mut failed: Vec<String>,
        commit: &CommitId,
        control: &CommitId,
    ) -> Result<Vec<String>> {
        let could_select = self.can_select;
        let alone = self.run(control, &failed, |_| true).await?;
        self.can_select &= failed.iter().all(|id| alone.results.passed(id));
        let again = self.run(commit, &failed, |_| true).await;
        self.can_select = could_select;
        let again = again?;
        failed.retain(|id| !again.results.passed(id));
        Ok(failed)
    }

    /// Those of `ids` that a command runs.
    pub(crate) fn ids_in(&self, command: usize, ids: &[String]) -> Vec<String> {
        ids.iter().filter(|id| self.commands[command].ids.contains(*id)).cloned().collect()
    }

    /// `None` if setup failed, which is recorded in `run`.
    pub(crate) async fn prepare(
        &mut self,
        commit: &CommitId,
        command: usize,
        run: &mut VariantRun,
    ) -> Result<Option<PreparedTests>> {
        let prepared = self.checker.prepare_tests(commit, self.commands[command].index).await?;
        let failed = |failure: CheckResult| run.interruption = Some(self.summary(&failure));
        Ok(prepared.map_err(failed).ok())
    }

    pub(crate) async fn run_prepared(
        &self,
        prepared: &PreparedTests,
        command: usize,
        ids: &[String],
        run: &mut VariantRun,
    ) -> Result<()> {
        let TestCommand { ids: all, timeout, .. } = &self.commands[command];
        let chosen: BTreeSet<_> = ids.iter().collect();
        let is_whole = all.iter().all(|id| chosen.contains(id) || !self.on_head.passed(id));
        let only = Some(ids).filter(|_| self.can_select && !is_whole);
        let result = self.checker.run_tests(prepared, only, *timeout).await?;
        tracing::debug!(
            chosen = only.map(<[_]>::len),
            ms = result.duration_ms,
            "{}: {}\n{}",
            result.name(),
            result.exit,
            self.redactor.mask(&result.output)
        );
        run.results.add(result.each_test());
        run.hits.push(prepared.project.take_probe_hits());
        if result.timed_out() {
            let command = code_span(&one_line(&result.command, 200));
            (run.interruption, run.timed_out) = (Some(format!("{command} timed out")), true);
        }
        if !result.passed && run.failure.is_none() {
            run.failure = Some(self.cause_of(result));
        }
        Ok(())
    }

    /// The message of what failed to load, or else the likeliest line of the output.
    fn cause_of(&self, result: CheckResult) -> String {
        let is_known = |id| self.on_base.get(id).or(self.on_head.get(id)).is_some();
        let unknown = result.each_test().filter(|test| !is_known(&test.id));
        let message = unknown.filter_map(|test| test.message.as_deref()).next();
        self.excerpt(message.or(result.likely_error_line()).unwrap_or(&result.exit))
    }

    fn summary(&self, failure: &CheckResult) -> String {
        let line = self.excerpt(failure.likely_error_line().unwrap_or(&failure.exit));
        format!("{} failed, with {}", code_span(&one_line(&failure.command, 200)), code_span(&line))
    }
}
