//! Reads a merge request's discussions as comments, reviews and comments on lines.
//!
//! GitLab has no object for a review. Submitting one publishes its notes on lines, then its summary,
//! and then a system note that says whether the reviewer approved or requested changes.

use hedgerow_formats::{SlashCommand, pattern};
use jiff::SignedDuration;
use serde::Deserialize;

use super::diffs::{self, FileDiff};
use super::models::{Note, NotePosition};
use crate::http::RepoClient;
use crate::providers::calls::Conversation;
use crate::providers::models::ApiReview;
use crate::providers::people::LineComment;
use crate::reconcile::text::marker_key;
use crate::{ForgeItem, Result};

/// How long before its system note a review's own notes can have been published.
const SUBMISSION_TIME: SignedDuration = SignedDuration::from_secs(10);
const APPROVED: &str = "approved this merge request";
const REQUESTED_CHANGES: &str = "requested changes";

#[derive(Deserialize)]
pub(super) struct Discussion {
    pub id: String,
    pub notes: Vec<Note>,
}

impl Discussion {
    /// Its first note's id, if it is on a diff.
    pub fn thread(&self) -> Option<u64> {
        self.notes.first().filter(|first| first.position.is_some()).map(|first| first.id)
    }

    pub fn is_resolved(&self) -> bool {
        self.notes.iter().filter(|note| !note.system).all(|note| note.resolved)
    }
}

pub(super) async fn discussions(api: &RepoClient, number: u64) -> Result<Vec<Discussion>> {
    api.list(&format!("/merge_requests/{number}/discussions")).await
}

/// Its comments on lines have no code yet. See [`add_code`].
pub(super) fn conversation(api: &RepoClient, number: u64, all: &[Discussion]) -> Conversation {
    let mut notes = Vec::from_iter(all.iter().flat_map(|it| &it.notes));
    notes.sort_by_key(|note| note.id);
    notes.dedup_by_key(|note| note.id);
    let reviews = Vec::from_iter((0..notes.len()).filter_map(|at| review_ending_at(&notes, at)));
    let review_of = |note: &Note| {
        reviews.iter().find(|(_, parts)| parts.contains(&note.id)).map(|(review, _)| review.id)
    };
    let comment = |note: &Note| note.to_comment(api, ForgeItem::Pull(number));
    let plain = notes.iter().filter(|note| note.is_plain_comment() && review_of(note).is_none());
    let comments = plain.map(|note| comment(note)).collect();

    let mut on_lines = Vec::new();
    for discussion in all {
        for note in discussion.notes.iter().filter(|note| note.is_said_openly()) {
            let (Some(thread), Some(at)) = (discussion.thread(), &note.position) else { continue };
            let start = at.line_range.as_ref().and_then(|range| range.start.as_ref()?.new_line);
            on_lines.push(LineComment {
                comment: comment(note),
                review: review_of(note),
                thread,
                path: path_of(at).to_owned(),
                line: at.new_line.or(at.old_line),
                start_line: start.filter(|start| Some(*start) < at.new_line),
                is_removed: at.new_line.is_none(),
                code: String::new(),
            });
        }
    }
    on_lines.sort_by_key(|placed| placed.comment.id);
    Conversation { comments, reviews: reviews.into_iter().map(|it| it.0).collect(), on_lines }
}

/// The review that `notes[at]` records, if it does, and the ids of the notes that it consists of.
fn review_ending_at(notes: &[&Note], at: usize) -> Option<(ApiReview, Vec<u64>)> {
    let (last, author) = (notes[at], &notes[at].author);
    let state = state_recorded_by(last)?;
    let (mut body, mut parts) = (String::new(), Vec::new());
    // What comes with an approval is not withdrawn by anything, so it can stay apart.
    let before = notes[..at].iter().rev().take_while(|note| {
        last.body == REQUESTED_CHANGES
            && note.author.id == author.id
            && state_recorded_by(note).is_none()
            && last.created_at.duration_since(note.created_at) <= SUBMISSION_TIME
    });
    for note in before.filter(|note| note.is_said_openly()) {
        if note.position.is_none() {
            // A command keeps its own id, so that it is never heard twice.
            let is_own = marker_key(&note.body).is_some();
            if !parts.is_empty() || is_own || SlashCommand::of(&note.body).is_some() {
                break;
            }
            body.clone_from(&note.body);
        }
        parts.push(note.id);
    }
    // Asking the reviewer again is GitLab's way to set their request aside.
    let mut asked_again = notes[at..].iter().flat_map(|note| asked_to_review(note));
    let review = ApiReview {
        id: last.id,
        user: author.clone().into(),
        body,
        submitted_at: Some(last.created_at),
        updated_at: None,
        comments_count: 0,
        state: state.to_owned(),
        dismissed: asked_again.any(|name| name == author.username),
    };
    Some((review, parts))
}

fn state_recorded_by(note: &Note) -> Option<&'static str> {
    match note.body.as_str() {
        APPROVED if note.system => Some("APPROVED"),
        REQUESTED_CHANGES if note.system => Some("CHANGES_REQUESTED"),
        _ => None,
    }
}

/// The accounts that a system note says were asked for a review.
pub(super) fn asked_to_review(note: &Note) -> Vec<&str> {
    let asked = note.body.strip_prefix("requested review from ").filter(|_| note.system);
    let asked = asked.and_then(|rest| rest.split(" and removed ").next()).unwrap_or_default();
    pattern!(r"@[\w.-]+").find_iter(asked).map(|found| &found.as_str()[1..]).collect()
}

fn path_of(position: &NotePosition) -> &str {
    position.new_path.as_deref().or(position.old_path.as_deref()).unwrap_or_default()
}

/// Gives each person's comment its hunk. One between two commits never changes, so it is kept.
pub(super) async fn add_code(
    api: &RepoClient,
    all: &[Discussion],
    on_lines: &mut [LineComment],
) -> Result<()> {
    let mut last_read: (String, Vec<FileDiff>) = Default::default();
    for placed in on_lines.iter_mut().filter(|it| marker_key(&it.comment.body).is_none()) {
        let note = all.iter().flat_map(|it| &it.notes).find(|note| note.id == placed.comment.id);
        let at = note.and_then(|note| note.position.as_ref());
        let (Some(at), Some(line)) = (at, placed.line) else { continue };
        let version = format!("{} {}", at.refs.base_sha, at.refs.head_sha);
        let key = format!("{version} {line} {} {}", placed.is_removed, placed.path);
        if let Some(known) = api.endpoint.hunks.get(&key) {
            placed.code = known;
            continue;
        }
        if last_read.0 != version {
            last_read = (version, diffs::read(api, &at.refs).await?);
        }
        let file = last_read.1.iter().find(|file| file.new_path == placed.path);
        let found = file.and_then(|file| {
            file.find(|it| Some(line) == if placed.is_removed { it.old } else { it.new })
        });
        placed.code = found.map(|it| it.hunk.to_owned()).unwrap_or_default();
        api.endpoint.hunks.insert(key, placed.code.clone());
    }
    Ok(())
}
