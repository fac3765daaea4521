//! What the auditors share about each repository's polls. It is no part of the log, and losing it
//! only costs one poll in full.

use std::time::Duration;

use hedgerow_domain::RepoId;
use jiff::Timestamp;
use serde_json::json;

use crate::database::sql;
use crate::jobs::{halted, now};
use crate::{Result, Store};

/// What is known before a poll begins.
#[derive(Clone, Debug)]
pub struct PollState {
    /// The quota and the slug under which its fingerprint is read.
    pub watched_as: Option<(String, String)>,
    /// How many times a person or a webhook has asked for a poll.
    pub wakes: i64,
    pub fingerprint: Option<String>,
    /// How long ago the fingerprint was read.
    pub read_ago: Duration,
    pub changed_ago: Duration,
    /// What [`Store::record_poll`] was last given.
    pub last_poll: Option<String>,
    /// What [`Store::record_tip`] was last given.
    pub tip: Option<String>,
    pub now: Timestamp,
}

/// A repository whose fingerprint is read together with others.
#[derive(Clone, Debug)]
pub struct FingerprintedRepo {
    pub repo: RepoId,
    pub slug: String,
    pub fingerprint: Option<String>,
}

/// Saves all of a batch in one statement. `$1` maps each repository to its fingerprint.
macro_rules! save_fingerprints {
    ($each:literal) => {
        concat!(
            "UPDATE polls SET fingerprint = batch.value, read_ms = $2, claimed_ms = 0,
                 changed_ms = CASE WHEN fingerprint = batch.value THEN changed_ms ELSE ",
            now!(),
            " END FROM ",
            $each,
            " AS batch WHERE repo = batch.key AND read_ms <= $2"
        )
    };
}

impl Store {
    /// `None` until [`Self::start_polling`] is called.
    pub async fn poll_state(&self, repo: &RepoId) -> Result<Option<PollState>> {
        type Text = Option<String>;
        type Columns = (Text, Text, i64, Text, i64, i64, Text, Text, i64);
        let query = sql("SELECT quota, slug, wakes, fingerprint, read_ms, changed_ms, last_poll,
                             tip, now_ms FROM polls, clock WHERE repo = $1");
        let row: Option<Columns> = self.database.row(query.text(repo)).await?;
        Ok(row.map(|(quota, slug, wakes, fingerprint, read, changed, last_poll, tip, now)| {
            let ago = |then: i64| Duration::from_millis((now - then).max(0).cast_unsigned());
            PollState {
                watched_as: quota.zip(slug),
                wakes,
                fingerprint,
                read_ago: ago(read),
                changed_ago: ago(changed),
                last_poll,
                tip,
                now: Timestamp::from_millisecond(now).unwrap_or_default(),
            }
        }))
    }

    /// Adds the repository, or changes the quota and the slug under which its fingerprint is read.
    pub async fn start_polling(
        &self,
        repo: &RepoId,
        watched_as: Option<&(String, String)>,
    ) -> Result<()> {
        let insert = sql("INSERT INTO polls (repo, quota, slug) VALUES ($1, $2, $3)
                          ON CONFLICT (repo) DO UPDATE
                          SET quota = excluded.quota, slug = excluded.slug, read_ms = 0");
        let (quota, slug) = (watched_as.map(|it| &it.0), watched_as.map(|it| &it.1));
        let insert = insert.text(repo).optional_text(quota).optional_text(slug);
        self.database.change(insert).await.map(drop)
    }

    /// Makes the repository's next poll a full one.
    pub async fn request_full_poll(&self, repo: &RepoId) -> Result<()> {
        let count = sql("INSERT INTO polls (repo, wakes)
                         SELECT repo, 1 FROM jobs WHERE stream = 'repo:' || $1
                         ON CONFLICT (repo) DO UPDATE SET wakes = polls.wakes + 1");
        self.database.change(count.text(repo)).await.map(drop)
    }

    pub async fn record_tip(&self, repo: &RepoId, tip: &str) -> Result<()> {
        let update = sql("UPDATE polls SET tip = $2 WHERE repo = $1");
        self.database.change(update.text(repo).text(tip)).await.map(drop)
    }

    pub async fn record_poll(&self, repo: &RepoId, record: &str) -> Result<()> {
        let update = sql("UPDATE polls SET last_poll = $2 WHERE repo = $1");
        self.database.change(update.text(repo).text(record)).await.map(drop)
    }

    /// The repositories under a quota that are not paused or removed, always in the same order.
    pub async fn fingerprinted_repos(&self, quota: &str) -> Result<Vec<FingerprintedRepo>> {
        let query = sql(concat!(
            "SELECT polls.repo, slug, fingerprint
             FROM polls JOIN jobs ON jobs.stream = 'repo:' || polls.repo
             WHERE quota = $1 AND NOT ",
            halted!(),
            " ORDER BY polls.repo"
        ));
        let rows: Vec<(String, String, Option<String>)> =
            self.database.rows(query.text(quota)).await?;
        let listed = rows.into_iter().map(|(repo, slug, fingerprint)| FingerprintedRepo {
            repo: RepoId::new(repo),
            slug,
            fingerprint,
        });
        Ok(listed.collect())
    }

    /// Takes the right to read the batch that starts with `first`, for `term`, and returns the time.
    /// `None` if another worker has it, or has read the fingerprint of `repo` within `max_age`.
    pub async fn claim_fingerprints(
        &self,
        (first, term): (&RepoId, Duration),
        (repo, max_age): (&RepoId, Duration),
    ) -> Result<Option<Timestamp>> {
        let claim = sql(concat!(
            "UPDATE polls SET claimed_ms = ",
            now!(),
            " WHERE repo = $1 AND claimed_ms + $2 <= ",
            now!(),
            " AND EXISTS (SELECT 1 FROM polls AS own WHERE own.repo = $3 AND own.read_ms + $4 <= ",
            now!(),
            ") RETURNING claimed_ms"
        ));
        let claim = claim.text(first).millis(term).text(repo).millis(max_age);
        let row: Option<(i64,)> = self.database.row(claim).await?;
        Ok(row.and_then(|(at,)| Timestamp::from_millisecond(at).ok()))
    }

    /// `claimed_at` is the time of the claim. A fingerprint that was read later is left as it is.
    pub async fn save_fingerprints(
        &self,
        batch: &[FingerprintedRepo],
        claimed_at: Timestamp,
    ) -> Result<()> {
        let save = self.database.pick(
            save_fingerprints!("json_each_text($1::JSON)"),
            save_fingerprints!("json_each($1)"),
        );
        let pairs = batch.iter().map(|it| (it.repo.to_string(), json!(it.fingerprint)));
        let save = sql(save).text(serde_json::Value::from_iter(pairs));
        self.database.change(save.integer(claimed_at.as_millisecond())).await.map(drop)
    }

    /// Deletes what was kept for the repositories and organisations that are no longer polled.
    pub async fn forget_ended_polls(&self) -> Result<()> {
        let query = sql(
            "SELECT repo FROM polls
                         WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE stream = 'repo:' || polls.repo)
                           AND NOT EXISTS (SELECT 1 FROM jobs WHERE stream = 'org:' || polls.repo)",
        );
        for (repo,) in self.database.rows::<(String,)>(query).await? {
            for delete in
                ["DELETE FROM forge_replies WHERE repo = $1", "DELETE FROM polls WHERE repo = $1"]
            {
                self.database.change(sql(delete).text(&repo)).await?;
            }
        }
        Ok(())
    }
}
