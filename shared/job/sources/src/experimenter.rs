//! Tries changes on the default branch, within a budget, and remembers what the checks said.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use hedgerow_context::{
    CheckPurpose, Checker, DetectedPlan, JobFuture, ProgressSink, RepoContext, Result, WatchedFiles,
};
use hedgerow_domain::{CommitId, plural};
use hedgerow_formats::shorten;
use hedgerow_git::{CommitIdentity, FileEntry, Tree, TreeEdit};
use hedgerow_project::{CheckReport, name_list};
use hedgerow_session::open_checker;
use hedgerow_test_reports::TestOutcome;
use serde::{Deserialize, Serialize};

use crate::{SourceMemory, fingerprint};

const MAX_READ_BYTES: usize = 8 << 20;
const MAX_OUTPUT_CHARS: usize = 8000;
/// A timeout or a failed setup may have had a cause outside the tree.
const DOUBTFUL_LIFETIME: Duration = Duration::from_hours(3 * 24);

/// How much a source may still try. What does not fit waits for the next audit, which remembers
/// the rest.
#[derive(Clone, Copy, Debug)]
pub struct ExperimentBudget {
    pub experiments: u32,
    /// No experiment starts that is likely to end after this.
    pub deadline: Instant,
}

/// What the checks said of one tree, compared with the default branch. Lists hold test ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExperimentResult {
    /// Why it failed, as a sentence. `None` if the checks pass and no test is lost.
    pub failure: Option<String>,
    /// What the failing checks printed, shortened and with secrets masked.
    pub output: String,
    /// Zero means that the result says little.
    pub tests_passed: usize,
    /// They pass here. On the default branch they fail, are skipped or do not exist.
    pub newly_passing: Vec<String>,
    pub newly_failing: Vec<String>,
    /// They both passed and failed here.
    pub flaky: Vec<String>,
    /// Whether it timed out or its setup failed, so that no check judged the code.
    pub is_doubtful: bool,
}

impl ExperimentResult {
    pub fn passed(&self) -> bool {
        self.failure.is_none()
    }

    fn of(report: &CheckReport, on_base: &CheckReport) -> Self {
        let passing = |report: &CheckReport| -> BTreeSet<String> {
            let tests = report.results.iter().flat_map(|result| result.each_test());
            tests.filter(|it| it.outcome == TestOutcome::Passed).map(|it| it.id.clone()).collect()
        };
        let (now, mut compared) = (passing(report), on_base.clone());
        // A unit that the change cannot affect is not run.
        compared.results.retain(|base| report.results.iter().any(|it| it.name() == base.name()));
        let (before, flaky) = (passing(&compared), report.flaky_tests());
        let failures = report.results.iter().filter(|result| !result.passed);
        // An id can hold a version or a random value, so a test is lost only if fewer pass.
        let lost = (now.len() < before.len()).then(|| {
            let names = name_list(before.difference(&now), 3);
            format!("{} no longer ran: {names}.", plural(before.len() - now.len(), "test"))
        });
        let output = failures.clone().map(|it| format!("$ {}\n{}", it.command, it.output));
        let broken = failures.clone().flat_map(|it| it.newly_failing()).map(|it| it.id.clone());
        Self {
            failure: if report.passed() { lost } else { Some(report.summary()) },
            output: shorten(&Vec::from_iter(output).join("\n"), MAX_OUTPUT_CHARS),
            tests_passed: now.len(),
            newly_passing: now.difference(&before).cloned().collect(),
            newly_failing: broken.collect(),
            flaky,
            is_doubtful: failures.clone().any(|it| it.timed_out() || it.kinds.is_empty()),
        }
    }
}

/// A source's access to the default branch. It installs and runs nothing until an answer is needed
/// that it does not remember.
pub struct Experimenter<'a> {
    pub context: &'a RepoContext,
    pub progress: ProgressSink<'a>,
    pub budget: ExperimentBudget,
    checker: Option<Checker<'a>>,
    planned: Option<DetectedPlan>,
    /// The longest run of the checks so far.
    longest: Duration,
}

impl<'a> Experimenter<'a> {
    /// The budget is for one job that does nothing else.
    pub fn new(context: &'a RepoContext, progress: ProgressSink<'a>) -> Self {
        let deadline = Instant::now() + context.settings.limits.work_timeout / 2;
        let budget = ExperimentBudget { experiments: u32::MAX, deadline };
        Self { context, progress, budget, checker: None, planned: None, longest: Duration::ZERO }
    }

    /// The default branch's head.
    pub fn base(&self) -> &'a CommitId {
        &self.context.refs.tip
    }

    /// The default branch's regular files whose names are UTF-8.
    pub fn files(&self) -> JobFuture<'a, Vec<FileEntry>> {
        let context = self.context;
        Box::pin(async move {
            let mut files = context.mirror.list_files(&context.refs.tip, "").await?;
            files.retain(|file| !file.is_symlink && file.path.to_str().is_some());
            Ok(files)
        })
    }

    /// A file of the default branch, with any BOM and CRLF. `None` if it is missing, huge or not
    /// UTF-8.
    pub fn read(&self, path: &str) -> JobFuture<'a, Option<String>> {
        let (context, path) = (self.context, path.to_owned());
        Box::pin(async move {
            let bytes = context.read_if_small(&context.refs.tip, Path::new(&path), MAX_READ_BYTES);
            Ok(bytes.await?.and_then(|bytes| String::from_utf8(bytes).ok()))
        })
    }

    /// The build plan. It runs nothing of the repository's.
    pub async fn plan(&mut self) -> Result<&DetectedPlan> {
        let planned = match self.planned.take() {
            Some(planned) => planned,
            None => self.context.plan().await?,
        };
        Ok(self.planned.insert(planned))
    }

    /// The build plan, if it has been detected already.
    pub fn known_plan(&self) -> Option<&DetectedPlan> {
        self.planned.as_ref()
    }

    /// The checker on the default branch. The first call takes the baseline, which may run the
    /// tests, so call it only for an answer that is not remembered.
    pub fn checker(&mut self) -> JobFuture<'_, &mut Checker<'a>> {
        Box::pin(async move {
            let checker = match self.checker.take() {
                Some(checker) => checker,
                None => {
                    let (started, purpose) = (Instant::now(), CheckPurpose::Audit);
                    let checker =
                        open_checker(self.context, self.base(), purpose, self.progress).await?;
                    self.longest = self.longest.max(started.elapsed());
                    // A model may have just worked out the plan.
                    self.planned = Some(checker.planned.clone());
                    checker
                }
            };
            Ok(self.checker.insert(checker))
        })
    }

    /// Gives up the build slot, so that the next user finds it warm.
    pub fn release_checker(&mut self) {
        self.checker = None;
    }

    /// Memory that outlasts changes to the repository. Start each key with the source's name.
    pub fn memory(&self) -> SourceMemory<'a> {
        SourceMemory::new(self.context, "")
    }

    /// Memory that holds for this tree of the default branch, build plan and version of hedgerow.
    /// Start each key with the source's name.
    pub fn tree_memory(&mut self) -> JobFuture<'_, SourceMemory<'a>> {
        Box::pin(async move {
            let (context, settings) = (self.context, &self.context.settings);
            let tree = context.mirror.tree_of(self.base()).await?.to_string();
            let plan = serde_json::to_string(&self.plan().await?.plan).unwrap_or_default();
            let around = (&settings.services, &settings.sandbox, settings.limits.command_timeout);
            let around = format!("{around:?}");
            let scope = fingerprint(&[env!("CARGO_PKG_VERSION"), &tree, &plan, &around]);
            Ok(SourceMemory::new(context, &scope))
        })
    }

    /// The default branch's own results, with each test's. They are remembered.
    pub fn base_report(&mut self) -> JobFuture<'_, CheckReport> {
        Box::pin(async move {
            let known = self.tree_memory().await?.get_with_age::<CheckReport>("baseline").await?;
            if let Some((report, age)) = known
                && self.checker.is_none()
                && report.passed()
                && (report.may_have_tested() || age < DOUBTFUL_LIFETIME)
            {
                return Ok(report);
            }
            let report = self.checker().await?.base_report();
            let report = self.context.masked_checks(report).await?;
            self.tree_memory().await?.put("baseline", &report).await?;
            Ok(report)
        })
    }

    /// A temporary commit of these edits on the default branch.
    pub fn commit<'e>(&self, edits: &'e [TreeEdit]) -> JobFuture<'e, CommitId>
    where
        'a: 'e,
    {
        let (mirror, base) = (&self.context.mirror, self.base());
        Box::pin(async move {
            Ok(mirror.commit_files(base, edits, "Experiment", &CommitIdentity::default()).await?)
        })
    }

    /// A temporary commit of this tree on the default branch.
    pub fn commit_tree(&self, tree: &Tree) -> JobFuture<'a, CommitId> {
        let (mirror, parents, tree) = (&self.context.mirror, [self.base().clone()], tree.clone());
        Box::pin(async move {
            Ok(mirror.commit(&tree, &parents, "Experiment", &CommitIdentity::default()).await?)
        })
    }

    /// Sets the next source's budget: `share` of the time until `end`, or enough for one experiment
    /// if that fits, so that a slow project still gets on.
    pub fn allot(&mut self, experiments: u32, share: f64, end: Instant) {
        let left = end.saturating_duration_since(Instant::now());
        let time = left.mul_f64(share).max(self.longest * 2).min(left);
        self.budget = ExperimentBudget { experiments, deadline: Instant::now() + time };
    }

    /// Whether there is time to start something that costs about one run of the checks.
    pub fn has_time(&self) -> bool {
        self.budget.experiments > 0 && Instant::now() + self.longest < self.budget.deadline
    }

    /// Takes one experiment from the budget, for a source that runs something itself. False if the
    /// budget is spent.
    pub fn spend(&mut self) -> bool {
        let has_time = self.has_time();
        self.budget.experiments -= u32::from(has_time);
        has_time
    }

    /// Runs the checks on a commit, unless their result on its tree is remembered. `None` if the
    /// budget is spent: see [`Self::OUT_OF_TIME`].
    pub fn try_commit<'e>(
        &'e mut self,
        commit: &'e CommitId,
    ) -> JobFuture<'e, Option<ExperimentResult>> {
        Box::pin(async move {
            let key = format!("checks {}", self.context.mirror.tree_of(commit).await?);
            let known = self.tree_memory().await?.get_with_age::<ExperimentResult>(&key).await?;
            if let Some((result, age)) = known
                && (!result.is_doubtful || age < DOUBTFUL_LIFETIME)
            {
                return Ok(Some(result));
            }
            if !self.spend() {
                return Ok(None);
            }
            let (context, checker) = (self.context, self.checker().await?);
            let started = Instant::now();
            let report = checker.check(commit, &mut WatchedFiles::default()).await?;
            let result =
                ExperimentResult::of(&context.masked_checks(report).await?, &checker.base_report());
            self.longest = self.longest.max(started.elapsed());
            self.tree_memory().await?.put(&key, &result).await?;
            Ok(Some(result))
        })
    }

    /// Why something is left when the budget is spent.
    pub const OUT_OF_TIME: &'static str = "this audit had no time to try it, and the next goes on";
}
