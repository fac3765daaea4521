//! Picks past bug fixes, newest first. A commit's message and diff make it a candidate, and running
//! its tests decides.

use std::collections::{BTreeSet, HashSet};

use hedgerow_context::{ProgressSink, RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_evidence::{ChangeAnalysis, FileRole};
use hedgerow_formats::{one_line, pattern};
use hedgerow_gates::{ChangedFile, FileContent};
use hedgerow_git::PastCommit;
use hedgerow_prove::files_between;
use serde::{Serialize, Serializer};

use crate::bug_report::BugReport;
use crate::fix_tests::{DecidingTests, FixTests};
use crate::messages::{description, sounds_like_a_fix};

const MAX_COMMITS_READ: usize = 2000;
/// The search ends after this many candidates in a row whose tests were run in vain.
const MAX_MISSES: usize = 10;
/// A larger change is taken to be more than one fix.
const MAX_MERGED_COMMITS: usize = 10;
const MAX_FILES: usize = 20;
const MAX_CODE_LINES: usize = 300;

/// A bug fix from the history, with what is needed to try it again.
#[derive(Clone, Debug, Serialize)]
pub struct PastFix {
    pub commit: CommitId,
    pub parent: CommitId,
    pub title: String,
    /// The issue that the task's text is from. Without one, it is from the commit's message.
    pub issue: Option<u64>,
    pub task_text: String,
    /// The tests that fail before the fix, and pass after it.
    pub fixed_tests: Vec<String>,
    /// The tests that pass before and after it. JSON has only their number.
    #[serde(serialize_with = "as_count")]
    pub kept_tests: Vec<String>,
}

fn as_count<S: Serializer>(ids: &[String], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    ids.len().serialize(serializer)
}

/// A commit that was considered, and cannot be tried.
#[derive(Clone, Debug, Serialize)]
pub struct UnusableCommit {
    pub commit: CommitId,
    pub reason: String,
}

/// The result of a search.
#[derive(Debug, Default)]
pub struct PickedFixes {
    pub fixes: Vec<PastFix>,
    pub unusable: Vec<UnusableCommit>,
}

/// Searches one repository. It calls no model, and only reads from the forge.
pub struct FixPicker<'a> {
    pub context: &'a mut RepoContext,
    pub progress: &'a (dyn Fn(String) + Sync),
}

/// A commit whose tests are yet to be run.
struct FixCandidate {
    commit: CommitId,
    parent: CommitId,
    report: BugReport,
    /// Why the gardener could not be expected to match it, if there is a reason.
    objection: Option<String>,
}

impl FixPicker<'_> {
    /// The latest `count` usable fixes in `tip`'s history, or as many as there are.
    pub async fn latest(&mut self, tip: &CommitId, count: usize) -> Result<PickedFixes> {
        let (mut picked, mut misses) = (PickedFixes::default(), 0);
        let (mut mainline, mut taken) = (Some(tip.clone()), HashSet::new());
        for commit in self.context.mirror.past_commits(tip, None, MAX_COMMITS_READ).await? {
            if picked.fixes.len() == count || misses == MAX_MISSES {
                break;
            }
            // A merge on a side branch usually only brings that branch up to date.
            if mainline.as_ref() == Some(&commit.id) {
                mainline = commit.parents.first().cloned();
            } else if commit.parents.len() > 1 || taken.contains(&commit.id) {
                continue;
            }
            let merged = self.merged_by(&commit).await?;
            if !self.may_be_a_fix(&commit, &merged).await? {
                continue;
            }
            let Some(candidate) = self.candidate(&commit, &merged, true).await? else { continue };
            if let Some(reason) = candidate.objection {
                picked.unusable.push(UnusableCommit { commit: commit.id, reason });
                continue;
            }
            let is_usable = self.verify(candidate, &mut picked).await?;
            misses = if is_usable { 0 } else { misses + 1 };
            // A merge's only commit would give the same result.
            if is_usable || merged.len() == 1 {
                taken.extend(merged.into_iter().map(|it| it.id));
            }
        }
        Ok(picked)
    }

    /// Commits that a person chose. Only their tests decide.
    pub async fn named(&mut self, commits: &[CommitId]) -> Result<PickedFixes> {
        let mut picked = PickedFixes::default();
        for id in commits {
            for commit in self.context.mirror.past_commits(id, None, 1).await? {
                let merged = self.merged_by(&commit).await?;
                if let Some(candidate) = self.candidate(&commit, &merged, false).await? {
                    self.verify(candidate, &mut picked).await?;
                } else {
                    let reason = "the repository has no parent for it".to_owned();
                    picked.unusable.push(UnusableCommit { commit: commit.id, reason });
                }
            }
        }
        Ok(picked)
    }

    /// It stops at one more than a fix may have.
    async fn merged_by(&self, commit: &PastCommit) -> Result<Vec<PastCommit>> {
        let [parent, branch, ..] = &commit.parents[..] else { return Ok(Vec::new()) };
        Ok(self.context.mirror.past_commits(branch, Some(parent), MAX_MERGED_COMMITS + 1).await?)
    }

    async fn may_be_a_fix(&self, commit: &PastCommit, merged: &[PastCommit]) -> Result<bool> {
        let Some(parent) = commit.parents.first() else { return Ok(false) };
        if merged.len() > MAX_MERGED_COMMITS || !sounds_like_a_fix(&description(commit, merged)) {
            return Ok(false);
        }
        let mirror = &self.context.mirror;
        let (before, after) = (mirror.tree_of(parent).await?, mirror.tree_of(&commit.id).await?);
        Ok(mirror.changed_paths(&before, &after).await?.len() <= MAX_FILES)
    }

    /// `None` if it has no parent, or if it `needs_both` and does not change both code and tests.
    async fn candidate(
        &self,
        commit: &PastCommit,
        merged: &[PastCommit],
        needs_both: bool,
    ) -> Result<Option<FixCandidate>> {
        let Some(parent) = commit.parents.first() else { return Ok(None) };
        let files = files_between(self.context, (parent, &commit.id)).await?;
        let analysis = ChangeAnalysis::of(&files, &[]);
        let hunks = analysis.code.iter().flat_map(|file| &file.hunks).filter(|it| !it.is_inert);
        let lines: usize = hunks.map(|hunk| hunk.before.len() + hunk.after.len()).sum();
        // Source in a language that hedgerow cannot parse has no hunks.
        let has_code = lines > 0 || analysis.roles.values().any(|role| *role == FileRole::Other);
        let has_tests = analysis.test_edits().iter().any(|edit| !edit.is_settings);
        if needs_both && !(has_code && has_tests) {
            return Ok(None);
        }
        let texts = (commit.message.as_str(), &*description(commit, merged));
        let report = BugReport::of(&*self.context.forge, texts, &analysis.code).await?;
        let objection = if lines > MAX_CODE_LINES {
            Some(format!("it changes {lines} lines of code, which is more than one fix"))
        } else if !report.is_informative() {
            Some("its message does not say what was wrong".to_owned())
        } else {
            let name = unguessable_name(&files, &analysis, &report.task_text());
            name.map(|name| format!("its tests use `{name}`, a new name that its report lacks"))
        };
        let (commit, parent) = (commit.id.clone(), parent.clone());
        Ok(Some(FixCandidate { commit, parent, report, objection }))
    }

    /// Runs the tests, adds the candidate to one of `picked`'s lists, and says whether it is a fix.
    async fn verify(&mut self, candidate: FixCandidate, picked: &mut PickedFixes) -> Result<bool> {
        let FixCandidate { commit, parent, report, .. } = candidate;
        let title = one_line(&report.title, 70);
        (self.progress)(format!("Running the tests before and after {}  {title}", commit.short()));
        let mut tests = FixTests::open(self.context, &commit, ProgressSink::NONE).await?;
        match tests.deciding(&parent).await? {
            Ok(DecidingTests { fixed, kept }) => {
                picked.fixes.push(PastFix {
                    commit,
                    parent,
                    task_text: report.task_text(),
                    title: report.title,
                    issue: report.issue,
                    fixed_tests: fixed,
                    kept_tests: kept,
                });
                Ok(true)
            }
            Err(reason) => {
                (self.progress)(format!("  Not usable: {}", one_line(&reason, 300)));
                picked.unusable.push(UnusableCommit { commit, reason });
                Ok(false)
            }
        }
    }
}

/// A function, class or constant that the fix adds and its tests use, and that `report` does not
/// mention. No other fix would pass those tests.
fn unguessable_name(
    files: &[ChangedFile],
    analysis: &ChangeAnalysis,
    report: &str,
) -> Option<String> {
    let text = |content: &FileContent| match content {
        FileContent::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        FileContent::Absent | FileContent::TooLarge => String::new(),
    };
    let words = |text: &str| {
        Vec::from_iter(pattern!(r"\w+").find_iter(text).map(|word| word.as_str().to_owned()))
    };
    let mut used = BTreeSet::new();
    for edit in analysis.test_edits() {
        let after = files.iter().find(|file| file.path == edit.path).map(|file| text(&file.after));
        let lines = (1..).zip(after.as_deref().unwrap_or_default().lines());
        used.extend(lines.filter(|(at, _)| edit.added.contains(at)).flat_map(|it| words(it.1)));
    }
    let known = files.iter().flat_map(|file| words(&text(&file.before))).chain(words(report));
    let known = BTreeSet::from_iter(known);
    let reversed = Vec::from_iter(files.iter().map(|file| ChangedFile {
        path: file.path.clone(),
        old_path: None,
        before: file.after.clone(),
        after: file.before.clone(),
        added: file.removed,
        removed: file.added,
    }));
    let added = ChangeAnalysis::of(&reversed, &[]).removed_functions();
    added.into_iter().find(|name| used.contains(name) && !known.contains(name))
}
