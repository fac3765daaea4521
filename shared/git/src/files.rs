//! Reads files out of commits, with no work tree.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use crate::call::{fields, path_from};
use crate::{Commit, GitError, Mirror, ObjectId, Tree, ids};

pub(crate) const REGULAR: &str = "100644";
pub(crate) const SYMLINK: &str = "120000";
pub(crate) const SUBMODULE: &str = "160000";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    /// From the repository's root.
    pub path: PathBuf,
    pub size: u64,
    pub object: ObjectId,
    /// The object then holds the link's target. [`Mirror::read_file`] follows links.
    pub is_symlink: bool,
}

/// What a tree holds at one path.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) mode: String,
    pub(crate) object: ObjectId,
    pub(crate) size: u64,
}

impl Mirror {
    pub async fn has(&self, commit: &Commit) -> Result<bool, GitError> {
        let verify = self.local().git("rev-parse --quiet --verify");
        Ok(verify.arg(format!("{commit}^{{commit}}")).ask().await?.is_some())
    }

    pub async fn tree_of(&self, commit: &Commit) -> Result<Tree, GitError> {
        let verify = self.local().git("rev-parse --quiet --verify");
        let tree = verify.arg(format!("{commit}^{{tree}}")).ask().await?;
        ids::parse(&tree.ok_or_else(|| not_in_mirror(commit.as_str()))?)
    }

    /// A file's bytes, or `None` if there is no file at `path`. Links are followed while they
    /// stay inside the repository. A file over `limit` bytes is [`GitError::TooLarge`].
    pub async fn read_file(
        &self,
        commit: &Commit,
        path: impl AsRef<Path>,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, GitError> {
        let path = inside_repository(path.as_ref())?;
        let queries =
            [format!("{commit}\0{commit}:").as_bytes(), path.as_os_str().as_bytes(), b"\0"]
                .concat();
        let check = self.local().git("cat-file --batch-check --follow-symlinks -z");
        let printed = check.stdin(queries).run().await?;
        let mut answers = printed.lines().map(object_header);
        answers.next().flatten().ok_or_else(|| not_in_mirror(commit.as_str()))?;
        let Some((object, "blob", size)) = answers.next().flatten() else { return Ok(None) };
        if size > limit {
            return Err(GitError::TooLarge { what: path.display().to_string(), limit });
        }
        Ok(Some(self.local().git("cat-file blob").arg(object.as_str()).limit(limit).run().await?))
    }

    /// Every file under `dir`, at any depth, in order of path. An empty `dir` is the root.
    pub async fn list_files(
        &self,
        commit: &Commit,
        dir: impl AsRef<Path>,
    ) -> Result<Vec<FileEntry>, GitError> {
        let dir = inside_repository(dir.as_ref())?;
        let entries = self.entries(commit.as_str(), &dir).await?.into_iter();
        let files = entries.filter(|(path, entry)| *path != dir && entry.mode != SUBMODULE);
        let file = |(path, Entry { mode, object, size })| FileEntry {
            path,
            size,
            object,
            is_symlink: mode == SYMLINK,
        };
        Ok(files.map(file).collect())
    }

    /// The objects' bytes, in the order asked for. Together they may not pass
    /// [`MAX_OUTPUT_BYTES`](crate::MAX_OUTPUT_BYTES).
    pub async fn read_objects(&self, objects: &[ObjectId]) -> Result<Vec<Vec<u8>>, GitError> {
        let queries: String = objects.iter().map(|object| format!("{object}\n")).collect();
        let printed = self.local().git("cat-file --batch").stdin(queries).run().await?;
        let mut rest = printed.as_slice();
        let mut contents = Vec::with_capacity(objects.len());
        for object in objects {
            let (header, body) = rest.split_once_str("\n").unwrap_or_default();
            let (_, _, size) =
                object_header(header).ok_or_else(|| not_in_mirror(object.as_str()))?;
            let (content, after) = body
                .split_at_checked(size)
                .ok_or_else(|| GitError::unexpected("cat-file", header))?;
            contents.push(content.to_vec());
            rest = after.get(1..).unwrap_or_default();
        }
        Ok(contents)
    }

    /// The files, links and submodules of a tree or commit, at or under a path.
    pub(crate) async fn entries(
        &self,
        tree: &str,
        under: &Path,
    ) -> Result<BTreeMap<PathBuf, Entry>, GitError> {
        let under = (!under.as_os_str().is_empty()).then_some(under);
        let printed =
            self.local().git("ls-tree -r -l -z").args([tree, "--"]).args(under).run().await?;
        fields(&printed)
            .map(|row| tree_row(row).ok_or_else(|| GitError::unexpected("ls-tree", row)))
            .collect()
    }
}

fn tree_row(row: &[u8]) -> Option<(PathBuf, Entry)> {
    let (about, path) = row.split_once_str("\t")?;
    let words: Vec<_> = about.to_str().ok()?.split_whitespace().collect();
    let [mode, _kind, object, size] = words[..] else { return None };
    // A submodule's size is a dash.
    let size = size.parse().unwrap_or_default();
    Some((path_from(path), Entry { mode: mode.to_owned(), object: object.parse().ok()?, size }))
}

/// The name, kind and size from `cat-file`; `None` where it found no object.
fn object_header(line: &[u8]) -> Option<(ObjectId, &str, usize)> {
    let mut words = line.to_str().ok()?.split(' ');
    Some((words.next()?.parse().ok()?, words.next()?, words.next()?.parse().ok()?))
}

fn not_in_mirror(name: &str) -> GitError {
    GitError::Invalid(format!("{name} is not in the mirror: fetch the branch that holds it"))
}

/// The path in git's plain form, if it is one that a commit can hold.
pub(crate) fn inside_repository(path: &Path) -> Result<PathBuf, GitError> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts
        .map(|part| match part {
            Component::Normal(name)
                if !name.eq_ignore_ascii_case(".git") && !name.as_bytes().contains(&0) =>
            {
                Ok(name)
            }
            _ => Err(GitError::Invalid(format!(
                "{path:?} is not a path in the repository: give it from the root, with no `..` or `.git`"
            ))),
        })
        .collect()
}
