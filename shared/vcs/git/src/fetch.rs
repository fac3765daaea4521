//! Fetches a remote's branches into the mirror, and detects its default branch.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hedgerow_domain::CommitId;

use crate::command::GitCommand;
use crate::ids::HEX_DIGITS;
use crate::ref_listing::RefMap;
use crate::{GitError, Mirror, Remote, Result, disk, ref_files};

/// Not `refs/heads`: if the mirror's HEAD resolved, some versions would read attributes from it.
const BRANCHES: &str = "refs/remotes/origin/";
const DEFAULT_BRANCH_FILE: &str = "default-branch";
pub(crate) const TRUNK_NAMES: &[&str] = &["main", "master", "trunk", "develop", "default"];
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
    /// Fetches all of the remote's branches and tags.
    pub async fn fetch(&self, remote: &Remote) -> Result<RemoteRefs> {
        let mut listing = match self.list_if_unchanged(remote).await {
            Some(listing) => listing,
            None => self.list_remote(remote).await?,
        };
        if listing.refs.is_empty() {
            return Err(GitError::NoCommits { remote: remote.to_string() });
        }
        if listing.refs.values().any(|object| object.len() > HEX_DIGITS) {
            return Err(GitError::Sha256 { remote: remote.to_string() });
        }
        listing.refs.remove("HEAD");
        let fetched = self.fetched_refs().await;
        let before = self.last_default_branch(fetched.as_ref().unwrap_or(&RefMap::new())).await;
        let refs = match fetched {
            Some(fetched) if fetched == listing.refs => fetched,
            _ => self.download_refs(remote, listing.refs).await?,
        };
        let mut branches = BTreeMap::new();
        for (name, commit) in &refs {
            if let Some(branch) = name.strip_prefix("refs/heads/") {
                branches.insert(branch.to_owned(), commit.parse()?);
            }
        }
        let (default_branch, tip) = self.default_branch(remote, listing.head, &branches).await?;
        if let Some((_, old)) = before.filter(|(name, _)| *name == default_branch) {
            self.record_if_dropped(old, &tip).await?;
        }
        Ok(RemoteRefs { default_branch, tip, branches })
    }

    /// Downloads under the lock. Returns the listed refs, or newer ones.
    async fn download_refs(&self, remote: &Remote, listed: RefMap) -> Result<RefMap> {
        let _lock = self.lock().await?;
        // The lock's previous owner may have fetched the same refs.
        if self.fetched_refs().await.as_ref() == Some(&listed) {
            return Ok(listed);
        }
        let branches = format!("+refs/heads/*:{BRANCHES}*");
        self.download(remote, &[&branches, "+refs/tags/*:refs/tags/*"]).await?;
        let refs = self.mirror_refs().await?;
        self.record_fetched_refs(&refs).await?;
        Ok(refs)
    }

    /// Call this with the lock held.
    pub(crate) async fn download(&self, remote: &Remote, specs: &[&str]) -> Result<()> {
        self.download_with(self.network(), None, remote, specs).await
    }

    pub(crate) async fn download_with(
        &self,
        git: GitCommand,
        option: Option<&str>,
        remote: &Remote,
        specs: &[&str],
    ) -> Result<()> {
        self.clean_up().await?;
        // A pack appears atomically, so a killed fetch leaves no incomplete commit.
        let settings = ["fetch.unpackLimit=1", "fetch.writeCommitGraph=false"];
        let fetch = remote.connect(git).settings(&settings).git(
            "fetch --quiet --prune --no-tags --update-shallow --no-write-fetch-head \
             --no-recurse-submodules",
        );
        let output = remote.address(fetch.args(option)).args(specs).output().await?;
        if output.success() {
            return Ok(());
        }
        // Git calls the objects that a partial clone lacks "possible repository corruption".
        let message = output.text();
        let is_partial = message.contains("promisor remote")
            || (message.contains("repository corruption") && self.is_partial_clone(remote).await);
        Err(match is_partial {
            true => GitError::PartialClone { remote: remote.to_string() },
            false => remote.failure("fetch", &output),
        })
    }

    async fn is_partial_clone(&self, remote: &Remote) -> bool {
        let Some(path) = remote.local_path() else { return false };
        let query =
            GitCommand::as_user(&self.runner, &path).short_lived().git("config --get-regexp");
        let keys = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        query.arg(keys).run_optional().await.is_ok_and(|found| found.is_some())
    }

    /// The default branch and its head, as the last fetch found them.
    pub(crate) async fn last_default_branch(&self, fetched: &RefMap) -> Option<(String, CommitId)> {
        let name = tokio::fs::read_to_string(self.dir.join(DEFAULT_BRANCH_FILE)).await.ok()?;
        let tip = fetched.get(&format!("refs/heads/{name}"))?.parse().ok()?;
        Some((name, tip))
    }

    /// The mirror's branches and tags, under the names that the remote has for them.
    pub(crate) async fn mirror_refs(&self) -> Result<RefMap> {
        disk::blocking(&self.git_dir(), |dir| ref_files::branches_and_tags(dir, BRANCHES)).await
    }

    async fn default_branch(
        &self,
        remote: &Remote,
        head: Option<String>,
        branches: &BTreeMap<String, CommitId>,
    ) -> Result<(String, CommitId)> {
        let file = self.dir.join(DEFAULT_BRANCH_FILE);
        let remembered = tokio::fs::read_to_string(&file).await.ok();
        // A server's HEAD names its default branch. A checkout's is only the current branch.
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
            tokio::fs::write(&file, name).await.map_err(GitError::at(&file))?;
        }
        Ok((name.clone(), tip.clone()))
    }

    /// Whether a local repository is a user's checkout, and not a bare one that acts as a server.
    pub(crate) async fn is_checkout(&self, path: &Path) -> bool {
        let query = GitCommand::as_user(&self.runner, path).short_lived().cached(&self.cache);
        let query = query.git("rev-parse --is-bare-repository").also_keyed_by(&layout_key(path));
        query.run().await.is_ok_and(|answer| answer.starts_with(b"false"))
    }

    async fn origin_head(&self, checkout: &Path) -> Result<Option<String>> {
        // Symbolic refs are never packed, so a missing file answers this without starting git.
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

/// A cache key that changes whenever a repository becomes bare, or stops being bare.
fn layout_key(repository: &Path) -> Vec<u8> {
    let stamp = |name| {
        let file = repository.join(name).metadata().ok().filter(Metadata::is_file);
        file.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    };
    format!("{repository:?} {:?}", ["config", ".git", ".git/config"].map(stamp)).into()
}
