//! Judges a finished task against the real fix, and adds the attempts up.

use hedgerow_context::{ProgressSink, RepoContext, Result};
use hedgerow_domain::{Event, Grade, Phase, Spend, State, Status, Stream, Task, TaskEvent, TaskId};
use hedgerow_git::Remote;
use hedgerow_store::Store;
use serde::Serialize;

use crate::fix_tests::FixTests;
use crate::{PastFix, TestScore};

/// How an attempt at a past fix ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptOutcome {
    /// The task is ready, and the real fix's tests pass.
    Solved,
    /// The task is ready, and they do not.
    WronglyReady,
    /// The gardener asked a question, or found nothing to change.
    Asked,
    Escalated,
    /// The task had to wait or was interrupted, which says nothing about the model.
    Unfinished,
}

/// What hedgerow made of one past fix.
#[derive(Clone, Debug, Serialize)]
pub struct FixAttempt {
    pub task: TaskId,
    pub task_name: String,
    pub outcome: AttemptOutcome,
    /// The question, or why the task is not ready.
    pub reason: Option<String>,
    /// The grade of the last commit, if that was reviewed.
    pub grade: Option<Grade>,
    /// `None` if the gardener made no commit, or the attempt was not scored.
    pub tests: Option<TestScore>,
    pub gardener_turns: u32,
    pub reviewer_turns: u32,
    /// Model calls that are not turns, such as reviews of actions.
    pub other_calls: u32,
    pub spent: Spend,
}

impl FixAttempt {
    /// A task as it stands. One that is ready counts as unfinished until it is scored.
    pub async fn read(store: &Store, task: &Task) -> Result<Self> {
        let evidence = task.evidence().filter(|it| Some(&it.commit) == task.commit());
        let mut attempt = Self {
            task: task.id.clone(),
            task_name: task.name().to_owned(),
            outcome: match task.status() {
                Status::Escalated if task.question.is_some() => AttemptOutcome::Asked,
                Status::Escalated => AttemptOutcome::Escalated,
                _ => AttemptOutcome::Unfinished,
            },
            reason: task.reason(),
            grade: evidence.map(|evidence| evidence.grade),
            tests: None,
            gardener_turns: 0,
            reviewer_turns: 0,
            other_calls: 0,
            spent: task.spent,
        };
        let stream = Stream::Task(task.id.clone());
        let mut state = State::initial(&stream);
        for record in store.history(&stream).await? {
            let event = record.event(&stream)?;
            if let Event::Task(event) = &event
                && let TaskEvent::TurnEnded { is_turn, outage: false, .. } = **event
            {
                *match state.as_task().map(|task| &task.phase) {
                    _ if !is_turn => &mut attempt.other_calls,
                    Some(Phase::Reviewing) => &mut attempt.reviewer_turns,
                    _ => &mut attempt.gardener_turns,
                } += 1;
            }
            state.evolve(&event, record.at);
        }
        Ok(attempt)
    }

    /// Lays the fix's tests over the task's last commit. `context` is the real repository's.
    pub async fn score(
        &mut self,
        context: &mut RepoContext,
        fix: &PastFix,
        task: &Task,
    ) -> Result<()> {
        let Some(commit) = task.commit() else { return Ok(()) };
        context.mirror.fetch_commit(&Remote::new(task.identity.repo.as_str()), commit).await?;
        let mut tests = FixTests::open(context, &fix.commit, ProgressSink::NONE).await?;
        let score = tests.score(fix, commit).await?;
        if task.status() == Status::Ready {
            self.outcome = match score.passes() {
                true => AttemptOutcome::Solved,
                false => AttemptOutcome::WronglyReady,
            };
        }
        self.tests = Some(score);
        Ok(())
    }
}

/// The sums over a trial's attempts.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TrialTotals {
    pub tried: usize,
    pub solved: usize,
    pub wrongly_ready: usize,
    /// Those of `wrongly_ready` whose grade is `proven`.
    pub wrongly_proven: usize,
    pub asked: usize,
    pub escalated: usize,
    pub unfinished: usize,
    pub gardener_turns: u32,
    pub reviewer_turns: u32,
    pub other_calls: u32,
    pub spent: Spend,
}

impl TrialTotals {
    pub fn of(attempts: &[FixAttempt]) -> Self {
        let mut totals = Self { tried: attempts.len(), ..Self::default() };
        for attempt in attempts {
            *match attempt.outcome {
                AttemptOutcome::Solved => &mut totals.solved,
                AttemptOutcome::WronglyReady => &mut totals.wrongly_ready,
                AttemptOutcome::Asked => &mut totals.asked,
                AttemptOutcome::Escalated => &mut totals.escalated,
                AttemptOutcome::Unfinished => &mut totals.unfinished,
            } += 1;
            let verdict = (attempt.outcome, attempt.grade);
            totals.wrongly_proven +=
                usize::from(verdict == (AttemptOutcome::WronglyReady, Some(Grade::Proven)));
            totals.gardener_turns += attempt.gardener_turns;
            totals.reviewer_turns += attempt.reviewer_turns;
            totals.other_calls += attempt.other_calls;
            totals.spent = totals.spent.plus(attempt.spent);
        }
        totals
    }
}
