//! [`TestForge`] for the stand-in: what a test does as a user.

use std::path::Path;

use serde_json::json;

use super::auth::{APP_ID, app_key_pem};
use super::state::{self, OUTSIDER, OWNER, WRITER};
use super::webhooks::Hook;
use super::{GitHub, Options, SignIn};
use crate::forge::{
    Ci, Comment, Encoding, Faults, LineComment, Merge, Person, Pull, State, TestForge, visible_body,
};
use crate::loopback::lock;

impl TestForge for GitHub {
    fn create(folder: &Path) -> Self {
        Self::with(Options::default(), folder)
    }

    fn env(&self) -> Vec<(String, String)> {
        let state = self.state();
        let mut env = vec![("GITHUB_API_URL".into(), state.api_url())];
        if state.options.sign_in == SignIn::App {
            let key = self.site.folder.path().join("app.pem");
            if !key.exists() {
                std::fs::write(&key, app_key_pem()).expect("the key is written");
            }
            env.push(("GITHUB_APP_ID".into(), APP_ID.to_string()));
            env.push(("GITHUB_APP_KEY_FILE".into(), key.display().to_string()));
        } else {
            env.push(("GITHUB_TOKEN".into(), self.site.token_of(Person::Hedgerow)));
        }
        env
    }

    fn address(&self) -> String {
        format!("github:{OWNER}/{}", self.state().first_name).to_lowercase()
    }

    fn git_url(&self) -> String {
        let state = self.state();
        let sign_in = format!("://{WRITER}:{}@", self.site.token_of(Person::Writer));
        format!("{}/{OWNER}/{}.git", state.url.replacen("://", &sign_in, 1), state.first_name)
    }

    fn login(&self, person: Person) -> String {
        self.state().login(person).to_owned()
    }

    fn pulls(&self) -> Vec<Pull> {
        lock(&self.state).pulls.iter().map(to_public).collect()
    }

    fn open_pull(&self, by: Person, branch: &str, title: &str, body: &str, draft: bool) -> u64 {
        let (login, mut state) = (self.login(by), self.state());
        let fields = json!({"head": branch, "base": state.default_branch, "title": title, "body": body, "draft": draft});
        let reply = state.create_pull(&login, &fields).body.unwrap_or_default();
        reply["number"].as_u64().unwrap_or_else(|| panic!("GitHub refused: {reply}"))
    }

    fn open_from_fork(&self, branch: &str, title: &str, body: &str) -> u64 {
        let mut state = self.state();
        let head = state.git(&["commit-tree", "-p", "HEAD", "-m", title, "HEAD^{tree}"]);
        let draft = !state.options.no_drafts;
        let fields = json!({"head": branch, "base": state.default_branch, "title": title, "body": body, "draft": draft});
        state.open(OUTSIDER, &fields, head, true)
    }

    fn edit(&self, number: u64, title: &str, body: &str) {
        self.state().update_pull(WRITER, number, &json!({"title": title, "body": body}));
    }

    fn comment(&self, by: Person, number: u64, body: &str) {
        let login = self.login(by);
        self.state().comment(&login, number, body);
    }

    fn request_changes(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]) {
        let login = self.login(by);
        assert_ne!(self.pull(number).author, login, "nobody reviews their own pull request");
        self.state().review(&login, number, "CHANGES_REQUESTED", body, state::notes(lines));
    }

    fn approve(&self, by: Person, number: u64) {
        let login = self.login(by);
        self.state().review(&login, number, "APPROVED", "", Vec::new());
    }

    fn dismiss_reviews(&self, number: u64) {
        for review in &mut self.state().pull_mut(number).reviews {
            if review.state == "CHANGES_REQUESTED" {
                review.state = "DISMISSED";
            }
        }
    }

    fn set_ci(&self, commit: &str, name: &str, result: Ci, text: &str) {
        self.state().set_status(WRITER, commit, name, result.name(), text);
    }

    fn status(&self, commit: &str, name: &str) -> Option<(String, String)> {
        let state = self.state();
        let found = state.statuses.iter().find(|it| it.commit == commit && it.name == name)?;
        Some((found.state.to_owned(), found.text.clone()))
    }

    fn merge(&self, number: u64, style: Merge, delete_branch: bool) {
        let mut state = self.state();
        let pull = to_public(state.pull(number));
        assert!(pull.state == State::Open && !pull.draft, "{pull:?} cannot be merged");
        let message = format!("{} (#{number})", pull.title);
        state.repository.merge(&pull.base, &pull.head, style, &message);
        state.change(WRITER, number, "closed", |pull| pull.state = State::Merged);
        state.close_issues_named_in(&pull.body);
        if delete_branch && !state.pull(number).from_fork {
            state.git(&["branch", "-D", &pull.branch]);
        }
        state.sync_branches(WRITER);
    }

    fn close(&self, number: u64) {
        self.state().update_pull(WRITER, number, &json!({"state": "closed"}));
    }

    fn protect_default_branch(&self) {
        self.state().protected = true;
    }

    fn add_webhook(&self, url: &str, secret: &str, encoding: Encoding) {
        let mut state = self.state();
        state.hooks.push(Hook { url: url.to_owned(), secret: secret.to_owned(), encoding });
        let ping = json!({"zen": "Look before writing.", "hook_id": state.hooks.len()});
        state.deliver("ping", WRITER, ping);
    }

    fn faults(&self) -> &Faults {
        &self.site.faults
    }
}

fn to_public(pull: &state::Pull) -> Pull {
    let mut labels = pull.labels.clone();
    labels.sort();
    let comments = pull
        .comments
        .iter()
        .map(|comment| Comment { author: comment.author.clone(), body: comment.body.clone() });
    let line_comments = pull.reviews.iter().flat_map(|review| {
        review.remaining_notes().map(|(note, _)| LineComment {
            author: review.author.clone(),
            path: note.path.clone(),
            line: note.line,
            body: note.body.clone(),
        })
    });
    Pull {
        number: pull.number,
        author: pull.author.clone(),
        branch: pull.branch.clone(),
        base: pull.base.clone(),
        head: pull.head.clone(),
        title: pull.title.clone(),
        body: visible_body(&pull.body),
        draft: pull.draft,
        state: pull.state,
        labels,
        comments: comments.collect(),
        line_comments: line_comments.collect(),
    }
}
