//! Groups a task's recorded turns into the conversations that can be rerun.

use hedgerow_agent::Exchange;
use hedgerow_domain::{BlobId, BranchHead, ConversationStart, Event, Stream, TaskEvent};
use hedgerow_store::{EventRecord, Store, StoreError};
use serde::{Deserialize, Serialize};

use crate::error::Result;

const BY_EXTERNAL_AGENT: &str = "an external agent made them, with its own tools";
const PRUNED: &str = "their record was pruned";
const MISSING: &str = "their record is missing or cannot be read";
const NO_START: &str = "the start of their conversation is not on record";

/// One conversation of the built-in agent, as the log recorded it.
pub struct RecordedConversation {
    pub scene: ConversationStart,
    pub exchanges: Vec<Exchange>,
    /// One for each exchange.
    pub turns: Vec<RecordedTurn>,
    /// The version of the `Committed` event, and the commit that the conversation produced.
    pub outcome: Option<(i64, BranchHead)>,
}

/// Where a turn is in the task's history.
pub struct RecordedTurn {
    pub event: i64,
    /// The actions of this turn that were blocked at the time.
    pub blocked: Vec<String>,
}

/// Turns that cannot be run again, all for one reason.
#[derive(Serialize)]
pub struct SkippedTurns {
    pub events: Vec<i64>,
    pub reason: &'static str,
}

/// All of a task's recorded turns: those that can be rerun, and those that cannot.
#[derive(Default)]
pub struct Recordings {
    pub conversations: Vec<RecordedConversation>,
    pub skipped: Vec<SkippedTurns>,
    /// Whether the next turn may belong to the last conversation.
    is_open: bool,
    /// Whether conversations go on after an interruption, which they did not in release 0.1.
    can_resume: bool,
}

/// The fields of a turn's record other than the exchange.
#[derive(Deserialize)]
struct TurnHeader {
    scene: Option<ConversationStart>,
    program: Option<String>,
}

impl Recordings {
    pub async fn read(store: &Store, stream: &Stream, history: &[EventRecord]) -> Result<Self> {
        let mut found = Self::default();
        for record in history {
            let Event::Task(event) = record.event(stream)? else { continue };
            let open = found.conversations.last_mut().filter(|_| found.is_open);
            match (*event, open) {
                (TaskEvent::TurnEnded { is_turn: true, exchange, is_checkpoint, .. }, _) => {
                    found.can_resume |= is_checkpoint;
                    match read_turn(store, &exchange).await? {
                        Ok((scene, exchange)) => found.add(record.version, scene, exchange),
                        Err(reason) => found.skip(record.version, reason),
                    }
                }
                (TaskEvent::ActionReviewed { review }, Some(open)) if !review.approved => {
                    open.turns.last_mut().into_iter().for_each(|turn| {
                        turn.blocked.push(review.action.clone());
                    });
                }
                (TaskEvent::Committed { change }, Some(open)) => {
                    (open.outcome, found.is_open) = (Some((record.version, change.head)), false);
                }
                (
                    TaskEvent::Crashed { .. }
                    | TaskEvent::TimedOut { .. }
                    | TaskEvent::HandedBack { .. }
                    | TaskEvent::Escalated { .. },
                    _,
                ) => found.is_open &= found.can_resume,
                // A commit that follows any of these did not come from this conversation.
                (
                    TaskEvent::ConversationDropped { .. }
                    | TaskEvent::Reread { .. }
                    | TaskEvent::Ended { .. }
                    | TaskEvent::HeadMoved { .. }
                    | TaskEvent::Planned { .. }
                    | TaskEvent::StepUnchanged { .. }
                    | TaskEvent::Reviewed { .. },
                    _,
                ) => found.is_open = false,
                _ => {}
            }
        }
        Ok(found)
    }

    fn add(&mut self, event: i64, scene: Option<ConversationStart>, exchange: Exchange) {
        if let Some(scene) = scene {
            let (exchanges, turns) = Default::default();
            self.conversations.push(RecordedConversation {
                scene,
                exchanges,
                turns,
                outcome: None,
            });
            self.is_open = true;
        }
        match self.conversations.last_mut().filter(|_| self.is_open) {
            Some(open) => {
                open.exchanges.push(exchange);
                open.turns.push(RecordedTurn { event, blocked: Vec::new() });
            }
            None => self.skip(event, NO_START),
        }
    }

    fn skip(&mut self, event: i64, reason: &'static str) {
        self.is_open = false;
        match self.skipped.iter_mut().find(|skipped| skipped.reason == reason) {
            Some(skipped) => skipped.events.push(event),
            None => self.skipped.push(SkippedTurns { events: vec![event], reason }),
        }
    }
}

/// The inner error says why the turn cannot be run again.
async fn read_turn(
    store: &Store,
    id: &BlobId,
) -> Result<Result<(Option<ConversationStart>, Exchange), &'static str>> {
    let json = match store.blob_unless_pruned(id).await {
        Ok(Some(json)) => json,
        Ok(None) => return Ok(Err(PRUNED)),
        Err(StoreError::NoSuchBlob(_)) => return Ok(Err(MISSING)),
        Err(error) => return Err(error.into()),
    };
    Ok(match (serde_json::from_slice::<TurnHeader>(&json), serde_json::from_slice(&json)) {
        (Ok(TurnHeader { program: Some(_), .. }), _) => Err(BY_EXTERNAL_AGENT),
        (Ok(heading), Ok(exchange)) => Ok((heading.scene, exchange)),
        _ => Err(MISSING),
    })
}
