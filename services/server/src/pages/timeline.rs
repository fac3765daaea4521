//! A task's events, newest first, with links to their blobs.

use hedgerow_domain::TaskEvent;
use hedgerow_formats::one_line;
use hedgerow_store::EventRecord;
use hedgerow_views::event_text;
use hedgerow_views::task_at_version::TaskAtVersion;

/// Earlier events are reached with the slider, or the link at the end.
const MAX_EVENTS: usize = 150;
const MAX_TEXT_CHARS: usize = 600;

/// One event in the timeline. `tone` is its colour class.
pub struct TimelineEntry<'a> {
    pub record: &'a EventRecord,
    pub text: String,
    pub tone: &'static str,
    /// Each blob's label and hash.
    pub blobs: Vec<(&'static str, &'a str)>,
}

pub fn of(task: &TaskAtVersion) -> Vec<TimelineEntry<'_>> {
    let newest = task.events.iter().rev().take(MAX_EVENTS);
    newest
        .map(|(record, event)| {
            let blobs = event.blobs().into_iter().map(|(label, id)| (label, id.as_str()));
            // Every `Published` event lists all comments so far, which the rounds already show.
            let blobs = blobs.filter(|(label, _)| *label != "comment").collect();
            TimelineEntry { record, text: describe(event), tone: tone(event), blobs }
        })
        .collect()
}

pub fn describe(event: &TaskEvent) -> String {
    one_line(&event_text::describe_without_hashes(event), MAX_TEXT_CHARS)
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
        | Event::Asked { .. }
        | Event::TimedOut { .. }
        | Event::Waited { .. } => "warn",
        Event::TurnStarted { .. }
        | Event::TurnEnded { .. }
        | Event::Checkpointed { .. }
        | Event::Published { .. } => "faint",
        _ => "quiet",
    }
}
