//! Events that are committed, but that the bus has not yet confirmed.

use hedgerow_domain::{EventMessage, Stream};

use crate::database::sql;
use crate::{Result, Store};

/// The writer publishes at once. Other processes wait this long before they publish for it.
pub(crate) const GRACE_MS: i64 = 3000;
const BATCH: i64 = 500;

impl Store {
    /// The events that their writer failed to publish.
    pub async fn unsent(&self) -> Result<Vec<EventMessage>> {
        let query = sql("SELECT stream, version, type, role, data
                         FROM outbox JOIN events USING (stream, version)
                         WHERE due_ms <= (SELECT now_ms FROM clock)
                         ORDER BY due_ms, stream, version LIMIT $1");
        type Columns = (String, i64, String, Option<String>, String);
        let message = |(stream, version, event_type, role, data): Columns| {
            Some(EventMessage {
                stream: Stream::try_from(stream).ok()?,
                version,
                event_type,
                role: role.and_then(|role| role.parse().ok()),
                data: serde_json::from_str(&data).unwrap_or_default(),
            })
        };
        Ok(self
            .database
            .rows(query.integer(BATCH))
            .await?
            .into_iter()
            .filter_map(message)
            .collect())
    }

    pub async fn mark_sent(&self, messages: &[EventMessage]) -> Result<()> {
        let keys: Vec<_> =
            messages.iter().map(|message| (&message.stream, message.version)).collect();
        let delete = self.database.pick(
            "DELETE FROM outbox WHERE (stream, version) IN
                 (SELECT value ->> 0, (value ->> 1)::BIGINT FROM json_array_elements($1::JSON))",
            "DELETE FROM outbox WHERE (stream, version) IN
                 (SELECT value ->> 0, value ->> 1 FROM json_each($1))",
        );
        self.database.change(sql(delete).text(serde_json::to_string(&keys)?)).await?;
        Ok(())
    }
}
