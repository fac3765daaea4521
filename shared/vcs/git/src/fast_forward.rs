//! Fast-forwards a user's local checkout, unless any of their work is in the way.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::command::{GitCommand, fields, path_from};
use crate::{GitError, Mirror, PushError, Result, disk, ids};

/// Files in the git directory that mark an unfinished operation, with what to tell the user.
const UNFINISHED: &[(&str, &str)] = &[
    ("MERGE_HEAD", "is in the middle of a merge: finish or abort it"),
    ("rebase-merge", "is in the middle of a rebase: finish or abort it"),
    ("rebase-apply", "is in the middle of a rebase or `git am`: finish or abort it"),
    ("CHERRY_PICK_HEAD", "is in the middle of a cherry-pick: finish or abort it"),
    ("REVERT_HEAD", "is in the middle of a revert: finish or abort it"),
    ("sequencer", "is in the middle of a cherry-pick or revert: finish or abort it"),
    ("BISECT_LOG", "is in the middle of a bisect: end it with `git bisect reset`"),
    ("index.lock", "is locked: if no git command is running there, delete its index.lock"),
];

/// Moves the ref `name`, which is checked out in `repository` or one of its worktrees.
pub(crate) async fn run(
    mirror: &Mirror,
    repository: &Path,
    name: &str,
    commit: &CommitId,
    expected: Option<&CommitId>,
) -> Result<(), PushError> {
    let (Some(dir), Some(old)) = (find_checkout(mirror, repository, name).await?, expected) else {
        let cause = format!("is rebasing, bisecting or starting {name}: finish or abort that");
        return Err(PushError::Dirty { checkout: repository.to_owned(), cause });
    };
    let dirty = |cause: String| PushError::Dirty { checkout: dir.clone(), cause };
    if !dir.join(".git").exists() {
        return Err(dirty("is gone: run `git worktree prune`".into()));
    }
    let git = without_filters(GitCommand::as_user(&mirror.runner, &dir)).await?;

    let git_dir = git.clone().git("rev-parse --absolute-git-dir").run().await?;
    let git_dir = path_from(git_dir.strip_suffix(b"\n").unwrap_or(&git_dir));
    // Serialise workers. Where a network file system cannot lock a folder, git's own locks remain.
    let lock = disk::lock(&git_dir).await.ok();
    let head: CommitId = ids::parse(&git.clone().git("rev-parse HEAD").run().await?)?;
    if head != *old {
        return if head == *commit { Ok(()) } else { Err(PushError::Moved) };
    }
    if let Some((_, cause)) = UNFINISHED.iter().find(|(file, _)| git_dir.join(file).exists()) {
        return Err(dirty((*cause).into()));
    }

    let status =
        "status --porcelain -z --no-renames --untracked-files=no --ignore-submodules=dirty";
    let status = git.clone().git(status).run().await?;
    // A process killed inside `advance` may have updated the files but not the ref.
    let staged = git.clone().git("diff-index --cached --quiet").args([commit.as_str(), "--"]);
    let files_are_there = staged.run_optional().await?.is_some();
    let is_uncommitted = |row: &&[u8]| !files_are_there || row.get(1) != Some(&b' ');
    if let Some(row) = fields(&status).find(is_uncommitted) {
        let path = row.get(3..).unwrap_or_default().as_bstr();
        return Err(dirty(format!("has uncommitted changes ({path}): commit or stash them")));
    }
    if !files_are_there && let Some(path) = collision(mirror, &dir, old, commit).await? {
        return Err(dirty(format!("has an untracked {} in the way: move it", path.display())));
    }

    // Spawned, so that cancelling the caller does not leave the checkout half updated.
    let (name, old, new) = (name.to_owned(), old.clone(), commit.clone());
    let finish = tokio::spawn(async move {
        let _lock = lock;
        advance(git, &name, old.as_str(), new.as_str()).await
    });
    match finish.await.unwrap_or_else(|error| Err(GitError::at(&dir)(error.into()))) {
        Err(GitError::Failed { message, .. }) => {
            Err(dirty(format!("could not be fast-forwarded: {message}")))
        }
        other => Ok(other?),
    }
}

/// Updates the files and then the ref. If the ref cannot move, the files are put back.
async fn advance(git: GitCommand, name: &str, old: &str, new: &str) -> Result<()> {
    git.clone().git("update-index -q --ignore-submodules --refresh").run().await?;
    let switch = git.clone().git("read-tree -m -u --no-recurse-submodules");
    switch.clone().args([old, new]).run().await?;
    let moved =
        git.git("update-ref -m").args(["hedgerow: fast-forward", name, new, old]).run().await;
    if moved.is_err() {
        switch.args([new, old]).run().await?;
    }
    moved.map(drop)
}

async fn find_checkout(mirror: &Mirror, repository: &Path, name: &str) -> Result<Option<PathBuf>> {
    let list = GitCommand::as_user(&mirror.runner, repository).git("worktree list --porcelain -z");
    let printed = list.run().await?;
    let wanted = format!("branch {name}");
    let mut worktrees = printed.split_str("\0\0");
    let found = worktrees.find(|worktree| fields(worktree).any(|field| field == wanted.as_bytes()));
    Ok(found
        .and_then(|worktree| fields(worktree).next()?.strip_prefix(b"worktree "))
        .map(path_from))
}

/// Disables every configured filter: a tracked `.gitattributes` selects them, and a filter's
/// program may be a tracked file too.
async fn without_filters(git: GitCommand) -> Result<GitCommand> {
    let list = git.clone().git(r"config -z --name-only --get-regexp ^filter\.");
    let keys = list.run_optional().await?.unwrap_or_default();
    let blank = |git: GitCommand, key: &[u8]| {
        git.arg(path_from(&[b"--config-env=", key, b"=HEDGEROW_BLANK"].concat()))
    };
    Ok(fields(&keys).fold(git.env("HEDGEROW_BLANK", ""), blank))
}

/// Finds an untracked file where the commit adds one. Git would overwrite it if it is ignored.
async fn collision(
    mirror: &Mirror,
    dir: &Path,
    old: &CommitId,
    new: &CommitId,
) -> Result<Option<PathBuf>> {
    let added = mirror.diff_paths(old.as_str(), new.as_str(), "A").await?;
    let removed = mirror.diff_paths(old.as_str(), new.as_str(), "D").await?;
    let mut candidates = Vec::new();
    for path in &added {
        let is_no_folder =
            |above: &&Path| dir.join(above).symlink_metadata().is_ok_and(|it| !it.is_dir());
        let blocker = path.ancestors().skip(1).filter(is_no_folder).last();
        candidates.push(blocker.unwrap_or(path).to_owned());
    }
    while let Some(path) = candidates.pop() {
        match dir.join(&path).symlink_metadata() {
            Ok(found) if found.is_dir() => {
                let inside = disk::children(&dir.join(&path)).map_err(GitError::at(dir))?;
                candidates.extend(inside.iter().filter_map(|it| Some(path.join(it.file_name()?))));
            }
            Ok(_) if !removed.contains(&path) => return Ok(Some(path)),
            _ => {}
        }
    }
    Ok(None)
}
