//! The JSON of users, issues, merge requests and notes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::state::{
    FORK_ID, GitLabState, Item, ItemKind, LabelEvent, Note, PROJECT_ID, PROJECT_PATH, User, WRITER,
};

pub fn time(at: Timestamp) -> String {
    format!("{at:.3}")
}

/// One object with the fields of both.
pub fn merged(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}

impl GitLabState {
    pub fn user_json(&self, user: User) -> Value {
        json!({
            "id": user.id, "username": user.name, "name": user.name, "state": "active",
            "avatar_url": format!("{}/uploads/{}.png", self.url, user.id),
            "web_url": format!("{}/{}", self.url, user.name),
        })
    }

    pub fn own_user_json(&self, user: User) -> Value {
        let (email, since) = (format!("{}@example.invalid", user.name), time(self.created_at));
        let profile = json!({
            "email": email, "commit_email": email, "public_email": email, "bot": false,
            "created_at": since, "confirmed_at": since, "last_sign_in_at": since, "current_sign_in_at": since,
            "bio": "", "location": "", "skype": "", "linkedin": "", "twitter": "", "website_url": "",
            "organization": "", "color_scheme_id": 1, "projects_limit": 100, "identities": [],
            "can_create_group": true, "can_create_project": true, "two_factor_enabled": false, "external": false,
        });
        merged(self.user_json(user), profile)
    }

    pub fn label_json(&self, name: &str) -> Value {
        let found = self.labels.iter().find(|label| label.1 == name);
        json!(found.map(|(id, name, color)| json!({
            "id": id, "name": name, "color": color, "text_color": "#FFFFFF", "description": null,
            "subscribed": false, "priority": null, "is_project_label": true,
        })))
    }

    pub fn label_event_json(&self, item: &Item, event: &LabelEvent) -> Value {
        json!({
            "id": event.id, "user": self.user_json(event.by), "created_at": time(event.at),
            "resource_type": item.kind.class(), "resource_id": item.id,
            "label": self.label_json(&event.label), "action": event.action,
        })
    }

    /// As in a list.
    pub fn item_json(&self, item: &Item) -> Value {
        let ended_as = |state| item.ended_at.filter(|_| item.state == state).map(time);
        let short = format!("{}{}", if item.kind == ItemKind::Issue { '#' } else { '!' }, item.iid);
        let shared = json!({
            "id": item.id, "iid": item.iid, "project_id": PROJECT_ID, "title": item.title,
            "description": Some(&item.description).filter(|text| !text.is_empty()),
            "state": item.state, "created_at": time(item.created_at), "updated_at": time(item.updated_at),
            "closed_at": ended_as("closed"), "closed_by": null, "labels": item.labels, "milestone": null,
            "author": self.user_json(item.author), "assignee": null, "assignees": [],
            "user_notes_count": item.notes.iter().filter(|note| !note.is_system).count(),
            "upvotes": 0, "downvotes": 0, "discussion_locked": null,
            "web_url": format!("{}/-/{}/{}", self.web_url(), item.kind.route(), item.iid),
            "references": {"short": short, "relative": short, "full": format!("{PROJECT_PATH}{short}")},
        });
        if item.kind == ItemKind::Issue {
            let own = json!({"confidential": item.is_confidential, "due_date": null, "issue_type": "issue"});
            return merged(shared, own);
        }
        let change = &item.change;
        // It names only the first thing that prevents a merge.
        let blocker = match item.state {
            "opened" if item.is_draft() => "draft_status",
            "opened" => "mergeable",
            _ => "not_open",
        };
        let own = json!({
            "source_branch": change.source, "target_branch": change.target, "sha": change.sha,
            "source_project_id": if change.is_from_fork { FORK_ID } else { PROJECT_ID },
            "target_project_id": PROJECT_ID, "draft": item.is_draft(), "work_in_progress": item.is_draft(),
            "reviewers": Vec::from_iter(change.reviewers.iter().map(|user| self.user_json(*user))),
            "merged_at": ended_as("merged"), "merged_by": null, "merge_user": null, "merge_commit_sha": null,
            "merge_status": "can_be_merged", "detailed_merge_status": blocker, "has_conflicts": false,
            "merge_when_pipeline_succeeds": false, "squash": false, "blocking_discussions_resolved": true,
            "should_remove_source_branch": null, "force_remove_source_branch": false,
        });
        merged(shared, own)
    }

    pub fn detailed_item_json(&self, item: &Item) -> Value {
        if item.kind == ItemKind::Issue {
            return self.item_json(item);
        }
        let (base, start) = &item.change.base_and_start;
        let pipeline = item.change.head_pipeline.and_then(|id| self.pipeline(id).ok());
        let pipeline = pipeline.map(|pipeline| self.pipeline_json(pipeline));
        let details = json!({
            "diff_refs": {"base_sha": base, "start_sha": start, "head_sha": item.change.sha},
            "head_pipeline": pipeline, "pipeline": pipeline, "user": {"can_merge": true},
        });
        merged(self.item_json(item), details)
    }

    pub fn note_json(&self, item: &Item, note: &Note) -> Value {
        let kind = note.position.as_ref().map_or("DiscussionNote", |_| "DiffNote");
        let mut shown = json!({
            "id": note.id, "type": note.is_in_thread.then_some(kind), "body": note.body, "attachment": null,
            "author": self.user_json(note.author), "created_at": time(note.at), "updated_at": time(note.at),
            "system": note.is_system, "noteable_id": item.id, "noteable_iid": item.iid,
            "noteable_type": item.kind.class(), "resolvable": note.is_in_thread,
            "confidential": note.is_internal, "internal": note.is_internal, "commands_changes": {},
        });
        if note.is_in_thread {
            let by = note.is_resolved.then(|| self.user_json(WRITER));
            shown = merged(shown, json!({"resolved": note.is_resolved, "resolved_by": by}));
        }
        if let Some(position) = &note.position {
            shown = merged(shown, json!({"position": position, "commit_id": null}));
        }
        shown
    }
}
