//! Reads files out of commits, with no work tree.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use gix::objs::Kind;
use gix::objs::tree::EntryKind;
use hedgerow_domain::CommitId;

use crate::command::MAX_OUTPUT_BYTES;
use crate::ids::gix_id;
use crate::objects::not_in_mirror;
use crate::trees::TreeNode;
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

    /// `None` for a submodule.
    pub(crate) fn into_file(self, path: PathBuf) -> Option<FileEntry> {
        let Self { mode, object, size } = self;
        (mode != SUBMODULE).then(|| FileEntry { path, size, object, is_symlink: mode == SYMLINK })
    }
}

/// What [`Mirror::read_file`] finds at a path.
enum FoundFile {
    Nothing,
    Blob(gix::ObjectId, u64),
    /// The path, or a folder on its way, is a link.
    Link,
}

impl Mirror {
    pub async fn has_commit(&self, commit: &CommitId) -> Result<bool> {
        let id = gix_id(commit.as_str())?;
        self.with_objects(move |objects| Ok(objects.peel(id, Kind::Commit)?.is_some())).await
    }

    pub async fn tree_of(&self, commit: &CommitId) -> Result<Tree> {
        let (key, id) = (format!("tree of {commit}"), gix_id(commit.as_str())?);
        if let Some(tree) = self.cache.get(key.as_bytes()) {
            return ids::parse(&tree);
        }
        let tree = self.with_objects(move |objects| objects.peel(id, Kind::Tree)).await?;
        let tree = Tree::from(tree.ok_or_else(|| not_in_mirror(commit))?);
        self.cache.insert(key.as_bytes(), tree.as_str().as_bytes());
        Ok(tree)
    }

    /// A file's bytes, or `None` if there is no file at `path`. Links are followed while they
    /// stay inside the repository. A file over `limit` bytes is [`GitError::TooLarge`].
    pub async fn read_file(
        &self,
        commit: &CommitId,
        path: impl AsRef<Path>,
        limit: usize,
    ) -> Result<Option<Vec<u8>>> {
        let (path, tree) = (inside_repository(path.as_ref())?, self.tree_of(commit).await?);
        let found = match self.find_file(tree.clone(), path.clone()).await? {
            FoundFile::Link => self.follow_links(&tree, &path).await?,
            found => found,
        };
        let FoundFile::Blob(id, size) = found else { return Ok(None) };
        if size > limit as u64 {
            return Err(GitError::TooLarge { what: path.display().to_string(), limit });
        }
        self.with_objects(move |objects| objects.blob(id).map(Some)).await
    }

    async fn find_file(&self, tree: Tree, path: PathBuf) -> Result<FoundFile> {
        self.with_objects(move |objects| {
            let mut lookup = objects.lookup(tree.as_str())?;
            for part in path.ancestors() {
                if lookup.find(part)?.is_some_and(|node| node.kind == EntryKind::Link) {
                    return Ok(FoundFile::Link);
                }
            }
            Ok(match lookup.find(&path)?.filter(TreeNode::is_blob) {
                Some(file) => FoundFile::Blob(file.id, objects.size(file.id)?),
                None => FoundFile::Nothing,
            })
        })
        .await
    }

    async fn follow_links(&self, tree: &Tree, path: &Path) -> Result<FoundFile> {
        let query = [format!("{tree}:").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat();
        let check = self.object_query().git("cat-file --batch-check --follow-symlinks -z");
        let printed = check.stdin(query).run().await?;
        let line = printed.lines().next().unwrap_or_default().to_str_lossy();
        let [id, "blob", size] = Vec::from_iter(line.split(' '))[..] else {
            return Ok(FoundFile::Nothing);
        };
        let blob = gix_id(id).ok().zip(size.parse().ok());
        Ok(blob.map_or(FoundFile::Nothing, |(id, size)| FoundFile::Blob(id, size)))
    }

    /// Every file under `dir`, at any depth, in order of path. An empty `dir` is the root.
    ///
    /// It looks up every size, so for a whole tree prefer [`Self::files_where`], [`Self::files_at`]
    /// or [`Self::list_paths`].
    pub async fn list_files(
        &self,
        commit: &CommitId,
        dir: impl AsRef<Path>,
    ) -> Result<Vec<FileEntry>> {
        let dir = inside_repository(dir.as_ref())?;
        let entries = self.entries(commit.as_str(), &dir).await?.into_iter();
        let inside = entries.filter(|(path, _)| *path != dir);
        Ok(inside.filter_map(|(path, entry)| entry.into_file(path)).collect())
    }

    /// The path of every file and link, in the order of their bytes.
    pub async fn list_paths(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        let commit = commit.clone();
        self.with_objects(move |objects| {
            let (root, mut paths) = (objects.root(commit.as_str())?, Vec::new());
            objects.walk(Path::new(""), [None, Some(root)], |path, [_, node]| {
                paths.extend(node.filter(TreeNode::is_blob).map(|_| path));
                Ok(())
            })?;
            Ok(paths)
        })
        .await
    }

    /// The file or link at each path, if there is one. No link is followed.
    pub async fn files_at(
        &self,
        commit: &CommitId,
        paths: Vec<PathBuf>,
    ) -> Result<Vec<Option<FileEntry>>> {
        let commit = commit.clone();
        self.with_objects(move |objects| {
            let mut lookup = objects.lookup(commit.as_str())?;
            let file = |path: PathBuf| Ok(lookup.entry(&path)?.and_then(|it| it.into_file(path)));
            paths.into_iter().map(file).collect()
        })
        .await
    }

    /// The names directly in a folder; none if there is no such folder. The root's path is empty.
    pub async fn names_in(&self, commit: &CommitId, folder: &Path) -> Result<Vec<OsString>> {
        let (commit, folder) = (commit.clone(), folder.to_owned());
        self.with_objects(move |objects| {
            let (node, mut buffer) = (objects.lookup(commit.as_str())?.find(&folder)?, Vec::new());
            let children = objects.children(node, &mut buffer)?;
            Ok(children.iter().map(|child| OsString::from_vec(child.filename.to_vec())).collect())
        })
        .await
    }

    /// Reads the objects in order. Together they must fit the limit on one command's output.
    pub async fn read_objects(&self, wanted: &[ObjectId]) -> Result<Vec<Vec<u8>>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let ids: Vec<_> = wanted.iter().map(|it| gix_id(it.as_str())).collect::<Result<_>>()?;
        self.with_objects(move |objects| {
            let mut room = MAX_OUTPUT_BYTES as u64;
            let what = "the content of the files to read";
            let too_large = || GitError::TooLarge { what: what.into(), limit: MAX_OUTPUT_BYTES };
            let read = |id| {
                room = room.checked_sub(objects.size(id)?).ok_or_else(too_large)?;
                objects.blob(id)
            };
            ids.into_iter().map(read).collect()
        })
        .await
    }

    /// The files, links and submodules of a tree or commit, at or under a path.
    pub(crate) async fn entries(
        &self,
        tree: &str,
        under: &Path,
    ) -> Result<BTreeMap<PathBuf, TreeEntry>> {
        let (tree, under) = (tree.to_owned(), under.to_owned());
        self.with_objects(move |objects| {
            Ok(objects.lookup(&tree)?.entries(&under)?.into_iter().collect())
        })
        .await
    }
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
