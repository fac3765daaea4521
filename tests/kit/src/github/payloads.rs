//! The JSON of each resource, with every field that GitHub's description requires.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::auth::APP_ID;
use super::issues::StoredIssue;
use super::state::{CheckRun, Comment, GitHubState, Note, OUTSIDER, OWNER, Pull, Review, Status};
use crate::forge::State;

pub const INSTALLATION_ID: u64 = 815;
const LONG_AGO: &str = "2025-01-01T00:00:00Z";
const USER_LINKS: &str = "avatar events followers following gists organizations received_events repos starred subscriptions";
const REPOSITORY_LINKS: &str = "archive assignees blobs branches collaborators comments commits \
    compare contents contributors deployments downloads events forks git_commits git_refs git_tags \
    hooks issue_comment issue_events issues keys labels languages merges milestones notifications \
    pulls releases stargazers statuses subscribers subscription tags teams trees git ssh svn";
const REPOSITORY_COUNTS: &str = "forks forks_count open_issues open_issues_count size \
    stargazers_count watchers watchers_count network_count subscribers_count";
const REPOSITORY_FLAGS: &str =
    "private has_downloads has_projects has_wiki has_pages has_discussions archived disabled";

/// The id of the repository that a pull request's node id belongs to.
pub fn repository_of(node_id: &str) -> Option<u64> {
    node_id.strip_prefix("PR_kw")?.split_once('_')?.0.parse().ok()
}

/// Builds an object from the fields that matter, and fills in the rest from lists of names.
struct JsonBuilder(Value);

impl JsonBuilder {
    fn all(mut self, names: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        names.split(' ').for_each(|name| self.0[name] = value.clone());
        self
    }

    fn links(mut self, names: &str, url: &str) -> Self {
        names
            .split(' ')
            .for_each(|name| self.0[format!("{name}_url")] = format!("{url}/{name}").into());
        self.all("url", url)
    }

    fn hrefs(mut self, names: &str, url: &str) -> Self {
        names
            .split(' ')
            .for_each(|name| self.0["_links"][name]["href"] = format!("{url}/{name}").into());
        self
    }

    fn id(self, id: u64) -> Self {
        self.all("id", id).all("node_id", format!("N_{id}"))
    }

    /// Derives the timestamps from the id, so that later resources are later by whole seconds.
    fn dated(self, names: &str, id: u64) -> Self {
        let at = Timestamp::from_second(1_750_000_000 + id.cast_signed()).expect("a small id");
        self.id(id).all(names, at.to_string())
    }
}

impl GitHubState {
    pub fn pull_node_id(&self, number: u64) -> String {
        format!("PR_kw{}_{number}", self.id)
    }

    pub fn repository_url(&self) -> String {
        format!("{}/repos/{OWNER}/{}", self.api_url(), self.first_name)
    }

    fn page_url(&self, number: u64) -> String {
        let kind = if self.is_issue(number) { "issues" } else { "pull" };
        format!("{}/{OWNER}/{}/{kind}/{number}", self.url, self.first_name)
    }

    pub fn user_json(&self, login: &str) -> Value {
        let kind = match login {
            OWNER => "Organization",
            _ if login.ends_with("[bot]") => "Bot",
            _ => "User",
        };
        let name = login.trim_end_matches("[bot]");
        let user = json!({
            "login": login, "type": kind, "site_admin": false, "gravatar_id": "",
            "html_url": format!("{}/{name}", self.url),
        });
        JsonBuilder(user)
            .id(login.bytes().map(u64::from).sum())
            .links(USER_LINKS, &format!("{}/users/{name}", self.api_url()))
            .0
    }

    pub fn profile_json(&self, login: &str) -> Value {
        JsonBuilder(self.user_json(login))
            .all("bio blog company email hireable location name", ())
            .all("followers following public_gists public_repos", 0)
            .all("created_at updated_at", LONG_AGO)
            .0
    }

    pub fn repository_json(&self, fork: bool) -> Value {
        let owner = if fork { OUTSIDER } else { OWNER };
        let name = &self.name;
        let page = format!("{}/{owner}/{name}", self.url);
        let repository = json!({
            "name": name, "full_name": format!("{owner}/{name}"), "owner": self.user_json(owner), "fork": fork,
            "default_branch": self.default_branch, "html_url": page, "clone_url": format!("{page}.git"),
        });
        JsonBuilder(repository)
            .id(self.id + u64::from(fork))
            .links(
                REPOSITORY_LINKS,
                &format!("{}/repos/{owner}/{}", self.api_url(), self.first_name),
            )
            .all(REPOSITORY_COUNTS, 0)
            .all(REPOSITORY_FLAGS, false)
            .all("has_issues", true)
            .all("description homepage language mirror_url license", ())
            .all("created_at updated_at pushed_at", LONG_AGO)
            .0
    }

    pub fn installation_json(&self) -> Value {
        let installation = json!({
            "id": INSTALLATION_ID, "app_id": APP_ID, "app_slug": "hedgerow", "target_id": 1,
            "target_type": "Organization", "repository_selection": "selected", "events": [],
            "permissions": {"contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read"},
        });
        JsonBuilder(installation)
            .links(
                "access_tokens html repositories",
                &format!("{}/app/installations/{INSTALLATION_ID}", self.api_url()),
            )
            // No real account fits the description, which requires both a user and an enterprise.
            .all("account single_file_name suspended_by suspended_at", ())
            .all("created_at updated_at", LONG_AGO)
            .0
    }

    pub fn branch_json(&self, branch: &str, head: &str) -> Value {
        let url = format!("{}/commits/{head}", self.repository_url());
        let inner = json!({"message": "", "comment_count": 0, "url": url, "tree": {"sha": head, "url": url}});
        let commit = json!({"sha": head, "node_id": "C_1", "parents": [], "commit": JsonBuilder(inner).all("author committer", ()).0});
        let protected = self.protected && branch == self.default_branch;
        json!({
            "protected": protected || (branch == self.default_branch && !self.rules.is_empty()),
            "name": branch, "protection": {"enabled": protected},
            "commit": JsonBuilder(commit).links("html comments", &url).all("author committer", ()).0,
            "protection_url": url, "_links": {"html": url, "self": url},
        })
    }

    pub fn labels_json(&self, names: &[String]) -> Vec<Value> {
        let label = |name: &String| {
            let id = self.labels.iter().position(|label| label == name).expect("a known label")
                as u64
                + 1;
            let url = format!("{}/labels/{id}", self.repository_url());
            let label = json!({"name": name, "url": url, "color": "ededed", "default": false, "description": ""});
            JsonBuilder(label).id(id).all("archived_at archived_by", ()).0
        };
        names.iter().map(label).collect()
    }

    /// A pull request as it appears in a list.
    pub fn simple_pull_json(&self, pull: &Pull) -> Value {
        let end = |branch: &str, commit: &str, fork| {
            let owner = if fork { OUTSIDER } else { OWNER };
            json!({
                "label": format!("{owner}:{branch}"), "ref": branch, "sha": commit,
                "repo": self.repository_json(fork), "user": self.user_json(owner),
            })
        };
        let url = format!("{}/pulls/{}", self.repository_url(), pull.number);
        let tip = self.branches.get(&pull.base).unwrap_or(&pull.head);
        let fields = json!({
            "number": pull.number, "html_url": self.page_url(pull.number), "title": pull.title,
            "body": Some(&pull.body).filter(|body| !body.is_empty()), "draft": pull.draft, "locked": false,
            "state": if pull.state == State::Open { "open" } else { "closed" },
            "closed_at": pull.closed_at.map(|at| at.to_string()),
            "merged_at": (pull.state == State::Merged).then_some(LONG_AGO),
            "head": end(&pull.branch, &pull.head, pull.from_fork), "base": end(&pull.base, tip, false),
            "labels": self.labels_json(&pull.labels),
        });
        self.authored(fields, &pull.author)
            .dated("created_at updated_at", pull.number)
            .all("updated_at", pull.updated_at.to_string())
            .all("node_id", self.pull_node_id(pull.number))
            .links(
                "comments commits diff issue patch review_comment review_comments statuses",
                &url,
            )
            .hrefs("comments commits statuses html issue review_comments review_comment self", &url)
            .all("assignee merge_commit_sha milestone auto_merge", ())
            .0
    }

    pub fn pull_json(&self, pull: &Pull) -> Value {
        JsonBuilder(self.simple_pull_json(pull))
            .all("merged", pull.state == State::Merged)
            .all("comments", pull.comments.len())
            .all("additions changed_files commits deletions review_comments", 0)
            .all("mergeable merged_by", ())
            .all("mergeable_state", "unknown")
            .all("maintainer_can_modify", false)
            .0
    }

    /// A pull request as it appears among issues.
    pub fn issue_json(&self, pull: &Pull) -> Value {
        let links = JsonBuilder(json!({})).links("diff html patch", &self.page_url(pull.number));
        let fields = json!({"title": pull.title, "body": pull.body, "pull_request": links.0});
        self.any_issue_json(fields, pull.number, &pull.author, pull.state == State::Open)
            .all("labels", self.labels_json(&pull.labels))
            .0
    }

    pub fn stored_issue_json(&self, issue: &StoredIssue) -> Value {
        let fields = json!({"title": issue.title, "body": issue.body});
        self.any_issue_json(fields, issue.number, &issue.author, issue.is_open)
            .all("labels", self.labels_json(&issue.labels))
            .all("created_at", issue.created_at.to_string())
            .all("updated_at", issue.updated_at.to_string())
            .0
    }

    fn any_issue_json(&self, fields: Value, number: u64, by: &str, is_open: bool) -> JsonBuilder {
        let url = format!("{}/issues/{number}", self.repository_url());
        self.authored(fields, by)
            .dated("created_at updated_at", number)
            .links("comments events labels repository", &url)
            .all("number", number)
            .all("html_url", self.page_url(number))
            .all("state", if is_open { "open" } else { "closed" })
            .all("closed_at", (!is_open).then_some(LONG_AGO))
            .all("assignee milestone", ())
            .all("comments", 0)
            .all("locked", false)
    }

    /// Everyone is a `CONTRIBUTOR`, as private members are: the field says nothing of permissions.
    fn authored(&self, fields: Value, author: &str) -> JsonBuilder {
        JsonBuilder(fields)
            .all("user", self.user_json(author))
            .all("author_association", "CONTRIBUTOR")
    }

    pub fn comment_json(&self, number: u64, comment: &Comment) -> Value {
        self.authored(json!({"body": comment.body}), &comment.author)
            .id(comment.id)
            .all("created_at updated_at", comment.at.to_string())
            .links("issue", &self.page_url(number))
            .all("html_url", format!("{}#issuecomment-{}", self.page_url(number), comment.id))
            .0
    }

    pub fn review_json(&self, number: u64, review: &Review) -> Value {
        let url = self.page_url(number);
        self.authored(
            json!({"body": review.body, "state": review.state, "commit_id": review.commit}),
            &review.author,
        )
        .id(review.id)
        .all("submitted_at", review.at.to_string())
        .links("html pull_request", &url)
        .hrefs("html pull_request", &url)
        .0
    }

    pub fn notes_json(&self, number: u64, review: &Review) -> Vec<Value> {
        let url = self.page_url(number);
        let note = |(note, index): (&Note, u64)| {
            let mut fields = json!({
                "path": note.path, "body": note.body, "pull_request_review_id": review.id,
                "diff_hunk": review.hunks[index as usize], "side": "RIGHT",
            });
            if let Some(first) = review.in_reply_to {
                fields["in_reply_to_id"] = first.into();
            }
            self.authored(fields, &review.author)
                .id(review.id * 1000 + index)
                .all("created_at updated_at", review.at.to_string())
                .all("line original_line", note.line)
                .all("commit_id original_commit_id", review.commit.as_str())
                .links("html pull_request", &url)
                .hrefs("self html pull_request", &url)
                .0
        };
        review.remaining_notes().map(note).collect()
    }

    pub fn status_json(&self, status: &Status) -> Value {
        JsonBuilder(
            json!({"context": status.name, "state": status.state, "description": status.text}),
        )
        .id(status.id)
        .all("created_at updated_at", format!("{:.0}", status.at))
        .all("url", format!("{}/statuses/{}", self.repository_url(), status.commit))
        .all("target_url avatar_url", ())
        .0
    }

    pub fn check_run_json(&self, run: &CheckRun) -> Value {
        let url = format!("{}/check-runs/{}", self.repository_url(), run.id);
        let fields = json!({
            "name": run.name, "head_sha": run.commit, "conclusion": run.conclusion, "pull_requests": [],
            "status": if run.conclusion.is_some() { "completed" } else { "in_progress" },
            "completed_at": run.conclusion.as_ref().map(|_| LONG_AGO), "check_suite": {"id": run.id},
            "output": {
                "title": null, "summary": run.summary, "text": null,
                "annotations_count": run.annotations.len(), "annotations_url": format!("{url}/annotations"),
            },
        });
        JsonBuilder(fields)
            .dated("started_at", run.id)
            .links("html details", &url)
            .all("external_id app", ())
            .0
    }

    pub fn annotation_json(&self, note: &Note) -> Value {
        JsonBuilder(json!({"path": note.path, "message": note.body, "annotation_level": "failure", "blob_href": self.url}))
            .all("start_line end_line", note.line)
            .all("start_column end_column title raw_details", ())
            .0
    }
}
