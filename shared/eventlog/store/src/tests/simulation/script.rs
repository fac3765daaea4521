//! The simulation's tasks. What a worker reports follows from the task's state alone.

use hedgerow_domain::*;

use crate::tests::{change, file_as, reviewed, spec};

pub const OPEN_PRS: u32 = 2;

#[derive(Debug)]
pub struct TaskScript {
    repo: &'static str,
    name: &'static str,
    steps: usize,
    failed_reviews: u32,
    pub kills_its_worker: bool,
}

const fn scripted(
    repo: &'static str,
    name: &'static str,
    steps: usize,
    failed_reviews: u32,
) -> TaskScript {
    TaskScript { repo, name, steps, failed_reviews, kills_its_worker: false }
}

pub const SCRIPTS: [TaskScript; 7] = [
    scripted("/a", "plain", 1, 0),
    scripted("/a", "revised", 1, 1),
    scripted("/a", "stepped", 2, 1),
    scripted("/b", "hopeless", 1, 9),
    scripted("/b", "lucky", 1, 3),
    scripted("/b", "late", 1, 0),
    TaskScript { kills_its_worker: true, ..scripted("/c", "deadly", 1, 0) },
];

impl TaskScript {
    pub fn of(task: &Task) -> &'static Self {
        SCRIPTS.iter().find(|scripted| scripted.name == task.name()).unwrap()
    }

    pub fn repo(&self) -> RepoId {
        RepoId::new(self.repo)
    }

    pub fn id(&self) -> TaskId {
        TaskId::of(&self.repo(), self.name)
    }

    pub fn opening(&self) -> [Command; 3] {
        // Bad luck alone must not escalate a task.
        let crashes = if self.kills_its_worker { 5 } else { 1000 };
        let limits = Limits { open_prs: OPEN_PRS, crashes, ..Limits::default() };
        let read = RepoCommand::Read { default_branch: "main".into(), limits };
        [
            Command::Repo(self.repo(), RepoCommand::Add),
            Command::Repo(self.repo(), read),
            file_as(&self.repo(), self.name, spec(self.name, self.steps)),
        ]
    }

    /// Its status, retries and commits.
    pub fn ending(&self) -> (Status, u32, usize) {
        match self.failed_reviews {
            _ if self.kills_its_worker => (Status::Escalated, 0, 0),
            fails @ 0..=3 => (Status::Done, fails, self.steps + fails as usize),
            _ => (Status::Escalated, 3, 4),
        }
    }

    pub fn next_report(&self, task: &Task) -> JobReport {
        match task.job().unwrap().kind {
            JobKind::Work if task.progress.committed.is_some() => JobReport::Pushed,
            JobKind::Work => {
                JobReport::Committed(change(&format!("commit {}", task.changes.len())))
            }
            JobKind::Review => {
                let passed = task.changes.len() > self.failed_reviews as usize;
                reviewed(task.commit().unwrap().clone(), passed)
            }
            JobKind::Archive => JobReport::Archived { commit: None },
            _ => JobReport::Published(None),
        }
    }
}
