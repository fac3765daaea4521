//! The header that a task's pages share.

use hedgerow_domain::{CommentSource, Phase, Status, Task};
use hedgerow_store::Store;
use hedgerow_views::next_steps;
use hedgerow_views::task_at_version::TaskAtVersion;
use hedgerow_views::view::TaskView;
use jiff::Timestamp;

use super::controls::TaskControls;
use super::{NavLink, link, timeline};
use crate::HttpResult;

/// A task's state, the reason for it, its cost, and the slider that moves through its history.
pub struct TaskHeader {
    pub task: Task,
    pub view: TaskView,
    pub why: String,
    pub next: Vec<String>,
    pub version: i64,
    pub latest: i64,
    /// The time of the event that the page shows. `event_text` describes that event.
    pub at: Timestamp,
    pub event_text: String,
    /// The part of this page's path after the task's id, such as `/transcript`.
    part: &'static str,
}

/// One stage in the header's progress bar.
pub struct LifecycleStage {
    pub name: &'static str,
    /// `past`, `now` or `ahead`.
    pub position: &'static str,
}

impl TaskHeader {
    pub async fn of(
        store: &Store,
        at_version: &TaskAtVersion,
        part: &'static str,
    ) -> HttpResult<Self> {
        let (task, last) = (at_version.task.clone(), at_version.events.last());
        let (why, next) = match at_version.is_latest() {
            true => next_steps::explain(store, &task).await?,
            false => (task.reason().unwrap_or_default(), Vec::new()),
        };
        // The revision line already shows this reason, so leave it out of `why`.
        let is_sent_back = task.phase == Phase::Revising && task.wait.is_none();
        let repeated = task.reason().filter(|_| is_sent_back && task.escalation.is_none());
        let why = repeated
            .map_or(why.clone(), |repeated| why.replacen(&repeated, "", 1).trim().to_owned());
        Ok(Self {
            view: TaskView::brief(&task),
            task,
            why,
            next,
            version: at_version.version(),
            latest: at_version.latest,
            at: last.map(|(record, _)| record.at).unwrap_or_default(),
            event_text: last.map(|(_, event)| timeline::describe(event)).unwrap_or_default(),
            part,
        })
    }

    pub fn is_latest(&self) -> bool {
        self.version == self.latest
    }

    pub fn path(&self) -> String {
        format!("/tasks/{}{}", self.task.id, self.part)
    }

    /// The URL of another of the task's pages, at the same version.
    pub fn address(&self, part: &str, page: &str) -> String {
        let at = if self.is_latest() { String::new() } else { self.version.to_string() };
        link(&format!("/tasks/{}{part}", self.task.id), &[("at", &at), ("page", page)])
    }

    pub fn tabs(&self) -> Vec<NavLink> {
        let tab = |(label, part)| NavLink::new(label, self.address(part, ""), part == self.part);
        [("Rounds and timeline", ""), ("Transcript", "/transcript")].map(tab).into()
    }

    pub fn stages(&self) -> Vec<LifecycleStage> {
        // Follow the displayed state, which lags the phase until the pull request is updated.
        let now = match (self.view.state, &self.task.phase) {
            (Status::Working | Status::Revising, _) => Some(1),
            (Status::Reviewing, _) => Some(2),
            (_, Phase::Proposed | Phase::Queued { .. }) => Some(0),
            (_, Phase::Working | Phase::Revising) => Some(1),
            (_, Phase::Reviewing) => Some(2),
            (_, Phase::Ready) => Some(3),
            (_, Phase::Merged) => Some(4),
            (_, Phase::Done) => Some(5),
            (_, Phase::Invalid { .. } | Phase::Ended { .. }) => None,
        };
        let is_revising = self.task.phase == Phase::Revising && now == Some(1);
        let work = if is_revising { "Revising" } else { "Working" };
        let names = ["Queued", work, "Reviewing", "Ready", "Merged", "Done"].into_iter();
        let stage = |(index, name)| match now {
            Some(now) if index < now => LifecycleStage { name, position: "past" },
            Some(now) if index == now => LifecycleStage { name, position: "now" },
            _ => LifecycleStage { name, position: "ahead" },
        };
        names.enumerate().map(stage).collect()
    }

    pub fn step(&self) -> Option<&String> {
        self.task.plan.get((self.task.step as usize).checked_sub(1)?)
    }

    /// "revision 2 of 3" and the reason for it, while that revision is being made or reviewed.
    pub fn revision(&self) -> Option<(String, &str)> {
        let reason = match self.task.feedback()? {
            CommentSource::Review { review, .. } if !review.passed => &review.summary,
            CommentSource::Rework { rework } => &rework.summary,
            _ => return None,
        };
        let is_repeated = self.why.contains(reason.trim_end_matches('.'));
        let reason = if is_repeated { "" } else { reason };
        matches!(self.task.phase, Phase::Revising | Phase::Reviewing)
            .then(|| (self.task.revision(), reason))
    }

    pub fn controls(&self) -> TaskControls<'_> {
        TaskControls { task: &self.task }
    }
}
