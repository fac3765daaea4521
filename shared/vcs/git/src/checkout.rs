//! Writes a commit's files into a folder, as a clone would.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use gix::index::entry::Mode;
use hedgerow_domain::CommitId;

use crate::checkout_record::{CheckoutRecord, stat_of};
use crate::folder_scan::{FolderScan, ScanDepth, has_exact_metadata};
use crate::index::GitIndex;
use crate::submodules::is_plain_folder;
use crate::workspace_git_dir::WorkspaceRefs;
use crate::{GitError, Mirror, Remote, Result, Tree, Workspace, disk};

/// A few small files are copied in less time than git takes to start. Git copies any others.
pub(crate) const MAX_COPIED_FILES: usize = 200;
pub(crate) const MAX_COPIED_BYTES: u64 = 1 << 20;

/// What becomes of a checkout's `.git` and its submodules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NestedRepositories {
    Removed,
    Kept,
}

/// A submodule whose folder was left empty, or an LFS file that was left as its pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotFetched {
    /// From the workspace's root.
    pub path: PathBuf,
    /// A clause that can follow "PATH was not fetched: ".
    pub reason: String,
}

impl Mirror {
    /// A handle whose checkouts keep `lock` alive for as long as they change files. That work is on
    /// other threads, and goes on when its caller is cancelled.
    #[must_use]
    pub fn holding(&self, lock: Weak<dyn Send + Sync>) -> Self {
        Self { folder_lock: Some(lock), ..self.clone() }
    }

    /// As [`disk::blocking`], for work that changes a checkout or its record.
    pub(crate) async fn in_checkout<T: Send + 'static>(
        &self,
        path: &Path,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let lock = self.folder_lock.as_ref().and_then(Weak::upgrade);
        disk::blocking(path, move |path| {
            let _lock = lock;
            work(path)
        })
        .await
    }

    /// Checks out `commit` into `dir`, with its LFS files and nested submodules. These are fetched
    /// only from `remote`'s own host or local checkout, because a repository could name any address
    /// or folder. Returns the ones that were refused or failed to fetch.
    ///
    /// `record_file` lets the next checkout write only what differs. It must be on the same file
    /// system as `dir`, and out of reach of the commands that run there.
    pub async fn checkout_with_submodules(
        &self,
        dir: impl AsRef<Path>,
        record_file: impl AsRef<Path>,
        commit: &CommitId,
        remote: &Remote,
    ) -> Result<(Workspace, Vec<NotFetched>)> {
        let mut missing = self.fetch_lfs(remote, commit).await?;
        let refs = self.workspace_refs(commit).await?;
        let workspace =
            self.checkout_over(dir.as_ref(), record_file.as_ref(), commit, refs).await?;
        missing.extend(self.fill_submodules(workspace.dir(), commit, remote).await?);
        Ok((workspace, missing))
    }

    /// Replaces `dir` with a fresh checkout of `commit`, with no refs and empty submodules.
    pub(crate) async fn checkout(
        &self,
        dir: impl AsRef<Path>,
        commit: &CommitId,
    ) -> Result<Workspace> {
        let scratch = self.scratch()?;
        let record_file = scratch.path().join("record");
        self.checkout_over(dir.as_ref(), &record_file, commit, WorkspaceRefs::default()).await
    }

    /// Keeps each file that is correct and untouched since the last checkout with this
    /// `record_file`. Its modification time is kept too, so build tools do not rebuild it.
    pub(crate) async fn checkout_over(
        &self,
        dir: &Path,
        record_file: &Path,
        commit: &CommitId,
        refs: WorkspaceRefs,
    ) -> Result<Workspace> {
        let absolute = |path| std::path::absolute(path).map_err(GitError::at(path));
        let (dir, record_file) = (absolute(dir)?, absolute(record_file)?);
        if self.dir.starts_with(&dir) {
            return Err(GitError::Invalid(format!(
                "cannot check out into {dir:?}: it contains the mirror"
            )));
        }
        let (tree, nested) = (self.tree_of(commit).await?, NestedRepositories::Removed);
        let last = disk::blocking(&record_file, |file| Ok(CheckoutRecord::load(file))).await?;
        let last = last.unwrap_or_else(CheckoutRecord::empty);
        let mut record = match self.update_files(&dir, last, &tree, nested).await {
            Ok(record) => record,
            Err(_) => {
                self.in_checkout(&dir, disk::remove).await?;
                self.update_files(&dir, CheckoutRecord::empty(), &tree, nested).await?
            }
        };
        let save = move |file: &Path| record.save(file).map(|()| Arc::new(record));
        let record = self.in_checkout(&record_file, save).await?;
        let lfs = self.fill_lfs(&dir, &tree).await?;
        self.write_workspace_git(&dir, &record, commit, refs, lfs).await?;
        Ok(Workspace::new(self, dir, record))
    }

    /// Makes `dir` contain `tree` and nothing else, and returns its record. A file that was changed
    /// and restored is written again too: a build cache may have seen the change.
    pub(crate) async fn update_files(
        &self,
        dir: &Path,
        mut last: CheckoutRecord,
        tree: &Tree,
        nested: NestedRepositories,
    ) -> Result<CheckoutRecord> {
        let attributes = self.attributes(tree.as_str()).await?;
        // Other attributes may convert any file differently.
        if self.attributes(last.tree.as_str()).await?.listing != attributes.listing {
            last = CheckoutRecord::empty();
        }
        let record = self.record_of(tree, last).await?;
        let (mut record, mut missing) = self
            .in_checkout(dir, move |dir| {
                remove_stale_files(dir, &record, nested).map(|missing| (record, missing))
            })
            .await?;
        if !has_exact_metadata(dir) {
            missing.extend(self.remove_altered_files(dir, &record, &missing).await?);
        }
        if attributes.may_convert() || !self.copy_files(dir, &record, &missing).await? {
            let index = GitIndex::partial(self, &record, &missing, []).await?.with_work_tree(dir);
            index.command().git("checkout-index --all --force").run().await?;
        }
        if attributes.may_renormalise() {
            record.unnormalised = self.unnormalised(dir, &record, &missing).await?;
        }
        disk::blocking(dir, move |dir| {
            for at in missing {
                // A malformed tree can name one path twice, so git may not have written them all.
                let written = dir.join(record.path(at)).symlink_metadata();
                record.index.entries_mut()[at].stat =
                    written.map(|file| stat_of(&file)).unwrap_or_default();
            }
            Ok(record)
        })
        .await
    }

    /// Reads each file that is not `missing`, and removes those that differ. Returns them.
    async fn remove_altered_files(
        &self,
        dir: &Path,
        record: &CheckoutRecord,
        missing: &[usize],
    ) -> Result<Vec<usize>> {
        let mut kept = Vec::from_iter(0..record.index.entries().len());
        kept.retain(|at| missing.binary_search(at).is_err());
        let altered = self.differing_files(dir, record, &kept).await?;
        let positions = Vec::from_iter(altered.iter().filter_map(|path| record.position(path)));
        let remove =
            move |dir: &Path| altered.iter().try_for_each(|it| disk::remove(&dir.join(it)));
        self.in_checkout(dir, remove).await.map(|()| positions)
    }

    /// Writes the `missing` entries without conversion. Returns false if they are left to git.
    async fn copy_files(
        &self,
        dir: &Path,
        record: &CheckoutRecord,
        missing: &[usize],
    ) -> Result<bool> {
        if missing.len() > MAX_COPIED_FILES || !has_exact_metadata(dir) {
            return Ok(false);
        }
        let files = missing.iter().map(|at| (record.path(*at), record.index.entry(*at).clone()));
        let (files, dir) = (Vec::from_iter(files), dir.to_owned());
        let lock = self.folder_lock.as_ref().and_then(Weak::upgrade);
        self.with_objects(move |objects| {
            let _lock = lock;
            let copy = |(path, entry): &(PathBuf, gix::index::Entry)| {
                if entry.mode == Mode::COMMIT {
                    return make_folders(&dir, path).ok();
                }
                objects.size(entry.id).ok().filter(|size| *size <= MAX_COPIED_BYTES)?;
                write_new(&dir, path, entry.mode, &objects.blob(entry.id).ok()?).ok()
            };
            Ok(files.iter().all(|file| copy(file).is_some()))
        })
        .await
    }
}

/// Removes whatever is not exactly as recorded. Returns the entries that are then missing.
fn remove_stale_files(
    root: &Path,
    record: &CheckoutRecord,
    nested: NestedRepositories,
) -> io::Result<Vec<usize>> {
    let FolderScan { mut touched, mut extra } = FolderScan::of(root, record, ScanDepth::Metadata)?;
    let is_in_folder = |path: &Path| path.parent().is_some_and(|it| is_plain_folder(root, it));
    if nested == NestedRepositories::Kept {
        extra.retain(|path| path != Path::new(".git"));
    }
    for path in extra {
        // Joining an empty path would add a slash, which follows a link.
        disk::remove(&if path.as_os_str().is_empty() { root.into() } else { root.join(path) })?;
    }
    fs::create_dir_all(root)?;
    if nested == NestedRepositories::Kept {
        touched.retain(|at| !record.is_submodule(*at) || !is_plain_folder(root, &record.path(*at)));
    }
    for path in touched.iter().map(|at| record.path(*at)).filter(|path| is_in_folder(path)) {
        disk::remove(&root.join(path))?;
    }
    Ok(touched)
}

/// Fails if a link or a file is in the way.
fn make_folders(root: &Path, folder: &Path) -> io::Result<()> {
    let mut path = root.to_owned();
    for name in folder {
        path.push(name);
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::create_dir(&path)?;
        }
    }
    Ok(())
}

fn write_new(root: &Path, path: &Path, mode: Mode, content: &[u8]) -> io::Result<()> {
    make_folders(root, path.parent().unwrap_or(Path::new("")))?;
    if mode == Mode::SYMLINK {
        return symlink(OsStr::from_bytes(content), root.join(path));
    }
    let permissions = if mode == Mode::FILE_EXECUTABLE { 0o777 } else { 0o666 };
    let mut options = File::options();
    options.write(true).create_new(true).mode(permissions).open(root.join(path))?.write_all(content)
}
