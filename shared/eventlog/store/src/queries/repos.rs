//! What the log says about all repositories. Each call is one query, however many there are.

use std::collections::HashMap;

use hedgerow_domain::{Audit, BlobId, Day, Organisation, Repo, RepoId, State, Stream};
use jiff::civil::Date;

use crate::blobs::unless_pruned;
use crate::database::{SqlStatement, sql};
use crate::{Result, Store};

macro_rules! states_where {
    ($condition:literal) => {
        sql(concat!(
            "SELECT stream, version, format, state FROM streams WHERE ",
            $condition,
            " ORDER BY stream"
        ))
    };
}

impl Store {
    /// Every repository in the log, including removed ones.
    pub async fn repos(&self) -> Result<Vec<Repo>> {
        self.repos_from(states_where!("kind = 'repo'")).await
    }

    /// The repositories that are paused or were removed.
    pub async fn halted_repos(&self) -> Result<Vec<Repo>> {
        self.repos_from(states_where!("halts_work = 1 AND kind = 'repo'")).await
    }

    /// The id of the repository that is at `address` now, which differs after a rename. If the log
    /// knows of none there, the address is its own id.
    pub async fn repo_at(&self, address: &RepoId) -> Result<RepoId> {
        let query = states_where!("kind = 'repo' AND coalesce(title, repo) = $1").text(address);
        let found = self.repos_from(query).await?.into_iter();
        let best = found.max_by_key(|repo| (repo.tended, repo.was_removed_by_hand()));
        Ok(best.map_or_else(|| address.clone(), |repo| repo.id))
    }

    pub async fn audits(&self) -> Result<HashMap<RepoId, Audit>> {
        let states = self.states(states_where!("kind = 'audit'")).await?.into_iter();
        let audit = |state| match state {
            State::Audit(audit) => Some((audit.repo.clone(), *audit)),
            _ => None,
        };
        Ok(states.filter_map(audit).collect())
    }

    /// The organisations that are followed.
    pub async fn organisations(&self) -> Result<Vec<Organisation>> {
        let states = self.states(states_where!("kind = 'org'")).await?.into_iter();
        let followed = |state| match state {
            State::Organisation(organisation) if organisation.followed => Some(*organisation),
            _ => None,
        };
        Ok(states.filter_map(followed).collect())
    }

    pub async fn organisation(&self, id: &RepoId) -> Result<Organisation> {
        Ok(match self.state(&Stream::Organisation(id.clone())).await? {
            State::Organisation(organisation) => *organisation,
            _ => Organisation::new(id.clone()),
        })
    }

    /// The spending of each day from `first` on, for the days that have any.
    pub async fn days_since(&self, first: Date) -> Result<Vec<Day>> {
        let query = states_where!("kind = 'day' AND stream >= $1").text(Stream::Day(first));
        let day = |state| match state {
            State::Day(day) => Some(day),
            _ => None,
        };
        Ok(self.states(query).await?.into_iter().filter_map(day).collect())
    }

    /// Those of the blobs that exist and were not pruned.
    pub async fn blobs(&self, ids: &[&BlobId]) -> Result<HashMap<BlobId, Vec<u8>>> {
        let query =
            sql("SELECT hash, content FROM json_each($1) CROSS JOIN blobs WHERE hash = value");
        let query = query.text(serde_json::to_string(ids)?);
        let kept = |(hash, content): (String, Vec<u8>)| {
            let id = BlobId::new(hash);
            unless_pruned(&id, content).map(|content| (id, content))
        };
        Ok(self.database.rows(query).await?.into_iter().filter_map(kept).collect())
    }

    async fn repos_from(&self, query: SqlStatement) -> Result<Vec<Repo>> {
        let repo = |state| match state {
            State::Repo(repo) => Some(*repo),
            _ => None,
        };
        Ok(self.states(query).await?.into_iter().filter_map(repo).collect())
    }

    async fn states(&self, query: SqlStatement) -> Result<Vec<State>> {
        let rows: Vec<(String, i64, i64, String)> = self.database.rows(query).await?;
        let mut states = Vec::with_capacity(rows.len());
        for (stream, version, format, json) in rows {
            if let Ok(stream) = Stream::try_from(stream) {
                states.push(self.unpack(&stream, version, format, &json).await?);
            }
        }
        Ok(states)
    }
}
