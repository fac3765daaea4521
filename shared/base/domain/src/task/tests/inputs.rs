//! The sets of inputs that `exploration` tries in every state.

use self::InputSource::{Outside, Unattended};
use super::*;

pub(super) const LIMITS: Limits = Limits {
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
pub(super) enum InputSource {
    /// Inputs from a model, a check, CI or a dying worker. No sequence of these may be endless.
    Unattended,
    /// Inputs from people and outages. A task may wait on these indefinitely.
    Outside,
}

pub(super) type Input = (InputSource, TaskCommand);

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
pub(super) fn rewrite_inputs(task: &Task) -> Vec<Input> {
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let outside = [
        saw(ForgeObservation::BaseRewritten),
        saw(ForgeObservation::HeadMoved(head("theirs"))),
        saw(ForgeObservation::Merged),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0, note: None },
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
        unchanged(""),
        JobReport::Obsolete { reason: text() },
        JobReport::Reviewed(review(&current, true)),
        JobReport::Reviewed(review(&current, false)),
        published(task),
        JobReport::Archived { commit: None },
        JobReport::AttemptFailed(AttemptFailure::NeedsPerson { reason: text() }),
    ];
    all.extend(task.progress.committed.is_none().then(|| JobReport::Committed(change("next"))));
    all.extend(task.progress.replay.is_none().then(|| JobReport::ReplayMade(replay(false, false))));
    let admit = (Unattended, TaskCommand::Admit { limits: LIMITS, serial: 1 });
    reports(task, Unattended, all).chain([admit]).collect()
}

/// Everything that can happen within a job.
pub(super) fn job_inputs(task: &Task) -> Vec<Input> {
    let text = String::new;
    let unattended = vec![
        JobReport::Planned { steps: vec![text(), text()] },
        JobReport::TurnStarted { estimate: CALL, is_turn: true },
        turn_ended(false),
        checkpointing_turn_ended(""),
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
pub(super) fn forge_inputs(task: &Task) -> Vec<Input> {
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let asked = |user_command| saw(said("", user_command));
    let outside = [
        saw(ForgeObservation::HeadMoved(head("theirs"))),
        saw(ForgeObservation::Merged),
        saw(ForgeObservation::Closed { reason: String::new() }),
        saw(ForgeObservation::LeftOpen),
        asked(UserCommand::Revise(rework(person()))),
        asked(UserCommand::Retry { limits: LIMITS, note: None }),
        asked(UserCommand::Cancel),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0, note: None },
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
pub(super) fn allow_inputs(task: &Task) -> Vec<Input> {
    let (current, by) = (task.commit().cloned(), String::new);
    let saw = |observation| TaskCommand::Observe { head: current.clone(), observation };
    let asked = |comments_before| saw(said("", UserCommand::Allow { comments_before }));
    let edited = TaskSpec { text: blob("edited"), ..brief(0, &[]) };
    let outside = [
        TaskCommand::Allow { head: current.clone(), by: by() },
        asked(0),
        asked(usize::MAX),
        saw(ForgeObservation::HeadMoved(head("theirs"))),
        saw(ForgeObservation::BaseRewritten),
        TaskCommand::Reread(ParsedTask::Valid(edited)),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0, note: None },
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
pub(super) fn merge_inputs(task: &Task) -> Vec<Input> {
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let [tip, next] = ["tip", "next tip"].map(CommitId::synthetic);
    let outside = [
        saw(ForgeObservation::BaseMoved { tip: tip.clone() }),
        saw(ForgeObservation::BaseMoved { tip: next }),
        saw(ForgeObservation::HeadMoved(head("theirs"))),
        saw(ForgeObservation::Merged),
        saw(said("", UserCommand::Revise(rework(person())))),
        saw(ForgeObservation::BranchUpdated(head("updated"))),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0, note: None },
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

/// A gardener that asks or changes nothing, and people who reply, guide and request at any moment.
pub(super) fn dialogue_inputs(task: &Task) -> Vec<Input> {
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let commands = [
        UserCommand::Revise(rework(person())),
        UserCommand::Reply(guidance("reply")),
        UserCommand::Retry { limits: LIMITS, note: Some(guidance("reply")) },
        UserCommand::Retry { limits: LIMITS, note: None },
        UserCommand::Cancel,
    ];
    let outside = (commands.into_iter().map(|command| saw(said("", command))))
        .chain(task.head.as_ref().map(|_| saw(ForgeObservation::HeadMoved(head("theirs")))));
    let unattended = vec![asks(""), JobReport::Planned { steps: vec![String::new(); 2] }];
    (outside.map(|command| (Outside, command)))
        .chain(reports(task, Unattended, unattended))
        .chain(results(task))
        .collect()
}

/// Everything that can make a task ready without a review, or bring a closed one back.
pub(super) fn return_inputs(task: &Task) -> Vec<Input> {
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let remark = UserCommand::ClosingRemark { remark: guidance(""), mutes_rule: true };
    let outside = [
        saw(ForgeObservation::CiPassed),
        saw(ForgeObservation::Closed { reason: String::new() }),
        saw(ForgeObservation::Reopened),
        saw(ForgeObservation::Merged),
        saw(said("", UserCommand::Revise(rework(person())))),
        saw(said("", UserCommand::Help)),
        saw(said("", remark)),
        TaskCommand::Retry { limits: LIMITS, add_tokens: 0, note: None },
        TaskCommand::Cancel { by: String::new() },
    ];
    let failing = saw(ForgeObservation::NeedsRepair(rework(ChangeRequestSource::Ci)));
    (outside.into_iter().chain(task.needs_notice().map(TaskCommand::RecordNotice)))
        .map(|command| (Outside, command))
        .chain([(Unattended, failing)])
        .chain(results(task))
        .collect()
}
