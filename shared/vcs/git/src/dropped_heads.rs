//! Records the heads that force-pushes removed from the default branch, because an old clone can
//! bring their commits back in any branch.

use std::path::PathBuf;

use hedgerow_domain::CommitId;

use crate::{GitError, Mirror, Result};

const MAX_DROPPED_HEADS: usize = 20;

impl Mirror {
    /// The dropped heads that this mirror has seen, newest first. One may since have been restored.
    pub async fn dropped_heads(&self) -> Vec<CommitId> {
        let text = tokio::fs::read_to_string(self.dropped_file()).await.unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    pub(crate) async fn record_if_dropped(&self, from: CommitId, to: &CommitId) -> Result<()> {
        if self.history_contains(to, &from).await? {
            return Ok(());
        }
        let (_lock, file) = (self.lock().await?, self.dropped_file());
        let earlier = self.dropped_heads().await.into_iter().filter(|head| *head != from);
        let heads = [from.clone()].into_iter().chain(earlier).take(MAX_DROPPED_HEADS);
        let text = String::from_iter(heads.map(|head| format!("{head}\n")));
        tokio::fs::write(&file, text).await.map_err(GitError::at(&file))
    }

    fn dropped_file(&self) -> PathBuf {
        self.dir.join("dropped-heads")
    }
}
