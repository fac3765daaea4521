//! One conformance suite, run on both databases.

use std::time::Duration;

use hedgerow_domain::*;
use hedgerow_formats::Redactor;

use crate::database::sql;
use crate::*;

const SECRET: &str = "sk-0123456789abcdef";
pub(crate) const LONG: Duration = Duration::from_secs(600);

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                let folder = tempfile::TempDir::new().unwrap();
                super::$test(crate::StoreLocation::Sqlite(folder.path().join("log.db"))).await;
            })*
        }
        mod postgres {
            $(#[tokio::test]
            async fn $test() {
                let url = hedgerow_testkit::servers::postgres_url().await;
                super::$test(crate::StoreLocation::Postgres(url.into())).await;
            })*
        }
    };
}
pub(crate) use on_both;

mod large_logs;
mod lookups;
mod lost_responses;
mod polls;
mod sharing;
mod simulation;
mod upgrades;

on_both!(
    the_projection_equals_the_fold_of_the_events,
    events_cannot_be_changed_or_removed,
    each_event_carries_the_hash_of_the_one_before,
    a_repeated_request_changes_nothing,
    a_refused_command_undoes_its_whole_request,
    racing_writers_never_exceed_the_open_pull_requests,
    only_one_of_many_claims_wins,
    a_stale_lease_cannot_append,
    a_replaced_job_waits_for_its_worker_to_stop,
    a_delayed_job_is_claimed_only_once_woken,
    waking_a_running_job_runs_it_again,
    pausing_stops_claims_and_tells_the_holder,
    a_job_outside_the_scope_is_left_alone,
    the_outbox_keeps_events_until_they_are_sent,
    secrets_and_control_characters_are_never_stored,
    a_newer_format_makes_only_its_own_task_unreadable,
    a_damaged_projection_is_folded_afresh,
    five_programs_can_open_an_empty_database_at_once,
);

pub(crate) fn repo() -> RepoId {
    RepoId::new("/srv/o'brien")
}

pub(crate) fn id(name: &str) -> TaskId {
    TaskId::of(&repo(), name)
}

pub(crate) fn stream(name: &str) -> Stream {
    Stream::Task(id(name))
}

fn file(name: &str) -> Command {
    file_in(&repo(), name)
}

fn file_in(repo: &RepoId, name: &str) -> Command {
    file_as(repo, name, spec(name, 0))
}

pub(crate) fn spec(title: &str, steps: usize) -> ParsedTask {
    let (text, steps) = (BlobId::of(b""), vec!["step".into(); steps]);
    ParsedTask::Valid(TaskSpec {
        title: title.into(),
        text,
        steps,
        files: vec![],
        instructions: None,
        priority: hedgerow_domain::Priority::Normal,
    })
}

pub(crate) fn file_as(repo: &RepoId, name: &str, reading: ParsedTask) -> Command {
    let (path, origin) = (format!("{name}.md"), TaskOrigin::Backlog);
    let identity = TaskKey { repo: repo.clone(), name: name.into(), path, origin };
    Command::task(&TaskId::of(repo, name), TaskCommand::File { identity, reading })
}

pub(crate) fn change(commit: &str) -> Change {
    let (base, patch) = (CommitId::synthetic("base"), BlobId::of(commit.as_bytes()));
    let head = BranchHead { commit: CommitId::synthetic(commit), base, patch };
    let (author, summary, check_output) = (ChangeAuthor::Model, String::new(), BlobId::of(b""));
    Change {
        head,
        author,
        summary,
        checks: vec![],
        check_output,
        remarks: vec![],
        evidence: None,
        title: None,
        commit_message: None,
        replies: vec![],
    }
}

pub(crate) fn reviewed(commit: CommitId, passed: bool) -> JobReport {
    let (summary, text) = (String::new(), BlobId::of(b""));
    JobReport::Reviewed(Review { commit, passed, summary, text, model: None, evidence: None })
}

pub(crate) fn observe(task: &Task, observation: ForgeObservation) -> Command {
    Command::task(&task.id, TaskCommand::Observe { head: task.commit().cloned(), observation })
}

pub(crate) async fn open(location: &StoreLocation) -> Store {
    Store::open(location, Redactor::default()).await.unwrap()
}

pub(crate) async fn send(store: &Store, command: Command) -> Appended {
    store.execute(&AppendRequest::new("test", [command])).await.unwrap()
}

pub(crate) async fn report(store: &Store, id: &TaskId, report: JobReport) {
    let job = store.task(id).await.unwrap().job_number;
    send(store, Command::task(id, TaskCommand::Report { job, report })).await;
}

/// A store in which task `a` has a job for the gardener.
async fn working(location: &StoreLocation) -> Store {
    let redactor = Redactor::default();
    redactor.add(SECRET);
    let store = Store::open(location, redactor).await.unwrap();
    send(&store, Command::Repo(repo(), RepoCommand::Add)).await;
    send(&store, file("a")).await;
    store
}

async fn claim(store: &Store, holder: &str, term: Duration) -> Option<JobClaim> {
    let mut claimant = Claimant::new(holder, Role::Gardener, JobScope::Stream(stream("a")), term);
    store.claim(&mut claimant, 1).await.unwrap().pop()
}

async fn crash(store: &Store, reason: &str) -> Command {
    let job = store.task(&id("a")).await.unwrap().job_number;
    Command::attempt_failed(&stream("a"), job, AttemptFailure::Crashed { reason: reason.into() })
        .unwrap()
}

async fn the_projection_equals_the_fold_of_the_events(location: StoreLocation) {
    let store = working(&location).await;
    send(&store, crash(&store, "boom").await).await;
    for stream in [stream("a"), Stream::Repo(repo())] {
        assert_eq!(
            store.state(&stream).await.unwrap(),
            store.replay(&stream, i64::MAX).await.unwrap()
        );
    }
    let first = store.replay(&stream("a"), 1).await.unwrap().into_task().unwrap();
    assert_eq!(first.status(), Status::Queued);
    assert_eq!(store.task(&id("a")).await.unwrap().status(), Status::Working);
}

async fn events_cannot_be_changed_or_removed(location: StoreLocation) {
    let store = working(&location).await;
    let wipe = store.database.pick("TRUNCATE events", "REPLACE INTO events SELECT * FROM events");
    for statement in ["UPDATE events SET actor = 'x'", "DELETE FROM events", wipe] {
        let error = store.database.change(sql(statement)).await.unwrap_err();
        assert!(error.to_string().contains("append-only"), "{statement}: {error}");
    }
}

async fn each_event_carries_the_hash_of_the_one_before(location: StoreLocation) {
    let store = working(&location).await;
    let query =
        sql("SELECT data, previous_hash, hash FROM events WHERE stream = $1 ORDER BY version");
    let rows: Vec<(String, String, String)> =
        store.database.rows(query.text(stream("a"))).await.unwrap();
    let history = store.history(&stream("a")).await.unwrap();
    assert_eq!(history.len(), 2);
    let mut expected = String::new();
    for (record, (data, previous, hash)) in history.iter().zip(rows) {
        assert_eq!(previous, expected);
        expected = record.hash(&stream("a"), &data, &previous);
        assert_eq!(hash, expected);
    }
}

async fn a_repeated_request_changes_nothing(location: StoreLocation) {
    let store = working(&location).await;
    let request = AppendRequest::new("test", [crash(&store, "boom").await]);
    assert_eq!(store.execute(&request).await.unwrap().messages.len(), 1);
    assert!(store.execute(&request).await.unwrap().messages.is_empty());
    assert_eq!(store.task(&id("a")).await.unwrap().progress.crashes, 1);
}

async fn a_refused_command_undoes_its_whole_request(location: StoreLocation) {
    let store = working(&location).await;
    let unknown = Command::task(&id("nobody"), TaskCommand::FileGone);
    let error = store.execute(&AppendRequest::new("test", [file("b"), unknown])).await.unwrap_err();
    assert!(matches!(error, StoreError::Refused(Refusal::NoSuchTask)));
    assert_eq!(store.tasks(TaskFilter::default()).await.unwrap().len(), 1);
}

async fn racing_writers_never_exceed_the_open_pull_requests(location: StoreLocation) {
    let store = working(&location).await;
    let mut writers = tokio::task::JoinSet::new();
    for number in 0..20 {
        let store = store.clone();
        writers.spawn(async move { drop(send(&store, file(&format!("t{}", number / 2))).await) });
    }
    writers.join_all().await;
    let tasks =
        store.tasks(TaskFilter { repo: Some(&repo()), ..TaskFilter::default() }).await.unwrap();
    let count = |status| tasks.iter().flatten().filter(|task| task.status() == status).count();
    assert_eq!((count(Status::Working), count(Status::Queued)), (5, 6));
}

async fn only_one_of_many_claims_wins(location: StoreLocation) {
    let store = working(&location).await;
    let mut claims = tokio::task::JoinSet::new();
    for _ in 0..10 {
        let store = store.clone();
        claims.spawn(async move { claim(&store, "worker", LONG).await });
    }
    assert_eq!(claims.join_all().await.into_iter().flatten().count(), 1);
}

async fn a_stale_lease_cannot_append(location: StoreLocation) {
    let store = working(&location).await;
    let frozen = claim(&store, "frozen", Duration::ZERO).await.unwrap().lease;
    assert_eq!(store.announce_due(Role::Gardener, &JobScope::Everything).await.unwrap().len(), 1);
    let second = claim(&store, "second", LONG).await.unwrap();
    assert_eq!(second.taken_from.as_deref(), Some("frozen"));

    let late = store.execute(&AppendRequest::under(&frozen, [crash(&store, "late").await])).await;
    assert!(matches!(late, Err(StoreError::LeaseLost)));
    assert_eq!(store.heartbeat(&frozen, LONG, "").await.unwrap(), Heartbeat::Lost);
    assert_eq!(store.history(&stream("a")).await.unwrap().len(), 2);
    store
        .execute(&AppendRequest::under(&second.lease, [crash(&store, "now").await]))
        .await
        .unwrap();
    assert_eq!(store.history(&stream("a")).await.unwrap()[2].actor, "second");
}

async fn a_replaced_job_waits_for_its_worker_to_stop(location: StoreLocation) {
    let store = working(&location).await;
    let lease = claim(&store, "first", LONG).await.unwrap().lease;
    let observation = ForgeObservation::HeadMoved(change("b").head);
    send(&store, Command::task(&id("a"), TaskCommand::Observe { head: None, observation })).await;
    let next = async || {
        let mut claimant = Claimant::new("next", Role::Reviewer, JobScope::Everything, LONG);
        store.claim(&mut claimant, 1).await.unwrap().pop()
    };

    assert_eq!(store.heartbeat(&lease, LONG, "").await.unwrap(), Heartbeat::Lost);
    assert!(next().await.is_none());
    store.confirm_stopped(&lease).await.unwrap();
    assert_eq!(next().await.unwrap().taken_from, None);
}

async fn a_delayed_job_is_claimed_only_once_woken(location: StoreLocation) {
    let store = working(&location).await;
    let lease = claim(&store, "worker", LONG).await.unwrap().lease;
    store.release(&lease, DelayReason::Outage, LONG).await.unwrap();
    assert!(claim(&store, "worker", LONG).await.is_none());
    assert_eq!(
        store.jobs(&JobScope::Stream(stream("a"))).await.unwrap()[0].delay_reason,
        Some(DelayReason::Outage)
    );
    assert!(store.wake(&stream("a")).await.unwrap());
    assert_eq!(claim(&store, "worker", LONG).await.unwrap().taken_from, None);
}

async fn waking_a_running_job_runs_it_again(location: StoreLocation) {
    let store = working(&location).await;
    let lease = claim(&store, "worker", LONG).await.unwrap().lease;
    store.wake(&stream("a")).await.unwrap();
    assert!(claim(&store, "other", LONG).await.is_none());
    store.release(&lease, DelayReason::Poll, LONG).await.unwrap();
    assert!(claim(&store, "other", LONG).await.is_some());
}

async fn pausing_stops_claims_and_tells_the_holder(location: StoreLocation) {
    let store = working(&location).await;
    let switches = [
        (Command::Fleet(FleetCommand::Pause), Command::Fleet(FleetCommand::Resume)),
        (Command::Repo(repo(), RepoCommand::Pause), Command::Repo(repo(), RepoCommand::Resume)),
    ];
    for (pause, resume) in switches {
        let lease = claim(&store, "worker", LONG).await.unwrap().lease;
        send(&store, pause).await;
        assert_eq!(store.heartbeat(&lease, LONG, "").await.unwrap(), Heartbeat::Paused);
        store.release(&lease, DelayReason::Retry, Duration::ZERO).await.unwrap();
        assert!(claim(&store, "worker", LONG).await.is_none());
        assert!(store.roles_overdue(&JobScope::Repo(repo())).await.unwrap().is_empty());
        send(&store, resume).await;
    }
    assert!(claim(&store, "worker", LONG).await.is_some());
}

async fn a_job_outside_the_scope_is_left_alone(location: StoreLocation) {
    let store = working(&location).await;
    let try_in = async |scope| {
        store.claim(&mut Claimant::new("run", Role::Gardener, scope, LONG), 1).await.unwrap().pop()
    };
    assert!(try_in(JobScope::Repo(RepoId::new("/elsewhere"))).await.is_none());
    assert!(try_in(JobScope::Stream(stream("b"))).await.is_none());
    assert!(try_in(JobScope::Repo(repo())).await.is_some());
}

async fn the_outbox_keeps_events_until_they_are_sent(location: StoreLocation) {
    let store = working(&location).await;
    store.database.change(sql("DELETE FROM outbox")).await.unwrap();
    let messages = send(&store, file("b")).await.messages;
    let for_workers: Vec<_> = messages.iter().filter_map(|message| message.role).collect();
    assert_eq!(for_workers, [Role::Gardener]);

    store.database.change(sql("UPDATE outbox SET due_ms = 0")).await.unwrap();
    let unsent = store.unsent().await.unwrap();
    assert!(
        unsent.len() == messages.len() && messages.iter().all(|message| unsent.contains(message))
    );
    store.mark_sent(&messages[1..]).await.unwrap();
    assert_eq!(store.unsent().await.unwrap(), messages[..1]);
}

async fn secrets_and_control_characters_are_never_stored(location: StoreLocation) {
    let store = working(&location).await;
    send(&store, crash(&store, &format!("key {SECRET}\0 \x1b[31mred")).await).await;
    let reason =
        store.history(&stream("a")).await.unwrap()[2].data["reason"].as_str().unwrap().to_owned();
    assert!(
        reason.ends_with(" red") && !reason.contains(['\0', '\x1b']) && !reason.contains(SECRET),
        "{reason:?}"
    );

    let blob = store.put_blob([b"\0\xff ", SECRET.as_bytes()].concat()).await.unwrap();
    assert!(store.blob(&blob).await.unwrap().starts_with(b"\0\xff "));
    assert!(!store.text(&blob).await.unwrap().contains(SECRET));
}

async fn a_newer_format_makes_only_its_own_task_unreadable(location: StoreLocation) {
    let store = working(&location).await;
    send(&store, file("b")).await;
    store.database.change(sql("UPDATE streams SET format = 99 WHERE name = 'a'")).await.unwrap();
    let tasks = store.tasks(TaskFilter::default()).await.unwrap();
    assert!(tasks[0].as_ref().unwrap_err().reason.contains("newer hedgerow (format 99)"));
    assert_eq!(tasks[1].as_ref().unwrap().name(), "b");
}

async fn a_damaged_projection_is_folded_afresh(location: StoreLocation) {
    let store = working(&location).await;
    let before = store.task(&id("a")).await.unwrap();
    store.database.change(sql("UPDATE streams SET state = '{'")).await.unwrap();
    assert_eq!(store.task(&id("a")).await.unwrap(), before);
}

async fn five_programs_can_open_an_empty_database_at_once(location: StoreLocation) {
    let open = || Store::open(&location, Redactor::default());
    let (store, ..) = tokio::try_join!(open(), open(), open(), open(), open()).unwrap();
    let applied: Option<(i64,)> = store
        .database
        .row(sql("SELECT count(*) FROM _sqlx_migrations WHERE version = 1"))
        .await
        .unwrap();
    assert_eq!(applied, Some((1,)));
}

#[tokio::test]
async fn a_server_that_only_reads_is_an_outage() {
    let url = hedgerow_testkit::servers::postgres_url().await;
    let (_, mut connection) = crate::open::connect(&url).await.unwrap();
    let write = sqlx::raw_sql("BEGIN READ ONLY; CREATE TABLE refused ()").execute(&mut connection);
    assert!(StoreError::from(write.await.unwrap_err()).is_transient());
}
