//! Reads a workspace's files back into a tree. Git looks only at those that a command has touched.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use hedgerow_sandbox::read_beneath;

use crate::attributes::{self, lfs_paths};
use crate::checkout::{MAX_COPIED_BYTES, MAX_COPIED_FILES};
use crate::checkout_record::{CheckoutRecord, is_name_for_git};
use crate::command::{fields, path_from, path_list};
use crate::files::{REGULAR, TreeEntry};
use crate::folder_scan::{FolderScan, ScanDepth, has_exact_metadata};
use crate::index::GitIndex;
use crate::{GitError, OversizedChange, Result, Tree, Workspace, disk};

/// Git compares every file with every path that it is given.
const MAX_NAMED_PATHS: usize = 100;
const EXECUTABLE: &str = "100755";

/// How the files differ from the tracked tree. `index` has the tracked ones among them.
struct WorkspaceStatus {
    index: GitIndex,
    changed: Vec<PathBuf>,
    gone: Vec<PathBuf>,
}

impl Workspace {
    /// Stores the workspace as a tree: the tracked files, and each new, unignored file whose path
    /// `keep_new` accepts. Submodules and nested repositories are not entered.
    ///
    /// Tracked means in the commit checked out, or in the tree last restored. A snapshot changes
    /// nothing, so the next one asks about the same new files again.
    pub async fn snapshot(&self, keep_new: impl Fn(&Path) -> bool) -> Result<Tree> {
        let record = self.record();
        self.store(&record.tree, self.status(&record, keep_new).await?).await
    }

    /// As [`Self::snapshot`], but an oversized change is refused before any of it is stored.
    pub async fn bounded_snapshot(
        &self,
        keep_new: impl Fn(&Path) -> bool,
    ) -> Result<Result<Tree, OversizedChange>> {
        let record = self.record();
        let Some(status) = self.status(&record, keep_new).await? else {
            return Ok(Ok(record.tree.clone()));
        };
        let size = |path: &Path| self.dir.join(path).symlink_metadata().map_or(0, |it| it.len());
        let changed = status.changed.iter().map(|path| (path.as_path(), size(path)));
        let files = Vec::from_iter(changed.chain(status.gone.iter().map(|path| (&**path, 0))));
        match OversizedChange::of_sizes(&files) {
            Some(oversized) => Ok(Err(oversized)),
            None => self.store(&record.tree, Some(status)).await.map(Ok),
        }
    }

    /// `None` if nothing was touched.
    async fn status(
        &self,
        record: &Arc<CheckoutRecord>,
        keep_new: impl Fn(&Path) -> bool,
    ) -> Result<Option<WorkspaceStatus>> {
        let scanned = record.clone();
        let scan = disk::blocking(&self.dir, move |dir| match has_exact_metadata(dir) {
            true => FolderScan::of(dir, &scanned, ScanDepth::Metadata),
            false => Ok(FolderScan::everything(&scanned)),
        });
        let FolderScan { mut touched, mut extra } = scan.await?;
        touched.retain(|at| !record.is_submodule(*at));
        extra.retain(|path| path != Path::new(".git"));
        if touched.is_empty() && extra.is_empty() {
            return Ok(None);
        }
        // Without the whole index, git would not enter a tracked folder that now has a `.git`, and
        // would enter a submodule in a folder that was moved.
        let is_whole = touched.len() + extra.len() > MAX_NAMED_PATHS
            || extra.iter().any(|path| path.ends_with(".git") || path.as_os_str().is_empty());
        let is_needed = |at: &usize| {
            is_whole
                || record.is_submodule(*at)
                || record.name(*at).ends_with_str(attributes::FILE_NAME)
        };
        let known = (0..record.index.entries().len()).filter(is_needed);
        let index = GitIndex::partial(&self.mirror, record, &touched, Vec::from_iter(known));
        let index = index.await?.with_work_tree(&self.dir);
        let named = touched.iter().map(|at| record.path(*at)).chain(extra).filter(|_| !is_whole);
        let status =
            "status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=all --";
        let status = index.command().git(status).args(named);
        let printed = status.run().await?;
        let (mut changed, gone) = self.parse_status(&printed, keep_new);
        let untouched = self.only_converted(&record.tree, &index, &printed).await?;
        changed.retain(|path| !untouched.contains(path));
        Ok(Some(WorkspaceStatus { index, changed, gone }))
    }

    async fn store(&self, tracked: &Tree, status: Option<WorkspaceStatus>) -> Result<Tree> {
        let Some(status) = status.filter(|it| !it.changed.is_empty() || !it.gone.is_empty()) else {
            return Ok(tracked.clone());
        };
        let stored = match self.store_unconverted(tracked, &status.changed).await? {
            Some(stored) => stored,
            None => self.store_through_git(&status).await?,
        };
        let gone = status.gone.into_iter().map(|path| (path, None));
        let edits = gone.chain(stored.into_iter().map(|(path, entry)| (path, Some(entry))));
        self.mirror.edit_tree(tracked.as_str(), edits.collect()).await
    }

    /// Stores a few small, regular files to which no attribute applies. `None` for any others.
    async fn store_unconverted(
        &self,
        tracked: &Tree,
        paths: &[PathBuf],
    ) -> Result<Option<BTreeMap<PathBuf, TreeEntry>>> {
        if paths.len() > MAX_COPIED_FILES
            || !has_exact_metadata(&self.dir)
            || !paths.iter().all(|path| is_name_for_git(path, false))
            || self.may_have_attributes(paths)
            || !self.mirror.attributes(tracked.as_str()).await?.is_empty()
        {
            return Ok(None);
        }
        let mut stored = BTreeMap::new();
        for path in paths {
            let file = path.clone();
            let read = disk::blocking(&self.dir, move |dir| Ok(read_small_file(dir, &file)));
            let Some((mode, content)) = read.await? else { return Ok(None) };
            let (size, object) = (content.len() as u64, self.mirror.store_blob(content).await?);
            stored.insert(path.clone(), TreeEntry { mode: mode.to_owned(), object, size });
        }
        Ok(Some(stored))
    }

    async fn store_through_git(
        &self,
        WorkspaceStatus { index, changed, gone }: &WorkspaceStatus,
    ) -> Result<BTreeMap<PathBuf, TreeEntry>> {
        if !gone.is_empty() {
            let remove = index.command().git("update-index --force-remove -z --stdin");
            remove.stdin(path_list(gone)).run().await?;
        }
        if self.may_have_attributes(changed)
            && let Some(path) = lfs_paths(index.command().git("check-attr"), changed).await?.pop()
        {
            return Err(GitError::LfsChanged { path });
        }
        let add = index.command().git("update-index --add --replace -z --stdin");
        add.stdin(path_list(changed)).run().await.map_err(explain_encoding)?;
        let printed = index.command().git("ls-files --stage -z").run().await?;
        let row = |row| staged_row(row).ok_or_else(|| GitError::unexpected("ls-files", row));
        let mut stored = fields(&printed).map(row).collect::<Result<BTreeMap<_, _>>>()?;
        Ok(changed.iter().filter_map(|path| stored.remove_entry(path)).collect())
    }

    /// The files that `git status` calls modified only because of an attribute's conversion.
    async fn only_converted(
        &self,
        tracked: &Tree,
        index: &GitIndex,
        printed: &[u8],
    ) -> Result<HashSet<PathBuf>> {
        let rows = fields(printed).filter(|row| row.get(1) == Some(&b'M'));
        let modified: Vec<_> = rows.filter_map(|row| row.get(3..)).map(path_from).collect();
        if !self.may_have_attributes(&modified)
            && self.mirror.attributes(tracked.as_str()).await?.is_empty()
        {
            return Ok(HashSet::new());
        }
        Ok(self.mirror.as_checked_out(&self.dir, index, modified).await?.into_iter().collect())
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

/// The mode and content. `None` unless it is a small regular file.
fn read_small_file(root: &Path, path: &Path) -> Option<(&'static str, Vec<u8>)> {
    let found = root.join(path).symlink_metadata().ok().filter(|found| found.is_file())?;
    let content = read_beneath(root, path, MAX_COPIED_BYTES)?;
    Some((if found.mode() & 0o100 == 0 { REGULAR } else { EXECUTABLE }, content))
}

/// A row of `ls-files --stage`, which gives no size.
fn staged_row(row: &[u8]) -> Option<(PathBuf, TreeEntry)> {
    let (header, path) = row.split_once_str("\t")?;
    let mut words = header.to_str().ok()?.split(' ');
    let (mode, object) = (words.next()?.to_owned(), words.next()?.parse().ok()?);
    Some((path_from(path), TreeEntry { mode, object, size: 0 }))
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
