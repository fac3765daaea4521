//! Reads a person's own checkout: its refs, and its uncommitted work. Nothing in it is written.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::command::{GitCommand, fields, path_from, path_list};
use crate::ids::HEX_DIGITS;
use crate::index::GitIndex;
use crate::{GitError, Mirror, OversizedChange, Result, Tree, ids};

/// The person's settings that decide what git would store for a file.
const STORAGE_SETTINGS: &str = r"^core\.(autocrlf|eol|filemode|symlinks)$";

pub(crate) struct UserCheckout<'a> {
    pub mirror: &'a Mirror,
    pub dir: &'a Path,
}

impl UserCheckout<'_> {
    fn git(&self, words: &'static str) -> GitCommand {
        GitCommand::as_user(&self.mirror.runner, self.dir).git(words)
    }

    /// The lines that a query prints. There are none if it finds nothing.
    pub(crate) async fn query(&self, words: &'static str, args: &[&str]) -> Result<Vec<String>> {
        let printed = self.git(words).short_lived().args(args).run_optional().await?;
        let printed = printed.unwrap_or_default();
        Ok(printed.lines().map(|line| line.to_str_lossy().into_owned()).collect())
    }

    /// `None` if git knows no commit by that name.
    pub(crate) async fn commit(&self, name: &str) -> Result<Option<CommitId>> {
        let query = self.git("rev-parse --quiet --verify --end-of-options").short_lived();
        match query.arg(format!("{name}^{{commit}}")).try_run().await? {
            Ok(id) if id.trim().len() > HEX_DIGITS => {
                Err(GitError::Sha256 { remote: self.dir.display().to_string() })
            }
            Ok(id) => ids::parse(&id).map(Some),
            Err(_) => Ok(None),
        }
    }

    /// Stores `head`, which is checked out, with the staged, unstaged and new unignored files.
    pub(crate) async fn snapshot(
        &self,
        head: &CommitId,
        keep_new: &(dyn Fn(&Path) -> bool + Sync),
    ) -> Result<Result<Tree, OversizedChange>> {
        let (changed, gone) = self.uncommitted(keep_new).await?;
        if changed.is_empty() && gone.is_empty() {
            return self.mirror.tree_of(head).await.map(Ok);
        }
        let size = |path: &Path| self.dir.join(path).symlink_metadata().map_or(0, |it| it.len());
        let sizes = changed.iter().map(|path| (path.as_path(), size(path)));
        let sizes = Vec::from_iter(sizes.chain(gone.iter().map(|path| (path.as_path(), 0))));
        if let Some(oversized) = OversizedChange::of_sizes(&sizes) {
            return Ok(Err(oversized));
        }

        // The objects go to the mirror, through an index of its own.
        let index = GitIndex::of(self.mirror, head.as_str()).await?.with_work_tree(self.dir);
        let settings = self.query("config --get-regexp", &[STORAGE_SETTINGS]).await?;
        let git = settings
            .iter()
            .fold(index.command(), |git, setting| git.settings(&[&setting.replacen(' ', "=", 1)]));
        let remove = git.clone().git("update-index --force-remove -z --stdin");
        remove.stdin(path_list(&gone)).run().await?;
        git.git("update-index --add --replace -z --stdin").stdin(path_list(&changed)).run().await?;
        index.tree().await.map(Ok)
    }

    /// The changed or new paths, and the removed ones. The person's own git lists them, because it
    /// knows what they ignore, and what a sparse checkout leaves out.
    async fn uncommitted(
        &self,
        keep_new: &(dyn Fn(&Path) -> bool + Sync),
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let status =
            "status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=dirty";
        let printed = self.git(status).run().await?;
        let (mut changed, mut gone) = (Vec::new(), Vec::new());
        for row in fields(&printed) {
            let [staged, unstaged, _, name @ ..] = row else { continue };
            let path = path_from(name);
            let file = self.dir.join(&path);
            let is_there = file.symlink_metadata().is_ok_and(|found| {
                found.is_file() || found.is_symlink() || file.join(".git").exists()
            });
            match [staged, unstaged] {
                // A nested repository is listed as a folder.
                [b'?', _] if name.ends_with(b"/") || !keep_new(&path) => {}
                [b'U', _] | [_, b'U'] if is_there => changed.push(path),
                [b'D', _] | [_, b'D'] => gone.push(path),
                _ if is_there => changed.push(path),
                _ => gone.push(path),
            }
        }
        Ok((changed, gone))
    }
}
