//! A repository on a forge, a person's checkout of it, and hedgerow's view of it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_git::Mirror;
use hedgerow_sandbox::Runner;
use hedgerow_settings::Environment;
use hedgerow_testkit::forge::{Merge, TestForge, git};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::{GitHub, Options};
use hedgerow_testkit::gitlab::GitLab;
use tempfile::TempDir;

use crate::{
    DesiredComment, DesiredPullRequest, Forge, ForgeError, Forges, InlineComment,
    PublishedPullRequest, PullRequestRef, PullRequestState, RepoAddress, Throttle, WebUrls,
};

/// With a slash, and not `main`.
pub const BASE: &str = "release/next";
pub const BRANCH: &str = "gardener/fix-add";

/// Stays paused until it is cleared, so that no test waits for time.
#[derive(Default)]
pub struct TestThrottle(pub Mutex<HashMap<String, Duration>>);

#[async_trait]
impl Throttle for TestThrottle {
    async fn remaining(&self, key: &str) -> Option<Duration> {
        self.0.lock().unwrap().get(key).copied()
    }

    async fn pause(&self, key: &str, duration: Duration) {
        self.0.lock().unwrap().insert(key.to_owned(), duration);
    }
}

pub struct ForgeFixture<H> {
    pub host: H,
    pub forge: Arc<dyn Forge>,
    pub environment: Environment,
    pub throttle: Arc<TestThrottle>,
    address: RepoAddress,
    git_url: String,
    folder: TempDir,
}

/// What a person can do on plain git too.
pub trait Maintainer: Sized {
    fn merges(fixture: &ForgeFixture<Self>, branch: &str, number: u64, style: Merge);
    fn closes(fixture: &ForgeFixture<Self>, branch: &str, number: u64);
}

pub struct Plain;

impl Maintainer for Plain {
    fn merges(fixture: &ForgeFixture<Self>, branch: &str, _: u64, style: Merge) {
        fixture.git(&["checkout", BASE]);
        match style {
            Merge::Commit => fixture.git(&["merge", "--no-ff", "-m", "Merge", branch]),
            Merge::Squash | Merge::Rebase => fixture.git(&["cherry-pick", "-x", branch]),
        };
        fixture.git(&["push", &fixture.git_url, BASE, &format!(":{branch}")]);
    }

    fn closes(fixture: &ForgeFixture<Self>, branch: &str, _: u64) {
        fixture.git(&["push", &fixture.git_url, &format!(":{branch}")]);
    }
}

impl<H: TestForge> Maintainer for H {
    fn merges(fixture: &ForgeFixture<Self>, _: &str, number: u64, style: Merge) {
        fixture.host.merge(number, style, true);
    }

    fn closes(fixture: &ForgeFixture<Self>, _: &str, number: u64) {
        fixture.host.close(number);
    }
}

pub fn plain() -> ForgeFixture<Plain> {
    let folder = checkout();
    git(folder.path(), &["clone", "--bare", "work", "bare.git"]);
    let path = folder.path().join("bare.git").display().to_string();
    ForgeFixture::new(Plain, folder, &path, path.clone(), Vec::new())
}

pub fn github(options: Options) -> ForgeFixture<GitHub> {
    hosted(|folder| GitHub::with(options, folder))
}

pub fn gitea() -> ForgeFixture<Gitea> {
    hosted(Gitea::create)
}

pub fn gitlab() -> ForgeFixture<GitLab> {
    hosted(GitLab::create)
}

fn hosted<H: TestForge>(create: impl FnOnce(&Path) -> H) -> ForgeFixture<H> {
    let folder = checkout();
    let host = create(&folder.path().join("work"));
    let (address, git_url, env) = (host.address(), host.git_url(), host.env());
    ForgeFixture::new(host, folder, &address, git_url, env)
}

fn checkout() -> TempDir {
    let folder = TempDir::new().unwrap();
    git(folder.path(), &["init", "--template=", "-b", BASE, "work"]);
    let work = folder.path().join("work");
    std::fs::write(work.join("README.md"), "A garden.\n").unwrap();
    git(&work, &["add", "."]);
    git(&work, &["commit", "-m", "Start"]);
    folder
}

pub fn environment(variables: Vec<(String, String)>) -> Environment {
    let home = ("HEDGEROW_HOME".to_owned(), "/unused".to_owned());
    Environment::from_map(variables.into_iter().chain([home])).unwrap()
}

impl<H> ForgeFixture<H> {
    fn new(
        host: H,
        folder: TempDir,
        address: &str,
        git_url: String,
        env: Vec<(String, String)>,
    ) -> Self {
        let (environment, throttle) = (environment(env), Arc::new(TestThrottle::default()));
        let address = RepoAddress::parse(address, &WebUrls::of(&environment)).unwrap();
        let forge = Forges::new(&environment).open(&address, throttle.clone()).unwrap();
        Self { host, forge, environment, throttle, address, git_url, folder }
    }

    /// The forge as another process sees it.
    pub fn other_worker(&self) -> Arc<dyn Forge> {
        Forges::new(&self.environment).open(&self.address, self.throttle.clone()).unwrap()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.folder.path().join("work"), arguments)
    }

    /// A branch that adds a file of three lines, named after the branch's last part.
    pub fn commit(&self, branch: &str) -> CommitId {
        self.git(&["checkout", "-b", branch, BASE]);
        let file = format!("work/{}.txt", branch.rsplit('/').next().unwrap());
        std::fs::write(self.folder.path().join(file), "one\ntwo\nthree\n").unwrap();
        self.git(&["add", "."]);
        self.git(&["commit", "-m", branch]);
        self.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }

    pub fn push(&self, branch: &str) -> CommitId {
        let commit = self.commit(branch);
        self.git(&["push", &self.git_url, branch]);
        commit
    }

    /// Pushes with the credentials that the forge gives to git. Returns git's output.
    pub async fn push_as_hedgerow(&self, refspec: &str) -> Result<String, String> {
        let remote = self.forge.remote().await.unwrap();
        let mut url = remote.url.clone();
        if let Some(credentials) = remote.credentials {
            let password = secrecy::ExposeSecret::expose_secret(&credentials.password);
            url = url.replacen("://", &format!("://{}:{password}@", credentials.user), 1);
        }
        let mut git = std::process::Command::new("git");
        git.current_dir(self.folder.path().join("work"))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        let output = git.args(["push", &url, refspec]).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        if output.status.success() { Ok(stderr) } else { Err(stderr) }
    }

    pub async fn publish(&self, desired: &DesiredPullRequest) -> PublishedPullRequest {
        self.forge.publish(desired).await.unwrap().unwrap()
    }

    pub async fn pull_state(
        &self,
        branch: &str,
        number: Option<u64>,
        content: &CommitId,
    ) -> PullRequestState {
        let mirror = self.mirror().await;
        let refs = mirror.fetch(&self.forge.remote().await.unwrap()).await.unwrap();
        assert_eq!(refs.default_branch, BASE);
        self.forge
            .pull_state(&PullRequestRef { branch, number, content, mirror: &mirror, refs: &refs })
            .await
            .unwrap()
    }

    pub async fn mirror(&self) -> Mirror {
        Mirror::open(Runner::default(), self.folder.path().join("mirror")).await.unwrap()
    }
}

impl<H: TestForge> ForgeFixture<H> {
    pub fn failing(self) -> Self {
        self.host.fail_every_write_twice();
        self
    }

    pub fn writes(&self) -> Vec<String> {
        let mut calls = self.host.faults().calls();
        calls.retain(|call| !call.starts_with("GET") && !call.contains("access_tokens"));
        calls
    }
}

pub fn draft(branch: &str) -> DesiredPullRequest {
    DesiredPullRequest {
        branch: branch.to_owned(),
        base: BASE.to_owned(),
        serial: 1,
        title: "Fix add".to_owned(),
        body: "Task: `tasks/gardener-backlog/fix-add.md`".to_owned(),
        draft: true,
        ..DesiredPullRequest::default()
    }
}

pub fn comment(key: &str, body: &str) -> DesiredComment {
    DesiredComment { key: key.to_owned(), body: body.to_owned(), on_lines: None }
}

pub fn with_note(
    comment: DesiredComment,
    commit: &CommitId,
    path: &str,
    line: u32,
) -> DesiredComment {
    let note = InlineComment { path: path.to_owned(), line, body: "Off by one.".to_owned() };
    DesiredComment { on_lines: Some((commit.clone(), vec![note])), ..comment }
}

pub fn denial<T>(result: Result<T, ForgeError>) -> String {
    match result.err() {
        Some(ForgeError::Denied(message)) => message,
        other => panic!("not denied: {other:?}"),
    }
}

pub fn wait<T>(result: Result<T, ForgeError>) -> Option<u64> {
    match result.err() {
        Some(ForgeError::Unavailable { retry_after, .. }) => retry_after.map(|wait| wait.as_secs()),
        other => panic!("not unavailable: {other:?}"),
    }
}
