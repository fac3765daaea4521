//! Lists the files that differ between two trees, with their sizes, before any content is read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::objs::{FindHeader, Kind};

use crate::command::{fields, path_from};
use crate::files::{SUBMODULE, TreeEntry};
use crate::ids::gix_id;
use crate::trees::TreeNode;
use crate::{GitError, Mirror, ObjectId, Result, Tree};

const MAX_CHANGED_FILES: usize = 20_000;
/// The limit on the total size of the changed files' new versions.
const MAX_CHANGED_BYTES: u64 = 100 << 20;
/// How much content is in memory at once, unless a single file is larger.
const BATCH_BYTES: u64 = 8 << 20;

/// One version of a file: its object id and size in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    pub object: ObjectId,
    pub size: u64,
}

/// A path that differs between two trees. A rename appears as a removal and an addition. A
/// submodule has neither `before` nor `after`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: PathBuf,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

/// Why a change is too large to read: too many files, or too many bytes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OversizedChange {
    #[error(
        "it touches {count} files, and the limit is {MAX_CHANGED_FILES}; {most} are in {place}"
    )]
    Files { count: usize, most: usize, place: String },
    #[error(
        "its files total {} MiB, and the limit is {} MiB; the largest is `{}`, with {} MiB",
        total.div_ceil(1 << 20), MAX_CHANGED_BYTES >> 20, largest.display(), size.div_ceil(1 << 20)
    )]
    Bytes { total: u64, largest: PathBuf, size: u64 },
}

impl OversizedChange {
    pub fn of(changes: &[FileChange]) -> Option<Self> {
        let size = |change: &FileChange| change.after.as_ref().map_or(0, |blob| blob.size);
        Self::of_sizes(&Vec::from_iter(changes.iter().map(|change| (&*change.path, size(change)))))
    }

    /// `files` pairs each changed path with its new size.
    pub(crate) fn of_sizes(files: &[(&Path, u64)]) -> Option<Self> {
        if files.len() > MAX_CHANGED_FILES {
            let mut by_folder = BTreeMap::<_, usize>::new();
            for (path, _) in files {
                *by_folder.entry(path.parent().and_then(|it| it.iter().next())).or_default() += 1;
            }
            let (folder, most) = by_folder.into_iter().max_by_key(|(_, count)| *count)?;
            let place = folder.map_or("the root".into(), |name| format!("`{}/`", name.display()));
            return Some(Self::Files { count: files.len(), most, place });
        }
        let total = files.iter().fold(0, |total, (_, size)| size.saturating_add(total));
        let (largest, size) = *files.iter().max_by_key(|(_, size)| *size)?;
        (total > MAX_CHANGED_BYTES).then(|| Self::Bytes { total, largest: largest.into(), size })
    }
}

impl Mirror {
    pub async fn changes(&self, from: &Tree, to: &Tree) -> Result<Vec<FileChange>> {
        let blob = |entry: Option<TreeEntry>| {
            let TreeEntry { object, size, .. } = entry.filter(|entry| entry.mode != SUBMODULE)?;
            Some(Blob { object, size })
        };
        let change = |(path, [before, after]): (_, [_; 2])| FileChange {
            path,
            before: blob(before),
            after: blob(after),
        };
        Ok(self.tree_changes(from.as_str(), to.as_str()).await?.into_iter().map(change).collect())
    }

    /// Each path that differs between two trees or commits, with its entry before and after.
    pub(crate) async fn tree_changes(
        &self,
        from: &str,
        to: &str,
    ) -> Result<Vec<(PathBuf, [Option<TreeEntry>; 2])>> {
        if from == to {
            return Ok(Vec::new());
        }
        let (from, to) = (from.to_owned(), to.to_owned());
        self.with_objects(move |objects| {
            let entry = |node: Option<TreeNode>| node.map(|it| objects.entry(it)).transpose();
            let mut changes = Vec::new();
            objects.compare((&from, &to), |path, [before, after]| {
                changes.push((path, [entry(before)?, entry(after)?]));
                Ok(())
            })?;
            Ok(changes)
        })
        .await
    }

    /// Looks up the objects' sizes, and skips any that is missing or is not a blob.
    pub async fn blobs(&self, wanted: &[ObjectId]) -> Result<Vec<Blob>> {
        let wanted = wanted.to_vec();
        self.with_objects(move |objects| {
            let mut blobs = Vec::new();
            for object in wanted {
                let header = objects.db.try_header(&gix_id(object.as_str())?)?;
                let header = header.filter(|header| header.kind == Kind::Blob);
                blobs.extend(header.map(|header| Blob { object, size: header.size }));
            }
            Ok(blobs)
        })
        .await
    }

    /// Calls `read` with each blob's index and content, loading them in batches. Skips a blob that
    /// exceeds the size limit for a whole change.
    pub async fn read_each(
        &self,
        blobs: &[Blob],
        read: &mut (dyn FnMut(usize, Vec<u8>) + Send),
    ) -> Result<()> {
        let (mut indexes, mut objects, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (index, blob) in blobs.iter().enumerate() {
            if blob.size <= MAX_CHANGED_BYTES {
                indexes.push(index);
                objects.push(blob.object.clone());
                bytes += blob.size;
            }
            if blobs.get(index + 1).is_none_or(|next| bytes + next.size > BATCH_BYTES) {
                let contents = self.read_objects(&objects).await?;
                indexes.drain(..).zip(contents).for_each(|(index, content)| read(index, content));
                (objects, bytes) = (Vec::new(), 0);
            }
        }
        Ok(())
    }

    /// The lines added and removed in each file, with renames followed as in [`Self::diff`].
    pub async fn changed_lines(&self, from: &Tree, to: &Tree) -> Result<Vec<(PathBuf, usize)>> {
        let diff = self.object_query().git("diff-tree -r -z --numstat --find-renames");
        let printed = diff.args([from.as_str(), to.as_str()]).run().await?;
        numstat_rows(&printed).ok_or_else(|| GitError::unexpected("diff-tree", &printed))
    }
}

fn numstat_rows(printed: &[u8]) -> Option<Vec<(PathBuf, usize)>> {
    let (mut rows, mut fields) = (Vec::new(), fields(printed));
    while let Some(row) = fields.next() {
        let mut parts = row.splitn_str(3, "\t");
        // A binary file's counts are dashes.
        let mut count = || Some(parts.next()?.to_str().ok()?.parse::<usize>().unwrap_or_default());
        let lines = count()? + count()?;
        // A rename has no path here. Its two names follow.
        let path = parts.next().filter(|path| !path.is_empty()).or_else(|| fields.nth(1))?;
        rows.push((path_from(path), lines));
    }
    Some(rows)
}
