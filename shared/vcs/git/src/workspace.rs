//! A folder of files that untrusted commands work on.

use std::fmt;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bstr::ByteSlice;

use crate::checkout::NestedRepositories;
use crate::checkout_record::CheckoutRecord;
use crate::folder_scan::{FolderScan, ScanDepth};
use crate::submodules::is_plain_folder;
use crate::{Mirror, Result, Tree, disk};

/// A checkout in which untrusted commands run. Attributes convert files as in any clone, but no
/// filter runs: hedgerow writes LFS content itself.
///
/// The folder's `.git` is only for those commands, and borrows the mirror's objects. This crate
/// never reads it.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) mirror: Mirror,
    pub(crate) dir: PathBuf,
    record: Arc<Mutex<Arc<CheckoutRecord>>>,
}

impl Workspace {
    pub(crate) fn new(mirror: &Mirror, dir: PathBuf, record: Arc<CheckoutRecord>) -> Self {
        Self { mirror: mirror.clone(), dir, record: Arc::new(Mutex::new(record)) }
    }

    /// Stands in for a checkout that is not needed yet. It tracks nothing.
    pub fn unwritten(mirror: &Mirror, dir: PathBuf) -> Self {
        Self::new(mirror, dir, Arc::new(CheckoutRecord::empty()))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The commit checked out, or the tree last restored.
    pub fn tracked(&self) -> Tree {
        self.record().tree.clone()
    }

    /// Whether the tracked tree has anything at or below `path`.
    pub fn tracks(&self, path: &Path) -> bool {
        let (record, folder) = (self.record(), [path.as_os_str().as_bytes(), b"/"].concat());
        record.position(path).is_some() || record.index.prefixed_entries(folder.as_bstr()).is_some()
    }

    pub(crate) fn record(&self) -> Arc<CheckoutRecord> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Resets the files to `tree`, which becomes the tracked tree. The `.git` folder and the
    /// submodules are left as they are, so git there shows the difference as uncommitted edits.
    pub async fn restore(&self, tree: &Tree) -> Result<()> {
        let (mirror, last) = (&self.mirror, CheckoutRecord::clone(&self.record()));
        let record = mirror.update_files(&self.dir, last, tree, NestedRepositories::Kept).await?;
        mirror.fill_lfs(&self.dir, tree).await?;
        *self.record.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(record);
        Ok(())
    }

    /// The files and whole folders that `tree` does not have, ignored or not, in order. Submodules
    /// are among them. Empty folders and `.git` are not.
    pub async fn outside(&self, tree: &Tree) -> Result<Vec<PathBuf>> {
        let mut record = self.record();
        if record.tree != *tree {
            let last = CheckoutRecord::clone(&record);
            record = Arc::new(self.mirror.record_of(tree, last).await?);
        }
        disk::blocking(&self.dir, move |dir| {
            let FolderScan { touched, mut extra } = FolderScan::of(dir, &record, ScanDepth::Names)?;
            let submodules = touched.into_iter().filter(|at| record.is_submodule(*at));
            extra
                .extend(submodules.map(|at| record.path(at)).filter(|it| is_plain_folder(dir, it)));
            let is_empty_folder = |path: PathBuf| {
                !path.is_symlink() && fs::read_dir(path).is_ok_and(|mut it| it.next().is_none())
            };
            extra.retain(|path| !path.ends_with(".git") && !is_empty_folder(dir.join(path)));
            extra.sort();
            Ok(extra)
        })
        .await
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace").field("dir", &self.dir).finish_non_exhaustive()
    }
}
