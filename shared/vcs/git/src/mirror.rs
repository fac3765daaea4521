//! Opens the bare cache of one repository, and repairs it after a process was killed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hedgerow_domain::CommitId;
use hedgerow_sandbox::Runner;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::command::GitCommand;
use crate::object_cache::ObjectCache;
use crate::objects::OpenPacks;
use crate::{GitError, Result, disk};

/// The oldest git that has all that hedgerow uses, such as `git merge-tree --write-tree`.
pub const OLDEST_GIT: (u32, u32) = (2, 39);
/// A scratch folder lives for a few commands, so one this old was left by a killed process.
const MAX_SCRATCH_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// Every job and every git command opens all the packs.
const MAX_PACKS: usize = 20;
/// Loose objects are spread evenly over 256 folders, so this is about 2,000 in all.
const MAX_LOOSE_IN_ONE_FOLDER: usize = 8;

/// A cache of one repository, which any number of processes may share.
///
/// No object is ever pruned, so every commit stays until the folder is deleted.
#[derive(Clone, Debug)]
pub struct Mirror {
    pub(crate) runner: Runner,
    pub(crate) dir: PathBuf,
    pub(crate) cache: ObjectCache,
    pub(crate) packs: OpenPacks,
    /// The answer of [`Self::user_identity`].
    pub(crate) user: Arc<OnceCell<Option<(String, String)>>>,
    /// A name and a commit that replace the default branch in workspaces.
    pub(crate) chosen_default: Option<(String, CommitId)>,
    /// See [`Self::holding`].
    pub(crate) folder_lock: Option<std::sync::Weak<dyn Send + Sync>>,
}

impl Mirror {
    /// Opens the mirror in `dir`, creating or repairing it as needed.
    pub async fn open(runner: Runner, dir: impl AsRef<Path>) -> Result<Self> {
        let dir = std::path::absolute(&dir).map_err(GitError::at(dir.as_ref()))?;
        let (cache, packs, user) = Default::default();
        let mirror =
            Self { runner, dir, cache, packs, user, chosen_default: None, folder_lock: None };
        disk::blocking(&mirror.dir.join("scratch"), remove_old_scratch).await?;
        if !mirror.is_complete() {
            let _lock = mirror.lock().await?;
            if !mirror.is_complete() {
                mirror.create().await?;
            }
        }
        // Release 0.1 wrote this file, which overrides the repository's own attributes.
        let overrides = mirror.git_dir().join("info/attributes");
        match fs::remove_file(&overrides) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(GitError::at(&overrides)(error));
            }
            _ => {}
        }
        Ok(Self { cache: ObjectCache::of(&mirror.git_dir())?, ..mirror })
    }

    fn is_complete(&self) -> bool {
        let git_dir = self.git_dir();
        let has_text = |name| git_dir.join(name).metadata().is_ok_and(|file| file.len() > 0);
        ["HEAD", "config"].into_iter().all(has_text)
            && ["objects", "refs"].iter().all(|name| git_dir.join(name).is_dir())
            && !git_dir.join("reftable").exists()
    }

    async fn create(&self) -> Result<()> {
        let scratch = self.scratch()?;
        let git = GitCommand::isolated(&self.runner, scratch.path());
        check_version(&git.clone().git("version").run().await?)?;
        // Later versions of git choose other formats, which gix does not read here.
        let git = git.env("GIT_DEFAULT_REF_FORMAT", "files").env("GIT_DEFAULT_HASH", "sha1");
        git.git("init --quiet --bare --template= new").run().await?;
        disk::blocking(&self.git_dir(), move |git_dir| {
            let new = scratch.path().join("new");
            disk::remove(git_dir)?;
            fs::rename(new, git_dir)
        })
        .await
    }

    pub(crate) fn git_dir(&self) -> PathBuf {
        self.dir.join("mirror.git")
    }

    /// A command on the mirror, isolated from the user's configuration.
    pub(crate) fn local(&self) -> GitCommand {
        self.local_with_helpers().short_lived()
    }

    /// As [`Self::local`], for a command that starts other programs.
    pub(crate) fn local_with_helpers(&self) -> GitCommand {
        GitCommand::isolated(&self.runner, &self.git_dir()).env("GIT_DIR", self.git_dir())
    }

    /// A cached command, for reading the content of objects, which never changes.
    pub(crate) fn object_query(&self) -> GitCommand {
        self.local().cached(&self.cache)
    }

    /// A command that reads ancestry. It is cached unless the history is shallow, and so can grow.
    pub(crate) fn history_query(&self) -> GitCommand {
        if self.git_dir().join("shallow").exists() { self.local() } else { self.object_query() }
    }

    /// A command on the mirror, with the user's proxies, ssh settings and credential helpers.
    pub(crate) fn network(&self) -> GitCommand {
        GitCommand::as_user(&self.runner, &self.git_dir()).env("GIT_DIR", self.git_dir())
    }

    pub(crate) fn scratch(&self) -> Result<TempDir> {
        let parent = self.dir.join("scratch");
        TempDir::new_in(&parent).map_err(GitError::at(&parent))
    }

    /// Take this lock to change refs or packs. Adding objects needs no lock.
    pub(crate) async fn lock(&self) -> Result<File> {
        disk::lock(&self.dir.join("lock")).await
    }

    pub(crate) fn lock_if_free(&self) -> Option<File> {
        File::open(self.dir.join("lock")).ok().filter(|file| file.try_lock().is_ok())
    }

    /// Removes leftovers, and repacks if needed. Call this with the lock held: any of git's own
    /// lock files then belongs to a dead process.
    pub(crate) async fn clean_up(&self) -> Result<()> {
        if disk::blocking(&self.git_dir(), remove_leftovers).await? {
            // This joins the small packs and the loose objects, reachable or not. It leaves the
            // large packs alone, so its cost follows what was added.
            let repack = "repack --geometric=4 -d -n --quiet --no-write-bitmap-index";
            self.local_with_helpers().git(repack).run().await?;
        }
        Ok(())
    }
}

fn check_version(printed: &[u8]) -> Result<()> {
    let printed = String::from_utf8_lossy(printed);
    let mut numbers = printed.split([' ', '.', '\n']).filter_map(|word| word.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(version) if version < OLDEST_GIT => Err(GitError::Invalid(format!(
            "{} is too old: install git {}.{} or later",
            printed.trim(),
            OLDEST_GIT.0,
            OLDEST_GIT.1
        ))),
        _ => Ok(()),
    }
}

fn remove_old_scratch(scratch: &Path) -> io::Result<()> {
    fs::create_dir_all(scratch)?;
    for path in disk::children(scratch)? {
        let age = path.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age > MAX_SCRATCH_AGE) {
            // Another process may be removing it too.
            let _ = disk::remove(&path);
        }
    }
    Ok(())
}

/// Removes git's locks and unfinished packs, and says whether it is time to repack.
fn remove_leftovers(git_dir: &Path) -> io::Result<bool> {
    let mut pending = disk::children(git_dir)?;
    pending.retain(|path| !path.ends_with("objects"));
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(disk::children(&path)?);
        } else if path.extension().is_some_and(|end| end == "lock")
            || path == git_dir.join("packed-refs.new")
        {
            disk::remove(&path)?;
        }
    }
    let mut packs = 0;
    for path in disk::children(&git_dir.join("objects/pack"))? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("tmp_") || name.starts_with(".tmp-") || name.ends_with(".keep") {
            disk::remove(&path)?;
        } else if name.ends_with(".pack") {
            packs += 1;
        }
    }
    let loose = disk::children(&git_dir.join("objects/17"))?.len();
    Ok(packs > MAX_PACKS || loose > MAX_LOOSE_IN_ONE_FOLDER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_git_is_refused() {
        assert!(check_version(b"git version 2.39.5 (Apple Git-154)\n").is_ok());
        assert!(check_version(b"git version 3.0.0\n").is_ok());
        let error = check_version(b"git version 2.34.1\n").unwrap_err().to_string();
        assert_eq!(error, "git version 2.34.1 is too old: install git 2.39 or later");
    }
}
