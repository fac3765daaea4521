//! Saves a conversation and its edits in the store, so that any gardener can continue them after
//! an outage or a person's reply.

use std::path::PathBuf;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{BlobId, CommitId, Task};
use hedgerow_formats::done_path;
use hedgerow_runtime::ClaimedJob;
use hedgerow_session::SavedSession;
use serde::{Deserialize, Serialize};

use crate::feedback::HistoryTold;
use crate::replay::applied;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    tip: CommitId,
    patch: BlobId,
    #[serde(rename = "dialogue")]
    pub session: SavedSession,
    #[serde(default)]
    authored: Vec<String>,
    #[serde(default, rename = "left_out")]
    excluded: Vec<String>,
    /// `None` in a checkpoint from release 0.1.
    #[serde(default)]
    pub told: Option<HistoryTold>,
    #[serde(default)]
    is_merge: bool,
}

impl Checkpoint {
    pub(crate) async fn save(
        context: &RepoContext,
        working: &mut WorkingChange<'_>,
        session: SavedSession,
    ) -> Result<BlobId> {
        working.keep_edits().await?;
        let patch = context.put_patch(&working.start.parents[0], &working.work).await?;
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let authored = working.authored.iter().map(text).collect();
        let excluded = working.excluded.paths().iter().map(text).collect();
        let (task, tip) = (working.job.task()?, working.start.tip.clone());
        let (told, is_merge) = (Some(HistoryTold::all_of(&task)), task.starts_from_merge());
        let saved = Self { tip, patch, session, authored, excluded, told, is_merge };
        Ok(context.store.put_json(&saved).await?)
    }

    /// `None` if there is no usable checkpoint, as after an upgrade. The work is then done again.
    pub(crate) async fn load(context: &RepoContext, task: &Task) -> Result<Option<Self>> {
        let interrupted = task.progress.attempt.checkpoint.as_ref();
        let Some(id) = interrupted.or(task.conversation()) else { return Ok(None) };
        let Ok(mut saved) = serde_json::from_slice::<Self>(&context.store.blob(id).await?) else {
            return Ok(None);
        };
        // The patch of a merge has the default branch's changes, and any other patch lacks them.
        if interrupted.is_none() && saved.is_merge != task.starts_from_merge() {
            return Ok(None);
        }
        // The store does not keep a secret that the work added, so such a patch is incomplete.
        let (_, true) = context.restored_patch(&saved.patch).await? else { return Ok(None) };
        let tip = &context.refs.tip;
        if context.mirror.history_contains(tip, &saved.tip).await? {
            // A reply may come days later, and may refer to what was merged meanwhile.
            if interrupted.is_none()
                && task.head.is_none()
                && applied(context, tip, &saved.patch).await?.is_some()
            {
                saved.tip = tip.clone();
            }
            return Ok(Some(saved));
        }
        // The default branch was rewritten. A merge's patch would bring the removed commits'
        // changes back.
        saved.tip = tip.clone();
        let fits = match task.head {
            Some(_) => !task.starts_from_merge(),
            None => applied(context, tip, &saved.patch).await?.is_some(),
        };
        Ok(fits.then_some(saved))
    }

    pub(crate) async fn reopen<'a>(
        &self,
        job: &'a ClaimedJob,
        context: &'a RepoContext,
        task: &Task,
    ) -> Result<WorkingChange<'a>> {
        let start = StartingPoint::of(context, task, &self.tip).await?;
        let so_far = context.apply_patch(&start.parents[0], &self.patch).await?.commit;
        let mut so_far = context.mirror.tree_of(&so_far).await?;
        // In a checkpoint from release 0.1, an audit's task has its own file among the work.
        if task.findings().is_some() && !task.identity.path.is_empty() {
            let file = [task.identity.path.clone().into(), done_path(&task.identity.path).into()];
            so_far = context.mirror.overlay(&so_far, &start.tree, &file).await?;
        }
        let mut working = WorkingChange::open(job, context, start, Some(so_far)).await?;
        working.authored = self.authored.iter().map(PathBuf::from).collect();
        working.excluded.earlier = self.excluded.iter().map(PathBuf::from).collect();
        Ok(working)
    }
}
