//! [`TestForge`] for the stand-in: what a test does as a user.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::GitLab;
use super::serve::{self, Call};
use super::state::ItemKind::MergeRequest;
use super::state::{Change, GitLabState, Item, Note, PROJECT_PATH, WRITER, user_of};
use super::webhooks::Hook;
use crate::forge::{
    Ci, Comment, Encoding, Faults, LineComment, Merge, Person, Pull, State, TestForge, TestPeople,
    text, visible_body,
};
use crate::loopback::Loopback;

impl GitLab {
    /// Whatever the author's role.
    fn open(&self, by: Person, change: Change, title: &str, body: &str) -> u64 {
        let mut state = self.state();
        let params = json!({"title": title, "description": body});
        let call = Call { by: user_of(by), method: "POST", segments: Vec::new(), params };
        let change = Change { target: state.default_branch.clone(), ..change };
        state.open(&call, change).unwrap_or_else(|reply| panic!("GitLab refused: {:?}", reply.body))
    }
}

impl TestForge for GitLab {
    fn create(folder: &Path) -> Self {
        let (server, faults) = (Loopback::bind(), Arc::new(Faults::default()));
        let state = Arc::new(Mutex::new(GitLabState::new(folder, &server)));
        let (served, planned) = (state.clone(), faults.clone());
        server.serve(move |parts, body| serve::answer(&served, &planned, &parts, &body));
        Self { state, faults, _server: server }
    }

    fn env(&self) -> Vec<(String, String)> {
        vec![
            ("GITLAB_URL".into(), self.url()),
            ("GITLAB_TOKEN".into(), self.token(Person::Hedgerow)),
        ]
    }

    fn address(&self) -> String {
        format!("gitlab:{PROJECT_PATH}").to_lowercase()
    }

    fn git_url(&self) -> String {
        let sign_in = format!("://oauth2:{}@", self.token(Person::Writer));
        format!("{}/{PROJECT_PATH}.git", self.url().replacen("://", &sign_in, 1))
    }

    fn login(&self, person: Person) -> String {
        user_of(person).name.to_owned()
    }

    fn draft_title(&self, title: &str) -> String {
        format!("Draft: {title}")
    }

    fn pulls(&self) -> Vec<Pull> {
        self.state().items_of(MergeRequest).map(to_public).collect()
    }

    fn open_pull(&self, by: Person, branch: &str, title: &str, body: &str, draft: bool) -> u64 {
        let sha = self.state().branches[branch].clone();
        let title = if draft { self.draft_title(title) } else { title.to_owned() };
        self.open(by, Change { source: branch.to_owned(), sha, ..Change::default() }, &title, body)
    }

    fn open_from_fork(&self, branch: &str, title: &str, body: &str) -> u64 {
        let sha = self.state().git(&["commit-tree", "-p", "HEAD", "-m", title, "HEAD^{tree}"]);
        let change =
            Change { source: branch.to_owned(), sha, is_from_fork: true, ..Change::default() };
        self.open(Person::Outsider, change, &self.draft_title(title), body)
    }

    fn edit(&self, number: u64, title: &str, body: &str) {
        self.update_merge_request(number, json!({"title": title, "description": body}));
    }

    fn comment(&self, by: Person, number: u64, body: &str) {
        self.call(by, "POST", &format!("/merge_requests/{number}/notes"), json!({"body": body}));
    }

    fn comment_on_issue(&self, by: Person, number: u64, body: &str) {
        self.call(by, "POST", &format!("/issues/{number}/notes"), json!({"body": body}));
    }

    fn request_changes(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]) {
        self.comment_on_lines(by, number, body, lines);
        self.state().add_system_note(user_of(by), MergeRequest, number, "requested changes");
        self.state().deliver_item(user_of(by), MergeRequest, number, "update");
    }

    fn approve(&self, by: Person, number: u64) {
        self.state().add_system_note(
            user_of(by),
            MergeRequest,
            number,
            "approved this merge request",
        );
        self.state().deliver_item(user_of(by), MergeRequest, number, "approved");
    }

    /// GitLab has no dismissal, so each of those reviewers is asked again.
    fn dismiss_reviews(&self, number: u64) {
        let mut state = self.state();
        let notes = state.item(MergeRequest, number).notes.clone();
        for note in notes.iter().filter(|note| note.is_system && note.body == "requested changes") {
            let asked = format!("requested review from @{}", note.author.name);
            state.add_system_note(WRITER, MergeRequest, number, &asked);
        }
    }

    fn set_ci(&self, commit: &str, name: &str, result: Ci, text: &str) {
        let state = if result == Ci::Failure { "failed" } else { result.name() };
        let fields = json!({"name": name, "state": state, "description": text});
        self.call(Person::Writer, "POST", &format!("/statuses/{commit}"), fields);
    }

    fn status(&self, commit: &str, name: &str) -> Option<(String, String)> {
        let state = self.state();
        let job = state.jobs_on(commit).filter(|job| job.name == name).last()?;
        Some((job.status.replace("failed", "failure"), job.description.clone().unwrap_or_default()))
    }

    fn merge(&self, number: u64, style: Merge, delete_branch: bool) {
        assert!(
            self.state().merge(WRITER, number, style, delete_branch),
            "!{number} cannot be merged"
        );
    }

    fn close(&self, number: u64) {
        self.update_merge_request(number, json!({"state_event": "close"}));
    }

    fn protect_default_branch(&self) {
        self.state().is_protected = true;
    }

    /// GitLab sends only JSON.
    fn add_webhook(&self, url: &str, secret: &str, _: Encoding) {
        self.state().hooks.push(Hook {
            url: url.to_owned(),
            secret: secret.to_owned(),
            is_signed: false,
        });
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }
}

pub fn to_comment(note: &Note) -> Comment {
    Comment { author: note.author.name.to_owned(), body: note.body.clone() }
}

pub fn comments_of(item: &Item) -> Vec<Comment> {
    item.notes
        .iter()
        .filter(|note| !note.is_system && note.position.is_none())
        .map(to_comment)
        .collect()
}

fn to_public(item: &Item) -> Pull {
    let on_lines = item.notes.iter().filter_map(|note| {
        let position = note.position.as_ref()?;
        // The marker of a finding is hidden, and the other forges' findings have none.
        let marked =
            note.body.split_once(" -->\n").filter(|(marker, _)| marker.contains("-finding-"));
        Some(LineComment {
            author: note.author.name.to_owned(),
            path: text(&position["new_path"]),
            line: position["new_line"].as_u64().unwrap_or_default() as u32,
            body: marked.map_or(note.body.as_str(), |(_, body)| body).to_owned(),
        })
    });
    Pull {
        number: item.iid,
        author: item.author.name.to_owned(),
        branch: item.change.source.clone(),
        base: item.change.target.clone(),
        head: item.change.sha.clone(),
        title: item.title.clone(),
        body: visible_body(&item.description),
        draft: item.is_draft(),
        state: match item.state {
            "opened" => State::Open,
            "merged" => State::Merged,
            _ => State::Closed,
        },
        labels: item.labels.clone(),
        comments: comments_of(item),
        line_comments: on_lines.collect(),
    }
}
