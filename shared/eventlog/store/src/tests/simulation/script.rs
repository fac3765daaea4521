//! The simulation's tasks. What a worker reports follows from the task's state alone.

use hedgerow_domain::*;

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
        let (name, text) = (self.name.to_owned(), BlobId::of(b""));
        let brief = TaskSpec {
            title: name.clone(),
            text,
            steps: vec!["step".into(); self.steps],
            files: vec![],
        };
        let identity =
            TaskKey { repo: self.repo(), path: name.clone(), name, origin: TaskOrigin::Backlog };
        [
            Command::Repo(self.repo(), RepoCommand::Add),
            Command::Repo(self.repo(), read),
            Command::task(
                &self.id(),
                TaskCommand::File { identity, reading: ParsedTask::Valid(brief) },
            ),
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
        let blob = BlobId::of(b"");
        match task.job().unwrap().kind {
            JobKind::Work if task.progress.committed.is_some() => JobReport::Pushed,
            JobKind::Work => {
                let commit = format!("commit {}", task.changes.len());
                let patch = BlobId::of(commit.as_bytes());
                let head = BranchHead {
                    commit: CommitId::synthetic(commit),
                    base: CommitId::synthetic("base"),
                    patch,
                };
                let (author, summary) = (ChangeAuthor::Model, String::new());
                JobReport::Committed(Change {
                    head,
                    author,
                    summary,
                    checks: vec![],
                    check_output: blob,
                    remarks: vec![],
                })
            }
            JobKind::Review => {
                let (commit, passed) = (
                    task.commit().unwrap().clone(),
                    task.changes.len() > self.failed_reviews as usize,
                );
                JobReport::Reviewed(Review {
                    commit,
                    passed,
                    summary: String::new(),
                    text: blob,
                    model: None,
                })
            }
            JobKind::Archive => JobReport::Archived { commit: None },
            _ => JobReport::Published(None),
        }
    }
}
