//! Changes to pull requests, and their webhooks. Both the API and `TestForge` make them here.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::state::{Comment, GitHubState, Note, Pull, Review};
use crate::forge::State;

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

impl GitHubState {
    /// `fields` are those of the REST route, and `head` is the commit.
    pub fn open(&mut self, author: &str, fields: &Value, head: String, from_fork: bool) -> u64 {
        let text = |name: &str| crate::forge::text(&fields[name]);
        let number = self.pulls.len() as u64 + 1;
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
        });
        self.change(author, number, "opened", |_| {});
        number
    }

    pub fn change(&mut self, by: &str, number: u64, action: &str, change: impl FnOnce(&mut Pull)) {
        change(self.pull_mut(number));
        let pull = self.pull_json(self.pull(number));
        self.deliver(
            "pull_request",
            by,
            json!({"action": action, "number": number, "pull_request": pull}),
        );
    }

    pub fn comment(&mut self, author: &str, number: u64, body: &str) -> Value {
        let comment =
            Comment { id: self.next_id(), author: author.to_owned(), body: body.to_owned() };
        let shown = self.comment_json(number, &comment);
        self.pull_mut(number).comments.push(comment);
        let issue = self.issue_json(self.pull(number));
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
        let review = Review {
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
        let listing =
            self.git(&["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]);
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        let after: BTreeMap<_, _> =
            pairs.map(|(name, head)| (name.to_owned(), head.to_owned())).collect();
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

    /// Whether the line is in a hunk of the diff of `commit`, on its right side.
    pub fn is_in_diff(&self, base: &str, commit: &str, note: &Note) -> bool {
        let range = format!("refs/heads/{base}...{commit}");
        let diff = self.git(&["--literal-pathspecs", "diff", &range, "--", &note.path]);
        let hunk = |line: &str| {
            let right = line.strip_prefix("@@ ")?.split(' ').nth(1)?.strip_prefix('+')?;
            let (start, count) = right.split_once(',').unwrap_or((right, "1"));
            let start: u32 = start.parse().ok()?;
            Some(start..start + count.parse::<u32>().ok()?)
        };
        diff.lines().filter_map(hunk).any(|lines| lines.contains(&note.line))
    }
}
