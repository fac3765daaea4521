//! What was seen when one commit was compared with its base. It is stored as JSON: never rename or
//! remove a field, and give a new one a default.

mod gaps;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::gaps::line_ranges;
use crate::CommitId;

/// How much the evidence shows about a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// The checks pass, nothing broke, the change's purpose is shown, and there are no gaps.
    Proven,
    /// The checks pass, and the gaps say what they do not show.
    Checked,
    /// No test ran.
    Unchecked,
    /// A check or a gate failed.
    Failed,
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The facts about one commit, with the grade and the sentences that follow from them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub grade: Grade,
    #[serde(flatten)]
    pub facts: EvidenceFacts,
    /// Why the grade is `failed`. Empty otherwise.
    pub failures: Vec<EvidenceRemark>,
    /// What is not shown. Any gap rules out `proven`.
    pub gaps: Vec<EvidenceRemark>,
    /// What a reader should know, though it does not lower the grade.
    pub notes: Vec<EvidenceRemark>,
}

/// One failure, gap or note.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EvidenceRemark {
    pub kind: RemarkKind,
    /// One line of Markdown that names the test, file or symbol. Text from the repository is in
    /// code spans.
    pub text: String,
}

/// The question that a failure, gap or note is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkKind {
    Check,
    Gate,
    NoTests,
    Missing,
    Flaky,
    /// One of the base's tests fails on the new code.
    Broken,
    /// Nothing shows that the change does what it is for.
    Purpose,
    PassesEitherWay,
    Uncovered,
    Unnoticed,
    Api,
    Merge,
    /// A question could not be answered.
    Unmeasured,
    /// hedgerow does not ask this question of the language.
    NotOffered,
}

/// Everything that was measured. No sentence here is hedgerow's opinion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EvidenceFacts {
    pub commit: CommitId,
    pub base: CommitId,
    pub purpose: ChangePurpose,
    /// Whether the change is only comments, layout, documentation or the like, and so cannot
    /// change behaviour.
    pub is_inert: bool,
    pub checks: CheckFacts,
    pub gates: GateFacts,
    pub tests: TestFacts,
    /// The base's tests and test settings, run on the new code.
    pub base_tests: Measured<BaseTestRun>,
    /// The new and edited tests, run on the base's code.
    pub new_tests: Measured<NewTestRun>,
    /// Which changed lines the tests run.
    pub lines: Measured<Vec<FileCoverage>>,
    /// Each hunk of code, undone in turn.
    pub hunks: Measured<Vec<UndoneHunk>>,
    /// What the change removes from the public API, or changes in it.
    pub api: Measured<Vec<ApiChange>>,
    /// The change, merged with a default branch that has moved on from `base`.
    pub merge: Measured<MergeTrial>,
    /// Changed files, other than tests and documentation, whose lines hedgerow cannot follow.
    pub files_without_coverage: Vec<String>,
    /// Changed source files in a language whose API hedgerow does not read.
    pub files_without_api: Vec<String>,
    /// What the source that proposed the task saw of its purpose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<SourceProof>,
}

/// Whether a change does what its source proposed it for. Each text is one line of Markdown with no
/// full stop, and has the repository's text in code spans.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceProof {
    /// What was seen, such as "`test_x` passed 5 times without its skip".
    pub shown: String,
    /// What the change has not achieved. Any of these fails it.
    pub failures: Vec<String>,
    /// What could not be shown.
    pub gaps: Vec<String>,
    /// Whether this is enough to push the change with no model, though the tests miss its lines.
    pub suffices: bool,
}

/// The answer to one question, or why there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", content = "result", rename_all = "snake_case")]
pub enum Measured<T> {
    Done(T),
    /// The change does not raise the question, or it had already failed.
    #[default]
    NotNeeded,
    /// Why it could not be answered, as a clause. This is always a gap.
    Unknown(String),
}

impl<T> Measured<T> {
    pub fn result(&self) -> Option<&T> {
        match self {
            Self::Done(result) => Some(result),
            Self::NotNeeded | Self::Unknown(_) => None,
        }
    }
}

/// What a change is for, which decides what can show that it works.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ChangePurpose {
    /// A person's task or branch. A test that the change fixes shows it.
    Behaviour,
    /// An audit's task, which must not change behaviour. `remaining` has a line for each finding
    /// that the detector still reports, and is `None` if the detector was not run again.
    Findings { detector: String, count: usize, remaining: Option<Vec<String>> },
    /// A change to dependencies' versions and nothing else.
    Upgrade { packages: Vec<UpgradedPackage> },
}

/// A dependency whose locked or pinned version changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpgradedPackage {
    pub name: String,
    pub from: String,
    pub to: String,
    /// Whether the new version was seen in an environment in which tests ran.
    pub was_tested: bool,
}

/// The results of the build plan's checks on the commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckFacts {
    /// The commands that passed.
    pub passed: Vec<String>,
    /// A sentence for each check that failed.
    pub failed: Vec<String>,
    /// A sentence for each check that was left out.
    pub left_out: Vec<String>,
    /// The test commands that passed, but gave no result for each test.
    pub without_results: Vec<String>,
}

/// What the gates objected to. Each item is one line, with the place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateFacts {
    pub refused: Vec<String>,
    /// Objections that a person accepted. Each says who did.
    pub allowed: Vec<String>,
    /// Objections that do not fail a branch that has no task.
    pub advisory: Vec<String>,
}

/// Each test's result beside the base's. The lists hold test ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestFacts {
    pub passed: usize,
    pub skipped: usize,
    /// They fail on the base's code, and pass on the change.
    pub fixed: Vec<String>,
    /// The base's own tests that fail on the changed code.
    pub broken: Vec<String>,
    /// They passed on the base, and are now skipped or do not run.
    pub missing: Vec<String>,
    /// They both passed and failed on this commit.
    pub flaky: Vec<String>,
    /// They fail with and without the change.
    pub already_failing: Vec<String>,
    /// The flaky tests that the change adds or edits.
    pub new_flaky: Vec<String>,
    /// They were removed together with the only code that they ran, or have an identical twin.
    pub retired: Vec<String>,
    /// How many were moved, renamed or merged, and still run.
    pub followed: usize,
}

/// What the base's tests did on the new code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaseTestRun {
    /// How many ran again in their old form. The rest are unchanged, so the checks ran them.
    pub rerun: usize,
    pub failures: Vec<TestFailure>,
}

/// A failing test, with the start of its message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestFailure {
    pub test: String,
    pub message: String,
}

/// What the new and edited tests did on the base's code, apart from [`TestFacts::fixed`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTestRun {
    /// The new tests that pass with and without the change.
    pub pass_either_way: Vec<String>,
    /// The fixed tests that do not load or compile on the base's code, so never ran there.
    pub do_not_load: Vec<String>,
    /// The new tests that do not load there, and assert nothing. They do not count as fixed.
    pub assert_nothing: Vec<String>,
    /// Whether the fixed tests run none of the changed code, as when they only read its text.
    pub miss_the_code: bool,
}

/// The changed lines of one file, numbered as in the commit. A line in none of the lists has no
/// code to run. Removed code counts as the line that now stands in its place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: String,
    pub run: Vec<u32>,
    pub not_run: Vec<u32>,
    /// Code that cannot be followed, such as a macro's body.
    pub unknown: Vec<u32>,
}

/// One hunk of code, and what the tests did without it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoneHunk {
    pub path: String,
    pub first_line: u32,
    pub last_line: u32,
    pub outcome: UndoOutcome,
}

/// What happened when a hunk was undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoOutcome {
    /// A test failed.
    Noticed,
    /// The rest of the change does not build or load without it.
    Needed,
    Unnoticed,
    /// The time for evidence ran out first.
    NotTried,
}

/// A public item that a change removes, or changes so that a caller may break.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApiChange {
    /// As a user names it: `shop.price.discount`, `shop::Cart::total`.
    pub symbol: String,
    pub path: String,
    /// A clause that follows the symbol: "is removed", "has a new required parameter `tax`".
    pub what: String,
}

/// The result of merging a change with the default branch's head.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeTrial {
    pub tip: CommitId,
    /// If any file conflicts, no check is run.
    pub conflicts: Vec<String>,
    /// A sentence for each check that fails on the merge, and not on the default branch alone.
    pub failed: Vec<String>,
}

impl EvidenceFacts {
    /// Facts in which nothing has been measured yet.
    pub fn new(commit: CommitId, base: CommitId, purpose: ChangePurpose) -> Self {
        Self {
            commit,
            base,
            purpose,
            is_inert: false,
            checks: CheckFacts::default(),
            gates: GateFacts::default(),
            tests: TestFacts::default(),
            base_tests: Measured::NotNeeded,
            new_tests: Measured::NotNeeded,
            lines: Measured::NotNeeded,
            hunks: Measured::NotNeeded,
            api: Measured::NotNeeded,
            merge: Measured::NotNeeded,
            files_without_coverage: Vec::new(),
            files_without_api: Vec::new(),
            proof: None,
        }
    }

    pub fn has_failed(&self) -> bool {
        !gaps::Remarks::of(self).failures.is_empty()
    }
}

impl Evidence {
    /// Grades the facts.
    pub fn of(facts: EvidenceFacts) -> Self {
        let gaps::Remarks { failures, gaps, notes } = gaps::Remarks::of(&facts);
        let grade = if !failures.is_empty() {
            Grade::Failed
        } else if facts.tests.passed == 0 && facts.checks.without_results.is_empty() {
            Grade::Unchecked
        } else if gaps.is_empty() {
            Grade::Proven
        } else {
            Grade::Checked
        };
        Self { grade, facts, failures, gaps, notes }
    }

    /// Whether a change that no model made or read may be pushed.
    pub fn is_enough_without_model(&self) -> bool {
        let keeps_api = self.facts.api.result().is_none_or(Vec::is_empty);
        let is_safe = self.facts.proof.as_ref().map_or(self.facts.is_inert, |proof| proof.suffices);
        self.grade == Grade::Proven || is_safe && keeps_api && self.grade != Grade::Failed
    }

    /// The most important thing to say about the grade, as one line of Markdown.
    pub fn headline(&self) -> String {
        let first = self.failures.first().or(self.gaps.first());
        first.map_or_else(|| gaps::what_is_shown(&self.facts), |remark| remark.text.clone())
    }
}
