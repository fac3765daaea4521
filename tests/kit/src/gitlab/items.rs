//! What issues and merge requests share: creating, listing and updating them.

use serde_json::json;

use super::quick_actions;
use super::routes::Answer;
use super::serve::{Call, forbidden, refusal};
use super::state::{Change, DEVELOPER, GitLabState, Item, ItemKind, LabelEvent, USERS, User};
use crate::forge::Reply;

const MAX_TITLE_CHARS: usize = 255;
const UPDATABLE: [&str; 8] = [
    "title",
    "description",
    "state_event",
    "labels",
    "add_labels",
    "remove_labels",
    "reviewer_ids",
    "confidential",
];

impl GitLabState {
    pub fn list_items(&self, call: &Call<'_>, kind: ItemKind) -> Reply {
        let labels = call.list("labels").unwrap_or_default();
        let mut found = Vec::from_iter(self.items_of(kind).filter(|item| {
            (call.is("state", "all") || call.allows("state", item.state))
                && call.allows("source_branch", &item.change.source)
                && call
                    .text("author_username")
                    .is_none_or(|it| it.eq_ignore_ascii_case(item.author.name))
                && labels.iter().all(|label| item.labels.contains(label))
        }));
        if call.is("order_by", "updated_at") {
            found.sort_by_key(|item| item.updated_at);
        }
        call.sorted_page(found.into_iter().map(|item| self.item_json(item)).collect())
    }

    pub fn create_issue(&mut self, call: &Call<'_>) -> Answer {
        call.require(&["title"])?;
        let iid = self.create_item(call, ItemKind::Issue, Change::default())?;
        Ok(Reply::new(201, self.item_json(self.item(ItemKind::Issue, iid))))
    }

    pub fn create_item(
        &mut self,
        call: &Call<'_>,
        kind: ItemKind,
        change: Change,
    ) -> Result<u64, Reply> {
        let title = valid_title(&call.text("title").unwrap_or_default())?;
        let (description, actions) =
            quick_actions::extract(&call.text("description").unwrap_or_default());
        let (id, now, iid) = (self.next_id(), self.tick(), self.items_of(kind).count() as u64 + 1);
        self.items.push(Item {
            kind,
            id,
            iid,
            author: call.by,
            title,
            description,
            state: "opened",
            labels: Vec::new(),
            label_events: Vec::new(),
            notes: Vec::new(),
            is_confidential: call.is("confidential", "true"),
            created_at: now,
            updated_at: now,
            ended_at: None,
            change,
        });
        if self.level_of(call.by) >= DEVELOPER {
            self.set_labels(call.by, kind, iid, call.list("labels").unwrap_or_default());
            self.set_named_reviewers(call, kind, iid);
        }
        self.deliver_item(call.by, kind, iid, "open");
        self.run_quick_actions(call.by, kind, iid, actions);
        Ok(iid)
    }

    pub fn update_item(&mut self, call: &Call<'_>, kind: ItemKind, iid: u64) -> Answer {
        if UPDATABLE.iter().all(|name| call.params[*name].is_null()) {
            let error = format!(
                "{} are missing, at least one parameter must be provided",
                UPDATABLE.join(", ")
            );
            return Err(Reply::new(400, json!({"error": error})));
        }
        let (by, before) = (call.by, self.item(kind, iid).clone());
        let is_developer = self.level_of(by) >= DEVELOPER;
        if !is_developer && before.author != by {
            return Err(forbidden());
        }
        if let Some(title) = call.text("title") {
            self.set_title(by, kind, iid, valid_title(&title)?);
        }
        let (description, actions) =
            call.text("description").map(|it| quick_actions::extract(&it)).unzip();
        if let Some(description) = description.filter(|it| *it != before.description) {
            self.item_mut(kind, iid).description = description;
            self.add_system_note(by, kind, iid, "changed the description");
        }
        if is_developer {
            let mut labels = call.list("labels").unwrap_or(before.labels);
            labels.extend(call.list("add_labels").unwrap_or_default());
            labels.retain(|it| !call.list("remove_labels").unwrap_or_default().contains(it));
            self.set_labels(by, kind, iid, labels);
            self.set_named_reviewers(call, kind, iid);
        }
        if call.text("confidential").is_some() {
            self.item_mut(kind, iid).is_confidential = call.is("confidential", "true");
        }
        self.touch(kind, iid);
        match call.text("state_event").as_deref() {
            Some("close") => self.set_state(by, kind, iid, "closed"),
            Some("reopen") => self.set_state(by, kind, iid, "opened"),
            _ => self.deliver_item(by, kind, iid, "update"),
        }
        self.run_quick_actions(by, kind, iid, actions.unwrap_or_default());
        Ok(Reply::new(200, self.detailed_item_json(self.item(kind, iid))))
    }

    fn set_named_reviewers(&mut self, call: &Call<'_>, kind: ItemKind, iid: u64) {
        if let Some(ids) = call.list("reviewer_ids").filter(|_| kind == ItemKind::MergeRequest) {
            let user = |id: &String| USERS.into_iter().find(|user| user.id.to_string() == *id);
            self.set_reviewers(call.by, iid, ids.iter().filter_map(user).collect());
        }
    }

    pub fn touch(&mut self, kind: ItemKind, iid: u64) {
        let now = self.tick();
        self.item_mut(kind, iid).updated_at = now;
    }

    pub fn set_title(&mut self, by: User, kind: ItemKind, iid: u64, title: String) {
        let old = std::mem::replace(&mut self.item_mut(kind, iid).title, title.clone());
        if old != title {
            self.add_system_note(
                by,
                kind,
                iid,
                &format!("changed title from **{old}** to **{title}**"),
            );
        }
    }

    /// A merged one stays merged.
    pub fn set_state(&mut self, by: User, kind: ItemKind, iid: u64, state: &'static str) {
        let (now, item) = (self.tick(), self.item_mut(kind, iid));
        if item.state == "merged" || item.state == state {
            return;
        }
        (item.state, item.updated_at, item.ended_at) =
            (state, now, (state != "opened").then_some(now));
        let action = match state {
            "opened" => "reopen",
            "closed" => "close",
            _ => "merge",
        };
        self.deliver_item(by, kind, iid, action);
    }

    /// A label that the project lacks is created.
    pub fn set_labels(&mut self, by: User, kind: ItemKind, iid: u64, mut labels: Vec<String>) {
        labels.sort();
        labels.dedup();
        let old = std::mem::replace(&mut self.item_mut(kind, iid).labels, labels.clone());
        let added = labels.iter().filter(|it| !old.contains(it)).map(|it| (it, "add"));
        let removed = old.iter().filter(|it| !labels.contains(it)).map(|it| (it, "remove"));
        for (label, action) in added.chain(removed) {
            let (id, at) = (self.next_id(), self.tick());
            if !self.labels.iter().any(|known| known.1 == *label) {
                self.labels.push((id, label.clone(), "#6699cc".to_owned()));
            }
            let event = LabelEvent { id, by, label: label.clone(), action, at };
            self.item_mut(kind, iid).label_events.push(event);
        }
    }
}

fn valid_title(title: &str) -> Result<String, Reply> {
    match title.trim().chars().count() {
        0 => Err(refusal(400, json!({"title": ["can't be blank"]}))),
        1..=MAX_TITLE_CHARS => Ok(title.trim().to_owned()),
        _ => Err(refusal(400, json!({"title": ["is too long (maximum is 255 characters)"]}))),
    }
}
