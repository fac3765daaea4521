//! Whether a repository shares the fleet with others.

use std::time::Duration;

use hedgerow_domain::RepoId;

use crate::database::sql;
use crate::jobs::{halted, now};
use crate::{Result, Store};

/// A poll that is overdue by this much has no worker, as after a single `hedgerow run` long ago.
const UNSERVED_AFTER: Duration = Duration::from_hours(24);

impl Store {
    /// Whether another repository has work, or may get some: it is polled, and is not paused.
    pub async fn has_other_active_repo(&self, repo: &RepoId) -> Result<bool> {
        let query = sql(concat!(
            "SELECT stream FROM jobs WHERE stream LIKE 'repo:%' AND repo <> $1 AND due_ms + $2 > ",
            now!(),
            " AND NOT ",
            halted!(),
            " LIMIT 1"
        ));
        let other: Option<(String,)> =
            self.database.row(query.text(repo).millis(UNSERVED_AFTER)).await?;
        Ok(other.is_some())
    }
}
