//! A task's events, newest first, each with links to all that it names.

use hedgerow_domain::TaskEvent;
use hedgerow_formats::one_line;
use hedgerow_store::EventRecord;
use hedgerow_views::moment::TaskAtVersion;
use hedgerow_views::story;

/// The slider, or the link at the end, reaches those before.
const MOST_EVENTS: usize = 150;

pub struct TimelineEntry<'a> {
    pub record: &'a EventRecord,
    pub words: String,
    pub tone: &'static str,
    /// Each blob's label and hash.
    pub blobs: Vec<(&'static str, &'a str)>,
}

pub fn of(moment: &TaskAtVersion) -> Vec<TimelineEntry<'_>> {
    let newest = moment.events.iter().rev().take(MOST_EVENTS);
    newest
        .map(|(record, event)| {
            let blobs = event.blobs().into_iter().map(|(label, id)| (label, id.as_str()));
            // Each publishing lists every comment so far, and the rounds have those.
            let blobs = blobs.filter(|(label, _)| *label != "comment").collect();
            TimelineEntry { record, words: words(event), tone: tone(event), blobs }
        })
        .collect()
}

/// Without the hashes that a terminal needs, since a page has links.
pub fn words(event: &TaskEvent) -> String {
    let mut words = story::of(event);
    for (_, id) in event.blobs() {
        words = words.replace(&format!(" [blob {}]", id.as_str().get(..12).unwrap_or("")), "");
    }
    one_line(&words, 600)
}

fn tone(event: &TaskEvent) -> &'static str {
    use TaskEvent as Event;
    match event {
        Event::Reviewed { review } if review.passed => "good",
        Event::ActionReviewed { review } if review.approved => "faint",
        Event::Readied => "good",
        Event::Merged | Event::Archived { .. } => "done",
        Event::Committed { .. } | Event::Pushed { .. } | Event::Retried { .. } => "busy",
        Event::Escalated { .. } | Event::PublishingFailed { .. } | Event::Crashed { .. } => "bad",
        Event::Reviewed { .. }
        | Event::ActionReviewed { .. }
        | Event::ChecksFailed { .. }
        | Event::ReworkAsked { .. }
        | Event::SentBack
        | Event::TimedOut { .. }
        | Event::Waited { .. } => "warn",
        Event::TurnStarted { .. } | Event::TurnEnded { .. } | Event::Published { .. } => "faint",
        _ => "quiet",
    }
}
