mod admission;
mod checkpoints;
mod dialogue;
mod evidence;
mod exploration;
mod inputs;
mod lifecycle;
mod people;
mod streaks;

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

use crate::*;

const CALL: Spend = Spend { tokens: 100, micro_usd: 100 };

fn repo() -> RepoId {
    RepoId::new("repo")
}

fn blob(text: &str) -> BlobId {
    BlobId::of(text.as_bytes())
}

fn identity(name: &str) -> TaskKey {
    let path = format!("{name}.md");
    TaskKey { repo: repo(), name: name.into(), path, origin: TaskOrigin::Backlog }
}

fn issue_identity(name: &str) -> TaskKey {
    let origin = TaskOrigin::Issue(IssueOrigin {
        number: 7,
        url: String::new(),
        author: "bob".into(),
        started_by: "ann".into(),
        started_at: Timestamp::UNIX_EPOCH,
        heard: vec![],
        is_bug: false,
    });
    TaskKey { path: String::new(), origin, ..identity(name) }
}

fn brief(steps: usize, files: &[&str]) -> TaskSpec {
    let files = files.iter().map(ToString::to_string).collect();
    TaskSpec {
        title: "Title".into(),
        text: blob("text"),
        steps: vec!["step".into(); steps],
        files,
        instructions: None,
        priority: Priority::Normal,
    }
}

fn head(commit: &str) -> BranchHead {
    let base = CommitId::synthetic("base");
    BranchHead { commit: CommitId::synthetic(commit), base, patch: blob(commit) }
}

fn change(commit: &str) -> Change {
    let (author, summary, check_output) = (ChangeAuthor::Model, String::new(), blob(""));
    let (checks, remarks) = (vec![], vec![]);
    Change {
        head: head(commit),
        author,
        summary,
        checks,
        check_output,
        remarks,
        evidence: None,
        title: None,
        commit_message: None,
        replies: vec![],
    }
}

fn review(commit: &CommitId, passed: bool) -> Review {
    let (commit, summary) = (commit.clone(), "Why.".into());
    Review { commit, passed, summary, text: blob(""), model: None, evidence: None }
}

fn evidence(commit: &CommitId, can_be_allowed: bool) -> EvidenceRecord {
    EvidenceRecord {
        commit: commit.clone(),
        grade: Grade::Failed,
        headline: "Refused".into(),
        can_be_allowed,
        merged_with: None,
        fails_when_merged: false,
        details: blob("evidence"),
    }
}

fn pull(draft: bool) -> PullRequest {
    let body = blob("");
    PullRequest { number: 1, url: None, draft, labels: vec![], body, comments: vec![] }
}

fn published(task: &Task) -> JobReport {
    JobReport::Published(task.head.as_ref().map(|_| pull(task.wants_draft())))
}

fn rework(source: ChangeRequestSource) -> ChangeRequest {
    ChangeRequest::new(source, "Trouble.".into(), blob(""))
}

fn person() -> ChangeRequestSource {
    ChangeRequestSource::Person { name: "ann".into() }
}

fn guidance(text: &str) -> Guidance {
    Guidance { by: "ann".into(), text: text.into() }
}

fn retry() -> TaskCommand {
    TaskCommand::Retry { limits: Limits::default(), add_tokens: 0, note: None }
}

fn said(id: &str, user_command: UserCommand) -> ForgeObservation {
    ForgeObservation::UserCommand {
        id: id.into(),
        by: "ann".into(),
        user_command,
        also_heard: vec![],
    }
}

fn unchanged(summary: &str) -> JobReport {
    JobReport::Unchanged { summary: summary.into(), replies: vec![], checkpoint: None }
}

fn asks(question: &str) -> JobReport {
    JobReport::Asked { question: question.into(), checkpoint: Some(blob("saved")) }
}

fn action(name: &str, approved: bool) -> JobReport {
    let (action, concerns) = (name.into(), vec!["it destroys".into()]);
    JobReport::ActionReviewed(ActionReviewRecord {
        action,
        is_read: false,
        approved,
        by_model: false,
        concerns,
        feedback: None,
    })
}

fn waiting(cause: WaitCause) -> JobReport {
    let reason = "Wait.".into();
    JobReport::AttemptFailed(AttemptFailure::Waiting { cause, reason, checkpoint: None })
}

fn crashed() -> JobReport {
    JobReport::AttemptFailed(AttemptFailure::Crashed { reason: String::new() })
}

fn needs_person(reason: &str) -> JobReport {
    JobReport::AttemptFailed(AttemptFailure::NeedsPerson { reason: reason.into() })
}

fn turn_ended(outage: bool) -> JobReport {
    JobReport::TurnEnded {
        estimate: CALL,
        spent: CALL,
        is_turn: true,
        outage,
        exchange: blob(""),
        is_checkpoint: false,
    }
}

fn checkpointing_turn_ended(record: &str) -> JobReport {
    let (estimate, spent, exchange) = (CALL, CALL, blob(record));
    let (is_turn, outage, is_checkpoint) = (true, false, true);
    JobReport::TurnEnded { estimate, spent, is_turn, outage, exchange, is_checkpoint }
}

/// All streams in memory. Commands for other streams are executed as the store would execute them.
#[derive(Default)]
struct Streams(BTreeMap<Stream, State>);

impl Streams {
    fn with(limits: Limits) -> Self {
        let mut world = Self::default();
        let read = RepoCommand::Read { default_branch: "main".into(), limits };
        world.execute(Command::Repo(repo(), read)).unwrap();
        world
    }

    /// With one task, `t`, that has passed its review.
    fn ready() -> Self {
        let mut world = Self::with(Limits::default());
        world.file("t", brief(0, &[]));
        world.round("t", true);
        world
    }

    fn repo(&self) -> &Repo {
        let State::Repo(repo) = &self.0[&Stream::Repo(repo())] else { unreachable!() };
        repo
    }

    fn job(&self, name: &str) -> Option<JobKind> {
        self.task(name).job().map(|job| job.kind)
    }

    fn comment(&mut self, name: &str, id: &str, user_command: UserCommand) {
        self.observe(name, said(id, user_command));
    }

    fn execute(&mut self, command: Command) -> Result<(), Refusal> {
        let mut pending = VecDeque::from([command]);
        while let Some(command) = pending.pop_front() {
            let state = self.0.entry(command.stream()).or_insert_with_key(State::initial);
            pending.extend(state.execute(command, Timestamp::UNIX_EPOCH)?);
        }
        Ok(())
    }

    fn task(&self, name: &str) -> &Task {
        self.0[&Stream::Task(TaskId::of(&repo(), name))].as_task().unwrap()
    }

    fn send(&mut self, name: &str, command: TaskCommand) -> Result<(), Refusal> {
        self.execute(Command::task(&TaskId::of(&repo(), name), command))
    }

    fn file(&mut self, name: &str, brief: TaskSpec) {
        let reading = ParsedTask::Valid(brief);
        self.send(name, TaskCommand::File { identity: identity(name), reading }).unwrap();
    }

    fn report(&mut self, name: &str, report: JobReport) {
        self.send(name, TaskCommand::Report { job: self.task(name).job_number, report }).unwrap();
        self.publish(name);
    }

    fn observe(&mut self, name: &str, observation: ForgeObservation) {
        let head = self.task(name).commit().cloned();
        self.send(name, TaskCommand::Observe { head, observation }).unwrap();
        self.publish(name);
    }

    fn publish(&mut self, name: &str) {
        if self.task(name).unpublished.is_some() {
            self.report(name, published(self.task(name)));
        }
    }

    /// A push, and its review.
    fn round(&mut self, name: &str, passed: bool) {
        let commit = format!("commit {}", self.task(name).changes.len());
        self.report(name, JobReport::Committed(change(&commit)));
        self.report(name, JobReport::Pushed);
        self.report(name, JobReport::Reviewed(review(&CommitId::synthetic(commit), passed)));
    }
}
