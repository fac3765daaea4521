//! Asks a remote which branches and tags it has, and records which of them the mirror holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::call::GitCommand;
use crate::{GitError, Mirror, Remote, disk};

const LIST_TIMEOUT: Duration = Duration::from_secs(3 * 60);
/// In git's protocol, "I want nothing".
const FLUSH: &str = "0000";

/// Object names by full ref name.
pub(crate) type RefMap = BTreeMap<String, String>;

/// What a remote says it has.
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

    /// From the packets with which `upload-pack` opens a conversation.
    fn advertised(mut printed: &[u8]) -> Option<Self> {
        let mut listing = Self::default();
        while !printed.starts_with(FLUSH.as_bytes()) {
            let length = usize::from_str_radix(printed.get(..4)?.to_str().ok()?, 16).ok()?;
            let (packet, rest) = printed.split_at_checked(length)?;
            let line = String::from_utf8_lossy(packet.get(4..)?);
            let line = line.strip_suffix('\n').unwrap_or(&line);
            let (row, abilities) = line.split_once('\0').unwrap_or((line, ""));
            let (object, name) = row.split_once(' ')?;
            listing.add(object, name);
            let head = |word: &str| Some(word.strip_prefix("symref=HEAD:refs/heads/")?.to_owned());
            listing.head = abilities.split(' ').find_map(head).or(listing.head);
            printed = rest;
        }
        Some(listing)
    }
}

impl Mirror {
    pub(crate) async fn list_remote(&self, remote: &Remote) -> Result<RefListing, GitError> {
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

    /// One process, where `ls-remote` takes three to ask the same one. It is left to explain a
    /// failure.
    async fn list_local(&self, path: &Path) -> Option<RefListing> {
        let ask = GitCommand::as_user(&self.runner, &self.dir)
            .short_lived()
            .git("upload-pack --")
            .arg(path);
        let ask = ask.env("GIT_PROTOCOL", "version=0").stdin(FLUSH).timeout(LIST_TIMEOUT);
        RefListing::advertised(&ask.run().await.ok()?)
    }

    fn held_file(&self) -> PathBuf {
        self.git_dir().join("held-refs")
    }

    /// The remote's refs, as they were when the mirror last had all their objects.
    pub(crate) async fn held(&self) -> Option<RefMap> {
        let text = tokio::fs::read_to_string(self.held_file()).await.ok()?;
        let pair = |(object, name): (&str, &str)| (name.to_owned(), object.to_owned());
        text.lines().map(|line| line.split_once(' ').map(pair)).collect()
    }

    /// Call this with the lock held. A reader sees the old record or the new one.
    pub(crate) async fn hold(&self, refs: &RefMap) -> Result<(), GitError> {
        let text = packed(refs.iter());
        disk::blocking(&self.held_file(), move |file| {
            let new = file.with_extension("new");
            std::fs::write(&new, text).and_then(|()| std::fs::rename(new, file))
        })
        .await
    }

    /// Spares the next fetch the download of what was just pushed. If this fails, it downloads.
    pub(crate) async fn hold_pushed(&self, name: &str, commit: &CommitId) {
        if let Some(_lock) = self.lock_if_free()
            && let Some(mut refs) = self.held().await
        {
            refs.insert(name.to_owned(), commit.to_string());
            let _ = self.hold(&refs).await;
        }
    }
}

/// In the format of git's `packed-refs`.
pub(crate) fn packed<'a>(refs: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    refs.map(|(name, object)| format!("{object} {name}\n")).collect()
}
