//! Empties old blobs that no job will read again. Their rows stay, so that a pruned blob can be
//! distinguished from a lost one.

use std::collections::HashSet;
use std::time::Duration;

use hedgerow_domain::BlobId;
use serde::Serialize;

use super::connection::DedicatedConnection;
use super::cursors::{BlobRow, EventCursor, patches_within};
use super::fold::Fold;
use crate::database::sql;
use crate::{Result, Store, StoreError};

/// A job stores a blob before the event that refers to it, so blobs this recent are kept while any
/// job is running.
const GRACE_WHILE_RUNNING: Duration = Duration::from_secs(60 * 60);

/// How much was pruned, or would be in a dry run.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct PruneReport {
    pub blobs: u64,
    pub bytes: u64,
}

impl Store {
    /// Prunes the unneeded blobs that are older than `older_than`. A dry run only counts them.
    pub async fn prune(&self, older_than: Duration, is_dry_run: bool) -> Result<PruneReport> {
        let running = sql("SELECT stream FROM jobs, clock
                           WHERE holder IS NOT NULL AND due_ms > now_ms LIMIT 1");
        let now = self.now().await?.as_millisecond();
        let age = match self.database.row::<(String,)>(running).await? {
            Some(_) => older_than.max(GRACE_WHILE_RUNNING),
            None => older_than,
        };
        let cutoff = now.saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX));
        let mut connection = DedicatedConnection::snapshot(&self.database).await?;
        let needed = needed(&mut connection, cutoff).await;
        let needed = connection.close(needed).await?;

        let (mut pruned, mut after) = (PruneReport::default(), String::new());
        loop {
            let old = sql("SELECT hash, CAST(length(content) AS BIGINT) FROM blobs
                           WHERE hash > $1 AND at_ms < $2 AND length(content) > 0
                           ORDER BY hash LIMIT 200");
            let mut old: Vec<(String, i64)> =
                self.database.rows(old.text(&after).integer(cutoff)).await?;
            let Some((last, _)) = old.last() else { return Ok(pruned) };
            after.clone_from(last);
            old.retain(|(hash, _)| !needed.contains(&BlobId::new(hash)));
            pruned.blobs += old.len() as u64;
            pruned.bytes += old.iter().map(|(_, size)| size.unsigned_abs()).sum::<u64>();
            if !is_dry_run {
                self.empty(old.iter().map(|(hash, _)| hash).collect(), cutoff).await?;
            }
        }
    }

    /// Storing a blob again updates its time, so this skips a blob that new work has just reused.
    async fn empty(&self, hashes: Vec<&String>, cutoff: i64) -> Result<()> {
        let empty = self.database.pick(
            "UPDATE blobs SET content = ''
             WHERE at_ms < $2 AND hash = ANY (ARRAY(SELECT json_array_elements_text($1::JSON)))",
            "UPDATE blobs SET content = x''
             WHERE at_ms < $2 AND hash IN (SELECT value FROM json_each($1))",
        );
        let empty = sql(empty).text(serde_json::to_string(&hashes)?).integer(cutoff);
        self.database.change(empty).await.map(drop)
    }
}

/// The blobs to keep. It reads the events, so that a damaged projection cannot cause a needed blob
/// to be pruned.
async fn needed(connection: &mut DedicatedConnection, cutoff: i64) -> Result<HashSet<BlobId>> {
    let (mut needed, mut events) = (HashSet::new(), EventCursor::all());
    while let Some(name) = events.stream(connection).await? {
        let mut named = Vec::new();
        let note =
            |event: &hedgerow_domain::Event| named.extend(event.blobs().into_iter().cloned());
        let fold = Fold::read(connection, &mut events, &name, note).await?;
        if let Some(fault) = &fold.fault {
            let cause = format!("nothing was pruned, because {name} cannot be read. {fault}");
            return Err(StoreError::Failed(cause));
        }
        match fold.state.as_task() {
            Some(task) if !fold.is_unfinished() && fold.changed_ms < cutoff => {
                needed.extend(task.retained_blobs().into_iter().cloned());
            }
            _ => {
                for id in named {
                    let content =
                        BlobRow::read(connection, &id).await?.and_then(|blob| blob.content);
                    needed.extend(content.as_deref().map(patches_within).unwrap_or_default());
                    needed.insert(id);
                }
            }
        }
    }
    Ok(needed)
}
