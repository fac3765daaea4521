//! Reads a tree's `.gitattributes` files, and applies them to merges and workspaces.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::command::{GitCommand, fields, path_from, path_list};
use crate::files::inside_repository;
use crate::index::GitIndex;
use crate::lfs::LfsPointer;
use crate::{Mirror, ObjectId, Result, disk, ids};

pub(crate) const FILE_NAME: &str = ".gitattributes";

pub(crate) struct GitAttributes {
    /// The files' object ids and paths. Equal for any two trees with the same attributes.
    pub(crate) listing: Vec<u8>,
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl GitAttributes {
    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(crate) fn use_lfs(&self) -> bool {
        self.lines().any(|line| line.contains_str("filter=lfs"))
    }

    /// Whether git could write a file that differs from its blob. `text` alone converts only on the
    /// way in, and no filter runs.
    pub(crate) fn may_convert(&self) -> bool {
        let words = ["crlf", "ident", "working-tree-encoding"];
        self.lines().any(|line| words.iter().any(|word| line.contains_str(word)))
    }

    /// Whether git could report a freshly checked-out file as modified. It cannot with `text=auto`
    /// alone, which leaves a file committed with CRLF as it is.
    pub(crate) fn may_renormalise(&self) -> bool {
        self.lines().any(|line| {
            let is_auto = line.contains_str("text=auto");
            line.fields().skip(1).any(|word| {
                [&b"text"[..], b"ident"].contains(&word)
                    || word.starts_with(b"crlf")
                    || word.starts_with(b"working-tree-encoding=")
                    || (word.starts_with(b"eol=") && !is_auto)
            })
        })
    }

    fn affect_merges(&self) -> bool {
        self.lines().any(|line| line.contains_str("merge") || line.contains_str("binary"))
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.files.iter().flat_map(|(_, text)| text.lines()).filter(|line| !line.starts_with(b"#"))
    }
}

impl Mirror {
    /// `tree` names a tree or a commit.
    pub(crate) async fn attributes(&self, tree: &str) -> Result<GitAttributes> {
        // Cache only the attribute files: a large tree's full listing exceeds the entry limit.
        let cache_key = format!("attributes of {tree}");
        let listing = match self.cache.get(cache_key.as_bytes()) {
            Some(listing) => listing,
            None => {
                let mut listing = Vec::new();
                for (path, entry) in self.entries_named(tree, FILE_NAME).await? {
                    if entry.is_file() {
                        let (object, path) = (entry.object.as_str(), path.as_os_str().as_bytes());
                        listing.extend([object.as_bytes(), b" ", path, b"\0"].concat());
                    }
                }
                self.cache.insert(cache_key.as_bytes(), &listing);
                listing
            }
        };
        let (mut paths, mut objects) = (Vec::new(), Vec::<ObjectId>::new());
        for (object, path) in fields(&listing).filter_map(|row| row.split_once_str(" ")) {
            paths.push(inside_repository(&path_from(path))?);
            objects.push(ids::parse(object)?);
        }
        let files = paths.into_iter().zip(self.read_objects(&objects).await?).collect();
        Ok(GitAttributes { listing, files })
    }

    /// Makes `merge-tree` use the attributes of `tree`. The folder must outlive the command.
    ///
    /// Git 2.39 reads attributes only from a work tree, so this makes one with nothing else in it.
    pub(crate) async fn with_merge_attributes(
        &self,
        merge: GitCommand,
        tree: &str,
    ) -> Result<(GitCommand, Option<TempDir>)> {
        let attributes = self.attributes(tree).await?;
        if !attributes.affect_merges() {
            return Ok((merge, None));
        }
        let (scratch, GitAttributes { listing, files }) = (self.scratch()?, attributes);
        disk::blocking(scratch.path(), move |root| {
            files.iter().try_for_each(|(path, text)| {
                fs::create_dir_all(root.join(path).parent().unwrap_or(root))?;
                fs::write(root.join(path), text)
            })
        })
        .await?;
        let merge =
            merge.also_keyed_by(&listing).dir(scratch.path()).env("GIT_WORK_TREE", scratch.path());
        Ok((merge, Some(scratch)))
    }

    /// Filters `paths` to those in `dir` that match a fresh checkout. Git reports some of them as
    /// modified: LFS content, and files that were committed unnormalised. `index` has them all, and
    /// the attribute files.
    pub(crate) async fn as_checked_out(
        &self,
        dir: &Path,
        index: &GitIndex,
        paths: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        if paths.is_empty() {
            return Ok(paths);
        }
        // In an empty folder, git takes the attributes from the index.
        let scratch = self.scratch()?;
        let git = index.command().dir(scratch.path()).env("GIT_WORK_TREE", scratch.path());
        git.git("checkout-index -z --stdin").stdin(path_list(&paths)).run().await?;
        disk::blocking(dir, move |dir| {
            let mut same = Vec::new();
            for path in paths {
                if is_same(&scratch.path().join(&path), &dir.join(&path))? {
                    same.push(path);
                }
            }
            Ok(same)
        })
        .await
    }
}

fn is_same(written: &Path, found: &Path) -> io::Result<bool> {
    let (was, now) = (written.symlink_metadata()?, found.symlink_metadata()?);
    if !was.is_file() || !now.is_file() || (was.mode() ^ now.mode()) & 0o100 != 0 {
        return Ok(false);
    }
    if was.len() == now.len() && fs::read(written)? == fs::read(found)? {
        return Ok(true);
    }
    if was.len() > LfsPointer::MAX_BYTES {
        return Ok(false);
    }
    LfsPointer::parse(&fs::read(written)?).map_or(Ok(false), |pointer| pointer.matches_file(found))
}

/// Filters `paths` to those with `filter=lfs`. `check` is a `check-attr` command.
pub(crate) async fn lfs_paths(check: GitCommand, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let printed = check.args(["-z", "--stdin", "filter"]).stdin(path_list(paths)).run().await?;
    let printed: Vec<_> = printed.split(|byte| *byte == 0).collect();
    let answers = printed.chunks_exact(3).filter(|answer| answer[2] == b"lfs");
    Ok(answers.map(|answer| path_from(answer[0])).collect())
}
