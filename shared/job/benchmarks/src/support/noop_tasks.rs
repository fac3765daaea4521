//! Tasks that do no work, but go through the real lifecycle. Each fails one review, so it takes
//! eight jobs to become ready: work, review, work and review, each followed by a publishing job.

use anyhow::Result;
use hedgerow_domain::{
    BlobId, BranchHead, Change, ChangeAuthor, Command, CommitId, JobKind, JobReport, Limits,
    ParsedTask, PullRequest, RepoCommand, RepoId, Review, Task, TaskCommand, TaskId, TaskKey,
    TaskOrigin, TaskSpec,
};
use hedgerow_store::{AppendRequest, Store};

pub const HANDOFFS: usize = 8;
pub const ACTOR: &str = "bench";

pub async fn add_repo(store: &Store, name: &str) -> Result<RepoId> {
    add_repo_at(store, RepoId::new(format!("/bench/{name}"))).await
}

pub async fn add_repo_at(store: &Store, repo: RepoId) -> Result<RepoId> {
    let limits = Limits { open_prs: u32::MAX, ..Limits::default() };
    let read = RepoCommand::Read { default_branch: "main".to_owned(), limits };
    let commands = [RepoCommand::Add, read].map(|command| Command::Repo(repo.clone(), command));
    store.execute(&AppendRequest::new(ACTOR, commands)).await?;
    // The empty blob is the only one that these tasks refer to.
    store.put_blob(b"").await?;
    Ok(repo)
}

pub fn file(repo: &RepoId, name: String) -> Command {
    let (id, text) = (TaskId::of(repo, &name), BlobId::of(b""));
    let brief = TaskSpec {
        title: format!("Do {name}"),
        text,
        steps: Vec::new(),
        files: Vec::new(),
        instructions: None,
        priority: hedgerow_domain::Priority::Normal,
    };
    let path = format!("{}/{name}.md", hedgerow_formats::BACKLOG_DIR);
    let identity = TaskKey { repo: repo.clone(), name, path, origin: TaskOrigin::Backlog };
    Command::task(&id, TaskCommand::File { identity, reading: ParsedTask::Valid(brief) })
}

/// What a worker would report for the task's current job. Empty if it has no job.
pub fn result(task: &Task) -> Vec<Command> {
    let Some(job) = task.job() else { return Vec::new() };
    let blob = BlobId::of(b"");
    let reports = match job.kind {
        JobKind::Work => vec![JobReport::Committed(change(task.changes.len())), JobReport::Pushed],
        JobKind::Review => Vec::from_iter(task.commit().cloned().map(|commit| {
            let (passed, summary) = (task.changes.len() > 1, "Judged.".to_owned());
            JobReport::Reviewed(Review {
                commit,
                passed,
                summary,
                text: blob,
                model: None,
                evidence: None,
            })
        })),
        JobKind::Archive => vec![JobReport::Archived { commit: None }],
        _ => vec![JobReport::Published(Some(PullRequest {
            number: task.serial,
            url: None,
            draft: false,
            labels: Vec::new(),
            comments: vec![blob.clone(); task.notes.len()],
            body: blob,
        }))],
    };
    let command = |report| Command::task(&task.id, TaskCommand::Report { job: job.number, report });
    reports.into_iter().map(command).collect()
}

fn change(round: usize) -> Change {
    let sha = |number: usize| CommitId::synthetic(number.to_string());
    Change {
        evidence: None,
        title: None,
        commit_message: None,
        replies: vec![],
        head: BranchHead {
            commit: sha(round + 1),
            base: sha(0),
            patch: BlobId::of(&round.to_le_bytes()),
        },
        author: ChangeAuthor::Model,
        summary: "Changed.".to_owned(),
        checks: Vec::new(),
        check_output: BlobId::of(b""),
        remarks: Vec::new(),
    }
}
