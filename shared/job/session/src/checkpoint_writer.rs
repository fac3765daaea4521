//! Writes a session's checkpoints, each with only what has changed since the one before.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use hedgerow_agent::{AgentProgress, Exchange, Tools};
use hedgerow_context::{JobError, Result};
use hedgerow_domain::{AgentRole, BlobId, ConversationStart, JobReport};
use hedgerow_engines::{SessionFile, SessionFolder, Transcript};
use hedgerow_formats::Redactor;
use hedgerow_model::Reply;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_store::Store;
use serde::Serialize;

use crate::checkpoint::{
    CheckpointChange, CheckpointRecord, SavedSessionFile, SavedWork, SessionFileChange, opening_of,
};
use crate::hooks::LoggingHooks;

/// `claude` writes its session file about a tenth of a second after it sends a request.
const SESSION_FILE_DELAY: Duration = Duration::from_millis(200);
const SESSION_FILE_READS: usize = 10;
/// The store retries each try for 15 seconds. An expired lease ends the wait sooner.
const STORE_TRIES: usize = 8;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);

/// Saves what a role has done besides talking.
#[async_trait]
pub trait WorkSaver: Send + Sync {
    /// `written` has the files that the built-in agent wrote with its own tools. The workspace
    /// needs no new look unless it `may_have_changed`.
    async fn save(
        &mut self,
        written: BTreeSet<PathBuf>,
        may_have_changed: bool,
    ) -> Result<SavedWork>;
}

/// For a role that only reads.
#[async_trait]
impl WorkSaver for () {
    async fn save(&mut self, _: BTreeSet<PathBuf>, _: bool) -> Result<SavedWork> {
        Ok(SavedWork::default())
    }
}

/// What a session's checkpoints have so far, and what has happened since.
#[derive(Default)]
pub(crate) struct CheckpointChain {
    pub latest: Option<BlobId>,
    pub transcript: Transcript,
    pub work: SavedWork,
    pub session_file: Option<SavedSessionFile>,
    /// The reviews that an interrupted attempt paid for, until its turn is over.
    pub action_reviews: Vec<Exchange>,
    pub may_have_edits: bool,
    /// Set for an external agent that edits without a review of each action.
    pub edits_unseen: bool,
    /// Whether the built-in agent has run a tool, or been told something.
    pub has_acted: bool,
    /// How many replies an external agent has had in its current run.
    pub replies: u32,
}

pub(crate) struct CheckpointWriter<'a> {
    pub job: &'a ClaimedJob,
    pub role: AgentRole,
    pub chain: &'a mut CheckpointChain,
    pub saver: &'a mut dyn WorkSaver,
    pub system: &'a str,
    pub transcript: &'a Transcript,
    pub tools: &'a Tools,
    pub redactor: &'a Redactor,
    pub session_folder: Option<SessionFolder>,
    /// The work as it was when the call in flight began.
    pub work_at_call: SavedWork,
}

/// The record of one call by the built-in agent.
#[derive(Serialize)]
pub(crate) struct ExchangeRecord<'a> {
    #[serde(flatten)]
    pub exchange: &'a Exchange,
    #[serde(rename = "scene", skip_serializing_if = "Option::is_none")]
    pub start: Option<ConversationStart>,
    #[serde(flatten)]
    pub checkpoint: Option<CheckpointRecord>,
}

impl ExchangeRecord<'_> {
    /// Waits out an outage of the database, because the reply has been paid for.
    pub async fn put(&mut self, store: &Store) -> Result<BlobId> {
        let mut json = serde_json::to_vec(self).map_err(JobExit::crash)?;
        if let Some(record) = self.checkpoint.as_mut().filter(|_| has_secret(store, &json)) {
            record.checkpoint.is_redacted = true;
            json = serde_json::to_vec(self).map_err(JobExit::crash)?;
        }
        for _ in 1..STORE_TRIES {
            match store.put_blob(&json).await {
                Err(error) if error.is_transient() => tracing::debug!("{error}"),
                stored => return Ok(stored?),
            }
        }
        Ok(store.put_blob(&json).await?)
    }
}

impl CheckpointWriter<'_> {
    /// The edits are saved first, so that nothing delays storing the reply.
    pub async fn before_call(&mut self) -> Result<()> {
        self.work_at_call = self.work().await?;
        Ok(())
    }

    /// `progress` is `None` for the review of an action. `None` if the call changed nothing.
    pub fn checkpoint_for(
        &self,
        exchange: &Exchange,
        progress: Option<AgentProgress>,
    ) -> Option<CheckpointRecord> {
        let Some(progress) = progress else {
            let previous = Some(self.chain.latest.clone().filter(|_| exchange.reply.is_ok())?);
            let checkpoint = CheckpointChange { previous, ..CheckpointChange::default() };
            return Some(CheckpointRecord { checkpoint, work: SavedWork::default() });
        };
        if exchange.reply.is_err() && exchange.added.is_empty() {
            return None;
        }
        let mut checkpoint = self.change(Some(progress));
        if exchange.system.is_some() {
            checkpoint.system = None;
            checkpoint.transcript.take_if(|transcript| *transcript == opening_of(exchange));
        }
        Some(CheckpointRecord { checkpoint, work: self.work_at_call.clone() })
    }

    /// Call this once an event names the checkpoint.
    pub fn recorded(
        &mut self,
        id: BlobId,
        CheckpointRecord { checkpoint, work }: CheckpointRecord,
    ) {
        self.chain.latest = Some(id);
        if checkpoint.role.is_some() {
            (self.chain.work, self.chain.has_acted) = (work, false);
            self.chain.transcript.clone_from(self.transcript);
        }
    }

    /// The replies that an interrupted attempt got to this question about an action.
    pub fn take_action_reviews(&mut self, question: &str) -> Vec<Reply> {
        let is_same = |exchange: &mut Exchange| {
            let asked = opening_of(exchange).as_prompt();
            asked.as_bytes() == &*self.job.store().redactor().for_storage(question.as_bytes())
        };
        let reviews = self.chain.action_reviews.extract_if(.., is_same);
        reviews.filter_map(|exchange| exchange.reply.ok()).collect()
    }

    /// Records a checkpoint between calls, and returns whether there was anything new for it.
    /// `progress` is `None` for an external agent.
    pub async fn save(&mut self, progress: Option<AgentProgress>) -> Result<bool> {
        let (record, file) = self.between_calls(progress).await?;
        let CheckpointChange { transcript, session_file, .. } = &record.checkpoint;
        let is_new = (self.chain.has_acted && record.checkpoint.agent.is_some())
            || transcript.is_some()
            || session_file.is_some()
            || record.work != self.chain.work;
        // The earlier checkpoint is worth more than a conversation without its edits.
        if !is_new || (record.work.is_behind && self.chain.latest.is_some()) {
            return Ok(false);
        }
        let (id, record) = self.put(record).await?;
        self.job.report(JobReport::Checkpointed(id.clone())).await?;
        self.recorded(id, record);
        self.chain.session_file = file.or(self.chain.session_file.take());
        Ok(true)
    }

    /// Stores a checkpoint for the report that ends the job.
    pub async fn last(&mut self, progress: Option<AgentProgress>) -> Result<BlobId> {
        let (record, _) = self.between_calls(progress).await?;
        Ok(self.put(record).await?.0)
    }

    /// Saves an external agent's last reply and its results, which its next request contains.
    pub async fn before_external_call(&mut self) -> Result<()> {
        if self.chain.replies == 0 {
            return Ok(());
        }
        for _ in 0..SESSION_FILE_READS {
            let Some(folder) = &self.session_folder else { break };
            tokio::time::sleep(SESSION_FILE_DELAY).await;
            if folder.read().is_none() || self.newer_session_file().is_some() {
                break;
            }
        }
        self.save(None).await.map(drop)
    }

    async fn between_calls(
        &mut self,
        progress: Option<AgentProgress>,
    ) -> Result<(CheckpointRecord, Option<SavedSessionFile>)> {
        let (work, mut checkpoint) = (self.work().await?, self.change(progress));
        // A run with no reply has only added its prompt to the file, and the next run repeats that.
        let file = self.newer_session_file().filter(|_| self.chain.replies > 0);
        let file = file.map(|file| SavedSessionFile { file, delivered: self.transcript.count() });
        checkpoint.session_file = file.clone().map(|mut saved| {
            let earlier = self.chain.session_file.as_ref().filter(|_| self.chain.latest.is_some());
            let added = earlier.and_then(|it| saved.file.text.strip_prefix(&it.file.text));
            let (is_appended, added) = (added.is_some(), added.map(str::to_owned));
            saved.file.text = added.unwrap_or(saved.file.text);
            SessionFileChange { is_appended, saved }
        });
        Ok((CheckpointRecord { checkpoint, work }, file))
    }

    /// The file is masked, because an external agent's own tools can read credential files.
    fn newer_session_file(&self) -> Option<SessionFile> {
        let mut file = self.session_folder.as_ref()?.read()?;
        file.text =
            String::from_utf8_lossy(&self.redactor.for_storage(file.text.as_bytes())).into();
        (Some(&file) != self.chain.session_file.as_ref().map(|it| &it.file)).then_some(file)
    }

    fn change(&self, agent: Option<AgentProgress>) -> CheckpointChange {
        let is_complete = agent.as_ref().is_some_and(AgentProgress::is_complete);
        let previous = self.chain.latest.clone().filter(|_| !is_complete);
        let has_transcript = previous.is_some() && self.chain.transcript == *self.transcript;
        CheckpointChange {
            role: Some(self.role),
            system: previous.is_none().then(|| self.system.to_owned()),
            transcript: (!has_transcript).then(|| self.transcript.clone()),
            previous,
            agent,
            ..CheckpointChange::default()
        }
    }

    /// Edits that cannot be saved do not stop the agent, which may yet undo them.
    async fn work(&mut self) -> Result<SavedWork> {
        let may_have_changed = self.chain.may_have_edits || self.chain.edits_unseen;
        match self.saver.save(self.tools.written(), may_have_changed).await {
            Ok(work) => {
                self.chain.may_have_edits = work.is_behind;
                Ok(work)
            }
            Err(JobError(exit)) if exit.wait_cause().is_some() => Err(exit.into()),
            Err(error) => {
                tracing::warn!("cannot save the latest edits. {error}");
                let mut work = self.saver.save(self.tools.written(), false).await;
                work = work.or_else(|_| Ok(self.chain.work.clone()));
                Ok(SavedWork { is_behind: true, ..work? })
            }
        }
    }

    async fn put(&mut self, mut record: CheckpointRecord) -> Result<(BlobId, CheckpointRecord)> {
        let store = self.job.store();
        let json = serde_json::to_vec(&record).map_err(JobExit::crash)?;
        record.checkpoint.is_redacted = has_secret(store, &json);
        Ok((store.put_json(&record).await?, record))
    }
}

/// Saves an external agent's edits from time to time, and when the attempt is about to end. Returns
/// only if that fails.
pub(crate) async fn keep_saving(job: &ClaimedJob, hooks: &LoggingHooks<'_>) -> JobError {
    let (storing, mut interval) = (job.storing(), SHORTEST_INTERVAL);
    loop {
        let is_ending = tokio::time::timeout(interval, job.ending()).await.is_ok();
        let began = Instant::now();
        let Some(mut writer) = hooks.checkpoints().await else { break };
        match writer.save(None).await {
            Ok(true) => interval = (interval * 2).min(LONGEST_INTERVAL),
            Ok(false) => {}
            Err(JobError(exit)) if exit.wait_cause().is_some() => {}
            Err(error) => return error,
        }
        // In a large repository, looking for edits is slow.
        interval = interval.max((began.elapsed() * 10).min(10 * LONGEST_INTERVAL));
        if is_ending {
            break;
        }
    }
    drop(storing);
    std::future::pending().await
}

fn has_secret(store: &Store, json: &[u8]) -> bool {
    matches!(store.redactor().for_storage(json), Cow::Owned(_))
}
