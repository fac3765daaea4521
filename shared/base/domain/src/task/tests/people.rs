//! What people and CI do to a pull request, and what people are told.

use super::*;

fn fail_ci(world: &mut Streams) {
    world.observe("t", ForgeObservation::NeedsRepair(rework(ChangeRequestSource::Ci)));
}

fn close(world: &mut Streams) {
    world.observe("t", ForgeObservation::Closed { reason: "Closed.".into() });
}

fn updated(commit: &str) -> ForgeObservation {
    let base = CommitId::synthetic(format!("base of {commit}"));
    ForgeObservation::BranchUpdated(BranchHead { base, ..head(commit) })
}

/// Sends the notice that is due, if one is.
fn notify(world: &mut Streams) -> Option<PersonNeed> {
    let need = world.task("t").needs_notice()?;
    world.send("t", TaskCommand::RecordNotice(need)).unwrap();
    assert_eq!(world.task("t").needs_notice(), None);
    Some(need)
}

#[test]
fn green_ci_makes_a_task_ready_again_during_its_repair_or_after_it_gave_up() {
    for last_word in [None, Some(unchanged("It is flaky.")), Some(asks("Is it flaky?"))] {
        let mut world = Streams::ready();
        fail_ci(&mut world);
        last_word.into_iter().for_each(|report| world.report("t", report));
        world.observe("t", ForgeObservation::CiPassed);
        let task = world.task("t");
        assert_eq!((task.status(), task.job(), &task.question), (Status::Ready, None, &None));
    }
}

#[test]
fn green_ci_settles_nothing_else() {
    let mut rejected = Streams::ready();
    fail_ci(&mut rejected);
    rejected.round("t", false);
    let mut asked = Streams::ready();
    fail_ci(&mut asked);
    asked.report("t", unchanged("It is flaky."));
    asked.comment("t", "1", UserCommand::Revise(rework(person())));
    for mut world in [rejected, asked] {
        world.observe("t", ForgeObservation::CiPassed);
        assert_eq!(world.task("t").status(), Status::Revising);
    }
}

#[test]
fn ci_is_rerun_once_for_each_commit() {
    let mut world = Streams::ready();
    world.observe("t", ForgeObservation::CiRerun);
    assert!(world.task("t").ci_was_rerun());
    fail_ci(&mut world);
    world.round("t", true);
    assert!(!world.task("t").ci_was_rerun());
}

#[test]
fn an_updated_branch_keeps_its_verdict_and_has_its_checks_run_again() {
    let mut world = Streams::ready();
    fail_ci(&mut world);
    world.report("t", unchanged("The base is broken."));
    for commit in ["merge", "second merge"] {
        world.observe("t", updated(commit));
        let task = world.task("t");
        assert_eq!((task.status(), world.job("t")), (Status::Ready, Some(JobKind::CheckMerge)));
        assert_eq!(task.commit(), Some(&CommitId::synthetic(commit)));
        assert_eq!(task.reviewed_commit(), Some(&CommitId::synthetic("commit 0")));
    }
    world.observe("t", ForgeObservation::HeadMoved(head("theirs")));
    assert!(!world.task("t").has_passed());
    world.observe("t", updated("third merge"));
    assert_eq!(world.job("t"), Some(JobKind::Review));
}

#[test]
fn an_updated_branch_does_not_drop_a_persons_request() {
    let mut world = Streams::ready();
    world.comment("t", "1", UserCommand::Revise(rework(person())));
    world.observe("t", updated("merge"));
    assert_eq!(world.job("t"), Some(JobKind::Work));
    world.report("t", unchanged("Here is why."));
    assert_eq!(world.job("t"), Some(JobKind::CheckMerge));
}

#[test]
fn a_reopened_pull_request_takes_a_slot_again_and_goes_on_where_it_was() {
    for (steps, passed, status) in
        [(0, true, Status::Ready), (0, false, Status::Reviewing), (2, true, Status::Working)]
    {
        let mut world = Streams::with(Limits { open_prs: 1, ..Limits::default() });
        world.file("t", brief(steps, &[]));
        world.round("t", passed);
        close(&mut world);
        world.observe("t", ForgeObservation::Reopened);
        world.file("next", brief(0, &[]));
        assert_eq!(world.task("t").status(), status);
        assert_eq!(world.task("next").status(), Status::Queued);
    }
}

#[test]
fn a_closed_pull_request_that_is_merged_after_all_is_cleaned_up() {
    let mut world = Streams::ready();
    close(&mut world);
    world.observe("t", ForgeObservation::Merged);
    assert_eq!(world.job("t"), Some(JobKind::Archive));
}

#[test]
fn a_closing_remark_is_learnt_and_acknowledged_and_mutes_an_audits_rule_until_a_reopening() {
    let findings = AuditFindings {
        detector: "ruff".into(),
        fingerprints: vec![],
        details: blob(""),
        fixable: false,
        needs_approval: false,
        work: crate::WorkKind::Chore,
    };
    for (origin, mutes_rule) in [(TaskOrigin::Audit(findings), true), (TaskOrigin::Backlog, false)]
    {
        let mut world = Streams::with(Limits::default());
        let (identity, reading) =
            (TaskKey { origin, ..identity("t") }, ParsedTask::Valid(brief(0, &[])));
        world.send("t", TaskCommand::File { identity, reading }).unwrap();
        world.round("t", true);
        close(&mut world);
        let remark = guidance("Stop proposing\nthis rule.");
        world.comment("t", "1", UserCommand::ClosingRemark { remark, mutes_rule: true });
        let task = world.task("t");
        assert_eq!((task.status(), task.mutes_rule), (Status::Closed, mutes_rule));
        let acknowledged = CommentSource::Acknowledged { by: "ann".into(), mutes_rule };
        assert_eq!(task.notes.last(), Some(&acknowledged));
        assert_eq!(
            world.repo().lessons[0].text,
            "ann closed the pull request for t, and said: Stop proposing this rule."
        );
        world.observe("t", ForgeObservation::Reopened);
        assert!(!world.task("t").mutes_rule);
    }
}

#[test]
fn each_need_gets_one_notice() {
    let mut world = Streams::ready();
    assert_eq!(notify(&mut world), Some(PersonNeed::Ready));
    world.comment("t", "1", UserCommand::Revise(rework(person())));
    world.report("t", unchanged("Here is why."));
    world.observe("t", updated("merge"));
    assert_eq!(notify(&mut world), None, "it has been ready all along");

    fail_ci(&mut world);
    for _ in 0..2 {
        world.report("t", asks("Is it flaky?"));
        assert_eq!(notify(&mut world), Some(PersonNeed::Question));
        world.send("t", retry()).unwrap();
        world.publish("t");
    }
    world.report("t", needs_person("The push was refused."));
    world.send("t", TaskCommand::RecordNotice(PersonNeed::Question)).unwrap();
    assert_eq!(notify(&mut world), Some(PersonNeed::Escalation));
}

#[test]
fn only_an_issue_that_quotes_a_stranger_is_untrusted() {
    for (instructions, trust) in [(None, Trust::Maintainer), (Some(blob("")), Trust::Untrusted)] {
        let mut world = Streams::with(Limits::default());
        let reading = ParsedTask::Valid(TaskSpec { instructions, ..brief(0, &[]) });
        world.send("t", TaskCommand::File { identity: issue_identity("t"), reading }).unwrap();
        world.send("t", TaskCommand::FileGone).unwrap();
        assert_eq!((world.task("t").trust(), world.task("t").status()), (trust, Status::Working));
    }
}
