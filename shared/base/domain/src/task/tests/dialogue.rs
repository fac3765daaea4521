//! Answers, questions and guidance.

use super::*;

fn working(steps: usize) -> Streams {
    let mut world = Streams::with(Limits::default());
    world.file("t", brief(steps, &[]));
    world
}

fn request_in(threads: &[&str]) -> UserCommand {
    let thread = |id: &&str| ThreadRef { id: (*id).into(), path: "a.rs".into(), line: Some(1) };
    let (in_threads_only, threads) = (!threads.is_empty(), threads.iter().map(thread).collect());
    UserCommand::Revise(ChangeRequest { threads, in_threads_only, ..rework(person()) })
}

fn reply_in(thread: &str, text: &str) -> ThreadReply {
    ThreadReply { thread: thread.into(), text: text.into() }
}

fn replies(world: &Streams) -> Vec<&CommentSource> {
    let notes = world.task("t").notes.iter();
    notes.filter(|note| matches!(note, CommentSource::Replies { .. })).collect()
}

fn retry_with(note: &str) -> TaskCommand {
    TaskCommand::Retry { limits: Limits::default(), add_tokens: 0, note: Some(guidance(note)) }
}

fn from_issue(world: &mut Streams, name: &str) {
    let reading = ParsedTask::Valid(brief(0, &[]));
    world.send(name, TaskCommand::File { identity: issue_identity(name), reading }).unwrap();
}

#[test]
fn a_request_that_is_only_a_question_is_answered_and_the_pull_request_never_stops_being_ready() {
    let mut world = Streams::ready();
    world.comment("t", "1", request_in(&[]));
    let task = world.task("t");
    assert_eq!((task.status(), task.label()), (Status::Revising, Some("review-passed")));

    world.report("t", unchanged("Because it is faster."));
    let text = Some("Because it is faster.".into());
    assert_eq!(replies(&world), [&CommentSource::Replies { commit: None, text, replies: vec![] }]);
    let task = world.task("t");
    assert_eq!((task.status(), task.job(), task.rounds()), (Status::Ready, None, 1));
    assert!(task.open_requests().is_empty());
}

#[test]
fn each_thread_gets_one_reply_and_only_once_the_change_passes() {
    let mut world = Streams::ready();
    world.comment("t", "1", request_in(&["a", "b", "a"]));
    let given = vec![reply_in("a", "Renamed."), reply_in("b", " "), reply_in("unknown", "Hello.")];
    let summary = "Tidied.".into();
    world.report("t", JobReport::Committed(Change { replies: given, summary, ..change("first") }));
    world.report("t", JobReport::Pushed);
    assert!(world.task("t").wants_draft());
    world.report("t", JobReport::Reviewed(review(&CommitId::synthetic("first"), false)));
    assert!(replies(&world).is_empty());

    world.round("t", true);
    let expected = CommentSource::Replies {
        commit: world.task("t").commit().cloned(),
        text: None,
        replies: vec![reply_in("a", "Renamed."), reply_in("b", "Tidied.")],
    };
    assert_eq!((replies(&world), world.task("t").status()), (vec![&expected], Status::Ready));
}

#[test]
fn a_request_that_a_persons_push_interrupts_is_taken_up_again_and_counted_once() {
    let mut world = Streams::ready();
    world.comment("t", "1", request_in(&["a"]));
    world.observe("t", ForgeObservation::HeadMoved(head("theirs")));
    world.report("t", JobReport::Reviewed(review(&CommitId::synthetic("theirs"), true)));
    assert_eq!((world.job("t"), world.task("t").open_requests().len()), (Some(JobKind::Work), 1));
    world.report("t", unchanged("Your commit did it."));
    let task = world.task("t");
    assert_eq!((task.status(), task.loops.change_requests), (Status::Ready, 1));
    assert_eq!(task.own_commits(), [&CommitId::synthetic("commit 0")]);
}

#[test]
fn an_answer_does_not_make_a_change_ready_whose_review_or_merge_failed() {
    let mut rejected = working(0);
    (0..4).for_each(|_| rejected.round("t", false));
    let (mut broken, tip) = (Streams::ready(), CommitId::synthetic("tip"));
    broken.observe("t", ForgeObservation::BaseMoved { tip: tip.clone() });
    let repair = Some(rework(ChangeRequestSource::FailingMerge));
    broken.report("t", JobReport::MergeChecked { tip, repair });
    broken.report("t", unchanged("I see no fault."));
    for mut world in [rejected, broken] {
        world.comment("t", "1", request_in(&[]));
        assert!(world.task("t").wants_draft());
        world.report("t", unchanged("It is right."));
        assert_eq!((replies(&world).len(), world.job("t")), (1, Some(JobKind::Review)));
    }
}

#[test]
fn a_question_on_an_issue_frees_its_slot_and_the_reply_goes_on_with_the_conversation() {
    let mut world = Streams::with(Limits { open_prs: 1, ..Limits::default() });
    ["t", "next"].iter().for_each(|name| from_issue(&mut world, name));
    let (job, question) = (world.task("t").job_number, "Which one?\n".repeat(500));
    world.send("t", TaskCommand::Report { job, report: asks(&question) }).unwrap();
    assert_eq!(world.task("t").unposted_issue_notes().count(), 1);
    world.publish("t");
    let task = world.task("t");
    assert_eq!((task.status(), task.unposted_issue_notes().count()), (Status::Escalated, 0));
    assert!(task.reason().unwrap().ends_with(&question) && task.notes.is_empty());
    assert_eq!(world.task("next").status(), Status::Working);

    world.comment("t", "1", UserCommand::Reply(guidance("The first.")));
    assert_eq!(world.task("t").status(), Status::Queued);
    world.send("next", TaskCommand::Cancel { by: "ann".into() }).unwrap();
    world.report("t", crashed());
    let (task, answer) = (world.task("t"), guidance("The first."));
    assert_eq!((task.conversation(), task.guidance()), (Some(&blob("saved")), Some(&answer)));

    world.round("t", true);
    let task = world.task("t");
    assert_eq!((task.conversation(), task.guidance()), (None, None));
    assert_eq!(task.clarifications, [Clarification { question: Some(question), guidance: answer }]);
}

#[test]
fn a_question_in_a_later_step_or_a_revision_resumes_that_same_work() {
    for (passed, phase, step) in [(true, Phase::Working, 2), (false, Phase::Revising, 1)] {
        for answer in [retry(), retry_with("Yes.")] {
            let mut world = working(2);
            world.round("t", passed);
            world.report("t", asks("May I?"));
            assert!(matches!(world.task("t").notes.last(), Some(CommentSource::Question { .. })));
            world.send("t", answer).unwrap();
            let task = world.task("t");
            assert_eq!((&task.phase, task.step, &task.question), (&phase, step, &None));
            assert_eq!(task.conversation(), Some(&blob("saved")));
        }
    }
}

#[test]
fn a_plain_comment_starts_nothing_unless_a_question_is_open() {
    let mut world = working(0);
    (0..4).for_each(|_| world.round("t", false));
    world.comment("t", "1", UserCommand::Reply(guidance("I will look tomorrow.")));
    let task = world.task("t");
    assert_eq!((task.status(), task.guidance()), (Status::Escalated, None));
    assert!(task.heard.contains("1"));
}

#[test]
fn questions_and_replies_run_out_and_a_retry_keeps_the_last_reply() {
    let mut world = Streams::with(Limits::default());
    from_issue(&mut world, "t");
    for count in 0..=5 {
        world.report("t", asks("And?"));
        world.comment("t", &count.to_string(), UserCommand::Reply(guidance("This.")));
    }
    let task = world.task("t");
    assert!(task.reason().unwrap().starts_with("The limit of 5 requested changes is reached."));
    assert_eq!((&task.question, task.job()), (&None, None));
    world.send("t", retry()).unwrap();
    assert!(world.task("t").guidance().is_some() && world.task("t").conversation().is_some());
}

#[test]
fn questions_never_stop_the_repository() {
    let mut world = Streams::with(Limits::default());
    for name in ["a", "b", "c"] {
        from_issue(&mut world, name);
        world.report(name, asks("Which one?"));
    }
    assert_eq!(world.repo().stopped, None);
}

#[test]
fn nothing_to_change_waits_for_a_reply_and_a_bare_retry_starts_afresh() {
    let mut world = working(0);
    let checkpoint = Some(blob("saved"));
    world
        .report("t", JobReport::Unchanged { summary: "Done.".into(), replies: vec![], checkpoint });
    assert!(world.task("t").question.as_ref().unwrap().nothing_to_change);
    assert_eq!((world.job("t"), world.task("t").conversation()), (None, Some(&blob("saved"))));
    world.send("t", retry()).unwrap();
    assert_eq!((world.job("t"), world.task("t").conversation()), (Some(JobKind::Work), None));
}

#[test]
fn a_retry_judges_the_same_commit_again_unless_it_brings_a_note() {
    for (command, job) in [
        (retry(), JobKind::Review),
        (retry_with(" "), JobKind::Review),
        (retry_with("The loop is meant."), JobKind::Work),
    ] {
        let mut world = working(0);
        (0..4).for_each(|_| world.round("t", false));
        world.send("t", command).unwrap();
        world.publish("t");
        assert_eq!(world.job("t"), Some(job));
    }
}

#[test]
fn a_note_that_needs_no_change_goes_to_the_reviewer_once() {
    let mut world = working(0);
    (0..4).for_each(|_| world.round("t", false));
    world.send("t", retry_with("The loop is meant.")).unwrap();
    world.publish("t");
    world.report("t", unchanged("Then it is right."));
    let head = world.task("t").commit().unwrap().clone();
    world.report("t", JobReport::Reviewed(review(&head, false)));
    world.report("t", unchanged("It is still right."));
    assert_eq!(world.task("t").status(), Status::Escalated);
}

#[test]
fn a_retry_does_not_skip_a_request_that_is_unanswered() {
    let mut world = Streams::ready();
    world.comment("t", "1", request_in(&[]));
    world.report("t", needs_person("The push was refused."));
    world.send("t", retry()).unwrap();
    world.publish("t");
    assert_eq!(world.job("t"), Some(JobKind::Work));
}

#[test]
fn a_comment_that_the_issue_refuses_does_not_hide_the_question() {
    let mut world = Streams::with(Limits::default());
    from_issue(&mut world, "t");
    for report in [asks("Which one?"), needs_person("The issue is locked.")] {
        world.send("t", TaskCommand::Report { job: world.task("t").job_number, report }).unwrap();
    }
    let task = world.task("t");
    assert_eq!(
        (task.reason().unwrap().as_str(), task.job()),
        ("The gardener asks: Which one?", None)
    );
}

#[test]
fn help_waits_for_the_job_and_comments_that_were_read_together_are_all_heard() {
    let mut world = working(0);
    world.round("t", false);
    let unknown = ForgeObservation::UserCommand {
        id: "1".into(),
        by: "ann".into(),
        user_command: UserCommand::Help,
        also_heard: vec!["2".into()],
    };
    world.observe("t", unknown.clone());
    assert!(world.task("t").heard.is_empty());
    world.round("t", true);
    world.observe("t", unknown);
    let task = world.task("t");
    assert_eq!(task.notes.last(), Some(&CommentSource::Help { by: "ann".into() }));
    assert_eq!((task.heard.len(), task.status()), (2, Status::Ready));
}
