//! The JSON form of a task. Scripts depend on it: add fields, but never change or remove one.

use anyhow::Result;
use hedgerow_domain::{
    CommitId, Evidence, Grade, PersonNeed, Phase, Priority, RepoId, Status, Task, TaskId, dollars,
};
use hedgerow_store::{ListedTask, Store, UnreadableTask};
use serde::Serialize;

use crate::evidence::{head_grade, read_evidence};
use crate::next_steps::Pauses;
use crate::origin::OriginView;

/// A task as `status`, `show` and the JSON API present it.
#[derive(Serialize)]
pub struct TaskView {
    pub id: TaskId,
    pub name: String,
    pub repo: RepoId,
    pub title: String,
    /// Empty if the task has no file.
    pub path: String,
    /// `None` if the task cannot be read.
    pub origin: Option<OriginView>,
    pub priority: Priority,
    pub state: Status,
    pub reason: Option<String>,
    /// What it needs a person for, if anything.
    pub need: Option<PersonNeed>,
    /// The whole of what the gardener asks, until it is answered.
    pub question: Option<String>,
    pub retries: u32,
    pub step: u32,
    pub steps: u32,
    pub tokens: u64,
    /// The cost in dollars, counting only models that have a price.
    pub usd: f64,
    pub branch: String,
    pub head: Option<CommitId>,
    /// Of the head, once it has been reviewed. It becomes `failed` if a later merge fails.
    pub grade: Option<Grade>,
    /// The latest review's, which may be of an earlier commit. The brief view leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Option<Evidence>>,
    pub pr: Option<PullRequestView>,
}

/// A task's pull request, as part of a [`TaskView`].
#[derive(Serialize)]
pub struct PullRequestView {
    pub number: u64,
    pub url: Option<String>,
    /// `open`, `merged` or `closed`.
    pub state: &'static str,
    pub draft: bool,
    pub labels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comments: Option<Vec<String>>,
}

impl TaskView {
    /// Without the evidence, and the pull request's body and comments.
    pub fn brief(task: &Task) -> Self {
        let state = match task.phase {
            Phase::Merged | Phase::Done => "merged",
            Phase::Ended { .. } if task.unpublished.is_none() && task.escalation.is_none() => {
                "closed"
            }
            _ => "open",
        };
        let question = task.question.as_ref().filter(|question| !question.nothing_to_change);
        Self {
            id: task.id.clone(),
            name: task.name().to_owned(),
            repo: task.identity.repo.clone(),
            title: task.title().to_owned(),
            path: task.identity.path.clone(),
            origin: Some(OriginView::of(&task.identity.origin)),
            priority: task.priority(),
            state: task.status(),
            reason: task.reason(),
            need: task.need(),
            question: question.map(|question| question.text.clone()),
            retries: task.loops.retries,
            step: task.step,
            steps: task.steps(),
            tokens: task.spent.tokens,
            usd: task.spent.micro_usd as f64 / 1e6,
            branch: task.branch(),
            head: task.commit().cloned(),
            grade: head_grade(task).map(|(grade, _)| grade),
            evidence: None,
            pr: task.pull.clone().map(|pull| PullRequestView {
                number: pull.number,
                url: pull.url,
                state,
                draft: pull.draft,
                labels: pull.labels,
                body: None,
                comments: None,
            }),
        }
    }

    /// With the evidence, and the pull request's body and comments.
    pub async fn full(store: &Store, task: &Task) -> Result<Self> {
        let mut view = Self::brief(task);
        view.evidence = Some(read_evidence(store, task.evidence()).await?);
        if let Some((shown, pull)) = view.pr.as_mut().zip(task.pull.as_ref()) {
            shown.body = Some(store.text(&pull.body).await?);
            let comments = shown.comments.insert(Vec::new());
            for comment in &pull.comments {
                comments.push(store.text(comment).await?);
            }
            // A note that gets no comment is recorded as an empty one.
            comments.retain(|comment| !comment.is_empty());
        }
        Ok(view)
    }

    /// The brief view of a task in a list, which may be unreadable.
    pub fn listed(listed: ListedTask, pauses: &Pauses) -> Self {
        match listed {
            Ok(task) => Self::brief(&task).with_pause(pauses, &task),
            Err(unreadable) => Self::unreadable(unreadable),
        }
    }

    /// Adds any pause to the reason. A pause is not in the task's own history.
    pub fn with_pause(mut self, pauses: &Pauses, task: &Task) -> Self {
        if let Some(pause) = pauses.reason_for(task) {
            self.reason =
                Some(format!("{pause} {}", self.reason.unwrap_or_default()).trim_end().to_owned());
        }
        self
    }

    /// Its page on the forge: the pull request, or else the issue.
    pub fn url(&self) -> Option<&str> {
        let pull = self.pr.as_ref().and_then(|pull| pull.url.as_deref());
        pull.or_else(|| self.origin.as_ref()?.url())
    }

    /// As in "$0.42". `None` if no model with a price was called.
    pub fn cost(&self) -> Option<String> {
        (self.usd > 0.0).then(|| dollars((self.usd * 1e6).round() as u64))
    }

    /// A placeholder for a task whose events this version cannot read.
    pub fn unreadable(UnreadableTask { id, repo, name, reason }: UnreadableTask) -> Self {
        Self {
            id,
            repo,
            title: name.clone(),
            path: String::new(),
            origin: None,
            priority: Priority::Normal,
            state: Status::Waiting,
            reason: Some(reason),
            need: None,
            question: None,
            retries: 0,
            step: 1,
            steps: 1,
            tokens: 0,
            usd: 0.0,
            branch: format!("{}{name}", hedgerow_domain::BRANCH_PREFIX),
            name,
            head: None,
            grade: None,
            evidence: None,
            pr: None,
        }
    }
}
