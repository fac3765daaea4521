//! Brings a remote's branches into the mirror, and discovers which is the default.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hedgerow_domain::CommitId;

use crate::call::GitCommand;
use crate::ids::HEX_DIGITS;
use crate::listing::RefMap;
use crate::{GitError, Mirror, Remote};

/// Not `refs/heads`: were the mirror's HEAD to resolve, some gits would read attributes from it.
const BRANCHES: &str = "refs/remotes/origin/";
const DEFAULT_BRANCH_FILE: &str = "default-branch";
const TRUNK_NAMES: &[&str] = &["main", "master", "trunk", "develop", "default"];
/// hedgerow's own branches are never the default, though a person may have one checked out.
const OWN_PREFIXES: &[&str] = &["gardener/", "auditor/", "cleanup/"];

/// A remote's branches at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteRefs {
    pub default_branch: String,
    /// The head of the default branch.
    pub tip: CommitId,
    /// Every branch, the default included.
    pub branches: BTreeMap<String, CommitId>,
}

impl Mirror {
    /// Gives the mirror all that the remote's branches and tags hold.
    pub async fn fetch(&self, remote: &Remote) -> Result<RemoteRefs, GitError> {
        let mut listing = self.list_remote(remote).await?;
        if listing.refs.is_empty() {
            return Err(GitError::NoCommits { remote: remote.to_string() });
        }
        if listing.refs.values().any(|object| object.len() > HEX_DIGITS) {
            return Err(GitError::Sha256 { remote: remote.to_string() });
        }
        listing.refs.remove("HEAD");
        let before = self.last_default_branch(&self.held().await.unwrap_or_default()).await;
        let refs = self.catch_up(remote, listing.refs).await?;
        let mut branches = BTreeMap::new();
        for (name, commit) in &refs {
            if let Some(branch) = name.strip_prefix("refs/heads/") {
                branches.insert(branch.to_owned(), commit.parse()?);
            }
        }
        let (default_branch, tip) = self.default_branch(remote, listing.head, &branches).await?;
        if let Some((_, old)) = before.filter(|(name, _)| *name == default_branch) {
            self.note_move(old, &tip).await?;
        }
        Ok(RemoteRefs { default_branch, tip, branches })
    }

    /// Returns the refs that were listed, or newer ones.
    async fn catch_up(&self, remote: &Remote, listed: RefMap) -> Result<RefMap, GitError> {
        if self.held().await.as_ref() == Some(&listed) {
            return Ok(listed);
        }
        let _lock = self.lock().await?;
        // Whoever had the lock may have fetched the same.
        if self.held().await.as_ref() == Some(&listed) {
            return Ok(listed);
        }
        let branches = format!("+refs/heads/*:{BRANCHES}*");
        self.download(remote, &[&branches, "+refs/tags/*:refs/tags/*"]).await?;
        let refs = self.own_refs().await?;
        self.hold(&refs).await?;
        Ok(refs)
    }

    /// Call this with the lock held.
    pub(crate) async fn download(&self, remote: &Remote, specs: &[&str]) -> Result<(), GitError> {
        self.tidy().await?;
        // A pack appears whole or not at all, so a killed fetch leaves no commit without its files.
        let settings = ["fetch.unpackLimit=1", "fetch.writeCommitGraph=false"];
        let fetch = remote.connect(self.network()).settings(&settings).git(
            "fetch --quiet --prune --no-tags --update-shallow --no-write-fetch-head \
             --no-recurse-submodules",
        );
        let output = remote.address(fetch).args(specs).output().await?;
        if output.success() {
            return Ok(());
        }
        // Git calls the objects that a partial clone lacks "possible repository corruption".
        let said = output.text();
        let is_partial = said.contains("promisor remote")
            || (said.contains("repository corruption") && self.is_partial_clone(remote).await);
        Err(match is_partial {
            true => GitError::PartialClone { remote: remote.to_string() },
            false => remote.failure("fetch", &output),
        })
    }

    async fn is_partial_clone(&self, remote: &Remote) -> bool {
        let Some(path) = remote.local_path() else { return false };
        let ask = GitCommand::as_user(&self.runner, &path).short_lived().git("config --get-regexp");
        let keys = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        ask.arg(keys).run_optional().await.is_ok_and(|found| found.is_some())
    }

    /// The default branch and its head, as the last fetch found them.
    pub(crate) async fn last_default_branch(&self, held: &RefMap) -> Option<(String, CommitId)> {
        let name = tokio::fs::read_to_string(self.dir.join(DEFAULT_BRANCH_FILE)).await.ok()?;
        let tip = held.get(&format!("refs/heads/{name}"))?.parse().ok()?;
        Some((name, tip))
    }

    /// The mirror's branches and tags, under the names that the remote has for them.
    async fn own_refs(&self) -> Result<RefMap, GitError> {
        let list = self.local().git("for-each-ref --format=%(objectname)%09%(refname)");
        let printed = list.args([BRANCHES, "refs/tags/"]).run().await?;
        let printed = String::from_utf8_lossy(&printed);
        let refs = printed.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs
            .map(|(value, name)| (name.replacen(BRANCHES, "refs/heads/", 1), value.into()))
            .collect())
    }

    async fn default_branch(
        &self,
        remote: &Remote,
        head: Option<String>,
        branches: &BTreeMap<String, CommitId>,
    ) -> Result<(String, CommitId), GitError> {
        let memory = self.dir.join(DEFAULT_BRANCH_FILE);
        let remembered = tokio::fs::read_to_string(&memory).await.ok();
        // A server's HEAD names its default branch. A checkout's is only where a person is working.
        let stated = match remote.local_path() {
            Some(path) if self.is_checkout(&path).await => self.origin_head(&path).await?,
            _ => head.clone(),
        };
        let is_foreign = |name: &&str| !OWN_PREFIXES.iter().any(|own| name.starts_with(own));
        let foreign: Vec<_> = branches.keys().map(String::as_str).filter(is_foreign).collect();
        let head = head.as_deref();
        let found = [stated.as_deref(), remembered.as_deref()]
            .into_iter()
            .flatten()
            .chain(head.filter(|name| TRUNK_NAMES.contains(name)))
            .chain(TRUNK_NAMES.iter().copied())
            .chain(head)
            .chain(foreign.first().copied().filter(|_| foreign.len() == 1))
            .filter(is_foreign)
            .find_map(|name| branches.get_key_value(name));
        let (name, tip) =
            found.ok_or_else(|| GitError::NoDefaultBranch { remote: remote.to_string() })?;
        if remembered.as_ref() != Some(name) {
            tokio::fs::write(&memory, name).await.map_err(GitError::at(&memory))?;
        }
        Ok((name.clone(), tip.clone()))
    }

    /// Whether a local repository is a person's, rather than a bare one that acts as a server.
    pub(crate) async fn is_checkout(&self, path: &Path) -> bool {
        let ask = GitCommand::as_user(&self.runner, path).short_lived().cached(&self.memo);
        let ask = ask.git("rev-parse --is-bare-repository").also_keyed_by(&layout_of(path));
        ask.run().await.is_ok_and(|answer| answer.starts_with(b"false"))
    }

    async fn origin_head(&self, checkout: &Path) -> Result<Option<String>, GitError> {
        // Where refs are files, a symbolic one is never packed.
        let refs = checkout.join(".git/refs");
        if refs.join("heads").is_dir()
            && refs.join("remotes/origin/HEAD").symlink_metadata().is_err()
        {
            return Ok(None);
        }
        let git = GitCommand::as_user(&self.runner, checkout).short_lived();
        let target =
            git.git("symbolic-ref --quiet refs/remotes/origin/HEAD").run_optional().await?;
        let target = String::from_utf8_lossy(target.as_deref().unwrap_or_default());
        Ok(target.trim().strip_prefix("refs/remotes/origin/").map(str::to_owned))
    }
}

/// Changes whenever a repository turns from bare to not, or back.
fn layout_of(repository: &Path) -> Vec<u8> {
    let stamp = |name| {
        let file = repository.join(name).metadata().ok().filter(Metadata::is_file);
        file.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    };
    format!("{repository:?} {:?}", ["config", ".git", ".git/config"].map(stamp)).into()
}
