//! Builds trees and commits from file edits and patches, with no work tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::objs::tree::{Editor, EntryKind, EntryMode};
use gix::objs::{FindExt, Kind};
use gix::validate::path::component;
use hedgerow_domain::CommitId;

use crate::files::{REGULAR, TreeEntry, inside_repository};
use crate::ids::{HASH, gix_id};
use crate::index::GitIndex;
use crate::{CommitIdentity, GitError, Mirror, ObjectId, Result, Tree, ids};

const MAX_PATCH_BYTES: usize = 32 * 1024 * 1024;

/// One file operation for [`Mirror::commit_files`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TreeEdit {
    /// An executable file stays executable.
    Write { path: PathBuf, contents: Vec<u8> },
    /// Replaces a file at `to`. A missing `from` is an error.
    Move { from: PathBuf, to: PathBuf },
}

impl Mirror {
    /// Creates a child commit of `parent`, applying the edits in order.
    pub async fn commit_files(
        &self,
        parent: &CommitId,
        edits: &[TreeEdit],
        message: &str,
        identity: &CommitIdentity,
    ) -> Result<CommitId> {
        let mut files = self.entries_in_the_way(parent, edits).await?;
        let mut changes = Vec::new();
        for edit in edits {
            let (path, entry) = match edit {
                TreeEdit::Write { path, contents } => {
                    let path = inside_repository(path)?;
                    let entry = self.store(contents, files.get(&path)).await?;
                    (path, entry)
                }
                TreeEdit::Move { from, to } => {
                    let from = inside_repository(from)?;
                    let entry = files.remove(&from).ok_or_else(|| {
                        GitError::Invalid(format!(
                            "cannot move {from:?}: {parent} has no such file"
                        ))
                    })?;
                    changes.push((from, None));
                    (inside_repository(to)?, entry)
                }
            };
            check_no_collision(&files, &path)?;
            files.insert(path.clone(), entry.clone());
            changes.push((path, Some(entry)));
        }
        let tree = self.edit_tree(parent.as_str(), changes).await?;
        self.commit(&tree, std::slice::from_ref(parent), message, identity).await
    }

    /// The entries at, above or under any path that the edits name.
    async fn entries_in_the_way(
        &self,
        parent: &CommitId,
        edits: &[TreeEdit],
    ) -> Result<BTreeMap<PathBuf, TreeEntry>> {
        let paths = edits.iter().flat_map(|edit| match edit {
            TreeEdit::Write { path, .. } => vec![path],
            TreeEdit::Move { from, to } => vec![from, to],
        });
        let paths: Vec<_> = paths.map(|path| inside_repository(path)).collect::<Result<_>>()?;
        let parent = parent.clone();
        self.with_objects(move |objects| {
            let (mut lookup, mut found) = (objects.lookup(parent.as_str())?, BTreeMap::new());
            for path in paths {
                found.extend(lookup.entries(&path)?);
                for above in path.ancestors().skip(1) {
                    found.extend(lookup.entry(above)?.map(|entry| (above.to_owned(), entry)));
                }
            }
            Ok(found)
        })
        .await
    }

    async fn store(&self, contents: &[u8], replaces: Option<&TreeEntry>) -> Result<TreeEntry> {
        let object = self.store_blob(contents.to_vec()).await?;
        let old_mode = replaces.map(|old| old.mode.as_str()).filter(|mode| mode.starts_with("100"));
        let mode = old_mode.unwrap_or(REGULAR).to_owned();
        Ok(TreeEntry { mode, object, size: contents.len() as u64 })
    }

    pub(crate) async fn store_blob(&self, contents: Vec<u8>) -> Result<ObjectId> {
        self.with_objects(move |objects| Ok(objects.write(Kind::Blob, &contents)?.into())).await
    }

    /// Sets each path of `base`, a tree or a commit, in order; `None` removes it. A file replaces
    /// whatever is in its way. Only the folders on these paths are read and written.
    pub(crate) async fn edit_tree(
        &self,
        base: &str,
        changes: Vec<(PathBuf, Option<TreeEntry>)>,
    ) -> Result<Tree> {
        let base = base.to_owned();
        self.with_objects(move |objects| {
            let (root, mut buffer) = (objects.tree_id(&base)?, Vec::new());
            let root = objects.db.find_tree(&root, &mut buffer)?.into_owned();
            let mut editor = Editor::new(root, &objects.db, HASH);
            for (path, entry) in changes {
                let names = path.iter().map(|name| name.as_bytes().as_bstr());
                match entry {
                    Some(entry) => {
                        let kind = checked_kind(&path, &entry)?;
                        editor.upsert(names, kind, gix_id(entry.object.as_str())?)?
                    }
                    None => editor.remove_if_leaf(names)?,
                };
            }
            Ok(editor.write(|tree| objects.write_encoded(tree))?.into())
        })
        .await
    }

    /// Returns `base` with each of `paths` taken from `from`, or removed if `from` lacks it.
    pub async fn overlay(&self, base: &Tree, from: &Tree, paths: &[PathBuf]) -> Result<Tree> {
        let paths: BTreeSet<_> =
            paths.iter().map(|path| inside_repository(path)).collect::<Result<_, _>>()?;
        if paths.is_empty() {
            return Ok(base.clone());
        }
        let from = from.clone();
        let changes = self.with_objects(move |objects| {
            let mut source = objects.lookup(from.as_str())?;
            paths.into_iter().map(|path| source.entry(&path).map(|entry| (path, entry))).collect()
        });
        self.edit_tree(base.as_str(), changes.await?).await
    }

    /// The exact change between two trees, for [`Self::apply`].
    pub async fn tree_patch(&self, from: &Tree, to: &Tree) -> Result<Vec<u8>> {
        self.patch_with("--binary", from, to).await
    }

    /// As [`Self::tree_patch`], with binary files written out as they are, not compressed.
    pub async fn uncompressed_patch(&self, from: &Tree, to: &Tree) -> Result<Vec<u8>> {
        self.patch_with("--text", from, to).await
    }

    async fn patch_with(&self, option: &str, from: &Tree, to: &Tree) -> Result<Vec<u8>> {
        let diff = self.object_query().git("diff-tree -r --patch --full-index --find-renames");
        diff.args([option, from.as_str(), to.as_str()]).limit(MAX_PATCH_BYTES).run().await
    }

    /// Applies a patch to `base`. The resulting commit only stands in for the original's content,
    /// and is not meant to be pushed. The same input always gives the same commit.
    pub async fn apply(&self, base: &CommitId, patch: &[u8]) -> Result<CommitId> {
        let index = GitIndex::of(self, base.as_str()).await?;
        let apply = index.command().git("apply --cached --allow-empty --whitespace=nowarn");
        // With `--allow-empty`, text that is no patch at all would pass as an empty one.
        if !patch.is_empty() && !patch.starts_with(b"diff --git ") {
            return Err(GitError::Invalid(format!(
                "cannot apply to {base}: this is not a git patch"
            )));
        }
        apply.stdin(patch).run().await?;
        let tree = index.tree().await?;
        let git = CommitIdentity::default().apply_to(self.local());
        let git = git.env("GIT_AUTHOR_DATE", "@0 +0000").env("GIT_COMMITTER_DATE", "@0 +0000");
        let commit = git.git("commit-tree -m Patch -p").args([base.as_str(), tree.as_str()]);
        ids::parse(&commit.run().await?)
    }
}

/// Refuses a path that git would not check out, such as one that is `.git` on some file system.
fn checked_kind(path: &Path, entry: &TreeEntry) -> Result<EntryKind> {
    let kind = EntryMode::from_bytes(entry.mode.as_bytes()).map(|mode| mode.kind());
    let refusal = || GitError::Invalid(format!("git does not allow a file named {path:?}"));
    let kind = kind.ok_or_else(refusal)?;
    let protect_hfs = cfg!(target_os = "macos");
    let options = component::Options { protect_windows: false, protect_hfs, protect_ntfs: true };
    let mut link = (kind == EntryKind::Link).then_some(component::Mode::Symlink);
    let is_allowed =
        |name: &std::ffi::OsStr| component(name.as_bytes().as_bstr(), link.take(), options).is_ok();
    let is_allowed = path.file_name().is_some() && path.iter().rev().all(is_allowed);
    if is_allowed { Ok(kind) } else { Err(refusal()) }
}

/// Refuses a file where a folder must be, or the reverse. Git would silently drop one of them.
fn check_no_collision(files: &BTreeMap<PathBuf, TreeEntry>, path: &Path) -> Result<()> {
    let above = path.ancestors().skip(1).find(|folder| files.contains_key(*folder));
    let mut after = files.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
    let below = after.next().map(|(next, _)| next.as_path()).filter(|next| next.starts_with(path));
    match above.or(below) {
        Some(other) => {
            Err(GitError::Invalid(format!("cannot write {path:?}: move {other:?} out of its way")))
        }
        None => Ok(()),
    }
}
