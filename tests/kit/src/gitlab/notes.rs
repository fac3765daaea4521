//! Notes, threads, and the events that notes leave.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::payloads::time;
use super::quick_actions;
use super::routes::Answer;
use super::serve::{Call, forbidden, not_found, refusal};
use super::state::{GitLabState, Item, ItemKind, MAINTAINER, Note, PROJECT_ID, User};
use crate::forge::Reply;

const REPORTER: u32 = 20;

impl GitLabState {
    pub fn visible_notes<'a>(
        &self,
        call: &Call<'_>,
        item: &'a Item,
    ) -> impl Iterator<Item = &'a Note> + use<'a> {
        let sees_internal = self.level_of(call.by) >= REPORTER;
        item.notes.iter().filter(move |note| sees_internal || !note.is_internal)
    }

    pub fn discussions_json(&self, call: &Call<'_>, item: &Item) -> Vec<Value> {
        let mut all: Vec<(&Note, Vec<Value>)> = Vec::new();
        for note in self.visible_notes(call, item) {
            match all.iter_mut().find(|(first, _)| first.discussion == note.discussion) {
                Some((_, notes)) => notes.push(self.note_json(item, note)),
                None => all.push((note, vec![self.note_json(item, note)])),
            }
        }
        let shown = |(first, notes): (&Note, Vec<Value>)| json!({"id": first.discussion, "individual_note": !first.is_in_thread, "notes": notes});
        all.into_iter().map(shown).collect()
    }

    fn new_note(&mut self, author: User, body: &str) -> Note {
        let id = self.next_id();
        Note {
            id,
            discussion: format!("d{id:039x}"),
            author,
            body: body.to_owned(),
            at: self.tick(),
            is_system: false,
            is_internal: false,
            is_in_thread: false,
            is_resolved: false,
            position: None,
        }
    }

    pub fn add_system_note(&mut self, by: User, kind: ItemKind, iid: u64, body: &str) {
        let note = Note { is_system: true, ..self.new_note(by, body) };
        self.item_mut(kind, iid).notes.push(note);
        self.touch(kind, iid);
    }

    /// A reply, if `discussion` is given.
    pub fn create_note(
        &mut self,
        call: &Call<'_>,
        kind: ItemKind,
        iid: u64,
        discussion: Option<&str>,
    ) -> Answer {
        let mut note = self.new_note(call.by, "");
        if let Some(id) = discussion {
            let mut notes = self.item_mut(kind, iid).notes.iter_mut();
            let first = notes.find(|it| it.discussion == id).ok_or(not_found("Discussion"))?;
            first.is_in_thread = true;
            note = Note { id: note.id, author: note.author, at: note.at, ..first.clone() };
        }
        self.post(call, kind, iid, note)
    }

    pub fn start_thread(&mut self, call: &Call<'_>, kind: ItemKind, iid: u64) -> Answer {
        let position = Some(&call.params["position"]).filter(|it| !it.is_null());
        let position = position.map(|it| self.valid_position(it)).transpose()?;
        let note = Note { is_in_thread: true, position, ..self.new_note(call.by, "") };
        let (id, reply) = (note.discussion.clone(), self.post(call, kind, iid, note)?);
        Ok(self.discussion(call, kind, iid, &id, 201).unwrap_or(reply))
    }

    fn post(&mut self, call: &Call<'_>, kind: ItemKind, iid: u64, note: Note) -> Answer {
        call.require(&["body"])?;
        let (body, actions) = quick_actions::extract(&call.text("body").unwrap_or_default());
        let reply = if !body.trim().is_empty() {
            let note = Note { body, is_internal: call.is("internal", "true"), ..note };
            self.item_mut(kind, iid).notes.push(note.clone());
            self.touch(kind, iid);
            self.deliver_note(kind, iid, &note);
            Reply::new(201, self.note_json(self.item(kind, iid), &note))
        } else if actions.is_empty() {
            refusal(400, r#"400 Bad request - Note {:note=>["can't be blank"]}"#)
        } else {
            Reply::new(202, json!({"commands_changes": {}, "summary": ["Commands applied."]}))
        };
        self.run_quick_actions(call.by, kind, iid, actions);
        Ok(reply)
    }

    fn discussion(
        &self,
        call: &Call<'_>,
        kind: ItemKind,
        iid: u64,
        id: &str,
        status: u16,
    ) -> Answer {
        let all = self.discussions_json(call, self.item(kind, iid));
        let found = all.into_iter().find(|it| it["id"] == id).ok_or(not_found("Discussion"))?;
        Ok(Reply::new(status, found))
    }

    /// A line must be given by every number that it has in the diff, and by no other.
    fn valid_position(&self, given: &Value) -> Result<Value, Reply> {
        let required = ["base_sha", "start_sha", "head_sha", "position_type"];
        if let Some(name) = required.into_iter().find(|name| given[*name].is_null()) {
            return Err(Reply::new(400, json!({"error": format!("position[{name}] is missing")})));
        }
        let text = |name: &str| given[name].as_str().unwrap_or_default();
        let lines = self.diff_lines(text("base_sha"), text("head_sha"), text("new_path"));
        if !lines.contains(&(given["old_line"].as_u64(), given["new_line"].as_u64())) {
            let message = r#"400 Bad request - Note {:line_code=>["must be a valid line code"]}"#;
            return Err(refusal(400, message));
        }
        let names = required.into_iter().chain([
            "old_path",
            "new_path",
            "old_line",
            "new_line",
            "line_range",
        ]);
        Ok(names.map(|name| (name, given[name].clone())).collect())
    }

    /// The old and new number of each line in a file's diff.
    pub fn diff_lines(
        &self,
        base: &str,
        head: &str,
        path: &str,
    ) -> Vec<(Option<u64>, Option<u64>)> {
        let (mut lines, mut next) = (Vec::new(), [0, 0]);
        for line in self.hunks(&format!("{base}..{head}"), path).lines() {
            if line.starts_with("@@ ") {
                let first = |range: &str| range[1..].split(',').next()?.parse().ok();
                let mut starts = line.split(' ').skip(1).map_while(first);
                next = [starts.next().unwrap_or(0), starts.next().unwrap_or(0)];
            } else if !line.starts_with('\\') {
                let (old, new) = (!line.starts_with('+'), !line.starts_with('-'));
                lines.push((old.then_some(next[0]), new.then_some(next[1])));
                next = [next[0] + u64::from(old), next[1] + u64::from(new)];
            }
        }
        lines
    }

    pub fn resolve_thread(
        &mut self,
        call: &Call<'_>,
        kind: ItemKind,
        iid: u64,
        id: &str,
    ) -> Answer {
        call.require(&["resolved"])?;
        self.require_developer(call)?;
        for note in self.item_mut(kind, iid).notes.iter_mut().filter(|it| it.discussion == id) {
            note.is_resolved = call.is("resolved", "true");
        }
        self.discussion(call, kind, iid, id, 200)
    }

    pub fn delete_note(&mut self, call: &Call<'_>, kind: ItemKind, iid: u64, id: &str) -> Answer {
        let is_maintainer = self.level_of(call.by) >= MAINTAINER;
        let notes = &mut self.item_mut(kind, iid).notes;
        let index = notes.iter().position(|it| it.id.to_string() == id).ok_or(not_found("Note"))?;
        if notes[index].is_system || notes[index].author != call.by && !is_maintainer {
            return Err(forbidden());
        }
        notes.remove(index);
        Ok(Reply::empty(204))
    }

    /// Only the events of comments are kept.
    pub fn list_events(&self, call: &Call<'_>) -> Reply {
        let day = |at: Timestamp| at.strftime("%F").to_string();
        let notes = self
            .items
            .iter()
            .flat_map(|item| self.visible_notes(call, item).map(move |note| (item, note)));
        let mut notes = Vec::from_iter(notes.filter(|(_, note)| {
            !note.is_system
                && call.allows("action", "commented")
                && call.text("after").is_none_or(|after| day(note.at) > after)
        }));
        notes.sort_by_key(|(_, note)| note.id);
        let events = notes.into_iter().map(|(item, note)| {
            let shown = self.note_json(item, note);
            json!({
                "id": note.id, "project_id": PROJECT_ID, "action_name": "commented on",
                "target_id": note.id, "target_iid": note.id, "target_title": item.title,
                "target_type": shown["type"].as_str().unwrap_or("Note"),
                "author_id": note.author.id, "author_username": note.author.name,
                "author": shown["author"], "created_at": time(note.at), "note": shown,
            })
        });
        call.sorted_page(events.collect())
    }
}
