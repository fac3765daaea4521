//! Rate limits of external services. They are in the database so that every worker respects them.

use std::time::Duration;

use crate::database::sql;
use crate::{Result, Store};

impl Store {
    /// Records that `service` must not be called for `duration`. It never shortens an existing
    /// limit.
    pub async fn set_rate_limit(&self, service: &str, duration: Duration) -> Result<()> {
        let hold = sql(
            "INSERT INTO holds (service, until_ms) VALUES ($1, $2 + (SELECT now_ms FROM clock))
                        ON CONFLICT (service) DO UPDATE SET until_ms = excluded.until_ms
                        WHERE holds.until_ms < excluded.until_ms",
        );
        self.database.change(hold.text(service).millis(duration)).await.map(drop)
    }

    pub async fn rate_limited_for(&self, service: &str) -> Result<Option<Duration>> {
        let query = sql(
            "SELECT until_ms - now_ms FROM holds, clock WHERE service = $1 AND until_ms > now_ms",
        );
        let row: Option<(i64,)> = self.database.row(query.text(service)).await?;
        Ok(row.map(|(millis,)| Duration::from_millis(millis.cast_unsigned())))
    }
}
