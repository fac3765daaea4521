//! Short locks, for an outside effect that no job's lease covers. They share the table of rate
//! limits, and expire in the same way, so a process that dies blocks nobody for long.

use std::time::Duration;

use crate::database::sql;
use crate::{Result, Store};

impl Store {
    /// Takes the lock for at most `term`. Returns false if it is already taken.
    pub async fn try_lock(&self, name: &str, term: Duration) -> Result<bool> {
        let take = sql(
            "INSERT INTO holds (service, until_ms) VALUES ($1, $2 + (SELECT now_ms FROM clock))
             ON CONFLICT (service) DO UPDATE SET until_ms = excluded.until_ms
             WHERE holds.until_ms <= excluded.until_ms - $2",
        );
        self.database.change(take.text(name).millis(term)).await
    }

    pub async fn unlock(&self, name: &str) -> Result<()> {
        self.database.change(sql("DELETE FROM holds WHERE service = $1").text(name)).await.map(drop)
    }
}
