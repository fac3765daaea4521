//! What became of one source's earlier proposals in one repository.

use std::collections::HashMap;
use std::time::Duration;

use hedgerow_context::{RepoContext, Result};
use hedgerow_detectors::Finding;
use hedgerow_git::Tree;
use serde::{Deserialize, Serialize};

use crate::SourceMemory;

/// How long a failed task's findings rest, once the default branch has changed.
const REST: Duration = Duration::from_hours(7 * 24);
const MAX_FAILED_TASKS: usize = 100;

/// A task that ended because its change could not be made or proven.
#[derive(Serialize, Deserialize)]
struct FailedTask {
    fingerprints: Vec<String>,
    reason: String,
    tree: String,
    at: jiff::Timestamp,
}

/// Keeps audits from proposing these findings again for a week, and until the code changes.
pub async fn record_failed_task(
    context: &RepoContext,
    fingerprints: &[String],
    reason: &str,
) -> Result<()> {
    let (tree, mut failed) = failed_tasks(context).await?;
    let (fingerprints, at) = (fingerprints.to_vec(), context.store.now().await?);
    failed.push(FailedTask { fingerprints, reason: reason.to_owned(), tree: tree.to_string(), at });
    failed.drain(..failed.len().saturating_sub(MAX_FAILED_TASKS));
    SourceMemory::new(context, "").put("failed tasks", &failed).await
}

/// The reason for each fingerprint that is resting.
pub async fn resting_findings(context: &RepoContext) -> Result<HashMap<String, String>> {
    let (_, failed) = failed_tasks(context).await?;
    let each = failed.into_iter().flat_map(|FailedTask { fingerprints, reason, .. }| {
        fingerprints.into_iter().map(move |fingerprint| (fingerprint, reason.clone()))
    });
    Ok(each.collect())
}

async fn failed_tasks(context: &RepoContext) -> Result<(Tree, Vec<FailedTask>)> {
    let (tree, now) =
        (context.mirror.tree_of(&context.refs.tip).await?, context.store.now().await?);
    let known = SourceMemory::new(context, "").get::<Vec<FailedTask>>("failed tasks").await?;
    let mut failed = known.unwrap_or_default();
    failed.retain(|it| {
        it.tree == tree.to_string() || now.duration_since(it.at).unsigned_abs() < REST
    });
    Ok((tree, failed))
}

/// The findings of a source's earlier tasks, by what people did with them.
#[derive(Clone, Debug, Default)]
pub struct SourceHistory {
    /// Of tasks that are not merged or ended yet.
    pub open: Vec<Finding>,
    pub turned_down: Vec<Finding>,
    pub merged: Vec<Finding>,
    /// Each muted rule, with the reason as a clause.
    pub muted: HashMap<String, String>,
    /// The fingerprints of tasks that lately failed on the way, each with the reason.
    pub given_up: HashMap<String, String>,
}

impl SourceHistory {
    /// Why this finding may not be proposed, as a clause. The audit drops a task that has such a
    /// finding, so ask before any experiment.
    pub fn reason_to_leave(&self, finding: &Finding) -> Option<String> {
        let is_in = |all: &[Finding]| all.iter().any(|it| it.fingerprint == finding.fingerprint);
        if is_in(&self.open) {
            Some("already proposed".to_owned())
        } else if is_in(&self.turned_down) {
            Some("turned down before".to_owned())
        } else if is_in(&self.merged) {
            Some("a fix was merged, and someone has undone it".to_owned())
        } else if let Some(reason) = self.muted.get(&finding.rule) {
            Some(format!("{} is muted, because {reason}", finding.rule))
        } else {
            let reason = self.given_up.get(&finding.fingerprint)?;
            Some(format!("the last task failed. {}", reason.trim_end_matches('.')))
        }
    }

    /// Whether an unfinished task has a finding of this rule.
    pub fn has_open(&self, rule: &str) -> bool {
        self.open.iter().any(|finding| finding.rule == rule)
    }
}
