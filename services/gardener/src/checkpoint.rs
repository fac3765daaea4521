//! Work that an outage interrupted, kept in the log so that any gardener can carry it on.

use std::path::PathBuf;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{BlobId, CommitId, Task};
use hedgerow_formats::done_path;
use hedgerow_runtime::ClaimedJob;
use hedgerow_session::SavedSession;
use serde::{Deserialize, Serialize};

use crate::draft::WorkingChange;
use crate::replay::applied;
use crate::start::StartingPoint;

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    tip: CommitId,
    patch: BlobId,
    pub dialogue: SavedSession,
    #[serde(default)]
    authored: Vec<String>,
    #[serde(default)]
    left_out: Vec<String>,
}

impl Checkpoint {
    pub(crate) async fn save(
        context: &RepoContext,
        draft: &mut WorkingChange<'_>,
        dialogue: SavedSession,
    ) -> Result<BlobId> {
        draft.keep_edits().await?;
        let patch = context.put_patch(&draft.start.parents[0], &draft.work).await?;
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let authored = draft.authored.iter().map(text).collect();
        let left_out = draft.left_out.paths().iter().map(text).collect();
        let saved = Self { tip: draft.start.tip.clone(), patch, dialogue, authored, left_out };
        Ok(context.store.put_json(&saved).await?)
    }

    /// One that can't be used, as after an upgrade, only costs its work.
    pub(crate) async fn load(context: &RepoContext, task: &Task) -> Result<Option<Self>> {
        let Some(id) = &task.progress.attempt.checkpoint else { return Ok(None) };
        let Ok(mut saved) = serde_json::from_slice::<Self>(&context.store.blob(id).await?) else {
            return Ok(None);
        };
        // The log keeps no secret that the work itself added.
        let (_, true) = context.restored_patch(&saved.patch).await? else { return Ok(None) };
        let tip = &context.refs.tip;
        if context.mirror.history_contains(tip, &saved.tip).await? {
            return Ok(Some(saved));
        }
        // The default branch was rewritten. A merge's patch holds what was removed from it.
        saved.tip = tip.clone();
        let fits = match task.head {
            Some(_) => !StartingPoint::is_merge(task),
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
        let mut draft = WorkingChange::open(job, context, start, Some(so_far)).await?;
        draft.authored = self.authored.iter().map(PathBuf::from).collect();
        draft.left_out.earlier = self.left_out.iter().map(PathBuf::from).collect();
        Ok(draft)
    }
}
