//! An agent's state as a change from an earlier one, so that saving it at every turn does not store
//! the conversation again.

use hedgerow_model::{Conversation, Message};
use serde::{Deserialize, Serialize};

use crate::{AgentSnapshot, Exchange};

/// What has changed in an [`AgentSnapshot`] since its last exchange.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentProgress {
    /// How many of the earlier messages stay.
    kept: usize,
    /// Its conversation has only the messages after those. With an exchange, that has them instead.
    state: AgentSnapshot,
}

impl AgentProgress {
    pub(crate) fn since(kept: usize, state: &AgentSnapshot) -> Self {
        let later = state.conversation.messages().get(kept..).unwrap_or_default().to_vec();
        Self { kept, state: AgentSnapshot { conversation: later.into(), ..state.clone() } }
    }

    pub(crate) fn with_exchange(kept: usize, state: &AgentSnapshot) -> Self {
        Self { kept, ..Self::since(usize::MAX, state) }
    }

    /// Whether it needs no earlier progress.
    pub fn is_complete(&self) -> bool {
        self.kept == 0
    }
}

impl AgentSnapshot {
    /// Puts progress together, oldest first, each with the exchange that it came with. `None` if
    /// some is missing.
    pub fn joined(
        progress: impl IntoIterator<Item = (AgentProgress, Option<Exchange>)>,
    ) -> Option<Self> {
        let (mut messages, mut latest) = (Vec::new(), None);
        for (AgentProgress { kept, state }, exchange) in progress {
            if kept > messages.len() {
                return None;
            }
            messages.truncate(kept);
            messages.extend_from_slice(state.conversation.messages());
            if let Some(Exchange { added, reply, .. }) = exchange {
                messages.extend(added);
                messages.extend(reply.ok().map(|reply| Message::Assistant(reply.turn)));
            }
            latest = Some(state);
        }
        Some(Self { conversation: messages.into(), ..latest? })
    }

    /// Call this if a message is not as the model saw it. A provider refuses thinking that is tied
    /// to other messages.
    pub fn mark_rewritten(&mut self) {
        self.conversation = Conversation::rewritten(self.conversation.messages().to_vec());
    }
}
