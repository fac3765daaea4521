//! Reads files out of commits, with no work tree.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::command::{GitCommand, fields, path_from};
use crate::{GitError, Mirror, ObjectId, Result, Tree, ids};

pub(crate) const REGULAR: &str = "100644";
pub(crate) const SYMLINK: &str = "120000";
pub(crate) const SUBMODULE: &str = "160000";

/// A file or symbolic link in a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    /// From the repository's root.
    pub path: PathBuf,
    pub size: u64,
    pub object: ObjectId,
    /// A link's object contains its target. [`Mirror::read_file`] follows links.
    pub is_symlink: bool,
}

/// A tree's entry for one path.
#[derive(Clone)]
pub(crate) struct TreeEntry {
    pub(crate) mode: String,
    pub(crate) object: ObjectId,
    pub(crate) size: u64,
}

impl TreeEntry {
    /// Neither a link nor a submodule.
    pub(crate) fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

impl Mirror {
    pub async fn has_commit(&self, commit: &CommitId) -> Result<bool> {
        let verify = self.object_query().git("rev-parse --quiet --verify");
        Ok(verify.arg(format!("{commit}^{{commit}}")).run_optional().await?.is_some())
    }

    pub async fn tree_of(&self, commit: &CommitId) -> Result<Tree> {
        let tree = self.tree_query(commit).run_optional().await?;
        ids::parse(&tree.ok_or_else(|| not_in_mirror(commit.as_str()))?)
    }

    pub(crate) fn tree_query(&self, commit: &CommitId) -> GitCommand {
        self.object_query().git("rev-parse --quiet --verify").arg(format!("{commit}^{{tree}}"))
    }

    /// A file's bytes, or `None` if there is no file at `path`. Links are followed while they
    /// stay inside the repository. A file over `limit` bytes is [`GitError::TooLarge`].
    pub async fn read_file(
        &self,
        commit: &CommitId,
        path: impl AsRef<Path>,
        limit: usize,
    ) -> Result<Option<Vec<u8>>> {
        let path = inside_repository(path.as_ref())?;
        let Some((object, size)) = self.find_file(&self.tree_of(commit).await?, &path).await?
        else {
            return Ok(None);
        };
        if size > limit {
            return Err(GitError::TooLarge { what: path.display().to_string(), limit });
        }
        Ok(self.read_objects(&[object]).await?.pop())
    }

    async fn find_file(&self, tree: &Tree, path: &Path) -> Result<Option<(ObjectId, usize)>> {
        // Every job looks for several files at the root, and one cached listing serves them all.
        if path.components().count() == 1 {
            let list = self.object_query().git("ls-tree -l -z").arg(tree.as_str());
            match tree_rows(&list.run().await?)?.remove(path) {
                Some(entry) if entry.mode == SYMLINK => {}
                Some(TreeEntry { mode, object, size }) if mode.starts_with("100") => {
                    return Ok(Some((object, size.try_into().unwrap_or(usize::MAX))));
                }
                _ => return Ok(None),
            }
        }
        let query = [format!("{tree}:").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat();
        let check = self.object_query().git("cat-file --batch-check --follow-symlinks -z");
        let printed = check.stdin(query).run().await?;
        Ok(match printed.lines().next().and_then(object_header) {
            Some((object, "blob", size)) => Some((object, size)),
            _ => None,
        })
    }

    /// Every file under `dir`, at any depth, in order of path. An empty `dir` is the root.
    pub async fn list_files(
        &self,
        commit: &CommitId,
        dir: impl AsRef<Path>,
    ) -> Result<Vec<FileEntry>> {
        let dir = inside_repository(dir.as_ref())?;
        let entries = self.entries(commit.as_str(), &dir).await?.into_iter();
        let files = entries.filter(|(path, entry)| *path != dir && entry.mode != SUBMODULE);
        let file = |(path, TreeEntry { mode, object, size })| FileEntry {
            path,
            size,
            object,
            is_symlink: mode == SYMLINK,
        };
        Ok(files.map(file).collect())
    }

    /// Reads the objects in order. Together they must fit the limit on one command's output.
    pub async fn read_objects(&self, objects: &[ObjectId]) -> Result<Vec<Vec<u8>>> {
        let known: Vec<_> =
            objects.iter().map(|object| self.cache.get(object.as_str().as_bytes())).collect();
        let unknown = objects.iter().zip(&known).filter(|(_, content)| content.is_none());
        let queries: String = unknown.map(|(object, _)| format!("{object}\n")).collect();
        let printed = match queries.is_empty() {
            true => Vec::new(),
            false => self.local().git("cat-file --batch").stdin(queries).run().await?,
        };
        let mut rest = printed.as_slice();
        let mut next = |object: &ObjectId| {
            let (header, body) = rest.split_once_str("\n").unwrap_or_default();
            let (_, _, size) =
                object_header(header).ok_or_else(|| not_in_mirror(object.as_str()))?;
            let (content, after) = body
                .split_at_checked(size)
                .ok_or_else(|| GitError::unexpected("cat-file", header))?;
            rest = after.get(1..).unwrap_or_default();
            self.cache.insert(object.as_str().as_bytes(), content);
            Ok(content.to_vec())
        };
        objects
            .iter()
            .zip(known)
            .map(|(object, known)| known.map_or_else(|| next(object), Ok))
            .collect()
    }

    /// The files, links and submodules of a tree or commit, at or under a path.
    pub(crate) async fn entries(
        &self,
        tree: &str,
        under: &Path,
    ) -> Result<BTreeMap<PathBuf, TreeEntry>> {
        let under = (!under.as_os_str().is_empty()).then_some(under);
        let list = self.object_query().git("ls-tree -r -l -z").args([tree, "--"]).args(under);
        tree_rows(&list.run().await?)
    }
}

fn tree_rows(printed: &[u8]) -> Result<BTreeMap<PathBuf, TreeEntry>> {
    let entry = |row| tree_row(row).ok_or_else(|| GitError::unexpected("ls-tree", row));
    fields(printed).map(entry).collect()
}

fn tree_row(row: &[u8]) -> Option<(PathBuf, TreeEntry)> {
    let (header, path) = row.split_once_str("\t")?;
    let words: Vec<_> = header.to_str().ok()?.split_whitespace().collect();
    let [mode, _kind, object, size] = words[..] else { return None };
    // A submodule's size is a dash.
    let size = size.parse().unwrap_or_default();
    Some((path_from(path), TreeEntry { mode: mode.to_owned(), object: object.parse().ok()?, size }))
}

/// Parses the id, type and size that `cat-file` prints. `None` if the object is missing.
pub(crate) fn object_header(line: &[u8]) -> Option<(ObjectId, &str, usize)> {
    let mut words = line.to_str().ok()?.split(' ');
    Some((words.next()?.parse().ok()?, words.next()?, words.next()?.parse().ok()?))
}

fn not_in_mirror(name: &str) -> GitError {
    GitError::Invalid(format!("{name} is not in the mirror: fetch the branch that contains it"))
}

/// Normalises a path, and refuses one that a commit cannot contain.
pub(crate) fn inside_repository(path: &Path) -> Result<PathBuf> {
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
