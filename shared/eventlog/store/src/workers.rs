//! The list of running workers. It is only for display: no decision depends on it.

use std::time::Duration;

use hedgerow_domain::Role;
use jiff::Timestamp;
use serde::Serialize;

use crate::database::sql;
use crate::history::timestamp;
use crate::{Result, Store};

/// How often a worker checks in.
pub const CHECK_IN_INTERVAL: Duration = Duration::from_secs(10);
const MAX_MISSED_CHECK_INS: u32 = 3;

/// A running worker, as it last checked in.
#[derive(Clone, Debug, Serialize)]
pub struct WorkerView {
    /// The name that appears in its leases and events.
    pub name: String,
    pub role: Role,
    pub host: String,
    pub concurrency: u64,
    pub started: Timestamp,
    pub seen: Timestamp,
    /// Why it is not claiming jobs, if it is not.
    pub trouble: Option<String>,
}

impl Store {
    pub async fn check_in(
        &self,
        name: &str,
        role: Role,
        host: &str,
        slots: usize,
        trouble: Option<&str>,
    ) -> Result<()> {
        let check_in =
            sql("INSERT INTO workers (name, role, host, concurrency, started_ms, seen_ms, trouble)
                            SELECT $1, $2, $3, $4, now_ms, now_ms, $5 FROM clock WHERE true
                            ON CONFLICT (name) DO UPDATE
                            SET seen_ms = excluded.seen_ms, trouble = excluded.trouble");
        let check_in = check_in.text(name).text(role).text(host).integer(i64::try_from(slots).ok());
        let trouble = trouble.map(|text| self.redactor.redact(text));
        self.database.change(check_in.optional_text(trouble)).await.map(drop)
    }

    /// Removes the worker from the list, and any others that have stopped checking in.
    pub async fn check_out(&self, name: &str) -> Result<()> {
        let check_out =
            sql("DELETE FROM workers WHERE name = $1 OR seen_ms < (SELECT now_ms FROM clock) - $2");
        self.database
            .change(check_out.text(name).millis(CHECK_IN_INTERVAL * MAX_MISSED_CHECK_INS))
            .await
            .map(drop)
    }

    /// The workers that have checked in recently.
    pub async fn workers(&self) -> Result<Vec<WorkerView>> {
        let query = sql("SELECT name, role, host, concurrency, started_ms, seen_ms, trouble
                         FROM workers, clock WHERE seen_ms >= now_ms - $1 ORDER BY name");
        type Columns = (String, String, String, i64, i64, i64, Option<String>);
        let view = |(name, role, host, concurrency, started, seen, trouble): Columns| {
            let (role, concurrency) = (role.parse().ok()?, concurrency.unsigned_abs());
            let (started, seen) = (timestamp(started), timestamp(seen));
            Some(WorkerView { name, role, host, concurrency, started, seen, trouble })
        };
        let rows =
            self.database.rows(query.millis(CHECK_IN_INTERVAL * MAX_MISSED_CHECK_INS)).await?;
        Ok(rows.into_iter().filter_map(view).collect())
    }

    pub async fn count_takeover(&self, role: Role) -> Result<()> {
        let count = sql("INSERT INTO takeovers (role, count) VALUES ($1, 1)
                         ON CONFLICT (role) DO UPDATE SET count = takeovers.count + 1");
        self.database.change(count.text(role)).await.map(drop)
    }

    /// How many leases of each role ran out and were taken by another worker.
    pub async fn takeovers(&self) -> Result<[(Role, u64); 4]> {
        let rows: Vec<(String, i64)> =
            self.database.rows(sql("SELECT role, count FROM takeovers")).await?;
        Ok(Role::ALL.map(|role| {
            let row = rows.iter().find(|(name, _)| name == role.as_str());
            (role, row.map_or(0, |(_, count)| count.unsigned_abs()))
        }))
    }
}
