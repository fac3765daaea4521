//! The saved replies of one repository or organisation, during one poll or listing.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use hedgerow_context::Result;
use hedgerow_domain::RepoId;
use hedgerow_forge::{ReplyStore, SavedReply};
use hedgerow_store::{ForgeReply, Store};
use tokio::sync::{Mutex, MutexGuard};

/// For one repository. Further replies are kept only in the worker's memory.
const MAX_BYTES: usize = 16 << 20;

/// Store errors are ignored, because a reply that is missing only costs a request.
pub(crate) struct PollReplies {
    store: Store,
    repo: RepoId,
    state: Mutex<LoadedReplies>,
}

#[derive(Default)]
struct LoadedReplies {
    is_loaded: bool,
    saved: HashMap<String, ForgeReply>,
    read: HashSet<String>,
    reads: u32,
}

impl PollReplies {
    pub(crate) fn new(store: &Store, repo: &RepoId) -> Self {
        Self { store: store.clone(), repo: repo.clone(), state: Mutex::default() }
    }

    pub(super) async fn reads(&self) -> u32 {
        self.state.lock().await.reads
    }

    pub(super) async fn are_mostly_unread(&self) -> bool {
        let state = self.state.lock().await;
        let bytes = |is_read| {
            let replies =
                state.saved.values().filter(|it| state.read.contains(&it.path) == is_read);
            replies.map(|reply| reply.body.len()).sum::<usize>()
        };
        bytes(false) > bytes(true)
    }

    /// Deletes the replies that this poll had no use for.
    pub(crate) async fn delete_unread(&self) -> Result<()> {
        let state = self.state.lock().await;
        for path in state.saved.keys().filter(|path| !state.read.contains(*path)) {
            self.store.delete_forge_reply(&self.repo, path).await?;
        }
        Ok(())
    }

    async fn loaded(&self) -> MutexGuard<'_, LoadedReplies> {
        let mut state = self.state.lock().await;
        if !std::mem::replace(&mut state.is_loaded, true) {
            let saved = self.store.forge_replies(&self.repo).await.unwrap_or_default();
            state.saved.extend(saved.into_iter().map(|reply| (reply.path.clone(), reply)));
        }
        state
    }
}

#[async_trait]
impl ReplyStore for PollReplies {
    async fn get(&self, path: &str) -> Option<SavedReply> {
        let mut state = self.loaded().await;
        state.reads += 1;
        state.read.insert(path.to_owned());
        let ForgeReply { etag, link, body, .. } = state.saved.get(path)?.clone();
        Some(SavedReply { etag, link, body })
    }

    async fn put(&self, path: &str, SavedReply { etag, link, body }: SavedReply) -> bool {
        let mut state = self.loaded().await;
        let others = state.saved.values().filter(|reply| reply.path != path);
        let fits = others.map(|reply| reply.body.len()).sum::<usize>() + body.len() <= MAX_BYTES;
        let reply = ForgeReply { path: path.to_owned(), etag, link, body };
        let is_saved =
            fits && self.store.save_forge_reply(&self.repo, &reply).await.unwrap_or(false);
        if is_saved {
            state.saved.insert(path.to_owned(), reply);
        }
        is_saved
    }
}
