//! Writes a workspace's `.git`, so that commands there see an ordinary clone.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hedgerow_domain::CommitId;

use crate::command::{fields, path_from, path_list};
use crate::index::GitIndex;
use crate::ref_listing::{RefMap, packed};
use crate::{GitError, Mirror, Result, Tree, disk};

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n[gc]\n\tauto = 0\n";
const NO_CONVERSION: &str = "-text -ident !working-tree-encoding";

#[derive(Default)]
pub(crate) struct WorkspaceRefs {
    refs: RefMap,
    default_branch: Option<String>,
}

impl Mirror {
    /// The tags, from which build tools work out a version, and the default branch.
    ///
    /// The default branch is set to its merge base with `commit`. A diff against it then shows only
    /// the change, as it does in CI, which checks out a merge with the branch's head.
    pub(crate) async fn workspace_refs(&self, commit: &CommitId) -> Result<WorkspaceRefs> {
        let mut refs = self.fetched_refs().await.unwrap_or_default();
        let default = self.chosen_default.clone().or(self.last_default_branch(&refs).await);
        refs.retain(|name, _| name.starts_with("refs/tags/"));
        if let Some((name, tip)) = &default {
            let base = if tip == commit { None } else { self.merge_base(commit, tip).await? };
            for prefix in ["refs/heads", "refs/remotes/origin"] {
                refs.insert(format!("{prefix}/{name}"), base.as_ref().unwrap_or(tip).to_string());
            }
        }
        Ok(WorkspaceRefs { refs, default_branch: default.map(|(name, _)| name) })
    }

    /// `dir` has just been checked out with `index_file`. `lfs` lists the LFS files written there.
    pub(crate) async fn write_workspace_git(
        &self,
        dir: &Path,
        index_file: &Path,
        commit: &CommitId,
        WorkspaceRefs { refs, default_branch }: WorkspaceRefs,
        lfs: Vec<PathBuf>,
    ) -> Result<()> {
        // Git would report unnormalised and LFS files as modified. For a file identical to its
        // blob, turning conversion off is enough, and a later edit still shows. The rest get
        // `--skip-worktree`.
        let (mut unconverted, mut skipped) = (Vec::new(), lfs);
        let tree = self.tree_of(commit).await?;
        for (path, is_its_blob) in self.unnormalised(dir, &tree, &skipped).await? {
            if is_its_blob { unconverted.push(path) } else { skipped.push(path) }
        }
        let index = GitIndex::empty(self)?.with_work_tree(dir);
        tokio::fs::copy(index_file, index.file()).await.map_err(GitError::at(index_file))?;
        if !skipped.is_empty() {
            let skip = index.command().git("update-index --skip-worktree -z --stdin");
            skip.stdin(path_list(&skipped)).run().await?;
        }

        let overrides: String =
            unconverted.iter().map(|path| format!("{} {NO_CONVERSION}\n", pattern(path))).collect();
        let (mirror, head) = (self.git_dir(), format!("{commit}\n"));
        disk::blocking(&dir.join(".git"), move |git_dir| {
            for folder in ["objects/info", "refs/heads", "refs/tags", "refs/remotes/origin", "info"]
            {
                fs::create_dir_all(git_dir.join(folder))?;
            }
            let objects = mirror.join("objects");
            fs::write(git_dir.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
            fs::write(git_dir.join("HEAD"), head)?;
            fs::write(git_dir.join("config"), CONFIG)?;
            fs::write(git_dir.join("info/attributes"), overrides)?;
            fs::write(git_dir.join("packed-refs"), packed(refs.iter()))?;
            if let Some(name) = default_branch {
                let target = format!("ref: refs/remotes/origin/{name}\n");
                fs::write(git_dir.join("refs/remotes/origin/HEAD"), target)?;
            }
            fs::copy(index.file(), git_dir.join("index"))?;
            if mirror.join("shallow").exists() {
                fs::copy(mirror.join("shallow"), git_dir.join("shallow"))?;
            }
            Ok(())
        })
        .await
    }

    /// The freshly checked-out files, other than `lfs`, that git would store differently. Each
    /// comes with whether it is byte for byte its blob.
    async fn unnormalised(
        &self,
        dir: &Path,
        tree: &Tree,
        lfs: &[PathBuf],
    ) -> Result<Vec<(PathBuf, bool)>> {
        if !self.attributes(tree.as_str()).await?.may_renormalise() {
            return Ok(Vec::new());
        }
        let index = GitIndex::of(self, tree.as_str()).await?.with_work_tree(dir);
        if !lfs.is_empty() {
            let remove = index.command().git("update-index --force-remove -z --stdin");
            remove.stdin(path_list(lfs)).run().await?;
        }
        index.command().git("update-index -q --ignore-submodules --refresh").run().await?;
        let list = index.command().git("diff-files -z --name-only --ignore-submodules");
        let paths: Vec<_> = fields(&list.run().await?).map(path_from).collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let names: String = paths.iter().map(|path| quoted(path, false) + "\n").collect();
        let hash = index.command().git("hash-object --no-filters --stdin-paths");
        let printed = hash.stdin(names).run().await?;
        let entries = self.entries(tree.as_str(), Path::new("")).await?;
        let compare = |(path, hash): (PathBuf, &str)| {
            let is_its_blob = entries.get(&path).is_some_and(|entry| entry.object.as_str() == hash);
            (path, is_its_blob)
        };
        Ok(paths.into_iter().zip(String::from_utf8_lossy(&printed).lines()).map(compare).collect())
    }
}

/// An attributes pattern that matches only this path.
fn pattern(path: &Path) -> String {
    quoted(&Path::new("/").join(path), true)
}

/// Quotes a path as a C string, which git accepts for any file name.
fn quoted(path: &Path, escape_wildcards: bool) -> String {
    let mut text = String::from('"');
    for byte in path.as_os_str().as_bytes() {
        if escape_wildcards && br"*?[\".contains(byte) {
            text.push_str(r"\\");
        }
        match byte {
            b' '..=b'~' if !br#""\"#.contains(byte) => text.push(char::from(*byte)),
            _ => text.push_str(&format!("\\{byte:03o}")),
        }
    }
    text + "\""
}
