//! Reads what shows how people work on a repository: its latest commits, and the user's own
//! identity.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use gix::objs::Kind;
use hedgerow_domain::CommitId;

use crate::command::{GitCommand, fields};
use crate::commit_facts::CommitFacts;
use crate::object_cache::ObjectCache;
use crate::objects::Objects;
use crate::trees::TreeNode;
use crate::{Mirror, Remote, Result};

/// A commit that changes more files than this is an import or a bulk edit, and shows no habit.
const MAX_DEEP_PATHS: usize = 1000;

/// A commit's author, message and changed paths, as text.
pub struct LoggedCommit {
    pub author: String,
    pub message: String,
    /// After the first thousand, only those at the root or one folder below it.
    pub paths: Vec<String>,
}

impl Mirror {
    /// The latest `count` commits that are not merges, in the order of `git log`.
    pub async fn recent_commits(&self, tip: &CommitId, count: u32) -> Result<Vec<LoggedCommit>> {
        let (tip, cache, cuts) = (tip.clone(), self.cache.clone(), self.shallow_commits().await?);
        self.with_objects(move |objects| {
            let (mut seen, mut queue, mut logged) = (HashSet::new(), BTreeMap::new(), Vec::new());
            let mut next = vec![objects.require(tip.as_str(), Kind::Commit)?];
            while logged.len() < count as usize {
                for id in next {
                    if seen.insert(id) {
                        let mut commit = objects.commit(id)?;
                        commit.parents.retain(|_| !cuts.contains(&id));
                        queue.insert((Reverse(commit.time), seen.len()), commit);
                    }
                }
                let Some((_, commit)) = queue.pop_first() else { break };
                if commit.parents.len() < 2 {
                    let paths = changed_by(&commit, objects, &cache)?;
                    let paths = fields(&paths).map(|it| it.to_str_lossy().into_owned()).collect();
                    logged.push(LoggedCommit {
                        author: commit.author,
                        message: commit.message,
                        paths,
                    });
                }
                next = commit.parents;
            }
            Ok(logged)
        })
        .await
    }

    /// The name and email address with which the user would commit: in the repository, if it is on
    /// this machine, or else anywhere. `None` if they have not set both. Git is asked once for each
    /// opening of the mirror.
    pub async fn user_identity(&self, remote: &Remote) -> Result<Option<(String, String)>> {
        self.user.get_or_try_init(|| self.ask_for_user(remote)).await.cloned()
    }

    async fn ask_for_user(&self, remote: &Remote) -> Result<Option<(String, String)>> {
        let git = match remote.local_path() {
            Some(dir) => GitCommand::as_user(&self.runner, &dir),
            None => self.network(),
        };
        let ask =
            git.short_lived().settings(&["user.useConfigOnly=true"]).git("var GIT_AUTHOR_IDENT");
        let printed = ask.try_run().await?.unwrap_or_default();
        let printed = printed.to_str_lossy();
        let identity = printed.split_once('>').and_then(|(start, _)| start.split_once(" <"));
        let identity = identity.filter(|(_, email)| !email.is_empty());
        Ok(identity.map(|(name, email)| (name.to_owned(), email.to_owned())))
    }
}

/// The paths of a [`LoggedCommit`], each followed by a zero byte.
fn changed_by(commit: &CommitFacts, objects: &Objects, cache: &ObjectCache) -> Result<Vec<u8>> {
    let parent = commit.parents.first();
    let from = parent.map(ToString::to_string).unwrap_or_default();
    let key = format!("paths from {from} to {}", commit.tree);
    if let Some(paths) = cache.get(key.as_bytes()) {
        return Ok(paths);
    }
    let before = parent.map(|id| objects.commit(*id)).transpose()?;
    let sides = [before.map(|it| it.tree), Some(commit.tree)].map(|it| it.map(TreeNode::folder));
    let (mut paths, mut count) = (Vec::new(), 0);
    objects.walk(Path::new(""), sides, |path, _| {
        count += 1;
        if count <= MAX_DEEP_PATHS || path.iter().nth(2).is_none() {
            paths.extend(path.as_os_str().as_bytes().iter().chain(b"\0"));
        }
        Ok(())
    })?;
    cache.insert(key.as_bytes(), &paths);
    Ok(paths)
}
