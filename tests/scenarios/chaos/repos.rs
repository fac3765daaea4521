//! The repositories, and merging in them. In a soak all are on the stand-in for GitHub. Otherwise
//! the first is, and the others are plain git.

use std::path::{Path, PathBuf};

use hedgerow_testkit::forge::{Merge, Pull, State, TestForge, git};
use hedgerow_testkit::github::GitHub;

use super::ChaosConfig;
use super::plan::Task;
use crate::harness::Repo;

/// Slots in each repository, beyond those that escalated tasks keep.
const OPEN_PULLS: usize = 3;

/// The remotes that hedgerow maintains in one run.
pub struct Repos {
    hosted: Vec<GitHub>,
    /// Bare repositories, which are numbered after the hosted ones.
    plain: Vec<PathBuf>,
}

impl Repos {
    pub fn create(tasks: &[Task], config: &ChaosConfig, folder: &Path) -> Self {
        let mut repos = Self { hosted: Vec::new(), plain: Vec::new() };
        for index in 0..config.repositories {
            let checkout = Repo::init(&folder.join("checkout"));
            let own = tasks.iter().filter(|task| task.repository == index);
            for task in own.clone() {
                checkout.write(&format!("tasks/gardener-backlog/{}.md", task.name), task.text());
            }
            // Starting a sandbox is slow, so most repositories have no checks.
            let checks = if index % 8 < 2 { "'test -d beds'" } else { "" };
            let slots = OPEN_PULLS + own.filter(|task| task.escalates()).count();
            let settings =
                format!("checks = [{checks}]\naudit.detectors = []\nlimits.open_prs = {slots}");
            checkout.commit(&[("hedgerow.toml", &settings)]);
            if index == 0 {
                repos.hosted.push(GitHub::create(&checkout.dir));
            } else if config.soak.is_some() {
                let name = format!("garden-{index}");
                repos.hosted.push(repos.github().add_repository(&name, &checkout.dir));
            } else {
                let remote = folder.join(format!("remote-{index}.git"));
                checkout.git(&["clone", "--bare", ".", remote.to_str().unwrap()]);
                repos.plain.push(remote);
            }
            std::fs::remove_dir_all(&checkout.dir).unwrap();
        }
        repos
    }

    pub fn github(&self) -> &GitHub {
        &self.hosted[0]
    }

    pub fn repositories(&self) -> usize {
        self.hosted.len() + self.plain.len()
    }

    /// What to give to `repo add`.
    pub fn addresses(&self) -> impl Iterator<Item = String> {
        let is_alone = self.hosted.len() == 1;
        let hosted = if is_alone { self.github().address() } else { "github:acme/*".to_owned() };
        [hosted].into_iter().chain(self.plain.iter().map(|remote| remote.display().to_string()))
    }

    pub fn is_hosted(&self, task: &Task) -> bool {
        task.repository < self.hosted.len()
    }

    pub fn git(&self, repository: usize, arguments: &[&str]) -> String {
        match self.hosted.get(repository) {
            Some(hosted) => hosted.git(arguments),
            None => git(&self.plain[repository - self.hosted.len()], arguments),
        }
    }

    /// The ref of the task's last commit. A merge on the forge deletes the branch, but the pull
    /// request keeps its head.
    pub fn head_of(&self, task: &Task) -> String {
        match self.pulls_of(task).iter().find(|pull| pull.state != State::Closed) {
            Some(pull) => format!("refs/pull/{}/head", pull.number),
            None => format!("gardener/{}", task.name),
        }
    }

    /// The task's pull requests on the forge, in any state.
    pub fn pulls_of(&self, task: &Task) -> Vec<Pull> {
        let branch = format!("gardener/{}", task.name);
        let pulls = self.hosted.get(task.repository).into_iter().flat_map(GitHub::pulls);
        pulls.filter(|pull| pull.branch == branch).collect()
    }

    /// Squash-merges the task's branch. Returns false if the caller must retry.
    pub fn merge(&self, task: &Task) -> bool {
        if let Some(hosted) = self.hosted.get(task.repository) {
            let pulls = self.pulls_of(task);
            let ready = pulls.iter().find(|pull| pull.state == State::Open && !pull.draft);
            return ready.map(|pull| hosted.merge(pull.number, Merge::Squash, true)).is_some();
        }
        let git = |arguments: &[&str]| self.git(task.repository, arguments);
        let tip = git(&["rev-parse", Repo::TRUNK]);
        let tree = git(&["merge-tree", "--write-tree", &tip, &format!("gardener/{}", task.name)]);
        let commit =
            git(&["commit-tree", "-p", &tip, "-m", &format!("Plant {}", task.name), &tree]);
        // This fails if cleanup has just pushed.
        let mut update = std::process::Command::new("git");
        update.args(["update-ref", "HEAD", &commit, &tip]);
        update.current_dir(&self.plain[task.repository - self.hosted.len()]);
        update.output().unwrap().status.success()
    }
}
