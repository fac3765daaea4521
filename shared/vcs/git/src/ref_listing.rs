//! Lists a remote's branches and tags, and records which of them the mirror has fetched.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::command::GitCommand;
use crate::{Mirror, Remote, Result, disk, ref_files};

const LIST_TIMEOUT: Duration = Duration::from_secs(3 * 60);
/// The flush packet, which ends a list in git's protocol. As input, it requests no objects.
const FLUSH: &str = "0000";

/// Object names by full ref name.
pub(crate) type RefMap = BTreeMap<String, String>;

/// The refs that a remote advertises.
#[derive(Default)]
pub(crate) struct RefListing {
    /// The branch that HEAD is on.
    pub(crate) head: Option<String>,
    pub(crate) refs: RefMap,
}

impl RefListing {
    fn add(&mut self, object: &str, name: &str) {
        let wanted = name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
        if name == "HEAD" || (wanted && !name.ends_with("^{}")) {
            self.refs.insert(name.to_owned(), object.to_owned());
        }
    }

    /// Parses the ref advertisement that `upload-pack` prints first.
    fn advertised(mut printed: &[u8]) -> Option<Self> {
        let mut listing = Self::default();
        while !printed.starts_with(FLUSH.as_bytes()) {
            let length = usize::from_str_radix(printed.get(..4)?.to_str().ok()?, 16).ok()?;
            let (packet, rest) = printed.split_at_checked(length)?;
            let line = String::from_utf8_lossy(packet.get(4..)?);
            let line = line.strip_suffix('\n').unwrap_or(&line);
            let (row, capabilities) = line.split_once('\0').unwrap_or((line, ""));
            let (object, name) = row.split_once(' ')?;
            listing.add(object, name);
            let head = |word: &str| Some(word.strip_prefix("symref=HEAD:refs/heads/")?.to_owned());
            listing.head = capabilities.split(' ').find_map(head).or(listing.head);
            printed = rest;
        }
        Some(listing)
    }
}

impl Mirror {
    pub(crate) async fn list_remote(&self, remote: &Remote) -> Result<RefListing> {
        if let Some(path) = remote.local_path()
            && let Some(listing) = self.list_local(&path).await
        {
            return Ok(listing);
        }
        let list = remote.connect(self.network()).git("ls-remote --symref").timeout(LIST_TIMEOUT);
        let output = remote.address(list).output().await?;
        if !output.success() {
            return Err(remote.failure("ls-remote", &output));
        }
        let mut listing = RefListing::default();
        let printed = String::from_utf8_lossy(&output.stdout);
        for (value, name) in printed.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: ") {
                Some(target) if name == "HEAD" => {
                    listing.head = target.strip_prefix("refs/heads/").map(str::to_owned);
                }
                Some(_) => {}
                None => listing.add(value, name),
            }
        }
        Ok(listing)
    }

    /// The refs of a repository on this machine, if they are just those that the mirror has. This
    /// starts no program. Any difference or failure is left for git to explain.
    pub(crate) async fn list_if_unchanged(&self, remote: &Remote) -> Option<RefListing> {
        let path = remote.local_path()?;
        let fetched = self.fetched_refs().await?;
        let listing = disk::blocking(&path, ref_files::apparent_listing).await.ok()?;
        (listing.refs == fetched).then_some(listing)
    }

    /// Lists a local repository with one process, where `ls-remote` starts three. On failure the
    /// caller falls back to `ls-remote`, which gives the better error.
    async fn list_local(&self, path: &Path) -> Option<RefListing> {
        let query = GitCommand::as_user(&self.runner, &self.dir)
            .short_lived()
            .git("upload-pack --")
            .arg(path);
        let query = query.env("GIT_PROTOCOL", "version=0").stdin(FLUSH).timeout(LIST_TIMEOUT);
        RefListing::advertised(&query.run().await.ok()?)
    }

    fn fetched_refs_file(&self) -> PathBuf {
        self.git_dir().join("held-refs")
    }

    /// The remote's refs, as they were when the mirror last had all their objects.
    pub(crate) async fn fetched_refs(&self) -> Option<RefMap> {
        let text = tokio::fs::read_to_string(self.fetched_refs_file()).await.ok()?;
        let pair = |(object, name): (&str, &str)| (name.to_owned(), object.to_owned());
        text.lines().map(|line| line.split_once(' ').map(pair)).collect()
    }

    /// Call this with the lock held. The file is replaced atomically.
    pub(crate) async fn record_fetched_refs(&self, refs: &RefMap) -> Result<()> {
        let text = packed(refs.iter());
        disk::blocking(&self.fetched_refs_file(), move |file| {
            let new = file.with_extension("new");
            std::fs::write(&new, text).and_then(|()| std::fs::rename(new, file))
        })
        .await
    }

    /// Saves the next fetch from downloading what was just pushed, so a failure is harmless.
    pub(crate) async fn record_pushed_ref(&self, name: &str, commit: &CommitId) {
        if let Some(_lock) = self.lock_if_free()
            && let Some(mut refs) = self.fetched_refs().await
        {
            refs.insert(name.to_owned(), commit.to_string());
            let _ = self.record_fetched_refs(&refs).await;
        }
    }
}

/// In the format of git's `packed-refs`.
pub(crate) fn packed<'a>(refs: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    refs.map(|(name, object)| format!("{object} {name}\n")).collect()
}
