//! Visits every state that a task can reach under small limits, trying every input in each.

use std::collections::{HashMap, HashSet};

use super::inputs::InputSource::Unattended;
use super::inputs::*;
use super::*;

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
    // A rewrite only suspends a verdict.
    let rewrite = task.rewrite.take();
    let can_go_on = task.is_open() || task.is_closed();
    let notes = if can_go_on { decisive_notes(&task) } else { vec![] };
    (task.notes, task.updated_from) = (notes, None);
    if task.passed_step().is_none() {
        task.pull = task.pull.map(|_| pull(true));
    }
    task.rewrite = rewrite;
    (task.changes, task.lessons, task.clarifications) = (vec![], vec![], vec![]);
    (task.issue_notes, task.issue_notes_posted) = (vec![], 0);
    task.heard.clear();
    task.checkpoints.work.iter_mut().flat_map(|saved| &mut saved.dropped).for_each(String::clear);
    task.former_bases.clear();
    task.head = task.head.map(|_| head("head"));
    task.escalation = task.escalation.map(|_| String::new());
    if let Some(MergeCheck::Skipped { reason, .. }) = &mut task.merge_check {
        reason.clear();
    }
    task
}

/// The fewest notes that lead to the same decisions: a pass that stands or an objection to the head,
/// an open request, and what the current revision responds to.
fn decisive_notes(task: &Task) -> Vec<CommentSource> {
    let commit = CommitId::synthetic("head");
    let reviewed = |review, step| CommentSource::Review { review, round: 1, step, retries: 0 };
    let asked = |source| CommentSource::Rework { rework: rework(source) };
    let pass = task.passed_step().map(|step| reviewed(review(&commit, true), step));
    let request = (!task.open_requests().is_empty()).then(|| asked(person()));
    let latest = task.commit().and_then(|head| task.review_of(head));
    let objection = latest.filter(|review| review.allowable().is_some()).cloned();
    let rejection = (request.is_some() && pass.is_none()).then(|| review(&commit, false));
    let failure = objection.or(rejection).map(|review| reviewed(review, 1));
    let source = task.rework_source().filter(|source| **source != person() || pass.is_none());
    let answered = (source == Some(&person()) && request.is_none())
        .then(|| CommentSource::Replies { commit: None, text: None, replies: vec![] });
    [pass, request, failure, source.cloned().map(asked), answered].into_iter().flatten().collect()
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
        let is_same_change = before.commit() == after.commit()
            || events.iter().any(|event| matches!(event, TaskEvent::BranchUpdated { .. }));
        let had_passed = is_same_change && before.passed_step() == Some(before.steps());
        assert!(after.open_requests().is_empty(), "a request is dropped: {}", context());
        assert!(
            (events.iter().any(passed) || had_passed) && after.step == after.steps(),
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
    if !before.open_requests().is_empty() && after.open_requests().is_empty() {
        let replies = |event: &TaskEvent| {
            matches!(event, TaskEvent::Answered { .. } | TaskEvent::RepliesReleased)
        };
        assert!(events.iter().any(replies), "a request gets no reply: {}", context());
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
    assert!(task.wants_draft() || task.has_passed(), "not a draft, and not passed: {task:#?}");
    assert!(task.question.is_none() || task.escalation.is_some(), "{task:#?}");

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
        Self::explore_from(identity("t"), inputs)
    }

    fn explore_from(identity: TaskKey, inputs: fn(&Task) -> Vec<Input>) -> Self {
        let filed = TaskEvent::Filed { identity, reading: ParsedTask::Valid(brief(0, &[])) };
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

#[test]
fn every_request_gets_a_reply_and_only_a_person_keeps_a_conversation_going() {
    let graph = Graph::explore_from(issue_identity("t"), dialogue_inputs);
    graph.assert_unattended_work_ends();
    graph.assert_no_dead_end();
    let asking = graph.states.iter().filter(|task| task.is_asking());
    let places: HashSet<_> = asking.map(|task| (task.head.is_some(), task.step)).collect();
    assert_eq!(places, [(false, 1), (true, 1), (true, 2)].into());
}

#[test]
fn a_task_comes_back_from_failing_ci_or_a_closing_only_with_a_verdict_and_a_slot() {
    let graph = Graph::explore(return_inputs);
    graph.assert_unattended_work_ends();
    graph.assert_no_dead_end();
    assert!(graph.states.iter().any(|task| task.is_held_by_ci() && task.escalation.is_some()));
    assert!(graph.states.iter().any(|task| task.is_closed() && task.job().is_some()));
}
