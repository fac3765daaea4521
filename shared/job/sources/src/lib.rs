//! The sources of work that bring their own proof. Each is one module behind [`WorkSource`], which
//! the audit, the gardener and the evidence call in turn. This crate must not file a task, push,
//! or write to a forge.
//!
//! To add a source, implement the trait, list it in [`all_sources`], and add its name to
//! `DetectorName` in `hedgerow-settings`.

mod bisection;
mod bugs;
mod discovery;
mod experimenter;
mod flaky;
mod history;
mod memory;
mod own_files;
mod typos;
mod upgrades;
mod workarounds;

use async_trait::async_trait;
use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_detectors::Finding;
use hedgerow_domain::{CommitId, EvidenceFacts};
pub use hedgerow_domain::{SourceProof, WorkKind};
use hedgerow_project::CheckReport;
use hedgerow_settings::DetectorName;

pub use self::bisection::Bisection;
pub use self::discovery::{Discovery, DiscoveryRequest, SourceTask, fingerprint};
pub use self::experimenter::{ExperimentBudget, ExperimentResult, Experimenter};
pub use self::history::{SourceHistory, record_failed_task, resting_findings};
pub use self::memory::SourceMemory;
pub use self::own_files::{own_files, read_texts};
pub use self::upgrades::{new_hook_failure, undone_upgrades};

/// Every source, the cheapest first.
pub fn all_sources() -> Vec<&'static dyn WorkSource> {
    vec![
        &typos::Typos,
        &upgrades::Upgrades,
        &workarounds::Workarounds,
        &flaky::FlakyTests,
        &bugs::Bugs,
    ]
}

/// The source whose findings have this `detector`. `None` for a linter or another detector.
pub fn source_named(name: &str) -> Option<&'static dyn WorkSource> {
    all_sources().into_iter().find(|source| source.name().as_str() == name)
}

/// Finds one kind of work, does it if that needs no model, and says whether it is done.
///
/// Every method after `discover` gets the findings of one task, and may run days later on another
/// machine. So a finding's `data` says how to make the change, and does not hold a file's content.
#[async_trait]
pub trait WorkSource: Send + Sync {
    /// Its name in `audit.detectors`, and the `detector` of its findings.
    fn name(&self) -> DetectorName;

    /// The share of its pull requests that a repository with no history is expected to merge.
    fn usual_merge_rate(&self) -> f64 {
        0.8
    }

    /// Whether it may find an urgent task, and so runs even when other sources have filled the audit.
    fn may_be_urgent(&self) -> bool {
        false
    }

    /// In an audit: looks for work on the default branch. An error fails only this source.
    async fn discover(
        &self,
        experimenter: &mut Experimenter<'_>,
        request: &DiscoveryRequest,
    ) -> Result<Discovery>;

    /// After `discover`, or in its place if the audit has no room: a line for each possible
    /// vulnerability that it knows of. Only the operator sees them.
    async fn vulnerabilities(&self, _context: &RepoContext) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether any of a task's findings is still on the default branch. If not, the task is stale.
    /// Every audit asks this of every open task, so it must run no test and call no model.
    async fn is_still_wanted(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<bool>;

    /// Like `is_still_wanted`, but asked only before a model starts on a task, so it may run tests.
    async fn is_worth_starting(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<bool> {
        self.is_still_wanted(experimenter, findings).await
    }

    /// In the gardener: makes the change on today's default branch, with no model. It is called
    /// again after a conflict. The gardener then formats, checks and proves the result.
    async fn fix(
        &self,
        _experimenter: &mut Experimenter<'_>,
        _findings: &[Finding],
    ) -> Result<SourceFix> {
        Ok(SourceFix::NeedsModel("It has no automatic fix.".to_owned()))
    }

    /// For a task that a model does: a commit on the default branch whose changes the model starts
    /// with, such as a new version or a failing test.
    async fn start_for_model(
        &self,
        _experimenter: &mut Experimenter<'_>,
        _findings: &[Finding],
    ) -> Result<Option<CommitId>> {
        Ok(None)
    }

    /// In the evidence, after everything else has passed: whether the change does what it is for.
    /// It may overwrite the checker's workspace.
    async fn verify(
        &self,
        checker: &mut Checker<'_>,
        change: &ChangeToVerify<'_>,
    ) -> Result<SourceProof>;

    /// Whether the change fails if one of the base's tests, as it was, fails on the new code.
    fn keeps_behaviour(&self, _findings: &[Finding]) -> bool {
        true
    }

    /// The ids of the base's tests whose old form may fail on the new code, as a flaky one may.
    fn excused_tests(&self, _findings: &[Finding]) -> Vec<String> {
        Vec::new()
    }

    /// The gates' objections that such a task is bound to raise. They are withdrawn.
    fn expected_objections(&self, _findings: &[Finding]) -> Vec<ExpectedObjection> {
        Vec::new()
    }
}

/// What [`WorkSource::fix`] did. Each reason is one or more whole sentences.
#[derive(Clone, Debug)]
pub enum SourceFix {
    /// `commit` is a child of the default branch's head. Only its tree is used.
    Made {
        commit: CommitId,
        /// The pull request's description, in Markdown, of at most 4,000 characters. The
        /// repository's and packages' text must be in code spans or escaped.
        description: String,
        /// Replaces the task's title, if what was done differs from what was proposed.
        title: Option<String>,
    },
    /// There is nothing left to do. The task ends.
    Obsolete(String),
    /// It cannot be done. The task ends, and its findings are not proposed again for a while.
    GaveUp(String),
    /// A model takes over. Without one, this is the same as `GaveUp`.
    NeedsModel(String),
}

/// A task's change, with what the rest of the evidence has seen. Its base is the checker's.
pub struct ChangeToVerify<'a> {
    pub head: &'a CommitId,
    pub findings: &'a [Finding],
    /// The checks' results on `head`.
    pub checks: &'a CheckReport,
    pub facts: &'a EvidenceFacts,
}

/// One gate's objections to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpectedObjection {
    /// As on an `Allow:` line, such as `loosening checks`.
    pub phrase: &'static str,
    /// Empty for an objection to the whole change, or to a test that is known only by its id.
    pub path: String,
}
