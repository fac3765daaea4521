//! Makes variants of a change: temporary commits that are never pushed.

use std::path::PathBuf;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_evidence::FileEdits;
use hedgerow_gates::{ChangedFile, FileContent};
use hedgerow_git::{CommitIdentity, TreeEdit};

use crate::changed_files::contents;

/// Both sides of each file that differs between two commits.
pub async fn files_between(
    context: &RepoContext,
    (base, head): (&CommitId, &CommitId),
) -> Result<Vec<ChangedFile>> {
    contents(context, (base, head), &context.mirror.diff(base, head).await?.files).await
}

/// The head commit with these edits. `files` are those that differ between the two commits.
pub async fn variant_of(
    context: &RepoContext,
    (base, head): (&CommitId, &CommitId),
    files: &[ChangedFile],
    edits: &FileEdits,
) -> Result<CommitId> {
    let mirror = &context.mirror;
    // A file that goes back whole is taken from the base, so that it keeps its mode.
    let is_as_on_base = |path: &str, content: &Option<Vec<u8>>| {
        let Some(content) = content else { return true };
        files.iter().any(|file| {
            file.old_path.as_ref().unwrap_or(&file.path) == path
                && matches!(&file.before, FileContent::Bytes(old) if old == content)
        })
    };
    let (whole, others): (Vec<_>, Vec<_>) =
        edits.iter().partition(|(path, content)| is_as_on_base(path, content));
    let mut commit = head.clone();
    if !whole.is_empty() {
        let paths = Vec::from_iter(whole.into_iter().map(|(path, _)| PathBuf::from(path)));
        let (head, base) = (mirror.tree_of(&commit).await?, mirror.tree_of(base).await?);
        let tree = mirror.overlay(&head, &base, &paths).await?;
        commit = mirror.commit(&tree, &[commit], "Variant", &CommitIdentity::default()).await?;
    }
    with_files(context, &commit, others).await
}

/// A child of `parent` with these files written.
pub(crate) async fn with_files(
    context: &RepoContext,
    parent: &CommitId,
    edits: Vec<(&String, &Option<Vec<u8>>)>,
) -> Result<CommitId> {
    let writes = Vec::from_iter(edits.into_iter().filter_map(|(path, content)| {
        Some(TreeEdit::Write { path: path.into(), contents: content.clone()? })
    }));
    if writes.is_empty() {
        return Ok(parent.clone());
    }
    let identity = CommitIdentity::default();
    Ok(context.mirror.commit_files(parent, &writes, "Variant", &identity).await?)
}
