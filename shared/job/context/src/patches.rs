//! Stores patches with placeholders in place of their secrets. Applying a patch restores the
//! secrets from the files that it changes. So the store contains no secret, and an edit next to one
//! is not lost.

use std::collections::HashSet;

use hedgerow_domain::{BlobId, CommitId};
use hedgerow_formats::{Placeholders, placeholders_in};
use hedgerow_git::{Diff, FileChange, GitError, ObjectId, OversizedChange, Tree};
use hedgerow_runtime::JobExit;

use crate::{PushRefusal, RepoContext, Result};

/// The result of applying a stored patch to a commit.
pub struct AppliedPatch {
    /// A temporary commit with the patched content. It must not be pushed.
    pub commit: CommitId,
    /// False if a placeholder remains, for a secret that the change itself added.
    pub is_exact: bool,
}

#[derive(Default)]
struct FileSecrets {
    placeholders: Placeholders,
    are_in_binaries: bool,
}

impl RepoContext {
    /// Stores the patch from `base` to `to`, with its secrets masked.
    pub async fn put_patch(&self, base: &CommitId, to: &Tree) -> Result<BlobId> {
        let from = self.mirror.tree_of(base).await?;
        let changes = self.mirror.changes(&from, to).await?;
        let secrets = self.secrets_in(&changes).await?;
        let patch = match secrets.are_in_binaries {
            true => self.mirror.uncompressed_patch(&from, to).await,
            false => self.mirror.tree_patch(&from, to).await,
        };
        let patch = match patch {
            Err(GitError::TooLarge { limit, .. }) => {
                return Err(JobExit::escalate(too_large(&changes, limit).text).into());
            }
            patch => patch?,
        };
        let masked = secrets.placeholders.mask_diff(self.store.redactor(), &patch);
        Ok(self.store.put_blob(masked).await?)
    }

    pub async fn apply_patch(&self, base: &CommitId, patch: &BlobId) -> Result<AppliedPatch> {
        let (patch, is_exact) = self.restored_patch(patch).await?;
        Ok(AppliedPatch { commit: self.mirror.apply(base, &patch).await?, is_exact })
    }

    /// A stored patch with its secrets put back, and whether all of them could be.
    pub async fn restored_patch(&self, id: &BlobId) -> Result<(Vec<u8>, bool)> {
        let patch = self.store.blob(id).await?;
        if placeholders_in(&patch).next().is_none() {
            return Ok((patch, true));
        }
        let (mut secrets, mut literal) = (Placeholders::default(), HashSet::new());
        let mut learn = |_, content: Vec<u8>| {
            secrets.add_secrets_from(self.store.redactor(), &content);
            literal.extend(placeholders_in(&content).map(|it| content[it].to_vec()));
        };
        let blobs = self.mirror.blobs(&old_objects(&patch)).await?;
        self.mirror.read_each(&blobs, &mut learn).await?;
        let patch = secrets.restore(&patch);
        let is_exact = placeholders_in(&patch).all(|it| literal.contains(&patch[it]));
        Ok((patch, is_exact))
    }

    /// A diff with its secrets masked, for a model to read.
    pub async fn masked_diff(
        &self,
        base: &CommitId,
        head: &CommitId,
    ) -> std::result::Result<Diff, GitError> {
        let mut diff = self.mirror.diff(base, head).await?;
        let (from, to) = (self.mirror.tree_of(base).await?, self.mirror.tree_of(head).await?);
        let secrets = self.secrets_in(&self.mirror.changes(&from, &to).await?).await?.placeholders;
        for file in &mut diff.files {
            let text = secrets.mask_diff(self.store.redactor(), file.text.as_bytes());
            file.text = String::from_utf8_lossy(&text).into_owned();
        }
        Ok(diff)
    }

    async fn secrets_in(
        &self,
        changes: &[FileChange],
    ) -> std::result::Result<FileSecrets, GitError> {
        let sides = |file: &FileChange| [file.before.clone(), file.after.clone()];
        let blobs = Vec::from_iter(changes.iter().flat_map(sides).flatten());
        let mut secrets = FileSecrets::default();
        let mut learn = |_, content: Vec<u8>| {
            let has_any = secrets.placeholders.add_secrets_from(self.store.redactor(), &content);
            secrets.are_in_binaries |= has_any && content.contains(&0);
        };
        self.mirror.read_each(&blobs, &mut learn).await?;
        Ok(secrets)
    }
}

fn too_large(changes: &[FileChange], limit: usize) -> PushRefusal {
    if let Some(oversized) = OversizedChange::of(changes) {
        return PushRefusal::oversized(&oversized);
    }
    let size = |file: &&FileChange| file.before.iter().chain(&file.after).map(|it| it.size).max();
    let largest = changes.iter().max_by_key(size).map(|file| file.path.to_string_lossy());
    let (limit, largest) = (limit >> 20, largest.unwrap_or_default());
    PushRefusal::too_large(&format!(
        "its patch is over {limit} MiB; the largest file is `{largest}`"
    ))
}

/// The old object id from each file's `index OLD..NEW` line.
fn old_objects(patch: &[u8]) -> Vec<ObjectId> {
    let lines = patch.split(|byte| *byte == b'\n').filter_map(|it| it.strip_prefix(b"index "));
    lines.filter_map(|line| str::from_utf8(line).ok()?.split_once("..")?.0.parse().ok()).collect()
}
