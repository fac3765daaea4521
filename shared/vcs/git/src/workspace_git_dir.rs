//! Writes a workspace's `.git`, so that commands there see an ordinary clone.

use std::borrow::Cow;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix::index::entry::Flags;
use hedgerow_domain::CommitId;

use crate::checkout_record::{CheckoutRecord, index_bytes};
use crate::command::{fields, path_from};
use crate::index::GitIndex;
use crate::ref_listing::{RefMap, packed};
use crate::{Mirror, Result};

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

    /// `dir` has just been checked out with `record`. `lfs` lists the LFS files written there.
    pub(crate) async fn write_workspace_git(
        &self,
        dir: &Path,
        record: &Arc<CheckoutRecord>,
        commit: &CommitId,
        WorkspaceRefs { refs, default_branch }: WorkspaceRefs,
        lfs: Vec<PathBuf>,
    ) -> Result<()> {
        // Git would report unnormalised and LFS files as modified. For a file identical to its
        // blob, turning conversion off is enough, and a later edit still shows. The rest get
        // `--skip-worktree`.
        let (mut unconverted, mut skipped, record) = (Vec::new(), lfs, record.clone());
        for (path, hash) in record.unnormalised.iter().zip(self.raw_hashes(dir, &record).await?) {
            let blob = record.position(path).map(|at| record.index.entry(at).id.to_string());
            if blob == Some(hash) { unconverted.push(path) } else { skipped.push(path.clone()) }
        }
        let overrides: String =
            unconverted.iter().map(|path| format!("{} {NO_CONVERSION}\n", pattern(path))).collect();
        let (mirror, head) = (self.git_dir(), format!("{commit}\n"));
        self.in_checkout(&dir.join(".git"), move |git_dir| {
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
            let mut index = Cow::Borrowed(&record.index);
            for at in skipped.iter().filter_map(|path| record.position(path)) {
                index.to_mut().entries_mut()[at].flags |= Flags::EXTENDED | Flags::SKIP_WORKTREE;
            }
            fs::write(git_dir.join("index"), index_bytes(&index)?)?;
            if mirror.join("shallow").exists() {
                fs::copy(mirror.join("shallow"), git_dir.join("shallow"))?;
            }
            Ok(())
        })
        .await
    }

    /// The files that git would store differently from how it checked them out. Only those that
    /// were just `written`, or that the record already lists, need to be compared.
    pub(crate) async fn unnormalised(
        &self,
        dir: &Path,
        record: &CheckoutRecord,
        written: &[usize],
    ) -> Result<Vec<PathBuf>> {
        let known = record.unnormalised.iter().filter_map(|path| record.position(path));
        let files = Vec::from_iter(known.chain(written.iter().copied()));
        self.differing_files(dir, record, &files).await
    }

    /// Those of `files` whose content git would store as something other than their entry.
    pub(crate) async fn differing_files(
        &self,
        dir: &Path,
        record: &CheckoutRecord,
        files: &[usize],
    ) -> Result<Vec<PathBuf>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let index = GitIndex::partial(self, record, files, []).await?.with_work_tree(dir);
        index.command().git("update-index -q --ignore-submodules --refresh").run().await?;
        let list = index.command().git("diff-files -z --name-only --ignore-submodules");
        Ok(fields(&list.run().await?).map(path_from).collect())
    }

    /// The id that each unnormalised file would have as a blob, with no conversion.
    async fn raw_hashes(&self, dir: &Path, record: &CheckoutRecord) -> Result<Vec<String>> {
        if record.unnormalised.is_empty() {
            return Ok(Vec::new());
        }
        let names: String = record.unnormalised.iter().map(|it| quoted(it, false) + "\n").collect();
        let hash = self.local().dir(dir).git("hash-object --no-filters --stdin-paths");
        let printed = hash.stdin(names).run().await?;
        Ok(String::from_utf8_lossy(&printed).lines().map(str::to_owned).collect())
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
