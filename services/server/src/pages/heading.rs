//! The top of a task's pages: where it stands, why, what it has cost, and the slider.

use hedgerow_domain::{CommentSource, Phase, Status, Task, dollars};
use hedgerow_store::Store;
use hedgerow_views::advice;
use hedgerow_views::moment::TaskAtVersion;
use hedgerow_views::view::TaskView;
use jiff::Timestamp;

use super::{NavLink, link, timeline};
use crate::HttpResult;

pub struct TaskHeader {
    pub task: Task,
    pub view: TaskView,
    pub why: String,
    pub next: Vec<String>,
    pub version: i64,
    pub latest: i64,
    /// Of the event that the page stands at.
    pub at: Timestamp,
    pub happened: String,
    /// What follows the task's id in this page's address.
    part: &'static str,
}

pub struct LifecycleStage {
    pub name: &'static str,
    /// `past`, `now` or `ahead`.
    pub standing: &'static str,
}

impl TaskHeader {
    pub async fn of(store: &Store, moment: &TaskAtVersion, part: &'static str) -> HttpResult<Self> {
        let (task, last) = (moment.task.clone(), moment.events.last());
        let (why, next) = match moment.is_present() {
            true => advice::explain(store, &task).await?,
            false => (task.reason().unwrap_or_default(), Vec::new()),
        };
        // The line about the revision says this.
        let is_sent_back = task.phase == Phase::Revising && task.wait.is_none();
        let said = task.reason().filter(|_| is_sent_back && task.escalation.is_none());
        let why = said.map_or(why.clone(), |said| why.replacen(&said, "", 1).trim().to_owned());
        Ok(Self {
            view: TaskView::brief(&task),
            task,
            why,
            next,
            version: moment.version(),
            latest: moment.latest,
            at: last.map(|(record, _)| record.at).unwrap_or_default(),
            happened: last.map(|(_, event)| timeline::words(event)).unwrap_or_default(),
            part,
        })
    }

    pub fn is_present(&self) -> bool {
        self.version == self.latest
    }

    pub fn path(&self) -> String {
        format!("/tasks/{}{}", self.task.id, self.part)
    }

    /// Another of the task's pages, at the same moment.
    pub fn address(&self, part: &str, page: &str) -> String {
        let at = if self.is_present() { String::new() } else { self.version.to_string() };
        link(&format!("/tasks/{}{part}", self.task.id), &[("at", &at), ("page", page)])
    }

    pub fn tabs(&self) -> Vec<NavLink> {
        let tab = |(label, part)| NavLink::new(label, self.address(part, ""), part == self.part);
        [("Rounds and timeline", ""), ("Transcript", "/transcript")].map(tab).into()
    }

    pub fn stages(&self) -> Vec<LifecycleStage> {
        // While the pull request lags behind, so does the state that people are told.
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
            Some(now) if index < now => LifecycleStage { name, standing: "past" },
            Some(now) if index == now => LifecycleStage { name, standing: "now" },
            _ => LifecycleStage { name, standing: "ahead" },
        };
        names.enumerate().map(stage).collect()
    }

    pub fn step(&self) -> Option<&String> {
        self.task.plan.get((self.task.step as usize).checked_sub(1)?)
    }

    /// "revision 2 of 3" and what called for it, while that is what is being worked on or judged.
    pub fn revision(&self) -> Option<(String, &str)> {
        let reason = match self.task.feedback()? {
            CommentSource::Review { review, .. } if !review.passed => &review.summary,
            CommentSource::Rework { rework } => &rework.summary,
            _ => return None,
        };
        let is_said = self.why.contains(reason.trim_end_matches('.'));
        let reason = if is_said { "" } else { reason };
        matches!(self.task.phase, Phase::Revising | Phase::Reviewing)
            .then(|| (self.task.revision(), reason))
    }

    pub fn cost(&self) -> Option<String> {
        (self.task.spent.micro_usd > 0).then(|| dollars(self.task.spent.micro_usd))
    }

    /// The forge wrote it, so it becomes a link only if it leads to a web page.
    pub fn pull_url(&self) -> Option<&str> {
        let url = self.task.pull.as_ref()?.url.as_deref();
        url.filter(|url| url.starts_with("https://") || url.starts_with("http://"))
    }

    pub fn can_retry(&self) -> bool {
        let is_revivable = self.view.state == Status::Cancelled && self.task.head.is_none();
        self.task.escalation.is_some() || self.view.state == Status::Waiting || is_revivable
    }

    pub fn can_cancel(&self) -> bool {
        !self.task.is_over() && self.task.phase != Phase::Merged
    }

    pub fn tokens_wanted(&self) -> Option<u64> {
        advice::tokens_wanted(&self.task)
    }
}
