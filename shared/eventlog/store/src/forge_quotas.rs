//! The forges' quotas as the workers last saw them, and the pace of the fleet's polls.

use std::time::Duration;

use crate::database::sql;
use crate::jobs::now;
use crate::{Result, Store};

/// A quota that nobody has used for this long belongs to credentials that were replaced.
const UNUSED_LIFETIME: Duration = Duration::from_hours(24);

/// One account's quota for one kind of request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeQuota {
    /// The forge's host and the account. It holds no secret.
    pub name: String,
    pub resource: String,
    pub limit: u64,
    pub remaining: u64,
    pub resets_in: Duration,
}

impl Store {
    /// Replies arrive out of order, so within one `period` only a lower remainder is taken.
    pub async fn record_quota(&self, quota: &ForgeQuota, period: i64) -> Result<()> {
        let record = sql(concat!(
            "INSERT INTO forge_quotas (quota, resource, allowed, remaining, period, reset_ms)
             VALUES ($1, $2, $3, $4, $5, $6 + ",
            now!(),
            ") ON CONFLICT (quota, resource) DO UPDATE SET allowed = excluded.allowed,
                 remaining = excluded.remaining, period = excluded.period,
                 reset_ms = excluded.reset_ms
             WHERE excluded.period <> forge_quotas.period AND $6 > 0
                 OR excluded.allowed <> forge_quotas.allowed
                 OR excluded.period = forge_quotas.period
                     AND excluded.remaining < forge_quotas.remaining"
        ));
        let count = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let record = (record.text(&quota.name).text(&quota.resource))
            .integer(count(quota.limit))
            .integer(count(quota.remaining))
            .integer(period)
            .millis(quota.resets_in);
        self.database.change(record).await.map(drop)
    }

    /// Every quota in use, or those of one name. Each comes with how far the polls are ahead of
    /// their pace.
    pub async fn forge_quotas(&self, name: Option<&str>) -> Result<Vec<(ForgeQuota, Duration)>> {
        let query = sql("SELECT quota, resource, allowed,
                             CASE WHEN reset_ms > now_ms THEN remaining ELSE allowed END,
                             reset_ms - now_ms, paced_ms - now_ms
                         FROM forge_quotas, clock
                         WHERE quota = coalesce($1, quota) AND reset_ms + $2 > now_ms
                         ORDER BY quota, resource");
        let rows: Vec<(String, String, i64, i64, i64, i64)> =
            self.database.rows(query.optional_text(name).millis(UNUSED_LIFETIME)).await?;
        let count = |count: i64| count.max(0).cast_unsigned();
        let quotas = rows.into_iter().map(|(name, resource, limit, remaining, reset, ahead)| {
            let (limit, remaining) = (count(limit), count(remaining));
            let resets_in = Duration::from_millis(count(reset));
            let quota = ForgeQuota { name, resource, limit, remaining, resets_in };
            (quota, Duration::from_millis(count(ahead)))
        });
        Ok(quotas.collect())
    }

    /// Records that a poll made requests which, at the polls' pace, would have taken `time`.
    pub async fn add_to_pace(&self, name: &str, resource: &str, time: Duration) -> Result<()> {
        let add = sql(concat!(
            "UPDATE forge_quotas SET paced_ms = $3 + CASE WHEN paced_ms > ",
            now!(),
            " THEN paced_ms ELSE ",
            now!(),
            " END WHERE quota = $1 AND resource = $2"
        ));
        self.database.change(add.text(name).text(resource).millis(time)).await.map(drop)
    }
}
