//! Visits every state that a task can reach under small limits, trying every input in each.

use std::collections::{HashMap, HashSet};

use self::InputSource::{Outside, Unattended};
use super::*;

const LIMITS: Limits = Limits {
    open_prs: 1,
    retries: 2,
    debug_attempts: 1,
    turns: 2,
    ci_repairs: 1,
    conflict_repairs: 1,
    change_requests: 1,
    // Unlimited, so that the other limits must end every loop.
    tokens: u64::MAX,
    micro_usd: None,
    blocks_in_a_row: 2,
    blocks: 2,
    unclear_verdicts: 2,
    timeouts: 2,
    crashes: 2,
};

#[derive(Clone, Copy, PartialEq)]
enum InputSource {
    /// Inputs from a model, a check, CI or a dying worker. No sequence of these may be endless.
    Unattended,
    /// Inputs from people and outages. A task may wait on these indefinitely.
    Outside,
}

type Input = (InputSource, TaskCommand);

fn reports(
    task: &Task,
    source: InputSource,
    reports: Vec<JobReport>,
) -> impl Iterator<Item = Input> {
    let job = task.job_number;
    reports.into_iter().map(move |report| (source, TaskCommand::Report { job, report }))
}

fn replay(redo: bool, lost: bool) -> BranchReplay {
    let redo = redo.then(|| rework(ChangeRequestSource::Rewrite));
    BranchReplay { head: head("replay"), commits: vec![], redo, lost: lost.then(String::new) }
}

/// A default branch that is rewritten or restored at any moment, also under an escalation.
fn rewrite_inputs(task: &Task) -> Vec<Input> {
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let outside = [
        saw(ForgeObservation::BaseRewritten),
        saw(ForgeObservation::HeadMoved(head("theirs"))),
        saw(ForgeObservation::Merged),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0 },
        TaskCommand::Cancel { by: String::new() },
        TaskCommand::FileGone,
    ];
    let mut unattended = vec![JobReport::BaseRestored, crashed()];
    if task.progress.replay.is_none() {
        unattended.extend([false, true].map(|lost| JobReport::ReplayMade(replay(true, lost))));
    }
    (outside.into_iter().map(|command| (Outside, command)))
        .chain(reports(task, Outside, vec![waiting(WaitCause::Rewound), JobReport::Resumed]))
        .chain(reports(task, Unattended, unattended))
        .chain(results(task))
        .collect()
}

/// Every input that ends a job, whether or not it suits the state.
fn results(task: &Task) -> Vec<Input> {
    let (current, text) = (CommitId::synthetic("head"), String::new);
    let mut all = vec![
        JobReport::Pushed,
        JobReport::Unchanged { summary: text() },
        JobReport::Obsolete { reason: text() },
        JobReport::Reviewed(review(&current, true)),
        JobReport::Reviewed(review(&current, false)),
        JobReport::Published(Some(pull())),
        JobReport::Archived { commit: None },
        JobReport::AttemptFailed(AttemptFailure::NeedsPerson { reason: text() }),
    ];
    all.extend(task.progress.committed.is_none().then(|| JobReport::Committed(change("next"))));
    all.extend(task.progress.replay.is_none().then(|| JobReport::ReplayMade(replay(false, false))));
    let admit = (Unattended, TaskCommand::Admit { limits: LIMITS, serial: 1 });
    reports(task, Unattended, all).chain([admit]).collect()
}

/// Everything that can happen within a job.
fn job_inputs(task: &Task) -> Vec<Input> {
    let text = String::new;
    let unattended = vec![
        JobReport::Planned { steps: vec![text(), text()] },
        JobReport::TurnStarted { estimate: CALL, is_turn: true },
        turn_ended(false),
        action("", false),
        JobReport::ChecksFailed { summary: text(), output: blob("") },
        JobReport::VerdictUnclear,
        JobReport::AttemptFailed(AttemptFailure::Crashed { reason: text() }),
        JobReport::AttemptFailed(AttemptFailure::TimedOut { reason: text() }),
    ];
    let outside = vec![
        turn_ended(true),
        JobReport::AttemptFailed(AttemptFailure::HandedBack { reason: text() }),
    ];
    let within = reports(task, Unattended, unattended).chain(reports(task, Outside, outside));
    within.chain(results(task)).chain([(Outside, TaskCommand::Cancel { by: text() })]).collect()
}

/// Everything that people and the forge can do, at any moment.
fn forge_inputs(task: &Task) -> Vec<Input> {
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let asked = |user_command| {
        saw(ForgeObservation::UserCommand { id: String::new(), by: String::new(), user_command })
    };
    let outside = [
        saw(ForgeObservation::HeadMoved(head("theirs"))),
        saw(ForgeObservation::Merged),
        saw(ForgeObservation::Closed { reason: String::new() }),
        saw(ForgeObservation::LeftOpen),
        asked(UserCommand::Revise(rework(ChangeRequestSource::Person { name: String::new() }))),
        asked(UserCommand::Retry { limits: LIMITS }),
        asked(UserCommand::Cancel),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0 },
        TaskCommand::Cancel { by: String::new() },
        TaskCommand::Reread(ParsedTask::Valid(brief(2, &[]))),
        TaskCommand::Reread(ParsedTask::Invalid(String::new())),
        TaskCommand::FileGone,
        TaskCommand::Supersede { reason: String::new() },
    ];
    let broken = [ChangeRequestSource::Ci, ChangeRequestSource::Conflict]
        .map(|source| saw(ForgeObservation::NeedsRepair(rework(source))));
    (outside.into_iter().map(|command| (Outside, command)))
        .chain(broken.map(|command| (Unattended, command)))
        .chain(reports(task, Outside, vec![waiting(WaitCause::NoModel), JobReport::Resumed]))
        .chain(results(task))
        .collect()
}

/// A gate's objections, and people who settle them at any moment.
fn allow_inputs(task: &Task) -> Vec<Input> {
    let (current, by) = (task.commit().cloned(), String::new);
    let saw = |observation| TaskCommand::Observe { head: current.clone(), observation };
    let asked = |comments_before| {
        let user_command = UserCommand::Allow { comments_before };
        saw(ForgeObservation::UserCommand { id: String::new(), by: by(), user_command })
    };
    let edited = TaskSpec { text: blob("edited"), ..brief(0, &[]) };
    let outside = [
        TaskCommand::Allow { head: current.clone(), by: by() },
        asked(0),
        asked(usize::MAX),
        saw(ForgeObservation::HeadMoved(head("theirs"))),
        saw(ForgeObservation::BaseRewritten),
        TaskCommand::Reread(ParsedTask::Valid(edited)),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0 },
        TaskCommand::Cancel { by: by() },
    ];
    let refused = evidence(&CommitId::synthetic("head"), true);
    let failed = Review { evidence: Some(refused.clone()), ..review(&refused.commit, false) };
    let unattended = vec![JobReport::EvidenceGathered(refused), JobReport::Reviewed(failed)];
    (outside.into_iter().map(|command| (Outside, command)))
        .chain(reports(task, Unattended, unattended))
        .chain(results(task))
        .collect()
}

/// A default branch that moves at any moment, and whatever can happen during the check of a merge.
fn merge_inputs(task: &Task) -> Vec<Input> {
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let [tip, next] = ["tip", "next tip"].map(CommitId::synthetic);
    let person = ChangeRequestSource::Person { name: String::new() };
    let (id, by, user_command) =
        (String::new(), String::new(), UserCommand::Revise(rework(person)));
    let outside = [
        saw(ForgeObservation::BaseMoved { tip: tip.clone() }),
        saw(ForgeObservation::BaseMoved { tip: next }),
        saw(ForgeObservation::HeadMoved(head("theirs"))),
        saw(ForgeObservation::Merged),
        saw(ForgeObservation::UserCommand { id, by, user_command }),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0 },
        TaskCommand::Cancel { by: String::new() },
    ];
    let checked = [None, Some(rework(ChangeRequestSource::FailingMerge))]
        .map(|repair| JobReport::MergeChecked { tip: tip.clone(), repair });
    let (mut unattended, mut waits) = (checked.to_vec(), vec![]);
    if task.is_checking_merge() {
        unattended.push(crashed());
        waits.push(waiting(WaitCause::Setup));
    }
    (outside.into_iter().map(|command| (Outside, command)))
        .chain(reports(task, Outside, waits))
        .chain(reports(task, Unattended, unattended))
        .chain(results(task))
        .collect()
}

fn step(task: &Task, command: &TaskCommand) -> Option<(Task, Vec<TaskEvent>)> {
    let events =
        task::decide(Some(task), command.clone()).ok().filter(|events| !events.is_empty())?;
    let fold = |task, event| task::evolve(task, event, Timestamp::UNIX_EPOCH);
    Some((events.iter().fold(Some(task.clone()), fold)?, events))
}

/// Clears the fields that only grow and affect no decision, so that a loop shows as a repeated
/// state.
fn forget_history(mut task: Task) -> Task {
    (task.job_number, task.spent) = (0, Spend::default());
    // Of the reviews, only an objection to the head affects a decision.
    let latest = task.commit().and_then(|head| task.review_of(head));
    let objection = latest.filter(|review| review.allowable().is_some()).cloned();
    let note =
        objection.map(|review| CommentSource::Review { review, round: 1, step: 1, retries: 0 });
    (task.changes, task.notes, task.lessons) = (vec![], Vec::from_iter(note), vec![]);
    task.heard.clear();
    task.former_bases.clear();
    task.head = task.head.map(|_| head("head"));
    task.escalation = task.escalation.map(|_| String::new());
    if let Some(MergeCheck::Skipped { reason, .. }) = &mut task.merge_check {
        reason.clear();
    }
    task
}

fn check_transition(before: &Task, command: &TaskCommand, after: &Task, events: &[TaskEvent]) {
    let context = || format!("{command:?}\nin {before:#?}");
    if after.job() != before.job() && matches!(command, TaskCommand::Report { .. }) {
        assert!(step(after, command).is_none(), "a doubled result counted twice: {}", context());
    }
    if matches!(command, TaskCommand::Observe { .. }) {
        assert!(
            step(after, command).is_none(),
            "a doubled observation counted twice: {}",
            context()
        );
    }
    if matches!(command, TaskCommand::Report { report: JobReport::AttemptFailed(_), .. }) {
        assert_eq!(
            before.loops,
            after.loops,
            "a failed attempt counted as a revision: {}",
            context()
        );
    }
    if after.phase == Phase::Ready && before.phase != Phase::Ready {
        let passed = |event: &TaskEvent| matches!(event, TaskEvent::Reviewed { review } if review.passed && Some(&review.commit) == after.commit());
        assert!(
            events.iter().any(passed) && after.step == after.steps(),
            "ready without a passed review: {}",
            context()
        );
    }
    if before.rewrite.is_some() && after.rewrite.is_none() && after.is_open() {
        let ends_it = |event: &TaskEvent| {
            use TaskEvent::*;
            matches!(event, Replayed { .. } | BaseRestored | HeadMoved { .. })
        };
        assert!(events.iter().any(ends_it), "a rewrite is forgotten: {}", context());
        assert_eq!(before.loops, after.loops, "a rewrite counted as a revision: {}", context());
    }
    if after.is_open() && after.replayed.is_some_and(|replayed| replayed.was_ready) {
        assert_eq!(after.phase, Phase::Reviewing, "a pass outlives its change: {}", context());
    }
    if after.allowed_by().is_some() {
        let is_earned = before.allowed_by().is_some() || before.allowable().is_some();
        assert!(is_earned && after.head == before.head, "allowed wrongly: {}", context());
    }
    if events.iter().any(|event| matches!(event, TaskEvent::Allowed { .. })) {
        assert_eq!(before.loops, after.loops, "allowing counted as a revision: {}", context());
    }
    let is_failure =
        matches!(command, TaskCommand::Report { report: JobReport::AttemptFailed(_), .. });
    if before.is_checking_merge() && is_failure {
        let is_kept = after.status() == Status::Ready && after.unpublished.is_none();
        assert!(is_kept, "an unchecked merge is held against the change: {}", context());
    }
    assert!(after.step >= before.step, "an approved step is redone: {}", context());
    assert!(after.loops.retries <= LIMITS.retries, "{}", context());
}

fn check_state(task: &Task, inputs: &[Input]) {
    let waits_for_person =
        [Status::Ready, Status::Escalated, Status::Invalid].contains(&task.status());
    let waits_for_slot = task.slot_state() == task::SlotState::Wanted;
    assert!(
        task.job().is_some() || waits_for_person || waits_for_slot || task.is_over(),
        "no job and nothing to wait for: {task:#?}"
    );
    assert!(!task.is_open() || task.admitted, "an open pull request holds no slot: {task:#?}");
    assert!(!(task.is_over() && task.admitted), "an ended task holds a slot: {task:#?}");

    if task.rewrite.is_some() {
        let job = task.job().map(|job| job.kind);
        assert!(task.status() != Status::Ready && task.wants_draft(), "ready: {task:#?}");
        assert!(matches!(job, None | Some(JobKind::Publish | JobKind::Replay)), "{task:#?}");
    }

    for (_, command) in inputs.iter().cloned() {
        let stale = match command {
            TaskCommand::Report { job, report } => TaskCommand::Report { job: job + 1, report },
            TaskCommand::Observe { observation, .. } => {
                TaskCommand::Observe { head: Some(CommitId::synthetic("old")), observation }
            }
            _ => continue,
        };
        assert_eq!(task::decide(Some(task), stale), Err(Refusal::Stale));
    }
    let report = JobReport::Reviewed(review(&CommitId::synthetic("old"), true));
    let of_old_commit = step(task, &TaskCommand::Report { job: task.job_number, report });
    assert!(of_old_commit.is_none_or(|(_, events)| events == [TaskEvent::Queued]));
}

struct Graph {
    states: Vec<Task>,
    edges: Vec<(usize, InputSource, usize)>,
}

impl Graph {
    fn explore(inputs: fn(&Task) -> Vec<Input>) -> Self {
        let filed =
            TaskEvent::Filed { identity: identity("t"), reading: ParsedTask::Valid(brief(0, &[])) };
        let first = task::evolve(None, &filed, Timestamp::UNIX_EPOCH).unwrap();
        let (mut numbers, mut states, mut edges) =
            (HashMap::from([(first.clone(), 0)]), vec![first], vec![]);
        let mut from = 0;
        while let Some(task) = states.get(from).cloned() {
            assert!(states.len() < 100_000, "some count grows without limit: {task:#?}");
            let inputs = inputs(&task);
            check_state(&task, &inputs);
            for (source, command) in inputs {
                let Some((after, events)) = step(&task, &command) else { continue };
                check_transition(&task, &command, &after, &events);
                let to = *numbers.entry(forget_history(after)).or_insert_with_key(|new| {
                    states.push(new.clone());
                    states.len() - 1
                });
                edges.push((from, source, to));
            }
            from += 1;
        }
        Self { states, edges }
    }

    fn predecessors(&self, keep: impl Fn(InputSource) -> bool) -> Vec<Vec<usize>> {
        let mut lists = vec![vec![]; self.states.len()];
        self.edges
            .iter()
            .filter(|edge| keep(edge.1))
            .for_each(|&(from, _, to)| lists[to].push(from));
        lists
    }

    /// Repeatedly removes states with no unattended transition. Any that remain are on a cycle, or
    /// lead to one.
    fn assert_unattended_work_ends(&self) {
        let predecessors = self.predecessors(|source| source == Unattended);
        let mut exits = vec![0; self.states.len()];
        predecessors.iter().flatten().for_each(|&from| exits[from] += 1);
        let mut ended: Vec<_> = (0..exits.len()).filter(|&state| exits[state] == 0).collect();
        assert!(
            ended.iter().all(|&state| self.states[state].job().is_none()),
            "a job has no way to end"
        );
        while let Some(state) = ended.pop() {
            for &from in &predecessors[state] {
                exits[from] -= 1;
                ended.extend((exits[from] == 0).then_some(from));
            }
        }
        let endless = exits.iter().rposition(|&ways| ways > 0).map(|state| &self.states[state]);
        assert!(endless.is_none(), "this can go on for ever: {endless:#?}");
    }

    fn assert_no_dead_end(&self) {
        let predecessors = self.predecessors(|_| true);
        let is_settled = |task: &Task| task.is_over() && task.job().is_none();
        let mut can_end: Vec<_> = self.states.iter().map(is_settled).collect();
        let mut pending: Vec<_> = (0..can_end.len()).filter(|&state| can_end[state]).collect();
        while let Some(state) = pending.pop() {
            pending.extend(
                predecessors[state]
                    .iter()
                    .filter(|&&from| !std::mem::replace(&mut can_end[from], true)),
            );
        }
        let stuck = can_end.iter().position(|can| !can).map(|state| &self.states[state]);
        assert!(stuck.is_none(), "a dead end: {stuck:#?}");
    }

    fn statuses(&self) -> HashSet<Status> {
        self.states.iter().map(Task::status).collect()
    }
}

#[test]
fn no_sequence_of_replies_crashes_or_timeouts_keeps_a_task_going_for_ever() {
    let graph = Graph::explore(job_inputs);
    graph.assert_unattended_work_ends();
    graph.assert_no_dead_end();
    assert!(
        graph.statuses().is_superset(&[Status::Ready, Status::Revising, Status::Escalated].into())
    );
}

#[test]
fn whatever_people_and_ci_do_no_state_is_a_dead_end_and_repairs_run_out() {
    let graph = Graph::explore(forge_inputs);
    graph.assert_unattended_work_ends();
    graph.assert_no_dead_end();
    assert_eq!(graph.statuses().len(), 13, "every status is reached: {:?}", graph.statuses());
}

#[test]
fn a_branch_with_removed_commits_is_never_ready_or_worked_on_and_its_replay_ends() {
    let graph = Graph::explore(rewrite_inputs);
    graph.assert_unattended_work_ends();
    graph.assert_no_dead_end();
    let rewrites: HashSet<_> = graph.states.iter().filter_map(|task| task.rewrite).collect();
    assert_eq!(rewrites, [BaseRewrite::Seen, BaseRewrite::Confirmed, BaseRewrite::GivenUp].into());
    assert!(graph.states.iter().any(|task| task.replayed.is_some_and(|it| it.was_ready)));
}

#[test]
fn only_a_refused_head_is_ever_allowed_and_a_dispute_ends() {
    let graph = Graph::explore(allow_inputs);
    graph.assert_unattended_work_ends();
    graph.assert_no_dead_end();
    assert!(graph.states.iter().any(|it| it.allowed_by().is_some() && it.phase == Phase::Ready));
}

#[test]
fn a_task_is_ready_during_the_check_of_its_merge_and_repairs_run_out() {
    let graph = Graph::explore(merge_inputs);
    graph.assert_unattended_work_ends();
    graph.assert_no_dead_end();
    let checking = graph.states.iter().filter(|task| task.is_checking_merge());
    let shown: HashSet<_> = checking.map(|task| (task.status(), task.wants_draft())).collect();
    assert_eq!(shown, [(Status::Ready, false)].into());
}
