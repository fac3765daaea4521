//! A new repository, with new users, on the real Gitea that `tests/run` starts. hedgerow reaches it
//! through a proxy that injects the faults.

mod actions;
mod people;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::response::Response;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::forge::{
    Ci, Comment, Encoding, Fault, Faults, LineComment, Merge, Person, Pull, Reply, State,
    TestForge, git, items, text, visible_body,
};
use crate::loopback::{Client, Loopback};

const NAME: &str = "garden";
const TIMEOUT: Duration = Duration::from_secs(60);

/// A repository on Gitea. The writer owns it, and hedgerow is a collaborator with write access.
pub struct Gitea {
    url: String,
    admin_token: String,
    token: String,
    writer_token: String,
    prefix: String,
    default_branch: String,
    proxy: Loopback,
    faults: Arc<Faults>,
    runner: Mutex<actions::ActionsRunner>,
}

impl Gitea {
    /// Calls a path below `/api/v1` as the site's administrator. Panics on a refusal.
    pub fn administer(&self, method: &str, path: &str, body: Value) -> Value {
        self.send(self.request(method, path, body).bearer_auth(&self.admin_token))
    }

    fn slug(&self) -> String {
        format!("{}/{NAME}", self.login(Person::Writer))
    }

    fn request(&self, method: &str, path: &str, body: Value) -> RequestBuilder {
        let method: Method = method.parse().expect("an HTTP method");
        let request = self.proxy.client.http.request(method, format!("{}/api/v1{path}", self.url));
        if body.is_null() { request } else { request.json(&body) }
    }

    fn request_by(&self, by: Person, method: &str, path: &str, body: Value) -> RequestBuilder {
        self.request(method, path, body)
            .bearer_auth(&self.admin_token)
            .header("sudo", self.login(by))
    }

    fn try_send(&self, request: RequestBuilder) -> Result<Value, String> {
        let reply = self.proxy.client.send(request).expect("the test Gitea answers");
        match reply.status().is_success() {
            true => Ok(serde_json::from_slice(reply.body()).unwrap_or_default()),
            false => Err(format!("{} {}", reply.status(), String::from_utf8_lossy(reply.body()))),
        }
    }

    fn send(&self, request: RequestBuilder) -> Value {
        self.try_send(request).unwrap_or_else(|refusal| panic!("Gitea refused: {refusal}"))
    }

    /// `path` is relative to the repository's API path.
    fn call(&self, by: Person, method: &str, path: &str, body: Value) -> Value {
        self.send(self.request_by(by, method, &format!("/repos/{}{path}", self.slug()), body))
    }

    fn get(&self, path: &str) -> Value {
        self.call(Person::Writer, "GET", path, Value::Null)
    }

    /// Retries a call that Gitea refuses until its background work is done.
    fn retry_until_accepted(&self, method: &str, path: &str, body: &Value) {
        let (start, path) = (Instant::now(), format!("/repos/{}{path}", self.slug()));
        while let Err(refusal) =
            self.try_send(self.request_by(Person::Writer, method, &path, body.clone()))
        {
            let is_final = refusal.contains("Work in progress") || start.elapsed() > TIMEOUT;
            assert!(!is_final, "Gitea refused {method} {path}: {refusal}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn list(&self, path: &str) -> Vec<Value> {
        let mut all = Vec::new();
        for page in 1.. {
            let found = self.get(&format!("{path}limit=50&page={page}"));
            all.extend_from_slice(items(&found));
            if items(&found).len() < 50 {
                break;
            }
        }
        all
    }

    fn review(&self, by: Person, number: u64, review: Value) {
        self.call(by, "POST", &format!("/pulls/{number}/reviews"), review);
    }

    fn read_pull(&self, pull: &Value) -> Pull {
        let number = pull["number"].as_u64().expect("a number");
        let comments = self.get(&format!("/issues/{number}/comments"));
        let mut line_comments = Vec::new();
        for review in self.list(&format!("/pulls/{number}/reviews?")) {
            let found = self.get(&format!("/pulls/{number}/reviews/{}/comments", review["id"]));
            line_comments.extend(items(&found).iter().map(|comment| LineComment {
                author: text(&comment["user"]["login"]),
                path: text(&comment["path"]),
                line: serde_json::from_value(comment["position"].clone()).expect("a line"),
                body: text(&comment["body"]),
            }));
        }
        let mut labels: Vec<_> =
            items(&pull["labels"]).iter().map(|label| text(&label["name"])).collect();
        labels.sort();
        let comment = |comment: &Value| Comment {
            author: text(&comment["user"]["login"]),
            body: text(&comment["body"]),
        };
        Pull {
            number,
            author: text(&pull["user"]["login"]),
            branch: text(&pull["head"]["label"]),
            base: text(&pull["base"]["ref"]),
            head: text(&pull["head"]["sha"]),
            title: text(&pull["title"]),
            body: visible_body(&text(&pull["body"])),
            draft: pull["draft"] == true,
            state: match (pull["merged"] == true, pull["state"] == "open") {
                (true, _) => State::Merged,
                (false, true) => State::Open,
                (false, false) => State::Closed,
            },
            labels,
            comments: items(&comments).iter().map(comment).collect(),
            line_comments,
        }
    }
}

impl TestForge for Gitea {
    fn create(folder: &Path) -> Self {
        let (url, admin_token) = crate::servers::gitea();
        let (proxy, faults) = (Loopback::bind(), Arc::new(Faults::default()));
        let (client, target, planned) = (proxy.client.clone(), url.clone(), faults.clone());
        proxy.serve(move |parts, body| forward(&client, &target, &planned, parts, body));
        let prefix = format!("t{}", &Uuid::new_v4().simple().to_string()[..12]);
        let default_branch = git::current_branch(folder);
        let mut gitea = Self {
            url,
            admin_token,
            token: String::new(),
            writer_token: String::new(),
            prefix,
            default_branch,
            proxy,
            faults,
            runner: Mutex::default(),
        };
        let password = Uuid::new_v4().to_string();
        for person in [Person::Writer, Person::Outsider, Person::Hedgerow] {
            let login = gitea.login(person);
            let user = json!({
                "username": login, "email": format!("{login}@example.invalid"),
                "password": password, "must_change_password": false,
            });
            gitea.administer("POST", "/admin/users", user);
        }
        let token_of = |person| {
            let login = gitea.login(person);
            let fields =
                json!({"name": "test", "scopes": ["write:repository", "write:issue", "read:user"]});
            let request = gitea.request("POST", &format!("/users/{login}/tokens"), fields);
            text(&gitea.send(request.basic_auth(login, Some(&password)))["sha1"])
        };
        (gitea.token, gitea.writer_token) = (token_of(Person::Hedgerow), token_of(Person::Writer));
        let fields = json!({"name": NAME, "default_branch": gitea.default_branch});
        gitea.send(gitea.request_by(Person::Writer, "POST", "/user/repos", fields));
        let path = format!("/collaborators/{}", gitea.login(Person::Hedgerow));
        gitea.call(Person::Writer, "PUT", &path, json!({"permission": "write"}));
        // The first branch to arrive becomes the default.
        if !git(folder, &["branch"]).is_empty() {
            git(folder, &["push", "--quiet", &gitea.git_url(), &gitea.default_branch]);
            gitea.retry_until_accepted("GET", "/pulls", &Value::Null);
        }
        if git(folder, &["branch"]).lines().count() > 1 {
            git::push_branches(folder, &gitea.git_url());
        }
        gitea
    }

    fn env(&self) -> Vec<(String, String)> {
        vec![
            ("GITEA_URL".into(), self.proxy.url.clone()),
            ("GITEA_TOKEN".into(), self.token.clone()),
        ]
    }

    fn address(&self) -> String {
        format!("gitea:{}", self.slug())
    }

    fn git_url(&self) -> String {
        let sign_in = format!("://{}:{}@", self.login(Person::Writer), self.writer_token);
        format!("{}/{}.git", self.url.replacen("://", &sign_in, 1), self.slug())
    }

    fn login(&self, person: Person) -> String {
        format!("{}-{person:?}", self.prefix).to_lowercase()
    }

    fn pulls(&self) -> Vec<Pull> {
        let mut pulls: Vec<_> =
            self.list("/pulls?state=all&").iter().map(|pull| self.read_pull(pull)).collect();
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    fn open_pull(&self, by: Person, branch: &str, title: &str, body: &str, draft: bool) -> u64 {
        let title = if draft { format!("WIP: {title}") } else { title.to_owned() };
        let fields =
            json!({"head": branch, "base": self.default_branch, "title": title, "body": body});
        // Only collaborators may propose the repository's own branches, so grant access briefly.
        let access = format!("/collaborators/{}", self.login(by));
        let needs_access = by == Person::Outsider && !branch.contains(':');
        if needs_access {
            self.call(Person::Writer, "PUT", &access, json!({"permission": "write"}));
        }
        let number = self.call(by, "POST", "/pulls", fields)["number"].as_u64().expect("a number");
        if needs_access {
            self.call(Person::Writer, "DELETE", &access, Value::Null);
        }
        number
    }

    fn open_from_fork(&self, branch: &str, title: &str, body: &str) -> u64 {
        let outsider = self.login(Person::Outsider);
        let in_fork = |method, path: &str, body| {
            self.try_send(self.request_by(
                Person::Outsider,
                method,
                &format!("/repos/{outsider}/{NAME}{path}"),
                body,
            ))
        };
        if in_fork("GET", "", Value::Null).is_err() {
            self.call(Person::Outsider, "POST", "/forks", json!({}));
        }
        let exists = in_fork("GET", &format!("/branches/{branch}"), Value::Null).is_ok();
        let file =
            json!({"content": "Zm9yawo=", if exists { "branch" } else { "new_branch" }: branch});
        in_fork("POST", &format!("/contents/{}.txt", Uuid::new_v4()), file)
            .expect("a commit in the fork");
        self.open_pull(Person::Outsider, &format!("{outsider}:{branch}"), title, body, true)
    }

    fn edit(&self, number: u64, title: &str, body: &str) {
        self.call(
            Person::Writer,
            "PATCH",
            &format!("/pulls/{number}"),
            json!({"title": title, "body": body}),
        );
    }

    fn comment(&self, by: Person, number: u64, body: &str) {
        self.call(by, "POST", &format!("/issues/{number}/comments"), json!({"body": body}));
    }

    fn request_changes(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]) {
        let lines = lines
            .iter()
            .map(|(path, line, body)| json!({"path": path, "new_position": line, "body": body}));
        let lines: Vec<_> = lines.collect();
        self.review(
            by,
            number,
            json!({"event": "REQUEST_CHANGES", "body": body, "comments": lines}),
        );
    }

    fn approve(&self, by: Person, number: u64) {
        self.review(by, number, json!({"event": "APPROVED"}));
    }

    fn dismiss_reviews(&self, number: u64) {
        for review in self.list(&format!("/pulls/{number}/reviews?")) {
            if review["state"] == "REQUEST_CHANGES" && review["dismissed"] == false {
                let path = format!("/pulls/{number}/reviews/{}/dismissals", review["id"]);
                self.call(Person::Writer, "POST", &path, json!({"message": "Settled."}));
            }
        }
    }

    fn set_ci(&self, commit: &str, name: &str, result: Ci, text: &str) {
        let status = json!({"context": name, "state": result.name(), "description": text});
        self.call(Person::Writer, "POST", &format!("/statuses/{commit}"), status);
    }

    fn status(&self, commit: &str, name: &str) -> Option<(String, String)> {
        let combined = self.get(&format!("/commits/{commit}/status"));
        let found = items(&combined["statuses"]).iter().find(|status| status["context"] == name)?;
        Some((text(&found["status"]), text(&found["description"])))
    }

    fn merge(&self, number: u64, style: Merge, delete_branch: bool) {
        let style = match style {
            Merge::Commit => "merge",
            Merge::Squash => "squash",
            Merge::Rebase => "rebase",
        };
        let fields = json!({"Do": style, "delete_branch_after_merge": delete_branch});
        self.retry_until_accepted("POST", &format!("/pulls/{number}/merge"), &fields);
    }

    fn close(&self, number: u64) {
        self.call(Person::Writer, "PATCH", &format!("/pulls/{number}"), json!({"state": "closed"}));
    }

    fn protect_default_branch(&self) {
        let rule = json!({
            "rule_name": self.default_branch, "enable_push": true, "enable_push_whitelist": true,
            "push_whitelist_usernames": [self.login(Person::Writer)],
        });
        self.call(Person::Writer, "POST", "/branch_protections", rule);
    }

    fn add_webhook(&self, url: &str, secret: &str, encoding: Encoding) {
        let content_type = format!("{encoding:?}").to_lowercase();
        let hook = json!({
            "type": "gitea", "active": true,
            "events": ["push", "delete", "status", "pull_request", "issues", "issue_comment"],
            "config": {"url": url, "secret": secret, "content_type": content_type},
        });
        self.call(Person::Writer, "POST", "/hooks", hook);
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }
}

fn forward(
    client: &Client,
    target: &str,
    faults: &Faults,
    mut parts: Parts,
    body: Bytes,
) -> Response {
    let path = parts.uri.path().strip_prefix("/api/v1");
    let lost = match path.and_then(|path| faults.intercept(parts.method.as_str(), path, &body)) {
        Some(Fault::Instead(reply)) => return reply.into_response(),
        Some(Fault::After(reply)) => Some(reply),
        None => None,
    };
    parts.headers.remove("transfer-encoding");
    let request = client.http.request(parts.method, format!("{target}{}", parts.uri));
    match (client.send(request.headers(parts.headers).body(body)), lost) {
        (_, Some(reply)) => reply.into_response(),
        (None, None) => Reply::error(502, "Bad Gateway").into_response(),
        (Some(mut response), None) => {
            response.headers_mut().remove("transfer-encoding");
            response.map(Body::from)
        }
    }
}
