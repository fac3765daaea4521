//! A folder of files that untrusted commands work on, and the trees read back from it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::attributes::{self, lfs_paths};
use crate::command::{fields, path_from, path_list};
use crate::index::GitIndex;
use crate::{GitError, Mirror, OversizedChange, Result, Tree, disk};

/// A checkout in which untrusted commands run. Attributes convert files as in any clone, but no
/// filter runs: hedgerow writes LFS content itself.
///
/// The folder's `.git` is only for those commands, and borrows the mirror's objects. This crate
/// never reads it.
#[derive(Clone, Debug)]
pub struct Workspace {
    mirror: Mirror,
    dir: PathBuf,
    tracked: Arc<Mutex<Tree>>,
}

/// How the files differ from the tracked tree, which `index` contains.
struct WorkspaceStatus {
    tracked: Tree,
    index: GitIndex,
    changed: Vec<PathBuf>,
    gone: Vec<PathBuf>,
}

impl Workspace {
    pub(crate) fn new(mirror: &Mirror, dir: PathBuf, tree: Tree) -> Self {
        Self { mirror: mirror.clone(), dir, tracked: Arc::new(Mutex::new(tree)) }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Stores the workspace as a tree: the tracked files, and each new, unignored file whose path
    /// `keep_new` accepts. Submodules and nested repositories are not entered.
    ///
    /// Tracked means in the commit checked out, or in the tree last restored. A snapshot changes
    /// nothing, so the next one asks about the same new files again.
    pub async fn snapshot(&self, keep_new: impl Fn(&Path) -> bool) -> Result<Tree> {
        self.store(self.status(keep_new).await?).await
    }

    /// As [`Self::snapshot`], but an oversized change is refused before any of it is stored.
    pub async fn bounded_snapshot(
        &self,
        keep_new: impl Fn(&Path) -> bool,
    ) -> Result<Result<Tree, OversizedChange>> {
        let status = self.status(keep_new).await?;
        let size = |path: &Path| self.dir.join(path).symlink_metadata().map_or(0, |it| it.len());
        let changed = status.changed.iter().map(|path| (path.as_path(), size(path)));
        let files = Vec::from_iter(changed.chain(status.gone.iter().map(|path| (&**path, 0))));
        match OversizedChange::of_sizes(&files) {
            Some(oversized) => Ok(Err(oversized)),
            None => self.store(status).await.map(Ok),
        }
    }

    async fn status(&self, keep_new: impl Fn(&Path) -> bool) -> Result<WorkspaceStatus> {
        // The index has no stat data, so contents are compared and no command can hide a change.
        let tracked = self.tracked();
        let index = GitIndex::of(&self.mirror, tracked.as_str()).await?.with_work_tree(&self.dir);
        let status =
            "status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=all";
        let printed = index.command().git(status).run().await?;
        let (mut changed, gone) = self.parse_status(&printed, keep_new);
        let untouched = self.only_converted(&tracked, &printed).await?;
        changed.retain(|path| !untouched.contains(path));
        Ok(WorkspaceStatus { tracked, index, changed, gone })
    }

    async fn store(&self, status: WorkspaceStatus) -> Result<Tree> {
        let WorkspaceStatus { tracked, index, changed, gone } = status;
        if changed.is_empty() && gone.is_empty() {
            return Ok(tracked);
        }
        if !gone.is_empty() {
            let remove = index.command().git("update-index --force-remove -z --stdin");
            remove.stdin(path_list(&gone)).run().await?;
        }
        if !changed.is_empty() {
            if self.may_have_attributes(&changed)
                && let Some(path) =
                    lfs_paths(index.command().git("check-attr"), &changed).await?.pop()
            {
                return Err(GitError::LfsChanged { path });
            }
            let add = index.command().git("update-index --add --replace -z --stdin");
            add.stdin(path_list(&changed)).run().await.map_err(explain_encoding)?;
        }
        index.tree().await
    }

    /// Resets the tracked and unignored files to `tree`, which becomes the tracked tree. Ignored
    /// files, and files that are already correct, are not touched.
    pub async fn restore(&self, tree: &Tree) -> Result<()> {
        if self.reset(tree).await.is_err() {
            disk::blocking(&self.dir, disk::unlock_folders).await?;
            self.reset(tree).await?;
        }
        *self.tracked.lock().unwrap_or_else(PoisonError::into_inner) = tree.clone();
        Ok(())
    }

    async fn reset(&self, tree: &Tree) -> Result<()> {
        let index = self.write_tracked(tree).await?;
        index.command().git("clean -d --force --force --quiet").run().await.map(drop)
    }

    async fn write_tracked(&self, tree: &Tree) -> Result<GitIndex> {
        let (mirror, tracked) = (&self.mirror, self.tracked());
        let index = GitIndex::of(mirror, tracked.as_str()).await?.with_work_tree(&self.dir);
        // The refresh compares contents, so no command can hide a change by its timestamp. If the
        // attributes differ, skip it, so that every file is written again.
        let attributes = mirror.attributes(tree.as_str()).await?;
        if attributes.listing == mirror.attributes(tracked.as_str()).await?.listing {
            index.command().git("update-index -q --ignore-submodules --refresh").run().await?;
        }
        index.command().git("read-tree --reset -u").arg(tree.as_str()).run().await?;
        mirror.fill_lfs(&self.dir, tree).await?;
        Ok(index)
    }

    /// The files that `git status` calls modified only because of an attribute's conversion.
    async fn only_converted(&self, tracked: &Tree, printed: &[u8]) -> Result<HashSet<PathBuf>> {
        let rows = fields(printed).filter(|row| row.get(1) == Some(&b'M'));
        let modified: Vec<_> = rows.filter_map(|row| row.get(3..)).map(path_from).collect();
        if !self.may_have_attributes(&modified)
            && self.mirror.attributes(tracked.as_str()).await?.is_empty()
        {
            return Ok(HashSet::new());
        }
        Ok(self.mirror.as_checked_out(&self.dir, tracked, modified).await?.into_iter().collect())
    }

    /// The commit checked out, or the tree last restored.
    pub fn tracked(&self) -> Tree {
        self.tracked.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Splits the output of `git status` into changed or new paths, and removed paths.
    fn parse_status(
        &self,
        printed: &[u8],
        keep_new: impl Fn(&Path) -> bool,
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut changed, mut gone) = (Vec::new(), Vec::new());
        let is_file = |path: &Path| {
            self.dir.join(path).symlink_metadata().is_ok_and(|it| it.is_file() || it.is_symlink())
        };
        for row in fields(printed) {
            let [_staged, status, _, name @ ..] = row else { continue };
            let path = path_from(name);
            match status {
                b' ' => {}
                // A nested repository is listed as a folder.
                b'?' if name.ends_with(b"/") || !keep_new(&path) => {}
                b'?' => changed.push(path),
                _ if *status != b'D' && is_file(&path) => changed.push(path),
                _ => gone.push(path),
            }
        }
        (changed, gone)
    }

    fn may_have_attributes(&self, paths: &[PathBuf]) -> bool {
        let mut folders = paths.iter().flat_map(|path| path.ancestors().skip(1));
        folders.any(|folder| {
            self.dir.join(folder).join(attributes::FILE_NAME).symlink_metadata().is_ok()
        })
    }
}

/// A file that is not in its `working-tree-encoding` fails in the same way at every attempt.
fn explain_encoding(error: GitError) -> GitError {
    match error {
        GitError::Failed { message, .. }
            if message.contains("failed to encode") || message.contains("BOM is") =>
        {
            let cause = message.lines().find_map(|line| line.strip_prefix("fatal: "));
            GitError::Invalid(format!(
                "a file is not in the working-tree-encoding that .gitattributes gives it: {}",
                cause.unwrap_or(&message)
            ))
        }
        other => other,
    }
}
