//! Changes to pull requests, and their webhooks. Both the API and `TestForge` make them here.

use serde_json::{Value, json};

use super::state::{Comment, GitHubState, Note, Pull, Review};
use crate::forge::State;

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

impl GitHubState {
    /// `fields` are those of the REST route, and `head` is the commit.
    pub fn open(&mut self, author: &str, fields: &Value, head: String, from_fork: bool) -> u64 {
        let text = |name: &str| crate::forge::text(&fields[name]);
        let number = self.next_number();
        self.git(&["update-ref", &format!("refs/pull/{number}/head"), &head]);
        self.pulls.push(Pull {
            number,
            author: author.to_owned(),
            from_fork,
            branch: text("head"),
            base: text("base"),
            head,
            title: text("title"),
            body: text("body"),
            draft: fields["draft"] == true,
            state: State::Open,
            labels: Vec::new(),
            comments: Vec::new(),
            reviews: Vec::new(),
            asked: Vec::new(),
            updated_at: Default::default(),
            closed_at: None,
        });
        self.change(author, number, "opened", |_| {});
        number
    }

    pub fn change(&mut self, by: &str, number: u64, action: &str, change: impl FnOnce(&mut Pull)) {
        let now = self.tick();
        let pull = self.pull_mut(number);
        change(pull);
        pull.updated_at = now;
        pull.closed_at = (pull.state != State::Open).then(|| pull.closed_at.unwrap_or(now));
        if self.hooks.is_empty() {
            return;
        }
        let pull = self.pull_json(self.pull(number));
        self.deliver(
            "pull_request",
            by,
            json!({"action": action, "number": number, "pull_request": pull}),
        );
    }

    pub fn comment(&mut self, author: &str, number: u64, body: &str) -> Value {
        let (id, at) = (self.next_id(), self.tick());
        let comment = Comment { id, at, author: author.to_owned(), body: body.to_owned() };
        let shown = self.comment_json(number, &comment);
        let issue = if self.is_issue(number) {
            self.issue_mut(number).comments.push(comment);
            self.issue_mut(number).updated_at = at;
            self.stored_issue_json(self.issue(number))
        } else {
            self.pull_mut(number).comments.push(comment);
            self.pull_mut(number).updated_at = at;
            self.issue_json(self.pull(number))
        };
        self.deliver(
            "issue_comment",
            author,
            json!({"action": "created", "issue": issue, "comment": shown}),
        );
        shown
    }

    pub fn review(
        &mut self,
        author: &str,
        number: u64,
        state: &'static str,
        body: &str,
        notes: Vec<Note>,
    ) -> Value {
        let (id, commit) = (self.next_id(), self.pull(number).head.clone());
        let base = &self.pull(number).base;
        let hunks = notes.iter().map(|note| self.hunk(base, &commit, note).unwrap_or_default());
        let review = Review {
            hunks: hunks.collect(),
            in_reply_to: None,
            at: self.tick(),
            id,
            author: author.to_owned(),
            body: body.to_owned(),
            state,
            commit,
            notes,
            deleted_notes: Default::default(),
        };
        let shown = self.review_json(number, &review);
        self.pull_mut(number).reviews.push(review);
        let pull = self.pull_json(self.pull(number));
        let mut payload = json!({"action": "submitted", "review": shown, "pull_request": pull});
        payload["review"]["state"] = state.to_lowercase().into();
        self.deliver("pull_request_review", author, payload);
        shown
    }

    /// Pull requests follow their branches, and close when those are deleted.
    pub fn sync_branches(&mut self, by: &str) {
        let after = self.repository.branches();
        let before = std::mem::replace(&mut self.branches, after.clone());
        for branch in after.keys().chain(before.keys().filter(|name| !after.contains_key(*name))) {
            let (old, new) = (before.get(branch), after.get(branch));
            if old == new {
                continue;
            }
            let push = json!({
                "ref": format!("refs/heads/{branch}"),
                "before": old.map_or(NO_COMMIT, String::as_str), "after": new.map_or(NO_COMMIT, String::as_str),
                "created": old.is_none(), "deleted": new.is_none(), "pusher": {"name": by},
            });
            self.deliver("push", by, push);
            let follows = |pull: &&Pull| {
                pull.state == State::Open && !pull.from_fork && pull.branch == *branch
            };
            for number in
                self.pulls.iter().filter(follows).map(|pull| pull.number).collect::<Vec<_>>()
            {
                if let Some(head) = new {
                    self.git(&["update-ref", &format!("refs/pull/{number}/head"), head]);
                    self.change(by, number, "synchronize", |pull| pull.head.clone_from(head));
                } else {
                    self.change(by, number, "closed", |pull| pull.state = State::Closed);
                }
            }
        }
    }

    /// The hunk of the diff of `commit` up to the note's line, if that is on its right side.
    pub fn hunk(&self, base: &str, commit: &str, note: &Note) -> Option<String> {
        let range = format!("refs/heads/{base}...{commit}");
        let diff = self.git(&["--literal-pathspecs", "diff", &range, "--", &note.path]);
        let (mut hunk, mut next) = (Vec::new(), 0);
        for line in diff.lines().skip_while(|line| !line.starts_with("@@ ")) {
            if let Some(header) = line.strip_prefix("@@ ") {
                next = header.split_once('+')?.1.split([',', ' ']).next()?.parse().ok()?;
                hunk.clear();
            }
            hunk.push(line);
            if line.starts_with(['+', ' ']) {
                if next == note.line {
                    return Some(hunk.join("\n"));
                }
                next += 1;
            }
        }
        None
    }

    /// A reply is a review of its own. `None` unless `to` is the first comment of a thread.
    pub fn reply(&mut self, author: &str, number: u64, to: u64, body: &str) -> Option<Value> {
        let mut reviews = self.pull(number).reviews.iter();
        let first = reviews.find(|it| it.id == to / 1000 && it.in_reply_to.is_none())?;
        let (note, index) = first.remaining_notes().find(|(_, index)| *index == to % 1000)?;
        let hunk = first.hunks[index as usize].clone();
        let note = Note { path: note.path.clone(), line: note.line, body: body.to_owned() };
        self.review(author, number, "COMMENTED", "", vec![note]);
        let review = self.pull_mut(number).reviews.last_mut()?;
        (review.in_reply_to, review.hunks) = (Some(to), vec![hunk]);
        let shown = self.notes_json(number, self.pull(number).reviews.last()?).pop()?;
        let payload = json!({"action": "created", "comment": shown});
        self.deliver("pull_request_review_comment", author, payload);
        Some(shown)
    }
}
