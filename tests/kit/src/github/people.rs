//! What people do on the stand-in.

use std::path::Path;

use serde_json::json;

use super::access::{APP_ID, app_key_pem};
use super::webhooks::Hook;
use super::world::{self, NAME, OUTSIDER, OWNER, Status, WRITER};
use super::{GitHub, Options, SignIn};
use crate::forge::{
    Ci, Comment, Encoding, Faults, LineComment, Merge, Person, Pull, State, TestForge, git,
};

impl TestForge for GitHub {
    fn create(folder: &Path) -> Self {
        Self::with(Options::default(), folder)
    }

    fn env(&self) -> Vec<(String, String)> {
        let world = self.world();
        let mut env = vec![("GITHUB_API_URL".into(), world.api_url())];
        if world.options.sign_in == SignIn::App {
            let key = world.folder.path().join("app.pem");
            if !key.exists() {
                std::fs::write(&key, app_key_pem()).expect("room for the key");
            }
            env.push(("GITHUB_APP_ID".into(), APP_ID.to_string()));
            env.push(("GITHUB_APP_KEY_FILE".into(), key.display().to_string()));
        } else {
            env.push(("GITHUB_TOKEN".into(), world.token_of(Person::Hedgerow)));
        }
        env
    }

    fn address(&self) -> String {
        format!("github:{OWNER}/{NAME}").to_lowercase()
    }

    fn git_url(&self) -> String {
        let world = self.world();
        let sign_in = format!("://{WRITER}:{}@", world.token_of(Person::Writer));
        format!("{}/{OWNER}/{NAME}.git", world.url.replacen("://", &sign_in, 1))
    }

    fn login(&self, person: Person) -> String {
        self.world().login(person).to_owned()
    }

    fn pulls(&self) -> Vec<Pull> {
        self.world().pulls.iter().map(as_seen).collect()
    }

    fn open_pull(&self, by: Person, branch: &str, title: &str, body: &str, draft: bool) -> u64 {
        let (login, mut world) = (self.login(by), self.world());
        let fields = json!({"head": branch, "base": world.default_branch, "title": title, "body": body, "draft": draft});
        let reply = world.create_pull(&login, &fields).body.unwrap_or_default();
        reply["number"].as_u64().unwrap_or_else(|| panic!("GitHub refused: {reply}"))
    }

    fn open_from_fork(&self, branch: &str, title: &str, body: &str) -> u64 {
        let mut world = self.world();
        let head = world.git(&["commit-tree", "-p", "HEAD", "-m", title, "HEAD^{tree}"]);
        let draft = !world.options.no_drafts;
        let fields = json!({"head": branch, "base": world.default_branch, "title": title, "body": body, "draft": draft});
        world.open(OUTSIDER, &fields, head, true)
    }

    fn edit(&self, number: u64, title: &str, body: &str) {
        self.world().update_pull(WRITER, number, &json!({"title": title, "body": body}));
    }

    fn comment(&self, by: Person, number: u64, body: &str) {
        let login = self.login(by);
        self.world().comment(&login, number, body);
    }

    fn request_changes(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]) {
        let login = self.login(by);
        assert_ne!(self.pull(number).author, login, "nobody reviews their own pull request");
        self.world().review(&login, number, "CHANGES_REQUESTED", body, world::notes(lines));
    }

    fn approve(&self, by: Person, number: u64) {
        let login = self.login(by);
        self.world().review(&login, number, "APPROVED", "", Vec::new());
    }

    fn dismiss_reviews(&self, number: u64) {
        for review in &mut self.world().pull_mut(number).reviews {
            if review.state == "CHANGES_REQUESTED" {
                review.state = "DISMISSED";
            }
        }
    }

    fn set_ci(&self, commit: &str, name: &str, result: Ci, text: &str) {
        let mut world = self.world();
        let (id, state) = (world.next_id(), result.name());
        let status =
            Status { id, commit: commit.into(), name: name.into(), state, text: text.into() };
        let mut payload = world.status_json(&status);
        payload["sha"] = commit.into();
        world.statuses.retain(|old| old.commit != commit || old.name != name);
        world.statuses.push(status);
        world.deliver("status", WRITER, payload);
    }

    fn merge(&self, number: u64, style: Merge, delete_branch: bool) {
        let mut world = self.world();
        let pull = as_seen(world.pull(number));
        assert!(pull.state == State::Open && !pull.draft, "{pull:?} cannot be merged");
        let folder = tempfile::tempdir().expect("a scratch folder");
        let run = |arguments: &[&str]| git(folder.path(), arguments);
        run(&[
            "clone",
            "--shared",
            "--branch",
            &pull.base,
            &world.git_dir().to_string_lossy(),
            ".",
        ]);
        let message = format!("{} (#{number})", pull.title);
        match style {
            Merge::Commit => run(&["merge", "--no-ff", "-m", &message, &pull.head]),
            Merge::Squash => {
                run(&["merge", "--squash", &pull.head]);
                run(&["commit", "--allow-empty", "-m", &message])
            }
            Merge::Rebase => run(&["rebase", "--force-rebase", &pull.base, &pull.head]),
        };
        run(&["push", "origin", &format!("HEAD:refs/heads/{}", pull.base)]);
        world.change(WRITER, number, "closed", |pull| pull.state = State::Merged);
        if delete_branch && !world.pull(number).from_fork {
            world.git(&["branch", "-D", &pull.branch]);
        }
        world.notice_pushes(WRITER);
    }

    fn close(&self, number: u64) {
        self.world().update_pull(WRITER, number, &json!({"state": "closed"}));
    }

    fn protect_default_branch(&self) {
        self.world().protected = true;
    }

    fn add_webhook(&self, url: &str, secret: &str, encoding: Encoding) {
        let mut world = self.world();
        world.hooks.push(Hook { url: url.to_owned(), secret: secret.to_owned(), encoding });
        let ping = json!({"zen": "Look before writing.", "hook_id": world.hooks.len()});
        world.deliver("ping", WRITER, ping);
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }
}

fn as_seen(pull: &world::Pull) -> Pull {
    let mut labels = pull.labels.clone();
    labels.sort();
    let comments = pull
        .comments
        .iter()
        .map(|comment| Comment { author: comment.author.clone(), body: comment.body.clone() });
    let line_comments = pull.reviews.iter().flat_map(|review| {
        review.standing_notes().map(|(note, _)| LineComment {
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
        body: pull.body.clone(),
        draft: pull.draft,
        state: pull.state,
        labels,
        comments: comments.collect(),
        line_comments: line_comments.collect(),
    }
}
