//! Opens and merges merge requests, and keeps them in step with their branches.

use serde_json::json;

use super::routes::Answer;
use super::serve::{Call, refusal};
use super::state::ItemKind::{Issue, MergeRequest};
use super::state::{Change, GitLabState, User};
use crate::forge::{Merge, Reply};

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

impl GitLabState {
    pub fn create_merge_request(&mut self, call: &Call<'_>) -> Answer {
        call.require(&["title", "source_branch", "target_branch"])?;
        self.require_developer(call)?;
        let [source, target] =
            ["source_branch", "target_branch"].map(|it| call.text(it).unwrap_or_default());
        let is_delayed = std::mem::take(&mut self.is_push_delayed);
        let Some(sha) = self.branches.get(&source).filter(|_| !is_delayed).cloned() else {
            return Err(refusal(400, json!({"source_branch": ["does not exist"]})));
        };
        if !self.branches.contains_key(&target) {
            return Err(refusal(400, json!({"target_branch": ["does not exist"]})));
        }
        if let Some(iid) = self.open_from(&source).first() {
            let message =
                format!("Another open merge request already exists for this source branch: !{iid}");
            return Err(refusal(409, json!([message])));
        }
        let iid = self.open(call, Change { source, target, sha, ..Change::default() })?;
        let mut shown = self.detailed_item_json(self.item(MergeRequest, iid));
        // The diff is made in the background.
        shown["diff_refs"].take();
        Ok(Reply::new(201, shown))
    }

    pub fn open(&mut self, call: &Call<'_>, mut change: Change) -> Result<u64, Reply> {
        let own =
            self.pipelines.iter().rfind(|it| it.reference == change.source && it.sha == change.sha);
        change.head_pipeline = own.map(|pipeline| pipeline.id);
        let sha = change.sha.clone();
        let iid = self.create_item(call, MergeRequest, change)?;
        self.move_head(iid, &sha);
        Ok(iid)
    }

    /// The open merge requests from one of the project's own branches.
    pub fn open_from(&self, branch: &str) -> Vec<u64> {
        let open = self.items_of(MergeRequest).filter(|item| item.state == "opened");
        open.filter(|it| it.change.source == branch && !it.change.is_from_fork)
            .map(|it| it.iid)
            .collect()
    }

    fn move_head(&mut self, iid: u64, sha: &str) {
        self.git(&["update-ref", &format!("refs/merge-requests/{iid}/head"), sha]);
        let start = self.branches[&self.item(MergeRequest, iid).change.target].clone();
        let base = self.git(&["merge-base", &start, sha]);
        let change = &mut self.item_mut(MergeRequest, iid).change;
        (change.sha, change.base_and_start) = (sha.to_owned(), (base, start));
    }

    /// A merge request follows its branch, and closes when that is deleted. Its pipeline stays the
    /// old commit's until a new one starts.
    pub fn sync_branches(&mut self, by: User) {
        let after = self.repository.branches();
        let before = std::mem::replace(&mut self.branches, after.clone());
        for branch in after.keys().chain(before.keys().filter(|name| !after.contains_key(*name))) {
            let [old, new] =
                [&before, &after].map(|it| it.get(branch).map_or(NO_COMMIT, String::as_str));
            if old == new {
                continue;
            }
            let push = json!({"ref": format!("refs/heads/{branch}"), "before": old, "after": new});
            self.deliver("Push Hook", "push", by, push);
            for iid in self.open_from(branch) {
                if new == NO_COMMIT {
                    self.set_state(by, MergeRequest, iid, "closed");
                } else {
                    self.move_head(iid, new);
                    self.add_system_note(by, MergeRequest, iid, "added 1 commit");
                    self.deliver_item(by, MergeRequest, iid, "update");
                }
            }
        }
    }

    /// As in the free edition, there is one reviewer at most.
    pub fn set_reviewers(&mut self, by: User, iid: u64, mut reviewers: Vec<User>) {
        reviewers.truncate(1);
        let change = &mut self.item_mut(MergeRequest, iid).change;
        let old = std::mem::replace(&mut change.reviewers, reviewers.clone());
        if old != reviewers {
            let asked = reviewers.iter().map(|it| format!("requested review from @{}", it.name));
            let removed = old.iter().map(|it| format!("removed review request for @{}", it.name));
            self.add_system_note(
                by,
                MergeRequest,
                iid,
                &Vec::from_iter(asked.chain(removed)).join(" and "),
            );
        }
    }

    pub fn accept(&mut self, call: &Call<'_>, iid: u64) -> Answer {
        self.require_developer(call).map_err(|_| refusal(401, "401 Unauthorized"))?;
        let style = if call.is("squash", "true") { Merge::Squash } else { Merge::Commit };
        if !self.merge(call.by, iid, style, call.is("should_remove_source_branch", "true")) {
            return Err(refusal(405, "405 Method Not Allowed"));
        }
        Ok(Reply::new(200, self.detailed_item_json(self.item(MergeRequest, iid))))
    }

    /// False if it is not open, or is a draft.
    pub fn merge(&mut self, by: User, iid: u64, style: Merge, deletes_branch: bool) -> bool {
        let item = self.item(MergeRequest, iid).clone();
        if item.state != "opened" || item.is_draft() {
            return false;
        }
        let Change { source, target, sha, is_from_fork, .. } = &item.change;
        self.merge_into(target, sha, style, &item.title);
        self.set_state(by, MergeRequest, iid, "merged");
        let closed = item.description.split("Closes #").skip(1);
        for number in closed.filter_map(|rest| rest.split_whitespace().next()?.parse().ok()) {
            if self.items_of(Issue).any(|issue| issue.iid == number) {
                self.set_state(by, Issue, number, "closed");
            }
        }
        if deletes_branch && !is_from_fork {
            self.git(&["branch", "-D", source]);
        }
        self.sync_branches(by);
        true
    }

    pub fn merge_into(&self, branch: &str, commit: &str, style: Merge, message: &str) {
        self.repository.merge(branch, commit, style, message);
    }
}
