//! Reads a branch's past, and makes a repository that ends at one of its commits.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hedgerow_domain::CommitId;
use hedgerow_sandbox::Runner;

use crate::command::{GitCommand, fields, path_from};
use crate::files::inside_repository;
use crate::{GitError, Mirror, Remote, Result, disk, ids};

/// A commit, with its place in the history.
#[derive(Clone, Debug)]
pub struct PastCommit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    pub message: String,
}

/// The folders that contain a local repository: its own, its git folder, and its worktrees.
pub async fn folders_of(repository: &Path) -> Result<Vec<PathBuf>> {
    let git = GitCommand::as_user(&Runner::default(), repository).short_lived();
    let list = git.clone().git("worktree list --porcelain -z").run().await?;
    let common = git.git("rev-parse --path-format=absolute --git-common-dir").run().await?;
    let worktrees = fields(&list).filter_map(|field| field.strip_prefix(b"worktree "));
    let folders = worktrees.chain([common.trim_end()]).map(path_from);
    Ok(folders.chain([repository.to_owned()]).collect())
}

impl Mirror {
    /// At most `count` commits of `tip`'s history, newest first, and each before its parents. With
    /// `since`, that commit's own history is left out.
    pub async fn past_commits(
        &self,
        tip: &CommitId,
        since: Option<&CommitId>,
        count: usize,
    ) -> Result<Vec<PastCommit>> {
        let log = self.history_query().git("log --date-order -z --format=%H%x20%P%n%B");
        let log = log.args([&format!("--max-count={count}"), tip.as_str()]);
        let printed = log.args(since.map(|since| format!("^{since}"))).arg("--").run().await?;
        let read = |field: &[u8]| {
            let text = field.to_str_lossy();
            let (ids, message) = text.split_once('\n').unwrap_or((&text, ""));
            let (id, parents) = ids.split_once(' ').unwrap_or((ids, ""));
            let parents = parents.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
            Ok(PastCommit { id: id.parse()?, parents, message: message.trim().to_owned() })
        };
        fields(&printed).map(read).collect()
    }

    /// The commit that a hash, a prefix of one, or a tag names. `None` if the mirror has none.
    pub async fn find_commit(&self, name: &str) -> Result<Option<CommitId>> {
        let query = self.local().git("rev-parse --quiet --verify --end-of-options");
        let found = query.arg(format!("{name}^{{commit}}")).try_run().await?;
        found.ok().map(|id| ids::parse(&id)).transpose()
    }

    /// Whether the history is cut short, because it was fetched from a shallow clone.
    pub fn is_shallow(&self) -> bool {
        self.git_dir().join("shallow").exists()
    }

    /// Makes a repository in `dir` with one branch, at `commit`. It has only that commit's history
    /// and the tags in it, with the commit's LFS files and submodules as `source` has them.
    pub async fn copy_history(
        &self,
        (source, commit): (&Remote, &CommitId),
        dir: &Path,
        branch: &str,
    ) -> Result<()> {
        let mut pending = vec![(dir.to_owned(), source.clone(), commit.clone())];
        while let Some((dir, source, commit)) = pending.pop() {
            self.fetch_lfs(&source, &commit).await?;
            self.copy_commits(&commit, &dir.join(".git"), branch).await?;
            for submodule in self.submodules(Path::new(""), &commit, &source).await? {
                let Some(source) = submodule.source else { continue };
                // A checkout reports each submodule that is missing.
                match self.fetch_commit(&source, &submodule.commit).await {
                    Ok(()) => {}
                    Err(error @ GitError::Unreachable { .. }) => return Err(error),
                    Err(_) => continue,
                }
                let dir = dir.join(inside_repository(&submodule.path)?);
                pending.push((dir, source, submodule.commit));
            }
        }
        Ok(())
    }

    async fn copy_commits(&self, commit: &CommitId, git_dir: &Path, branch: &str) -> Result<()> {
        tokio::fs::create_dir_all(git_dir).await.map_err(GitError::at(git_dir))?;
        let git = GitCommand::isolated(&self.runner, git_dir).env("GIT_DIR", git_dir);
        let init = git.clone().git("init --quiet --bare --template= --initial-branch");
        init.arg(branch).run().await?;
        // A fetch sends only what the commit can reach, where a local clone would copy every object.
        let fetch = git.settings(&["protocol.version=2"]);
        let fetch = fetch.git("fetch --quiet --update-shallow --no-write-fetch-head --");
        fetch.arg(self.git_dir()).arg(format!("{commit}:refs/heads/{branch}")).run().await?;

        let (files, mirror) = (self.lfs_files(&self.tree_of(commit).await?).await?, self.git_dir());
        disk::blocking(git_dir, move |git_dir| {
            for (_, pointer) in files.iter().filter(|(_, it)| it.path_in(&mirror).exists()) {
                let to = pointer.path_in(git_dir);
                std::fs::create_dir_all(to.parent().unwrap_or(git_dir))?;
                std::fs::copy(pointer.path_in(&mirror), to)?;
            }
            Ok(())
        })
        .await
    }
}
