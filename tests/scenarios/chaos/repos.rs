//! The repositories, and merging in them. The first is on the stand-in for GitHub,
//! and the others are plain git.

use std::path::{Path, PathBuf};

use hedgerow_testkit::forge::{Merge, Pull, State, TestForge, git};
use hedgerow_testkit::github::GitHub;

use super::plan::Task;
use crate::harness::Repo;

/// Slots in each repository, beyond those that escalated tasks keep.
const OPEN_PULLS: usize = 3;

/// The remotes that hedgerow maintains in one run.
pub struct Repos {
    pub github: GitHub,
    /// Bare repositories. The first is only a copy, made by `fetch`.
    remotes: Vec<PathBuf>,
}

impl Repos {
    pub fn create(tasks: &[Task], repositories: usize, folder: &Path) -> Self {
        let remote = |index| {
            let checkout = Repo::init(&folder.join(format!("checkout-{index}")));
            let own = tasks.iter().filter(|task| task.repository == index);
            for task in own.clone() {
                checkout.write(&format!("tasks/gardener-backlog/{}.md", task.name), task.text());
            }
            // Starting a sandbox is slow, so most repositories have no checks.
            let checks = if index < 2 { "'test -d beds'" } else { "" };
            let slots = OPEN_PULLS + own.filter(|task| task.escalates()).count();
            let settings =
                format!("checks = [{checks}]\naudit.detectors = []\nlimits.open_prs = {slots}");
            checkout.commit(&[("hedgerow.toml", &settings)]);
            let remote = folder.join(format!("remote-{index}.git"));
            checkout.git(&["clone", "--bare", ".", remote.to_str().unwrap()]);
            remote
        };
        let remotes: Vec<_> = (0..repositories).map(remote).collect();
        Self { github: GitHub::create(&remotes[0]), remotes }
    }

    pub fn repositories(&self) -> usize {
        self.remotes.len()
    }

    pub fn addresses(&self) -> impl Iterator<Item = String> {
        let plain = self.remotes[1..].iter().map(|remote| remote.display().to_string());
        [self.github.address()].into_iter().chain(plain)
    }

    pub fn git(&self, repository: usize, arguments: &[&str]) -> String {
        git(&self.remotes[repository], arguments)
    }

    pub fn fetch(&self) {
        let trunk = format!("+{0}:{0}", Repo::TRUNK);
        // A merge there deletes the branch, but the pull request keeps its head.
        let head =
            |pull: Pull| format!("+refs/pull/{}/head:refs/heads/{}", pull.number, pull.branch);
        let heads =
            self.github.pulls().into_iter().filter(|pull| pull.state != State::Closed).map(head);
        let arguments: Vec<_> =
            ["fetch".to_owned(), self.github.git_url(), trunk].into_iter().chain(heads).collect();
        self.git(0, &arguments.iter().map(String::as_str).collect::<Vec<_>>());
    }

    /// The task's pull requests on the forge, in any state.
    pub fn pulls_of(&self, task: &Task) -> Vec<Pull> {
        let branch = format!("gardener/{}", task.name);
        self.github.pulls().into_iter().filter(|pull| pull.branch == branch).collect()
    }

    /// Squash-merges the task's branch. Returns false if the caller must retry.
    pub fn merge(&self, task: &Task) -> bool {
        if task.repository == 0 {
            let pulls = self.pulls_of(task);
            let ready = pulls.iter().find(|pull| pull.state == State::Open && !pull.draft);
            return ready.map(|pull| self.github.merge(pull.number, Merge::Squash, true)).is_some();
        }
        let git = |arguments: &[&str]| self.git(task.repository, arguments);
        let tip = git(&["rev-parse", Repo::TRUNK]);
        let tree = git(&["merge-tree", "--write-tree", &tip, &format!("gardener/{}", task.name)]);
        let commit =
            git(&["commit-tree", "-p", &tip, "-m", &format!("Plant {}", task.name), &tree]);
        // This fails if cleanup has just pushed.
        let mut update = std::process::Command::new("git");
        update.args(["update-ref", "HEAD", &commit, &tip]);
        update.current_dir(&self.remotes[task.repository]).output().unwrap().status.success()
    }
}
