//! The stored form of an unfinished conversation, and how it is read back.
//!
//! A checkpoint has only what changed, and names the one before it. Most are part of the record of
//! a model call, which has the new messages anyway. Such a checkpoint has the reply, and the edits
//! as they were before it. So whoever goes on from it first runs that reply's tool calls.

use hedgerow_agent::{AgentProgress, AgentSnapshot, Exchange};
use hedgerow_context::Result;
use hedgerow_domain::{AgentRole, BlobId};
use hedgerow_engines::{SessionFile, Transcript};
use hedgerow_model::Message;
use hedgerow_store::{Store, StoreError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a role has done besides talking: its edits, and whatever else it needs to go on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedWork {
    /// The store finds this field by its name, to export the patch and to keep it from pruning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<BlobId>,
    #[serde(default, rename = "work", skip_serializing_if = "Value::is_null")]
    pub details: Value,
    /// Set if the latest edits could not be saved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_behind: bool,
}

/// The fields that make a blob a checkpoint.
#[derive(Serialize, Deserialize)]
pub(crate) struct CheckpointRecord {
    pub checkpoint: CheckpointChange,
    #[serde(flatten)]
    pub work: SavedWork,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CheckpointChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<BlobId>,
    /// `None` for the review of an action, which changes nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<AgentRole>,
    /// These two are left out if the exchange or an earlier checkpoint has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Transcript>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentProgress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_file: Option<SessionFileChange>,
    /// Whether the store replaced a secret in this blob.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_redacted: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SessionFileChange {
    pub is_appended: bool,
    #[serde(flatten)]
    pub saved: SavedSessionFile,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedSessionFile {
    pub file: SessionFile,
    /// How many of the transcript's messages the file has.
    pub delivered: usize,
}

/// The state that another worker needs to resume a session, even with a different engine. Release
/// 0.1 stored this whole.
#[derive(Default, Deserialize)]
pub struct SavedSession {
    pub(crate) system: String,
    pub(crate) transcript: Transcript,
    pub(crate) agent: Option<AgentSnapshot>,
    #[serde(skip)]
    pub(crate) session_file: Option<SavedSessionFile>,
    /// The reviews of actions that were paid for since the last turn.
    #[serde(skip)]
    pub(crate) action_reviews: Vec<Exchange>,
    /// The checkpoint that the next one can build on.
    #[serde(skip)]
    pub(crate) latest: Option<BlobId>,
    #[serde(skip)]
    pub work: SavedWork,
}

impl SavedSession {
    /// `None` if the checkpoint is another role's, or cannot be read. The work is then done again.
    pub async fn load(store: &Store, id: &BlobId, role: AgentRole) -> Result<Option<Self>> {
        let (mut records, mut next) = (Vec::new(), Some(id.clone()));
        while let Some(id) = next {
            let json = match store.blob(&id).await {
                Err(StoreError::NoSuchBlob(_) | StoreError::PrunedBlob(_)) => Vec::new(),
                json => json?,
            };
            let Some(record) = parsed::<CheckpointRecord>(&json) else {
                let whole = Self::stored_whole(&json, role).filter(|_| records.is_empty());
                if whole.is_none() {
                    tracing::warn!("checkpoint {id} cannot be read, so its work is done again");
                }
                return Ok(whole);
            };
            next = record.checkpoint.previous.clone();
            records.push((record, parsed::<Exchange>(&json)));
        }
        Ok(Self::joined(records, role).map(|saved| Self { latest: Some(id.clone()), ..saved }))
    }

    /// Replaces the system prompt if the built-in agent saved this session, because its prompt
    /// mentions a tool that an external agent lacks.
    pub fn for_external_agent(self, system: String) -> Self {
        if self.agent.is_some() { Self { system, ..self } } else { self }
    }

    /// `records` has the newest first.
    fn joined(records: Vec<(CheckpointRecord, Option<Exchange>)>, role: AgentRole) -> Option<Self> {
        let (mut saved, mut progress, mut is_redacted) = (Self::default(), Vec::new(), false);
        for (CheckpointRecord { checkpoint, work }, exchange) in records.into_iter().rev() {
            match checkpoint.role {
                Some(speaker) if speaker == role => {}
                Some(_) => return None,
                None => {
                    saved.action_reviews.extend(exchange);
                    continue;
                }
            }
            if let Some(exchange) = &exchange {
                saved.action_reviews.clear();
                if let Some(system) = &exchange.system {
                    (saved.system, saved.transcript) = (system.clone(), opening_of(exchange));
                }
            }
            saved.system = checkpoint.system.unwrap_or(saved.system);
            saved.transcript = checkpoint.transcript.unwrap_or(saved.transcript);
            if let Some(SessionFileChange { is_appended, saved: mut now }) = checkpoint.session_file
            {
                if is_appended {
                    now.file.text = saved.session_file?.file.text + &now.file.text;
                }
                saved.session_file = Some(now);
            }
            progress.extend(checkpoint.agent.map(|agent| (agent, exchange)));
            (saved.work, is_redacted) = (work, is_redacted || checkpoint.is_redacted);
        }
        if !progress.is_empty() {
            let agent = saved.agent.insert(AgentSnapshot::joined(progress)?);
            if is_redacted {
                agent.mark_rewritten();
            }
        }
        Some(saved)
    }

    fn stored_whole(json: &[u8], role: AgentRole) -> Option<Self> {
        let mut details: Value = parsed(json)?;
        if role == AgentRole::Reviewer {
            return Self::deserialize(details).ok();
        }
        let saved = Self::deserialize(details.as_object_mut()?.remove("dialogue")?).ok()?;
        let patch = Some(BlobId::deserialize(&details["patch"]).ok()?);
        Some(Self { work: SavedWork { patch, details, is_behind: false }, ..saved })
    }
}

/// The transcript of a conversation that has only its first message.
pub(crate) fn opening_of(exchange: &Exchange) -> Transcript {
    let mut transcript = Transcript::default();
    if let Some(Message::User(text)) = exchange.added.first() {
        transcript.push_user(text.clone());
    }
    transcript
}

fn parsed<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
    serde_json::from_slice(json).ok()
}
