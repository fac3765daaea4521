//! Reads the events of a period, at a cost that follows the period and not the whole log.

use std::collections::BTreeMap;

use hedgerow_domain::{Event, Stream};
use jiff::Timestamp;
use serde_json::Value;

use crate::database::sql;
use crate::history::record;
use crate::{Result, Store};

/// How many events one statement returns, and how many it groups, which keeps each within the
/// timeout.
const READ_AT_ONCE: i64 = 5000;
const GROUPED_AT_ONCE: i64 = 200_000;

/// The concatenation keeps the planner from reading the whole log in the order of its streams.
pub(crate) const ACTIVE: &str = "SELECT stream || '', min(version), max(version) FROM events
    WHERE at_ms >= $1 AND at_ms < $2 GROUP BY 1";

/// The events from version `first` to `last` of some streams.
struct EventPage<'a> {
    streams: Vec<&'a str>,
    first: i64,
    last: i64,
}

impl Store {
    /// Visits the readable events of these types since a time, in the streams of tasks and days.
    /// Each stream's events come in order. Returns those streams that had an event of any type.
    pub async fn scan(
        &self,
        since: Timestamp,
        types: &[&str],
        mut visit: impl FnMut(&Stream, Event),
    ) -> Result<Vec<Stream>> {
        let active = self.active_streams(since).await?;
        for EventPage { streams, first, last } in pages(&active) {
            let page = sql("SELECT stream, version, events.type, at_ms, actor, cause, data, format
                            FROM json_each($1) CROSS JOIN events
                            WHERE stream = value AND version BETWEEN $2 AND $3 AND at_ms + 0 >= $4
                                AND events.type IN (SELECT value FROM json_each($5))
                            ORDER BY stream, version");
            let page = page.text(Value::from(streams)).integer(first).integer(last);
            let page = page.integer(since.as_millisecond()).text(Value::from(types));
            for (stream, record) in self.database.rows(page).await?.into_iter().map(record) {
                if let Ok(stream) = Stream::try_from(stream)
                    && let Ok(event) = record.event(&stream)
                {
                    visit(&stream, event);
                }
            }
        }
        Ok(active.into_keys().filter_map(|stream| stream.try_into().ok()).collect())
    }

    /// Each stream's first and last version in the period.
    async fn active_streams(&self, since: Timestamp) -> Result<BTreeMap<String, (i64, i64)>> {
        let (mut active, mut start) = (BTreeMap::new(), since.as_millisecond());
        while start < i64::MAX {
            let end =
                sql("SELECT at_ms FROM events WHERE at_ms > $1 ORDER BY at_ms LIMIT 1 OFFSET $2");
            let end =
                self.database.row::<(i64,)>(end.integer(start).integer(GROUPED_AT_ONCE)).await?;
            let end = end.map_or(i64::MAX, |(end,)| end);
            let rows: Vec<(String, i64, i64)> =
                self.database.rows(sql(ACTIVE).integer(start).integer(end)).await?;
            for (stream, first, last) in rows {
                if stream.starts_with("task:") || stream.starts_with("day:") {
                    let known = active.entry(stream).or_insert((first, last));
                    *known = (first.min(known.0), last.max(known.1));
                }
            }
            start = end;
        }
        Ok(active)
    }
}

/// Short streams share a page, and a long one is split among several.
fn pages(active: &BTreeMap<String, (i64, i64)>) -> Vec<EventPage<'_>> {
    let (mut pages, mut shared, mut events) = (Vec::new(), Vec::new(), 0);
    for (stream, &(first, last)) in active {
        if last > READ_AT_ONCE {
            let starts = (first..=last).step_by(READ_AT_ONCE.unsigned_abs() as usize);
            pages.extend(starts.map(|first| EventPage {
                streams: vec![stream.as_str()],
                first,
                last: first + READ_AT_ONCE - 1,
            }));
            continue;
        }
        if shared.is_empty() || events + last > READ_AT_ONCE {
            shared.push(EventPage { streams: Vec::new(), first: 1, last: READ_AT_ONCE });
            events = 0;
        }
        events += last;
        shared.last_mut().into_iter().for_each(|page| page.streams.push(stream.as_str()));
    }
    pages.extend(shared);
    pages
}
